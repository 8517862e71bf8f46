//! Finds the span that instantiates each kernel. An object names a kernel by its symbol, and a front-end span by its
//! printed name, so the two are matched by their template arguments and then by their order.

use crate::importer::label::{Label, LabeledTrace, split_instantiation_names};
use crate::profile::NameId;
use crate::symbol::{self, ArgumentTree};
use crate::trace::{EventKind, Span, ThreadSpans};
use foldhash::HashMap;
use std::collections::VecDeque;
use std::io;

/// What the trace shows of one kernel of the object.
pub(super) struct TracedKernel {
    /// As the compiler prints it, or else demangled. It has no parameter list.
    pub name: String,
    /// The thread index and span index of the instantiation.
    pub position: Option<(usize, usize)>,
    pub caller: Option<Caller>,
}

/// The nearest enclosing instantiation.
#[derive(Clone)]
pub(super) struct Caller {
    /// Up to the end of the first argument list.
    pub instance: String,
    pub family: NameId,
    /// Whether `instance` is a class, whose member encloses the kernel.
    pub is_class: bool,
}

struct Candidate {
    arguments: ArgumentTree,
    kernel: TracedKernel,
}

/// Returns one element for each of `trace.kernels`.
pub(super) fn match_kernels(trace: &LabeledTrace, threads: &[&ThreadSpans]) -> io::Result<Vec<TracedKernel>> {
    let mut unmatched: HashMap<&str, VecDeque<(usize, ArgumentTree)>> = HashMap::default();
    let mut kernels = Vec::new();
    for (index, kernel) in trace.kernels.iter().enumerate() {
        let name = &kernel.demangled_name;
        let family = get_unqualified_name(trace, kernel.family);
        unmatched.entry(family).or_default().push_back((index, ArgumentTree::parse(name)));
        kernels.push(TracedKernel { name: strip_parameters(name).to_owned(), position: None, caller: None });
    }
    let mut candidates = list_candidates(trace, threads, |family| unmatched.contains_key(family))?;
    // A type that the demangler spells differently is a mismatch, so the second round takes the closest symbol.
    for is_exact in [true, false] {
        for (family, slot) in &mut candidates {
            let (Some(candidate), Some(symbols)) = (&*slot, unmatched.get_mut(*family)) else { continue };
            let mut mismatches = symbols.iter().map(|(_, arguments)| candidate.arguments.count_mismatches(arguments));
            let position = match is_exact {
                true => mismatches.position(|count| count == 0),
                false => mismatches.enumerate().min_by_key(|&(_, count)| count).map(|(position, _)| position),
            };
            if let Some((index, _)) = position.and_then(|position| symbols.remove(position))
                && let Some(candidate) = slot.take()
            {
                kernels[index] = candidate.kernel;
            }
        }
    }
    Ok(kernels)
}

/// Compilers omit inline namespaces from printed names, so families are compared without scopes.
pub(super) fn get_unqualified_name(trace: &LabeledTrace, family: NameId) -> &str {
    trace.names.get(family).rsplit("::").next().unwrap_or_default()
}

fn strip_parameters(name: &str) -> &str {
    symbol::extract_first_instance(name).unwrap_or_else(|| symbol::extract_family(name))
}

pub(super) fn read_full_name(trace: &LabeledTrace, span: &Span) -> io::Result<String> {
    let detail = span.detail.map_or(Ok(String::new()), |detail| trace.spans.read_detail(detail))?;
    Ok(split_instantiation_names(&trace.spans.get_name(span).text, &detail).1.to_owned())
}

/// Returns the function instantiations whose unqualified family satisfies `is_kernel_family`, in trace order.
fn list_candidates<'t>(
    trace: &'t LabeledTrace,
    threads: &[&ThreadSpans],
    is_kernel_family: impl Fn(&str) -> bool,
) -> io::Result<Vec<(&'t str, Option<Candidate>)>> {
    let mut candidates = Vec::new();
    let mut is_candidate_family = vec![None; trace.names.len()];
    for (thread_index, thread) in threads.iter().enumerate() {
        let mut stack: Vec<(&Span, NameId)> = Vec::new();
        for (span_index, span) in thread.spans.iter().enumerate() {
            if trace.get_kind(span) != EventKind::FunctionInstantiation {
                continue;
            }
            let Label::Instantiation(label) = trace.get_label(span) else { continue };
            while stack.pop_if(|(open, _)| open.end <= span.start).is_some() {}
            let get_family = || get_unqualified_name(trace, label.family);
            if *is_candidate_family[label.family.index()].get_or_insert_with(|| is_kernel_family(get_family())) {
                let name = strip_parameters(&read_full_name(trace, span)?).to_owned();
                let arguments = ArgumentTree::parse(&name);
                let position = Some((thread_index, span_index));
                let kernel = TracedKernel { name, position, caller: find_caller(trace, &stack)? };
                candidates.push((get_family(), Some(Candidate { arguments, kernel })));
            }
            stack.push((span, label.family));
        }
    }
    Ok(candidates)
}

fn find_caller(trace: &LabeledTrace, stack: &[(&Span, NameId)]) -> io::Result<Option<Caller>> {
    for &(span, family) in stack.iter().rev() {
        let name = read_full_name(trace, span)?;
        // The name of a lambda in a function template lacks the function's template arguments.
        if let Some(instance) = symbol::extract_first_instance(&name) {
            let is_class = name[instance.len()..].starts_with("::");
            return Ok(Some(Caller { instance: instance.to_owned(), family, is_class }));
        }
    }
    Ok(None)
}
