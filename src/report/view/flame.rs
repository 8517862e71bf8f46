//! Builds the frames of the flame graph and of the include tree.

use crate::attribution::{CallTree, Label, PassLayout};
use anyhow::Result;
use ck_build_profile::profile::{ArchitectureSums, Cost, Profile};
use rayon::prelude::*;
use serde::Serialize;
use std::cmp::Reverse;

/// The limit for the graph of the whole build. The per-architecture graphs together have the same limit.
const MAX_FRAMES: usize = 30_000;
const ROOT_LABEL: &str = "Compile time";
const LAYOUT: PassLayout = PassLayout {
    templates: "Templates",
    back_end: "Back end",
    parsing: "Parsing and other front-end work",
    other_tools: Some("Other tools and the driver"),
};

/// A node in depth-first order: its depth, name, total time, self time, count and kind.
/// A frame without a kind inherits its parent's.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(super) struct Frame<'p>(u32, &'p str, u64, u64, u64, Option<FrameKind>);

/// The CSS class that colours a frame.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum FrameKind {
    Template,
    Backend,
    Parsing,
}

impl FrameKind {
    /// Returns `None` unless `label` is one of the groups of [`LAYOUT`].
    fn from_label(label: Label) -> Option<Self> {
        let Label::Text(text) = label else { return None };
        let groups =
            [(LAYOUT.templates, Self::Template), (LAYOUT.back_end, Self::Backend), (LAYOUT.parsing, Self::Parsing)];
        groups.into_iter().find_map(|(name, kind)| (name == text).then_some(kind))
    }
}

#[derive(Serialize)]
pub(super) struct FlameGraph<'p> {
    /// `None` for all passes together.
    arch: Option<&'p str>,
    frames: Vec<Frame<'p>>,
}

/// Returns the graph of all passes, followed by one for each architecture if there are several.
pub(super) fn build_flame_graphs(profile: &Profile) -> Result<Vec<FlameGraph<'_>>> {
    let (architectures, trees) = (profile.list_architectures(), build_architecture_trees(profile)?);
    let create_graph = |(&arch, tree)| FlameGraph {
        arch: Some(arch),
        frames: list_frames(tree, profile, MAX_FRAMES / architectures.len()),
    };
    let mut graphs: Vec<_> = architectures.iter().zip(&trees).filter(|_| trees.len() > 1).map(create_graph).collect();
    graphs.insert(0, FlameGraph { arch: None, frames: list_frames(&merge_trees(trees), profile, MAX_FRAMES) });
    Ok(graphs)
}

/// Returns the frames of all passes together, in CPU time.
pub(super) fn build_cpu_time_frames(profile: &Profile) -> Result<Vec<Frame<'_>>> {
    Ok(list_frames(&merge_trees(build_architecture_trees(&profile.to_cpu_time())?), profile, MAX_FRAMES))
}

/// Returns one tree for each of [`Profile::list_architectures`].
fn build_architecture_trees(profile: &Profile) -> Result<Vec<CallTree<'static>>> {
    let (sums, no_rows) = (profile.sum_call_trees()?, ArchitectureSums::default());
    let build_tree =
        |arch| CallTree::from_architecture(profile, ROOT_LABEL, (arch, sums.get(arch).unwrap_or(&no_rows)), &LAYOUT);
    profile.list_architectures().into_par_iter().map(build_tree).collect()
}

fn merge_trees(trees: Vec<CallTree<'static>>) -> CallTree<'static> {
    trees.into_iter().reduce(CallTree::merge).unwrap_or_else(|| CallTree::new(ROOT_LABEL))
}

/// Returns the frames of the include tree, in which a header's parent is the header that first included it.
pub(super) fn build_include_frames(profile: &Profile) -> Result<Vec<Frame<'_>>> {
    let mut tree = CallTree::new("All headers");
    let total_us = profile.iter_passes().map(|(_, pass)| pass.metrics.header_us).sum();
    tree.add_cost(CallTree::ROOT, Cost { total_us, ..Cost::default() });
    tree.add_paths(CallTree::ROOT, &profile.sum_include_trees()?);
    Ok(list_frames(&tree, profile, MAX_FRAMES))
}

/// Returns the `max_frames` largest nodes of `tree`, with the largest child first.
fn list_frames<'p>(tree: &CallTree<'p>, profile: &'p Profile, max_frames: usize) -> Vec<Frame<'p>> {
    let mut children = tree.select_children(max_frames);
    let mut frames = Vec::new();
    let mut pending = vec![(0, CallTree::ROOT)];
    while let Some((depth, index)) = pending.pop() {
        let node = tree.get_node(index);
        let Cost { total_us, self_us, count } = node.cost;
        frames.push(Frame(
            depth,
            node.label.to_text(profile),
            total_us,
            self_us,
            count,
            FrameKind::from_label(node.label),
        ));
        let mut callees = children.remove(&index).unwrap_or_default();
        callees.sort_unstable_by_key(|&child| {
            let node = tree.get_node(child);
            (node.cost.total_us, Reverse(node.label.to_text(profile)))
        });
        pending.extend(callees.into_iter().map(|child| (depth + 1, child)));
    }
    frames
}
