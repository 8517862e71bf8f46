//! Computes the label of each distinct event detail: its family, template, header path or function symbol.

use super::event_sum::EventSum;
use super::kernel_symbols::KernelSymbol;
use super::options::TraceOptions;
use crate::profile::{HashedName, NameId, Names, UNATTRIBUTED};
use crate::symbol;
use crate::trace::{Event, EventKind, EventName, JsonString, Labeler, MAX_TRACE_NAME_BYTES, Span, Trace, TraceError};
use foldhash::{HashMap, HashMapExt};
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use xxhash_rust::xxh3::xxh3_64;

/// Bounds on the `Total …` events that are kept. A real trace has a few hundred, of about 150 bytes each.
const MAX_SUM_COUNT: usize = 2000;
const MAX_SUM_BYTES: usize = 4096;
/// The code generation of one LLVM module, whose name is the detail.
pub(super) const MODULE_EVENT: &str = "OptModule";

/// The detail of this event is a variable's name.
const VARIABLE_EVALUATION: &str = "EvaluateAsInitializer";
/// The detail of these events is a source range.
const EXPRESSION_EVALUATIONS: [&str; 2] = ["EvaluateAsConstantExpr", "CheckConstraintSatisfaction"];

#[derive(Debug, Clone, Copy)]
pub(super) enum Label {
    None,
    Instantiation(Instantiation),
    Header(NameId),
    BackendPass(NameId),
    Function {
        /// The hash of the function's symbol.
        hash: u64,
        /// `None` unless the function is a template or a member of one.
        family: Option<NameId>,
    },
    Evaluation {
        name: NameId,
        is_variable: bool,
    },
}

/// An index into [`LabeledTrace::template_names`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct TemplateId(u32);

impl TemplateId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Instantiation {
    pub family: NameId,
    pub template: TemplateId,
    pub lambda_shape: Option<u64>,
    pub definition: Option<(NameId, u32)>,
}

#[derive(Default)]
struct InternedNames {
    names: Names,
    /// The family and the index in `template_names`, keyed by a hash of the family and the template.
    templates: HashMap<u64, (NameId, TemplateId)>,
    template_names: Vec<NameId>,
    /// Keyed by the hash of the unnormalized path. It avoids normalizing the few files that define most templates
    /// again.
    file_ids: HashMap<u64, NameId>,
}

impl InternedNames {
    fn is_over_limit(&self) -> bool {
        self.names.count_bytes() > MAX_TRACE_NAME_BYTES
    }
}

pub(super) struct TraceLabeler<'a> {
    interned: Mutex<InternedNames>,
    options: &'a TraceOptions<'a>,
    /// Collected only to check a claimed granularity.
    sums: Mutex<Vec<EventSum>>,
    has_evaluation_sums: AtomicBool,
}

impl<'a> TraceLabeler<'a> {
    /// Reserves capacity for the names of a typical unit.
    pub fn new(options: &'a TraceOptions) -> Self {
        let (names, templates) = (Names::with_capacity(1700), HashMap::with_capacity(800));
        let interned = Mutex::new(InternedNames { names, templates, ..InternedNames::default() });
        Self { interned, options, sums: Mutex::default(), has_evaluation_sums: AtomicBool::new(false) }
    }

    /// Returns `None` once the names exceed `MAX_TRACE_NAME_BYTES`, which makes [`LabeledTrace::new`] fail.
    fn lock_interned(&self) -> Option<MutexGuard<'_, InternedNames>> {
        Some(self.interned.lock().expect("interning does not panic")).filter(|interned| !interned.is_over_limit())
    }

    fn label_evaluation(&self, event_name: &str, detail: &str) -> Option<Label> {
        let is_variable = event_name == VARIABLE_EVALUATION;
        let mut name = String::new();
        if is_variable {
            // Template arguments would add names of many KB for every pass to the names that all passes share.
            symbol::append_template_name(detail, &mut name);
        } else {
            let (file, line) = parse_range_start(detail)?;
            name = format!("{}:{line}", self.options.resolve_path(file));
        }
        (!name.is_empty()).then_some(Label::Evaluation { name: self.lock_interned()?.names.intern(&name), is_variable })
    }

    fn label_instantiation(&self, event_name: &str, detail: &str, event: &Event) -> Option<Instantiation> {
        thread_local!(static TEMPLATE_NAME: RefCell<String> = RefCell::default());
        let (short_name, full_name) = split_instantiation_names(event_name, detail);
        let family = symbol::extract_family(short_name);
        let lambda_shape = symbol::hash_without_lambda_locations(full_name);

        TEMPLATE_NAME.with_borrow_mut(|template_name| {
            template_name.clear();
            symbol::append_template_name(full_name, template_name);
            let (hashed_family, hashed_template) = (HashedName::new(family), HashedName::new(template_name));
            let key = hashed_family.hash().rotate_left(1) ^ hashed_template.hash();
            let InternedNames { names, templates, template_names, file_ids } = &mut *self.lock_interned()?;
            let (family, template) = *templates.entry(key).or_insert_with(|| {
                let family = names.intern_hashed(hashed_family);
                template_names.push(names.intern_hashed(hashed_template));
                (family, TemplateId(template_names.len() as u32 - 1))
            });
            let definition = (!event.file.is_empty()).then(|| {
                let file = event.file.decode();
                let intern_path = || names.intern(&self.options.resolve_path(&file));
                (*file_ids.entry(xxh3_64(file.as_bytes())).or_insert_with(intern_path), event.line.unwrap_or(0) as u32)
            });
            Some(Instantiation { family, template, lambda_shape, definition })
        })
    }
}

/// Returns the name from which the family is derived, and the full name.
pub(super) fn split_instantiation_names<'a>(event_name: &str, detail: &'a str) -> (&'a str, &'a str) {
    if event_name.starts_with("Instantiating") { symbol::split_nvcc_detail(detail) } else { (detail, detail) }
}

/// Returns the file and line at which the source range `detail` starts. clang prints a range as `<a.cpp:2:35, col:57>`,
/// and adds `<Spelling=…>` inside a macro.
fn parse_range_start(detail: &str) -> Option<(&str, u32)> {
    let start = detail.strip_prefix('<')?.split(", ").next()?.split(" <Spelling").next()?;
    let (file, line) = start.rsplit_once(':')?.0.rsplit_once(':')?;
    Some((file, line.parse().ok()?))
}

/// Returns the function that a back-end event processes. LLVM writes `detail` as `f`, as `(f, g)` for a call graph
/// component, or as other text for a module or a loop.
pub(super) fn parse_function_symbol(detail: &str) -> Option<&str> {
    let component = detail.strip_prefix('(').and_then(|list| list.strip_suffix(')'));
    let symbol = component.map_or(detail, |list| &list[..memchr::memchr(b',', list.as_bytes()).unwrap_or(list.len())]);
    // The byte 1 tells LLVM not to add a prefix to a symbol. Objective-C methods and assembler labels have it.
    if let Some(literal_symbol) = symbol.strip_prefix('\x01') {
        return Some(literal_symbol);
    }
    let is_mangled = symbol.starts_with("_Z") || symbol.starts_with('?');
    let is_identifier =
        || !symbol.is_empty() && symbol.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte));
    // Up to clang 14, the detail of an LLVM module pass is the source file. In a linker, it is the object file.
    let is_input_file = || {
        !symbol.starts_with("_GLOBAL__")
            && matches!(
                symbol.rsplit_once('.'),
                Some((
                    _,
                    "c" | "cc"
                        | "cpp"
                        | "cxx"
                        | "C"
                        | "cu"
                        | "hip"
                        | "cppm"
                        | "m"
                        | "mm"
                        | "ii"
                        | "o"
                        | "obj"
                        | "bc"
                        | "a"
                ))
            )
    };
    (is_mangled || (is_identifier() && !is_input_file())).then_some(symbol)
}

impl Labeler for TraceLabeler<'_> {
    type Label = Label;

    fn get_group(&self, name: &str, kind: EventKind) -> Option<u64> {
        match kind {
            EventKind::SourceWork if name == MODULE_EVENT => Some(6),
            EventKind::SourceWork if name == VARIABLE_EVALUATION => Some(7),
            EventKind::SourceWork if EXPRESSION_EVALUATIONS.contains(&name) => Some(8),
            EventKind::ClassInstantiation => Some(1),
            EventKind::FunctionInstantiation => Some(2),
            EventKind::Header => Some(3),
            EventKind::LlvmPassRun => Some(4),
            EventKind::Other => Some(5),
            EventKind::Compiler | EventKind::Frontend | EventKind::Backend | EventKind::SourceWork | EventKind::Sum => {
                None
            }
        }
    }

    fn select_detail<'a>(&self, event: &Event<'a>) -> JsonString<'a> {
        if event.detail.is_empty() { event.arg_name } else { event.detail }
    }

    #[cold]
    fn observe_sum(&self, event: &Event) {
        if event.name.to_bytes().starts_with(b"Total Evaluate") {
            self.has_evaluation_sums.store(true, Ordering::Relaxed);
        }
        if self.options.claimed_granularity_us.is_some() && event.json.len() <= MAX_SUM_BYTES {
            let mut sums = self.sums.lock().expect("the lock is not poisoned");
            if sums.len() < MAX_SUM_COUNT {
                sums.extend(EventSum::from_event(event));
            }
        }
    }

    fn compute_label(&self, name: &EventName, detail: &str, event: &Event) -> Label {
        match name.kind {
            EventKind::Header => {
                let path = self.options.resolve_path(detail);
                self.lock_interned().map_or(Label::None, |mut interned| Label::Header(interned.names.intern(&path)))
            }
            EventKind::LlvmPassRun => self
                .lock_interned()
                .map_or(Label::None, |mut interned| Label::BackendPass(interned.names.intern(detail))),
            EventKind::SourceWork if name.text == MODULE_EVENT => Label::None,
            kind if kind.is_instantiation() => {
                self.label_instantiation(&name.text, detail, event).map_or(Label::None, Label::Instantiation)
            }
            EventKind::SourceWork => self.label_evaluation(&name.text, detail).unwrap_or(Label::None),
            _ => parse_function_symbol(detail).map_or(Label::None, |symbol| {
                let mut dots = memchr::memchr_iter(b'.', symbol.as_bytes());
                let suffix = dots.find(|&dot| symbol[dot..].starts_with(".llvm."));
                let family = symbol::parse_mangled_family(symbol);
                Label::Function {
                    hash: xxh3_64(&symbol.as_bytes()[..suffix.unwrap_or(symbol.len())]),
                    family: family.and_then(|family| Some(self.lock_interned()?.names.intern(&family))),
                }
            }),
        }
    }
}

/// A trace with the names that its labels refer to.
pub(super) struct LabeledTrace {
    pub spans: Trace<Label>,
    pub names: Names,
    pub template_names: Vec<NameId>,
    /// Indexed by event name id.
    event_names: Vec<NameId>,
    /// The tool that ran in each thread, indexed like the threads of `spans`.
    pub tools: Vec<NameId>,
    pub unattributed: NameId,
    pub kernels: Vec<KernelSymbol>,
    pub sums: Vec<EventSum>,
    /// clang traces constant evaluation from version 16 on. A trace does not state its compiler's version.
    pub has_evaluation_sums: bool,
}

impl LabeledTrace {
    pub fn new(spans: Trace<Label>, labeler: TraceLabeler) -> Result<Self, TraceError> {
        let interned = labeler.interned.into_inner().expect("interning does not panic");
        if interned.is_over_limit() {
            return Err(TraceError::NamesTooLong);
        }
        let InternedNames { mut names, template_names, .. } = interned;
        let sums = labeler.sums.into_inner().expect("the lock is not poisoned");
        let has_evaluation_sums = labeler.has_evaluation_sums.into_inner();
        let unattributed = names.intern(UNATTRIBUTED);
        let event_names = spans.names.iter().map(|name| names.intern(&name.text)).collect();
        let tools = spans.threads.iter().map(|thread| names.intern(&thread.process_name)).collect();
        let kernels = labeler.options.kernels.iter().map(|kernel| KernelSymbol::new(kernel, &mut names)).collect();
        Ok(Self { spans, names, template_names, event_names, tools, unattributed, kernels, sums, has_evaluation_sums })
    }

    #[inline]
    pub fn get_kind(&self, span: &Span) -> EventKind {
        self.spans.get_name(span).kind
    }

    #[inline]
    pub fn get_event_name(&self, span: &Span) -> NameId {
        self.event_names[span.name.index()]
    }

    #[inline]
    pub fn get_label(&self, span: &Span) -> &Label {
        span.detail.map_or(&Label::None, |detail| self.spans.get_label(detail))
    }

    /// Returns the LLVM pass that the back-end span `span` runs, or else its event name.
    #[inline]
    pub fn get_backend_pass(&self, span: &Span) -> NameId {
        if self.get_kind(span) == EventKind::LlvmPassRun
            && let Label::BackendPass(name) = self.get_label(span)
        {
            return *name;
        }
        self.get_event_name(span)
    }
}
