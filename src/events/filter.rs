//! The filters that select the events of a report.

use super::pattern::Pattern;
use super::scope::EventCandidate;
use super::slug::slugify;
use ck_build_profile::trace::EventKind;

/// The name of the synthetic event that spans each trace from its first start to its last end.
pub(super) const WHOLE_TRACE_EVENT: &str = "Total Compilation Time";

#[derive(Debug, PartialEq)]
pub struct NamedFilter {
    pub name: &'static str,
    pub description: &'static str,
    events: EventMatcher,
}

#[derive(Debug, PartialEq)]
enum EventMatcher {
    All,
    Headers,
    HostCompiler,
    WholeTrace,
    Named(&'static [&'static str]),
}

const fn define_filter(name: &'static str, description: &'static str, events: &'static [&'static str]) -> NamedFilter {
    NamedFilter { name, description, events: EventMatcher::Named(events) }
}

/// Sorted by name. Each event list has nvcc's names first, then clang's.
pub static NAMED_FILTERS: [NamedFilter; 12] = [
    NamedFilter { name: "all", description: "every timed event", events: EventMatcher::All },
    define_filter(
        "code-generation",
        "generating IR and machine code",
        &["Generating Function IR", "Generating NVVM IR", "NVVM CodeGen", "CodeGen Function", "CodeGenPasses"],
    ),
    NamedFilter {
        name: "file-processing",
        description: "processing the repository's headers; exclusive time excludes nested headers",
        events: EventMatcher::Headers,
    },
    define_filter("frontend", "the whole front end", &["CUDA C++ Front-End", "Front End Cleanup", "Frontend"]),
    NamedFilter {
        name: "host-compiler",
        description: "nvcc's invocations of the host compiler",
        events: EventMatcher::HostCompiler,
    },
    define_filter(
        "optimizer",
        "the optimizer, in total and per function",
        &["OptFunction", "NVVM Optimizer", "Optimizer"],
    ),
    define_filter(
        "pending-instantiations",
        "the instantiations deferred to the end of a translation unit",
        &["Generating Needed Template Instantiations", "PerformPendingInstantiations"],
    ),
    define_filter(
        "scanning-function-body",
        "parsing function bodies",
        &["Scanning Function Body", "ParseFunctionDefinition"],
    ),
    define_filter(
        "template-class-instantiation",
        "instantiating class templates",
        &["Instantiating Template Class", "InstantiateClass"],
    ),
    define_filter(
        "template-function-instantiation",
        "instantiating function templates",
        &["Instantiating Template Function", "InstantiateFunction"],
    ),
    define_filter(
        "template-instantiation",
        "instantiating class and function templates",
        &["Instantiating Template Class", "Instantiating Template Function", "InstantiateClass", "InstantiateFunction"],
    ),
    NamedFilter {
        name: "total-compilation",
        description: "each trace from its first event to its last",
        events: EventMatcher::WholeTrace,
    },
];

/// Returns true for nvcc's host compiler events, which are named after the program, as in `g++-12 (compiling)`.
pub(super) fn is_host_compiler(event: &str) -> bool {
    event.ends_with(" (compiling)") || event.contains(" (preprocessing")
}

#[derive(Debug, Clone, PartialEq)]
pub enum Filter {
    Named(&'static NamedFilter),
    Regex(Pattern),
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self, String> {
        match NAMED_FILTERS.iter().find(|filter| filter.name.eq_ignore_ascii_case(text.trim())) {
            Some(filter) => Ok(Self::Named(filter)),
            None => Pattern::new_case_insensitive(text).map(Self::Regex),
        }
    }

    pub fn format_label(&self) -> String {
        match self {
            Self::Named(filter) => filter.name.to_owned(),
            Self::Regex(pattern) => format!("regex-{}", slugify(pattern.text())),
        }
    }

    pub fn format_description(&self) -> String {
        match self {
            Self::Named(filter) => filter.description.to_owned(),
            Self::Regex(pattern) => format!("events whose name or detail matches /{}/i", pattern.text()),
        }
    }

    pub(super) fn is_header_filter(&self) -> bool {
        matches!(self, Self::Named(NamedFilter { events: EventMatcher::Headers, .. }))
    }

    pub(super) fn is_whole_trace(&self) -> bool {
        matches!(self, Self::Named(NamedFilter { events: EventMatcher::WholeTrace, .. }))
    }

    /// Returns false if no event called `name` can match, whatever its detail.
    pub(super) fn may_match(&self, name: &str) -> bool {
        match self {
            Self::Regex(_) => true,
            Self::Named(filter) => match filter.events {
                EventMatcher::All => true,
                EventMatcher::Headers => EventKind::from_name(name) == EventKind::Header,
                EventMatcher::HostCompiler => is_host_compiler(name),
                EventMatcher::WholeTrace => false,
                EventMatcher::Named(names) => names.contains(&name),
            },
        }
    }
}

/// The options that determine the metrics of a report. Slices that differ only in sort order or row limit share a
/// selection.
#[derive(Debug, Clone, PartialEq)]
pub struct Selection {
    pub filter: Filter,
    pub scope: Option<Pattern>,
    /// Whether exclusive time subtracts only the children that the selection also matches.
    pub subtracts_only_selected: bool,
}

impl Selection {
    /// Whether the filter matches every event called `name`.
    pub(super) fn matches_name(&self, name: &str) -> Result<bool, String> {
        match &self.filter {
            Filter::Regex(pattern) => pattern.is_match(name),
            named_filter => Ok(named_filter.may_match(name)),
        }
    }

    pub(super) fn matches_event(&self, event: &EventCandidate) -> Result<bool, String> {
        let matches = self.matches_name(event.name)?
            || matches!(&self.filter, Filter::Regex(pattern) if pattern.is_match(event.detail)?);
        match &self.scope {
            Some(scope) if matches => event.is_in_scope(scope),
            _ => Ok(matches),
        }
    }
}
