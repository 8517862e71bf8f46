//! The dominator tree of one unit's include graph, by the algorithm of Cooper, Harvey and Kennedy.
//!
//! File A dominates file B if every include chain from the source to B passes through A.

/// The targets of each node's edges, in one allocation.
struct AdjacencyLists {
    /// The targets of node N are at `offsets[N]..offsets[N + 1]`.
    offsets: Vec<usize>,
    targets: Vec<usize>,
}

impl AdjacencyLists {
    fn new(node_count: usize, edges: &[(usize, usize)]) -> Self {
        let mut offsets = vec![0; node_count + 1];
        edges.iter().for_each(|&(source, _)| offsets[source] += 1);
        (0..node_count).for_each(|node| offsets[node + 1] += offsets[node]);
        let mut targets = vec![0; edges.len()];
        for &(source, target) in edges.iter().rev() {
            offsets[source] -= 1;
            targets[offsets[source]] = target;
        }
        Self { offsets, targets }
    }

    fn get_targets(&self, node: usize) -> &[usize] {
        &self.targets[self.offsets[node]..self.offsets[node + 1]]
    }
}

/// Node 0 is the unit's source. The other nodes are numbered in reverse postorder, so a dominator precedes the nodes
/// that it dominates.
pub(super) struct DominatorTree {
    /// For each node, its index in the graph.
    pub files: Vec<usize>,
    predecessors: AdjacencyLists,
    pub immediate_dominators: Vec<usize>,
}

impl DominatorTree {
    /// Each of `edges` is an includer and a header, both less than `file_count`. File 0 is the source.
    pub fn new(file_count: usize, edges: &[(usize, usize)]) -> Self {
        let successors = AdjacencyLists::new(file_count, edges);
        let files = list_in_reverse_postorder(&successors);
        let mut nodes = vec![0; file_count];
        files.iter().enumerate().for_each(|(node, &file)| nodes[file] = node);
        let mut reversed_edges = Vec::with_capacity(edges.len());
        for (node, &file) in files.iter().enumerate() {
            reversed_edges.extend(successors.get_targets(file).iter().map(|&header| (nodes[header], node)));
        }
        let has_cycle = reversed_edges.iter().any(|(header, includer)| header <= includer);
        let predecessors = AdjacencyLists::new(files.len(), &reversed_edges);
        // The first predecessor of a node precedes it, so these links form a tree.
        let get_parent = |node| predecessors.get_targets(node).first().copied().unwrap_or(0);
        let immediate_dominators = (0..files.len()).map(get_parent).collect();
        let mut tree = Self { files, predecessors, immediate_dominators };
        // Without a cycle, each node follows all its predecessors, so one iteration is exact.
        while tree.update_dominators() && has_cycle {}
        tree
    }

    /// Returns true if any immediate dominator changed.
    fn update_dominators(&mut self) -> bool {
        let mut has_changed = false;
        for node in 1..self.files.len() {
            let predecessors = self.predecessors.get_targets(node).iter().copied();
            let dominator = predecessors.reduce(|left, right| self.find_common_dominator(left, right)).unwrap_or(0);
            has_changed |= std::mem::replace(&mut self.immediate_dominators[node], dominator) != dominator;
        }
        has_changed
    }

    fn find_common_dominator(&self, mut left: usize, mut right: usize) -> usize {
        while left != right && left.min(right) > 0 {
            (left, right) = (left.min(right), self.immediate_dominators[left.max(right)]);
        }
        left.min(right)
    }

    /// Returns the includer of `node` if that one edge is on every include chain to `node`. Edges from the nodes that
    /// `node` dominates close a cycle, and do not count.
    pub fn find_only_includer(&self, node: usize) -> Option<usize> {
        let includer = self.immediate_dominators[node];
        let is_bypass =
            |&other: &usize| other != includer && (other < node || self.find_common_dominator(other, node) != node);
        (!self.predecessors.get_targets(node).iter().any(is_bypass)).then_some(includer)
    }
}

fn list_in_reverse_postorder(successors: &AdjacencyLists) -> Vec<usize> {
    let (mut order, mut is_visited) = (Vec::new(), vec![false; successors.offsets.len()]);
    let mut stack = vec![(0, successors.get_targets(0).iter())];
    while let Some((file, headers)) = stack.last_mut() {
        match headers.find(|&&header| !std::mem::replace(&mut is_visited[header], true)) {
            Some(&header) => stack.push((header, successors.get_targets(header).iter())),
            None => {
                order.push(*file);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const FILE_COUNT: usize = 9;

    fn count_reachable_files(edges: &[(usize, usize)], removed_edge: (usize, usize)) -> usize {
        let edges: Vec<_> = edges.iter().copied().filter(|&edge| edge != removed_edge).collect();
        list_in_reverse_postorder(&AdjacencyLists::new(FILE_COUNT, &edges)).len()
    }

    proptest! {
        #[test]
        fn an_only_includer_is_an_edge_whose_removal_disconnects_its_header(
            edges in prop::collection::vec((0..FILE_COUNT, 1..FILE_COUNT), 0..24)
        ) {
            let tree = DominatorTree::new(FILE_COUNT, &edges);
            for (node, &header) in tree.files.iter().enumerate().skip(1) {
                let mut includers = 0..FILE_COUNT;
                let expected = includers.find(|&file| count_reachable_files(&edges, (file, header)) < tree.files.len());
                prop_assert_eq!(tree.find_only_includer(node).map(|includer| tree.files[includer]), expected);
            }
        }
    }
}
