//! Compile time as a tree, merged over passes by path. The HTML flame graph, the include tree and
//! `export folded` use this tree.

use anyhow::Result;
use ck_build_profile::profile::{ArchitectureSums, CallPath, Cost, NameId, Pass, Profile, Tool};
use foldhash::HashMap;
use std::cmp::Reverse;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Label<'p> {
    Name(NameId),
    Text(&'p str),
}

impl<'p> Label<'p> {
    pub fn to_text(self, profile: &'p Profile) -> &'p str {
        match self {
            Self::Name(id) => profile.get_name(id),
            Self::Text(text) => text,
        }
    }
}

/// The labels of a pass's top-level nodes.
pub struct PassLayout {
    pub templates: &'static str,
    pub back_end: &'static str,
    pub parsing: &'static str,
    /// The label for time outside the front and back ends. With `None`, that time is part of `parsing`.
    pub other_tools: Option<&'static str>,
}

#[derive(Debug, Clone, Copy)]
pub struct Node<'p> {
    parent: usize,
    pub label: Label<'p>,
    pub cost: Cost,
}

pub struct CallTree<'p> {
    /// A parent precedes its children.
    nodes: Vec<Node<'p>>,
    indexes: HashMap<(usize, Label<'p>), usize>,
}

fn create_cost(self_us: u64, total_us: u64) -> Cost {
    Cost { count: 0, self_us, total_us }
}

impl<'p> CallTree<'p> {
    pub const ROOT: usize = 0;

    pub fn new(root_label: &'p str) -> Self {
        let root = Node { parent: Self::ROOT, label: Label::Text(root_label), cost: Cost::default() };
        Self { nodes: vec![root], indexes: HashMap::default() }
    }

    pub fn get_node(&self, index: usize) -> Node<'p> {
        self.nodes[index]
    }

    pub fn add_cost(&mut self, index: usize, cost: Cost) {
        self.nodes[index].cost += cost;
    }

    /// Adds `cost` to the child of `parent` with `label`, which is created if necessary. Returns the child's index.
    pub fn add_child(&mut self, parent: usize, label: Label<'p>, cost: Cost) -> usize {
        let index = *self.indexes.entry((parent, label)).or_insert_with(|| {
            self.nodes.push(Node { parent, label, cost: Cost::default() });
            self.nodes.len() - 1
        });
        self.add_cost(index, cost);
        index
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.add_cost(Self::ROOT, other.nodes[Self::ROOT].cost);
        let mut indexes = vec![Self::ROOT];
        for node in &other.nodes[1..] {
            indexes.push(self.add_child(indexes[node.parent], node.label, node.cost));
        }
        self
    }

    /// Adds all the time of `pass` at `parent`: templates by call path, the back end by LLVM pass, and parsing.
    pub fn add_pass(&mut self, profile: &Profile, parent: usize, pass: &Pass, layout: &PassLayout) -> Result<()> {
        self.add_metrics(profile, parent, pass, layout)?;
        let rows = ArchitectureSums { call_paths: profile.load_rows(pass)?, backend_passes: profile.load_rows(pass)? };
        self.add_rows(parent, &rows, pass.metrics.backend_us, layout);
        Ok(())
    }

    /// Returns the result of [`Self::add_pass`] for all passes of `arch`, whose summed rows are `sums`.
    pub fn from_architecture(
        profile: &Profile,
        root_label: &'p str,
        (arch, sums): (&str, &ArchitectureSums),
        layout: &PassLayout,
    ) -> Result<Self> {
        let (mut tree, mut backend_us) = (Self::new(root_label), 0);
        for (_, pass) in profile.iter_passes().filter(|(_, pass)| pass.arch == arch) {
            tree.add_metrics(profile, Self::ROOT, pass, layout)?;
            backend_us += pass.metrics.backend_us;
        }
        tree.add_rows(Self::ROOT, sums, backend_us, layout);
        Ok(tree)
    }

    /// Adds the total time of `pass` and of its top-level nodes, except the back end.
    fn add_metrics(&mut self, profile: &Profile, parent: usize, pass: &Pass, layout: &PassLayout) -> Result<()> {
        let metrics = pass.metrics;
        self.add_cost(parent, create_cost(0, metrics.compile_us));
        let mut parsing_us = metrics.compile_us.saturating_sub(metrics.template_us + metrics.backend_us);
        if let Some(label) = layout.other_tools {
            let frontend_parsing_us = metrics.frontend_us.saturating_sub(metrics.template_us);
            let tools_us = parsing_us.saturating_sub(frontend_parsing_us);
            parsing_us = frontend_parsing_us;
            let tools = self.add_child(parent, Label::Text(label), create_cost(0, tools_us));
            // nvcc's front and back ends run inside these two tools.
            let is_other_tool = |tool: &Tool| !matches!(profile.get_name(tool.name), "cicc" | "ptxas");
            for tool in profile.load_rows::<Tool>(pass)?.into_iter().filter(is_other_tool) {
                self.add_child(tools, Label::Name(tool.name), create_cost(0, tool.total_us.min(tools_us)));
            }
        }
        self.add_child(parent, Label::Text(layout.parsing), create_cost(parsing_us, parsing_us));
        self.add_child(parent, Label::Text(layout.templates), create_cost(0, metrics.template_us));
        Ok(())
    }

    /// Adds the templates and the back end of one or more passes.
    fn add_rows(&mut self, parent: usize, rows: &ArchitectureSums, backend_us: u64, layout: &PassLayout) {
        let templates = self.add_child(parent, Label::Text(layout.templates), Cost::default());
        self.add_paths(templates, &rows.call_paths);
        let self_us = backend_us.saturating_sub(rows.backend_passes.iter().map(|row| row.cost.self_us).sum());
        let back_end = self.add_child(parent, Label::Text(layout.back_end), create_cost(self_us, backend_us));
        for row in &rows.backend_passes {
            self.add_child(back_end, Label::Name(row.name), Cost { total_us: row.cost.self_us, ..row.cost });
        }
    }

    /// Adds the tree `paths` below `parent`.
    pub fn add_paths(&mut self, parent: usize, paths: &[CallPath]) {
        let mut path_nodes: Vec<usize> = Vec::with_capacity(paths.len());
        for path in paths {
            let caller = path.parent.map_or(parent, |index| path_nodes[index as usize]);
            path_nodes.push(self.add_child(caller, Label::Name(path.family), path.cost));
        }
    }

    /// Returns the children of each node by index, restricted to the `max_nodes` nodes with the most total time.
    pub fn select_children(&self, max_nodes: usize) -> HashMap<usize, Vec<usize>> {
        let mut totals_us: Vec<u64> = self.nodes.iter().map(|node| node.cost.total_us).collect();
        let threshold_us = if totals_us.len() > max_nodes {
            *totals_us.select_nth_unstable_by_key(max_nodes, |&total_us| Reverse(total_us)).1
        } else {
            0
        };
        let mut children: HashMap<usize, Vec<usize>> = HashMap::default();
        for (index, node) in self.nodes.iter().enumerate().skip(1).filter(|(_, node)| node.cost.total_us > threshold_us)
        {
            children.entry(node.parent).or_default().push(index);
        }
        children
    }
}
