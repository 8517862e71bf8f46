//! Writes the fix for a group of removals, and corrects it from the compiler's errors.

use super::plan::Corrections;
use super::removal::{Removal, format_title};
use crate::advice::context::Context;
use crate::advice::diagnostics::parse_errors;
use crate::advice::fix::{Fix, Rejection, Reviser, RevisionContext};
use crate::advice::source_fix::{is_editable, list_unit_keys};
use crate::fix::FixKind;
use crate::includes::{Edge, IncludeGraph};
use crate::syntax::iter_identifiers;
use std::sync::Arc;

/// A revision must keep this fraction of the saving of the fix that it replaces.
const MIN_SAVING_DIVISOR: u64 = 4;

#[derive(Debug)]
struct RemovalState {
    includer_path: String,
    header_path: String,
    corrections: Corrections,
    saving_us: u64,
}

#[derive(Debug)]
struct IncludeReviser {
    removals: Vec<RemovalState>,
}

/// `removals` is not empty, and its elements edit different files.
pub(super) fn create_fix(context: &Context, removals: &[Removal]) -> Fix {
    let create_state = |removal: &Removal| RemovalState {
        includer_path: removal.get_includer().path.clone(),
        header_path: removal.get_header().path.clone(),
        corrections: removal.corrections.clone(),
        saving_us: removal.estimate.compute_total_us(),
    };
    let reviser = IncludeReviser { removals: removals.iter().map(create_state).collect() };
    let unit_indexes = removals.iter().flat_map(|Removal { plan, .. }| {
        let edited_files = plan.additions.keys().copied().chain([plan.edge.includer]);
        edited_files.flat_map(|index| plan.graph.list_dependent_units(index))
    });
    let saving_us = reviser.removals.iter().map(|state| state.saving_us).sum();
    let edits = removals.iter().flat_map(|removal| removal.edits.clone()).collect();
    Fix {
        unit_keys: list_unit_keys(context, unit_indexes),
        reviser: Some(Arc::new(reviser)),
        ..Fix::new(FixKind::RemoveInclude, format_title(context, removals), saving_us, edits)
    }
}

/// A file that a plan left without something that it needs.
struct Failure<'r> {
    /// The source file of the unit that failed.
    source: usize,
    /// The file with the error, if that file is editable.
    file: Option<usize>,
    message: &'r str,
}

impl Reviser for IncludeReviser {
    fn revise_fix(&self, _: &Fix, rejections: &[Rejection], revision: &RevisionContext) -> Option<Fix> {
        let context = Context::new(revision.profile, revision.project, None).ok()?;
        let mut graph = context.load_include_graph().ok()?;
        let failures = list_failures(&context, &mut graph, rejections)?;
        let revise_removal = |state: &RemovalState| {
            let edge =
                Edge { includer: graph.find_file(&state.includer_path)?, header: graph.find_file(&state.header_path)? };
            let corrections = add_corrections(&graph, edge, &state.corrections, &failures)?;
            Removal::new(&context, &graph, edge, corrections, state.saving_us / MIN_SAVING_DIVISOR).ok()?
        };
        let removals: Vec<_> = self.removals.iter().filter_map(revise_removal).collect();
        (!removals.is_empty()).then(|| create_fix(&context, &removals))
    }
}

/// Adds the files of units outside the profile to `graph`. Returns `None` if a rejection names no file.
fn list_failures<'r>(
    context: &Context,
    graph: &mut IncludeGraph,
    rejections: &'r [Rejection],
) -> Option<Vec<Failure<'r>>> {
    let mut failures = Vec::new();
    for rejection in rejections {
        let (source, stderr) = match rejection {
            Rejection::CompileError { source, stderr, .. } => (source, &**stderr),
            Rejection::Different { source, .. } => (source, ""),
            _ => return None,
        };
        let source = graph.add_file(&context.ownership, &context.source_reader.resolve_source_path(source)?);
        let mut errors: Vec<_> = parse_errors(stderr).collect();
        errors.extend(errors.is_empty().then(Default::default));
        for (path, message) in errors {
            let index = graph.add_file(&context.ownership, &path);
            failures.push(Failure {
                source,
                file: is_editable(context, &graph.files[index]).then_some(index),
                message,
            });
        }
    }
    Some(failures)
}

/// A file with an error gets the removed header itself, which ends its errors in one round. The includer cannot get
/// that header, so it gets the names that its errors quote. Returns `None` if the includer fails a second time.
fn add_corrections(
    graph: &IncludeGraph,
    edge: Edge,
    previous: &Corrections,
    failures: &[Failure],
) -> Option<Corrections> {
    let (mut corrections, is_source) = (previous.clone(), graph.files[edge.includer].is_source);
    let header_dependencies = graph.list_dependencies(edge.header);
    for failure in failures.iter().filter(|failure| !is_source || failure.source == edge.includer) {
        let file =
            failure.file.filter(|index| !is_source && !header_dependencies.contains(index)).unwrap_or(failure.source);
        if file != edge.includer {
            corrections.requiring_paths.insert(graph.files[file].path.clone());
            continue;
        }
        let quoted_texts = failure.message.split(['\'', '"', '‘', '’']).skip(1).step_by(2);
        let names: Vec<_> =
            quoted_texts.filter_map(|text| iter_identifiers(text.split('<').next()?.as_bytes()).last()).collect();
        if !previous.required_names.is_empty() || failure.message.is_empty() {
            return None;
        }
        corrections.required_names.extend(names.into_iter().map(String::from));
    }
    Some(corrections)
}
