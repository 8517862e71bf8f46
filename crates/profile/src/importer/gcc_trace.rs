//! Parses the trace that the preloaded library writes for one cc1 or cc1plus process. `docs/file-formats.md` specifies
//! its records.

use super::gcc_report::TimeReport;
use super::options::TraceOptions;
use super::pass_includes::{PassIncludes, SuffixIndex};
use crate::profile::{IncludeEdge, NameId};
use crate::trace::{MAX_DEPTH, MAX_TRACE_US, TraceError};
use foldhash::HashMap;

pub const GCC_TRACE_EXTENSION: &str = "gcc-trace";
const FIRST_LINE: &str = "gcc-trace 1\n";

#[derive(Debug, Default)]
pub struct GccTrace {
    /// The file that the process compiled or preprocessed.
    pub source_path: String,
    /// The value of `__CUDA_ARCH__`, if nvcc started the process for a device pass.
    pub cuda_arch: Option<u32>,
    pub includes: PassIncludes,
    pub(super) start_epoch_us: u64,
    pub(super) duration_us: u64,
    /// In the order in which the process read them.
    pub(super) events: Vec<FileEvent>,
    pub(super) time_report: TimeReport,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum FileEvent {
    Enter(IncludeEdge),
    Leave,
    /// The number of lines with code in the innermost file. Comments, directives and inactive blocks are excluded.
    Lines(u32),
}

impl GccTrace {
    pub fn read(path: &std::path::Path, options: &TraceOptions) -> Result<Self, TraceError> {
        Self::parse(&String::from_utf8_lossy(&std::fs::read(path)?), options)
    }

    pub fn parse(text: &str, options: &TraceOptions) -> Result<Self, TraceError> {
        let records = text.strip_prefix(FIRST_LINE).ok_or(TraceError::NotATrace)?;
        let mut parser = Parser { options: *options, ..Parser::default() };
        let mut offset = FIRST_LINE.len();
        for line in records.split_inclusive('\n') {
            let (keyword, value) = line.trim_end_matches('\n').split_once(' ').unwrap_or_default();
            if parser.add_record(keyword, value).is_none() {
                let problem = format!("has an invalid `{}` record", keyword.escape_debug());
                return Err(TraceError::Malformed { problem, offset: offset as u64 });
            }
            offset += line.len();
            if keyword == "end" {
                return Ok(Self { time_report: TimeReport::parse(&text[offset..]), ..parser.trace });
            }
        }
        Err(TraceError::Malformed { problem: "is truncated".into(), offset: offset as u64 })
    }
}

#[derive(Clone, Copy)]
struct Directive<'t> {
    /// The opening quote or angle bracket, followed by the header's name.
    operand: &'t str,
    is_include_next: bool,
}

#[derive(Default)]
struct Parser<'t, 'o> {
    trace: GccTrace,
    options: TraceOptions<'o>,
    open_headers: Vec<NameId>,
    /// The last directive, until the next record shows whether it entered a file.
    pending_directive: Option<Directive<'t>>,
    files_by_operand: HashMap<&'t str, NameId>,
    files_by_path: HashMap<String, NameId>,
    suffixes: SuffixIndex,
}

impl<'t> Parser<'t, '_> {
    /// Returns `None` if the record is invalid.
    fn add_record(&mut self, keyword: &str, value: &'t str) -> Option<()> {
        let directive = self.pending_directive.take();
        if keyword == "file" {
            let (depth, path) = value.split_once(' ')?;
            let depth: usize = depth.parse().ok().filter(|&depth| depth <= MAX_DEPTH)?;
            if depth > self.open_headers.len() {
                self.enter_header(path, directive);
                return Some(());
            }
            self.add_skipped_include(directive);
            self.leave_headers(depth);
            if self.trace.source_path.is_empty() {
                self.trace.source_path = self.options.resolve_path(path).into_owned();
            }
            return Some(());
        }
        self.add_skipped_include(directive);
        match keyword {
            "start" => self.trace.start_epoch_us = value.parse::<u64>().ok().filter(|&time| time < 1 << 62)?,
            "cuda_arch" => self.trace.cuda_arch = value.parse().ok(),
            "lines" => self.trace.events.push(FileEvent::Lines(value.parse().ok()?)),
            "include" | "include_next" | "import" => {
                self.pending_directive = Some(Directive { operand: value, is_include_next: keyword == "include_next" });
            }
            "end" => {
                let duration_us = value.parse::<u64>().ok()?.saturating_sub(self.trace.start_epoch_us);
                self.trace.duration_us = Some(duration_us).filter(|&duration_us| duration_us <= MAX_TRACE_US)?;
                self.leave_headers(0);
            }
            _ => return None,
        }
        Some(())
    }

    /// `directive` is `None` for a file of `-include`.
    fn enter_header(&mut self, path: &str, directive: Option<Directive<'t>>) {
        let PassIncludes { names, edges } = &mut self.trace.includes;
        let path = self.options.resolve_path(path);
        let header = names.intern(&path);
        if self.files_by_path.insert(path.into_owned(), header).is_none() {
            self.suffixes.add_file(names, header);
        }
        let edge = IncludeEdge { includer: self.open_headers.last().copied(), header };
        edges.push(edge);
        self.trace.events.push(FileEvent::Enter(edge));
        // A name in quotes that is found beside its includer does not apply to other includers.
        if let Some(directive) = directive.filter(|directive| !directive.is_include_next)
            && self.find_sibling(directive) != Some(header)
        {
            self.files_by_operand.insert(directive.operand, header);
        }
        self.open_headers.push(header);
    }

    fn leave_headers(&mut self, depth: usize) {
        self.trace.events.extend(self.open_headers.drain(depth..).map(|_| FileEvent::Leave));
    }

    /// Returns the entered file that `directive` names relative to the current file, where GCC searches first for a
    /// name in quotes.
    fn find_sibling(&self, directive: Directive) -> Option<NameId> {
        let name = directive.operand.strip_prefix('"').filter(|_| !directive.is_include_next)?;
        let names = &self.trace.includes.names;
        let includer = self.open_headers.last().map_or(&*self.trace.source_path, |&file| names.get(file));
        let path = std::path::Path::new(includer).parent()?.join(name);
        self.files_by_path.get(&*crate::symbol::normalize_path(path.to_str()?)).copied()
    }

    /// GCC skips only a file that it has entered before, so the header of `directive` is among the entered files.
    fn add_skipped_include(&mut self, directive: Option<Directive>) {
        let Some(directive) = directive else { return };
        let includer = self.open_headers.last().copied();
        let find_by_operand =
            || self.files_by_operand.get(directive.operand).copied().filter(|_| !directive.is_include_next);
        let find_by_suffix = || {
            let excluded_file = includer.filter(|_| directive.is_include_next);
            self.suffixes.find_file(&self.trace.includes.names, directive.operand.get(1..)?, excluded_file)
        };
        let header = self.find_sibling(directive).or_else(find_by_operand).or_else(find_by_suffix);
        self.trace.includes.edges.extend(header.map(|header| IncludeEdge { includer, header }));
    }
}
