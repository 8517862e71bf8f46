//! `export folded`: writes compile time in microseconds, in the folded-stack format of flame graph tools.

use crate::attribution::{CallTree, Label, PassLayout};
use crate::document::replace_control_characters;
use anyhow::Result;
use ck_build_profile::profile::{Cost, Profile, Unit};
use std::io::Write;

const LAYOUT: PassLayout = PassLayout {
    templates: "(templates)",
    back_end: "(back end)",
    parsing: "(parsing and the rest)",
    other_tools: None,
};
/// The frame for callees that are too small for the profile to keep, or for a flame graph to draw.
const SMALLER_CALLEES: &str = "(smaller)";
/// A whole build has millions of stacks, which take gigabytes as text. No viewer opens a file of that size.
const MAX_STACKS: usize = 100_000;
const MIN_STACKS: usize = 20;

/// With `by_unit`, the first frame of each stack is the name of its translation unit.
pub fn write_folded_stacks(profile: &Profile, by_unit: bool, output: &mut dyn Write) -> Result<()> {
    let mut write_units = |units: &[Unit], prefix: &str| {
        let mut tree = CallTree::new("");
        for pass in units.iter().flat_map(|unit| &unit.passes) {
            tree.add_cost(CallTree::ROOT, Cost { total_us: pass.metrics.compile_us, ..Cost::default() });
            let arch_node = tree.add_child(CallTree::ROOT, Label::Text(&pass.arch), Cost::default());
            tree.add_pass(profile, arch_node, pass, &LAYOUT)?;
        }
        let max_stacks = (MAX_STACKS * units.len() / profile.units.len().max(1)).max(MIN_STACKS);
        write_stacks(&tree, max_stacks, |label| label.to_text(profile), prefix, output)
    };
    if !by_unit {
        return write_units(&profile.units, "");
    }
    profile.units.chunks(1).try_for_each(|unit| write_units(unit, &(escape_frame(&unit[0].name) + ";")))
}

/// In `name`, a semicolon would start another frame, and a line break would start another stack.
fn escape_frame(name: &str) -> String {
    replace_control_characters(name).replace(';', ",")
}

/// Writes the `max_stacks` largest nodes in alphabetical order. The time of the other nodes is summed
/// in [`SMALLER_CALLEES`].
fn write_stacks<'p>(
    tree: &CallTree<'p>,
    max_stacks: usize,
    get_text: impl Fn(Label<'p>) -> &'p str,
    prefix: &str,
    output: &mut dyn Write,
) -> Result<()> {
    let mut children = tree.select_children(max_stacks);
    // Each entry is a frame's text, self time and node index, and the length of its parent's stack.
    let mut list_callees = |index: usize, stack_length: usize| {
        let cost = tree.get_node(index).cost;
        let mut smaller_us = cost.total_us.saturating_sub(cost.self_us);
        let mut callees = Vec::new();
        for child in children.remove(&index).unwrap_or_default() {
            let node = tree.get_node(child);
            smaller_us = smaller_us.saturating_sub(node.cost.total_us);
            callees.push((get_text(node.label), node.cost.self_us, Some(child), stack_length));
        }
        callees.push((SMALLER_CALLEES, smaller_us, None, stack_length));
        callees.sort_unstable_by(|a, b| b.0.cmp(a.0));
        callees
    };
    let mut stack = prefix.to_owned();
    let mut pending = list_callees(CallTree::ROOT, stack.len());
    while let Some((text, self_us, index, stack_length)) = pending.pop() {
        stack.truncate(stack_length);
        stack += &escape_frame(text);
        if self_us > 0 {
            writeln!(output, "{stack} {self_us}")?;
        }
        stack.push(';');
        pending.extend(index.into_iter().flat_map(|index| list_callees(index, stack.len())));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_the_time_of_dropped_frames_below_their_parent() {
        let mut tree = CallTree::new("");
        let create_cost = |self_us, total_us| Cost { count: 1, self_us, total_us };
        tree.add_cost(CallTree::ROOT, create_cost(0, 89));
        let wide = tree.add_child(CallTree::ROOT, Label::Text("wide"), create_cost(50, 89));
        let narrow = tree.add_child(wide, Label::Text("narrow"), create_cost(2, 5));
        tree.add_child(narrow, Label::Text("below"), create_cost(3, 3));
        tree.add_child(wide, Label::Text("other"), create_cost(4, 4));
        tree.add_child(wide, Label::Text("kept"), create_cost(30, 30));
        let mut output = Vec::new();
        let get_text = |label| if let Label::Text(text) = label { text } else { unreachable!() };
        write_stacks(&tree, 3, get_text, "", &mut output).unwrap();
        assert_eq!(String::from_utf8(output).unwrap(), "wide 50\nwide;(smaller) 9\nwide;kept 30\n");
    }
}
