//! Detects kernels whose bodies the host pass compiles. Under clang, the host pass of a HIP or CUDA unit instantiates
//! each kernel's body, and then emits only a launch stub.

mod cost;
mod guard;
mod kernels;

use super::context::{Context, quote_name};
use super::diagnostics::parse_errors;
use super::fix::{Fix, Rejection, Reviser, RevisionContext};
use super::item::{Advice, AdviceKind};
use super::source_fix::{attach_fix, list_unit_keys};
use crate::document::{format_duration, format_quantity, quote_code};
use crate::fix::{FileEdit, FixKind};
use anyhow::Result;
use cost::HostCosts;
use kernels::{GuardedFile, Kernel, guard_kernels};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

const MAX_LISTED_KERNELS: usize = 5;
/// A file is edited only if it saves this fraction of what the best file saves.
const MIN_FILE_DIVISOR: u64 = 200;

/// Returns one item for all kernels, because they share units and each separate fix would cost `optimize` a build.
pub(super) fn generate_advice(context: &Context) -> Result<Vec<Advice>> {
    let costs = HostCosts::from_profile(context.profile)?;
    if costs.templates.is_empty() {
        return Ok(Vec::new());
    }
    let graph = &context.load_include_graph()?;
    let mut files = guard_kernels(context, graph, &costs);
    let Some(best_us) = files.first().map(GuardedFile::compute_total_us) else { return Ok(Vec::new()) };
    files.retain(|file| file.compute_total_us() * MIN_FILE_DIVISOR >= best_us);
    let mut kernels: Vec<&Kernel> = files.iter().flat_map(|file| &file.kernels).collect();
    kernels.sort_by_key(|kernel| Reverse(kernel.compute_total_us()));
    let saving = context.compute_saving(kernels.iter().flat_map(|kernel| kernel.unit_times_us.iter().copied()));
    let mut evidence: Vec<String> = kernels.iter().take(MAX_LISTED_KERNELS).copied().map(describe_kernel).collect();
    if kernels.len() > MAX_LISTED_KERNELS {
        evidence
            .push(format!("The edit covers {}.", format_quantity(kernels.len() - MAX_LISTED_KERNELS, "more kernel")));
    }
    let create_plan = |file: &GuardedFile| FilePlan {
        path: graph.files[file.file_index].path.clone(),
        edit: file.edit.clone(),
        kernel_names: file.kernels.iter().map(|kernel| kernel.name.clone()).collect(),
        saving_us: file.compute_total_us(),
        unit_keys: list_unit_keys(context, file.unit_indexes.iter().copied()),
    };
    let fix = Plan { files: files.iter().map(create_plan).collect() }.into_fix();
    let change = "Make the host pass skip each body with an `#if`. The host pass needs only a kernel's signature, so the \
                  generated code does not change.";
    let item = Advice::new(
        AdviceKind::HostKernelBody,
        &kernels[0].name,
        fix.title.as_str().to_owned(),
        saving,
        evidence,
        change,
    );
    Ok(vec![attach_fix(context, Advice { location: Some(kernels[0].location.clone()), ..item }, fix)])
}

fn describe_kernel(kernel: &Kernel) -> String {
    let unit_indexes: BTreeSet<_> = kernel.unit_times_us.iter().map(|(unit_index, _)| unit_index).collect();
    format!(
        "The body of {} ({}) takes {} in the host pass of {}.",
        quote_name(&kernel.name),
        quote_code(&kernel.location),
        format_duration(kernel.compute_total_us()),
        format_quantity(unit_indexes.len(), "translation unit")
    )
}

#[derive(Debug, Clone)]
struct FilePlan {
    path: String,
    edit: FileEdit,
    kernel_names: Vec<String>,
    saving_us: u64,
    unit_keys: Vec<String>,
}

#[derive(Debug)]
struct Plan {
    /// Not empty, and in descending order of saving.
    files: Vec<FilePlan>,
}

impl Plan {
    fn into_fix(self) -> Fix {
        let title = match &Vec::from_iter(self.files.iter().flat_map(|file| &file.kernel_names))[..] {
            [name] => format!("Keep the body of {} out of the host pass", quote_name(name)),
            names => format!("Keep the bodies of {} out of the host pass", format_quantity(names.len(), "kernel")),
        };
        let unit_keys: BTreeSet<&String> = self.files.iter().flat_map(|file| &file.unit_keys).collect();
        let unit_keys = unit_keys.into_iter().cloned().collect();
        let saving_us = self.files.iter().map(|file| file.saving_us).sum();
        let edits = self.files.iter().map(|file| file.edit.clone()).collect();
        Fix { unit_keys, reviser: Some(Arc::new(self)), ..Fix::new(FixKind::HostKernelBody, title, saving_us, edits) }
    }
}

impl Reviser for Plan {
    /// Drops the files that have errors, or else the files that a rejected unit reads. If that is every file, the one
    /// with the largest saving is tried alone.
    fn revise_fix(&self, _: &Fix, rejections: &[Rejection], context: &RevisionContext) -> Option<Fix> {
        let mut files = self.files.clone();
        for rejection in rejections {
            let (source, stderr) = match rejection {
                Rejection::CompileError { source, stderr, .. } => (source, &**stderr),
                Rejection::Different { source, .. } => (source, ""),
                _ => return None,
            };
            let error_paths: BTreeSet<String> = parse_errors(stderr).map(|(path, _)| path).collect();
            if self.files.iter().any(|file| error_paths.contains(&file.path)) {
                files.retain(|file| !error_paths.contains(&file.path));
                continue;
            }
            let unit = context.profile.units.iter().find(|unit| unit.source.as_ref() == Some(source));
            files.retain(|file| unit.is_some_and(|unit| !file.unit_keys.contains(&unit.key)));
            if files.is_empty() {
                files.push(self.files[0].clone());
            }
        }
        (!files.is_empty()).then(|| Self { files }.into_fix())
    }
}
