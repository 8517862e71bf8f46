//! Attributes the back end's work on functions to the kernels that need those functions.

use super::launchers::{Group, Groups};
use super::matching::get_unqualified_name;
use crate::importer::functions::{FunctionCosts, FunctionInterval};
use crate::importer::label::LabeledTrace;
use crate::symbol::{self, ArgumentTree};
use foldhash::HashMap;
use std::collections::hash_map::Entry;
use std::io;

#[derive(Clone, Default)]
pub(super) struct BackendTime<'t> {
    /// The time of the kernel's symbol, or in a host pass of the functions of a launcher with no other kernel.
    pub own_us: u64,
    /// The time of the host functions of a launcher with several kernels.
    pub launcher_us: u64,
    /// The time of the functions that this kernel is the first to call.
    pub callee_us: u64,
    /// Empty in a host pass.
    pub intervals: Vec<FunctionInterval<'t>>,
}

/// Returns one element for each of `trace.kernels`.
///
/// LLVM optimizes each function before it inlines the function, so most of a kernel's time is under other symbols. Its
/// call graph passes visit callees before callers, so the functions between two kernels belong to the second.
pub(super) fn attribute_device_functions<'t>(
    trace: &LabeledTrace,
    functions: &FunctionCosts<'t>,
) -> Vec<BackendTime<'t>> {
    let kernel_indexes: HashMap<u64, usize> = trace.kernels.iter().map(|kernel| kernel.hash).zip(0..).collect();
    let is_call_graph_pass: Vec<bool> =
        trace.spans.names.iter().map(|name| name.text.contains("SCC") && !name.text.contains("SCCP")).collect();
    let (mut callers, mut pending_callees) = (HashMap::default(), Vec::new());
    let mut is_visited = vec![false; trace.kernels.len()];
    for (hash, _) in
        functions.iter_intervals().filter(|(_, interval)| is_call_graph_pass[interval.spans[0].name.index()])
    {
        match kernel_indexes.get(&hash) {
            Some(&index) if !std::mem::replace(&mut is_visited[index], true) => {
                for callee in pending_callees.drain(..) {
                    callers.entry(callee).or_insert(index);
                }
            }
            Some(_) => pending_callees.clear(),
            None => pending_callees.push(hash),
        }
    }
    let mut times = vec![BackendTime::default(); trace.kernels.len()];
    for (hash, interval) in functions.iter_intervals() {
        if let Some(&index) = kernel_indexes.get(&hash) {
            times[index].own_us += interval.compute_duration_us();
            times[index].intervals.push(interval);
        } else if let Some(&index) = callers.get(&hash) {
            times[index].callee_us += interval.compute_duration_us();
            times[index].intervals.push(interval);
        }
    }
    times
}

/// Returns one element for each of `trace.kernels`. The first kernel of each launcher gets the time of the launcher's
/// host functions. Launchers that differ only in an enumerator cannot be told apart, and get equal parts.
pub(super) fn attribute_launcher_functions<'t>(
    trace: &LabeledTrace,
    functions: &FunctionCosts<'t>,
    groups: &Groups,
) -> io::Result<Vec<BackendTime<'t>>> {
    let mut launchers: HashMap<&str, Vec<(ArgumentTree, &Group)>> = HashMap::default();
    for group in &groups.groups {
        if let Some(launcher) = group.launcher {
            let entry = launchers.entry(get_unqualified_name(trace, launcher.family));
            entry.or_default().push((ArgumentTree::parse(&launcher.instance), group));
        }
    }
    let mut times = vec![BackendTime::default(); trace.kernels.len()];
    let mut owners_by_instance: HashMap<String, Vec<&Group>> = HashMap::default();
    for (family, total_us, interval) in functions.iter_template_functions() {
        let Some(candidates) = launchers.get(get_unqualified_name(trace, family)) else { continue };
        let name = symbol::demangle(&interval.read_symbol(trace)?);
        let Some(instance) = symbol::extract_first_instance(&name) else { continue };
        let owners = match owners_by_instance.entry(instance.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let arguments = ArgumentTree::parse(instance);
                let mismatches: Vec<_> = candidates.iter().map(|(tree, _)| tree.count_mismatches(&arguments)).collect();
                let min_count = mismatches.iter().min();
                let closest = candidates.iter().zip(&mismatches).filter(|&(_, count)| Some(count) == min_count);
                entry.insert(closest.map(|((_, group), _)| *group).collect())
            }
        };
        for group in &*owners {
            let time = &mut times[group.kernel_indexes[0]];
            let time_us = if group.has_several_kernels() { &mut time.launcher_us } else { &mut time.own_us };
            *time_us += total_us / owners.len() as u64;
        }
    }
    Ok(times)
}
