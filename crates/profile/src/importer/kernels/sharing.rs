//! Splits each kernel's instantiation time into the part that only it needs, the part that the other kernels of its
//! launcher reuse, and the part that the kernels of later launchers reuse.
//!
//! A trace shows only the first use of an instantiation, so reuse is inferred. If the instantiations of a template P
//! instantiate a template T under this kernel, but under later kernels only half as often, then the other half found
//! T already instantiated. Half of this kernel's time in T, with all that T instantiates, is then counted as shared.

use super::launchers::Groups;
use super::matching::{TracedKernel, read_full_name};
use crate::importer::label::TemplateId;
use crate::importer::label::{Label, LabeledTrace};
use crate::profile::NameId;
use crate::symbol;
use crate::trace::{Span, ThreadSpans};
use foldhash::{HashMap, HashSet};
use std::io;

/// The name of an instantiation is read only if it takes at least this fraction of the time that is being split.
const MIN_NAMED_DIVISOR: u64 = 200;

#[derive(Clone, Copy, Default)]
pub(super) struct InstantiationTime {
    pub exclusive_us: u64,
    /// The work that several kernels of the launcher need, and no other kernel.
    pub launcher_us: u64,
    pub shared_us: u64,
    /// The part of the three times that is in the launcher's own instantiation, outside every kernel's.
    outside_kernel_us: u64,
}

impl InstantiationTime {
    /// Returns the fractions of the kernel's callees that only its launcher shares, and that other launchers share.
    pub fn compute_shared_fractions(self) -> [f64; 2] {
        let total_us = self.exclusive_us + self.launcher_us + self.shared_us;
        let shared_fraction = self.shared_us as f64 / total_us.max(1) as f64;
        if self.launcher_us == 0 || total_us == self.outside_kernel_us {
            return [0.0, shared_fraction];
        }
        let exclusive_fraction = self.exclusive_us as f64 / (total_us - self.outside_kernel_us) as f64;
        [(1.0 - exclusive_fraction - shared_fraction).max(0.0), shared_fraction]
    }
}

/// An instantiation below a kernel or its launcher.
struct Node<'t> {
    span: &'t Span,
    template: TemplateId,
    /// An index into the nodes of the same owner. `None` for the kernel or the launcher itself.
    parent: Option<usize>,
    /// Whether an enclosing instantiation has the same template.
    is_recursive: bool,
    self_us: u64,
}

/// How many instantiations of each template exist, and how many of those instantiate each other template.
#[derive(Default)]
struct CallCounts {
    instantiation_counts: HashMap<TemplateId, u32>,
    caller_counts: HashMap<(TemplateId, TemplateId), u32>,
}

impl CallCounts {
    fn add_nodes(&mut self, nodes: &[Node]) {
        let mut counted_calls = HashSet::default();
        for node in nodes {
            *self.instantiation_counts.entry(node.template).or_default() += 1;
            if let Some(parent) = node.parent.filter(|&parent| counted_calls.insert((parent, node.template))) {
                *self.caller_counts.entry((nodes[parent].template, node.template)).or_default() += 1;
            }
        }
    }

    /// Returns the fraction of the instantiations of `caller` that instantiate `callee`, if there are any.
    fn compute_call_rate(&self, caller: TemplateId, callee: TemplateId) -> Option<f64> {
        let caller_count = self.caller_counts.get(&(caller, callee)).copied().unwrap_or(0);
        Some(f64::from(caller_count) / f64::from(*self.instantiation_counts.get(&caller)?))
    }
}

/// The instantiations and the template arguments of a set of kernels.
#[derive(Default)]
struct Usage<'k> {
    counts: CallCounts,
    arguments: HashSet<&'k str>,
}

impl<'k> Usage<'k> {
    /// `name` is that of the kernel or launcher that owns `nodes`.
    fn add_owner(&mut self, name: &'k str, nodes: &[Node]) {
        self.counts.add_nodes(nodes);
        self.arguments.extend(symbol::parse_argument_lists(name).into_iter().flatten());
    }
}

/// For each node of each of `owners`, returns the fraction of its time that the kernels of `later` do not reuse.
fn estimate_exclusive_fractions(
    trace: &LabeledTrace,
    owners: &[(&str, &[Node])],
    later: &Usage,
) -> io::Result<Vec<Vec<f64>>> {
    let mut usage = Usage::default();
    owners.iter().for_each(|&(name, nodes)| usage.add_owner(name, nodes));
    let total_us: u64 = owners.iter().flat_map(|&(_, nodes)| nodes).map(|node| node.self_us).sum();
    // No later kernel can use an instantiation that has an argument which only `owners` have.
    let has_exclusive_argument = |span: &Span| {
        let name = read_full_name(trace, span)?;
        let mut arguments = symbol::parse_argument_lists(&name).into_iter().flatten();
        io::Result::Ok(arguments.any(|name| usage.arguments.contains(name) && !later.arguments.contains(name)))
    };
    let estimate_owner = |&(_, nodes): &(&str, &[Node])| {
        let mut fractions: Vec<f64> = Vec::with_capacity(nodes.len());
        for node in nodes {
            let mut fraction = node.parent.map_or(1.0, |parent| fractions[parent]);
            if let Some(caller) = node.parent.filter(|_| !node.is_recursive).map(|parent| nodes[parent].template)
                && let Some(later_rate) = later.counts.compute_call_rate(caller, node.template)
                && let Some(rate) = usage.counts.compute_call_rate(caller, node.template)
                && rate > later_rate
            {
                let is_long = node.span.compute_duration_us() > total_us / MIN_NAMED_DIVISOR;
                let is_exclusive = is_long && has_exclusive_argument(node.span)?;
                fraction = if is_exclusive { 1.0 } else { fraction * later_rate / rate };
            }
            fractions.push(fraction);
        }
        Ok(fractions)
    };
    owners.iter().map(estimate_owner).collect()
}

/// Returns one element for each of `kernels`. The first kernel of a launcher has the launcher's own time.
pub(super) fn split_instantiation_time(
    trace: &LabeledTrace,
    threads: &[&ThreadSpans],
    kernels: &[TracedKernel],
    groups: &Groups,
) -> io::Result<Vec<InstantiationTime>> {
    let mut times = vec![InstantiationTime::default(); kernels.len()];
    let nodes = collect_nodes(trace, threads, kernels, groups)?;
    let (kernel_nodes, launcher_nodes) = nodes.split_at(kernels.len());
    let mut later_groups = Usage::default();
    for (group, launcher_nodes) in groups.groups.iter().zip(launcher_nodes).rev() {
        let launcher = (group.launcher.map_or("", |launcher| &launcher.instance), &launcher_nodes[..]);
        let members = group.kernel_indexes.iter().map(|&index| (&*kernels[index].name, &kernel_nodes[index][..]));
        let owners: Vec<_> = [launcher].into_iter().chain(members).collect();
        let group_fractions = estimate_exclusive_fractions(trace, &owners, &later_groups)?;
        let mut later_members = Usage::default();
        later_members.add_owner(launcher.0, &[]);
        for (position, &(name, nodes)) in owners.iter().enumerate().rev() {
            let time = &mut times[group.kernel_indexes[position.saturating_sub(1)]];
            let kernel_fractions = if position == 0 {
                time.outside_kernel_us = nodes.iter().map(|node| node.self_us).sum();
                vec![if group.has_several_kernels() { 0.0 } else { 1.0 }; nodes.len()]
            } else {
                estimate_exclusive_fractions(trace, &[(name, nodes)], &later_members)?.remove(0)
            };
            for ((node, group_fraction), kernel_fraction) in
                nodes.iter().zip(&group_fractions[position]).zip(kernel_fractions)
            {
                let [group_us, exclusive_us] = [*group_fraction, group_fraction.min(kernel_fraction)]
                    .map(|fraction| (node.self_us as f64 * fraction).round() as u64);
                time.exclusive_us += exclusive_us;
                time.launcher_us += group_us - exclusive_us;
                time.shared_us += node.self_us.saturating_sub(group_us);
            }
            later_members.add_owner(name, nodes);
            later_groups.add_owner(name, nodes);
        }
    }
    Ok(times)
}

/// Returns the instantiations of each owner, parents first. The owners are `kernels`, and then each group's launcher.
fn collect_nodes<'t>(
    trace: &LabeledTrace,
    threads: &[&'t ThreadSpans],
    kernels: &[TracedKernel],
    groups: &Groups,
) -> io::Result<Vec<Vec<Node<'t>>>> {
    let kernel_indexes: HashMap<_, _> =
        kernels.iter().enumerate().filter_map(|(index, kernel)| Some((kernel.position?, index))).collect();
    let launcher_families: HashSet<NameId> =
        groups.groups.iter().filter_map(|group| Some(group.launcher?.family)).collect();
    let mut nodes: Vec<Vec<Node>> = (0..kernels.len() + groups.groups.len()).map(|_| Vec::new()).collect();
    for (thread_index, thread) in threads.iter().enumerate() {
        // The end time, owner index and node index of each open node.
        let mut stack: Vec<(i64, usize, usize)> = Vec::new();
        let mut open_counts = vec![0u32; trace.template_names.len()];
        for (span_index, span) in thread.spans.iter().enumerate() {
            let Label::Instantiation(label) = trace.get_label(span) else { continue };
            while let Some((_, owner, node_index)) = stack.pop_if(|(end, ..)| *end <= span.start) {
                open_counts[nodes[owner][node_index].template.index()] -= 1;
            }
            let mut root_owner = kernel_indexes.get(&(thread_index, span_index)).copied();
            if root_owner.is_none() && launcher_families.contains(&label.family) {
                let name = read_full_name(trace, span)?;
                let group_index =
                    symbol::extract_first_instance(&name).and_then(|name| groups.indexes_by_launcher.get(name));
                root_owner = group_index.map(|index| kernels.len() + index);
            }
            let enclosing = stack.last().copied();
            let Some(owner) = root_owner.or(enclosing.map(|(_, owner, _)| owner)) else { continue };
            let end = enclosing.map_or(span.end, |(enclosing_end, ..)| span.end.min(enclosing_end));
            let total_us = end.abs_diff(span.start);
            if let Some((_, enclosing_owner, index)) = enclosing {
                let parent = &mut nodes[enclosing_owner][index];
                parent.self_us = parent.self_us.saturating_sub(total_us);
            }
            stack.push((end, owner, nodes[owner].len()));
            nodes[owner].push(Node {
                span,
                template: label.template,
                parent: enclosing.filter(|_| root_owner.is_none()).map(|(.., index)| index),
                is_recursive: open_counts[label.template.index()] > 0,
                self_us: total_us,
            });
            open_counts[label.template.index()] += 1;
        }
    }
    Ok(nodes)
}
