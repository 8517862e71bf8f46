//! Writes a manifest with only the edges that a build needs. Ninja loads such a manifest quickly, CMake's own files
//! stay unchanged, and no launcher or flag of the project can override the instrumentation.

use super::syntax::{escape_path, escape_value};
use super::{Dependencies, Edge, EdgeId, Graph};
use anyhow::{Result, ensure};
use ck_build_profile::profile::StepKind;
use std::io::Write;

/// Replaces Ninja's `console` pool, with the same depth of 1.
const SERIAL_POOL: &str = "serial_pool_of_ck_build_analysis";
/// The edge variables that are copied to the new manifest.
const COPIED_VARIABLES: [&str; 8] =
    ["command", "depfile", "deps", "dyndep", "generator", "restat", "rspfile", "rspfile_content"];

/// Writes the edges of `graph` that are in `required_edges`. `rewrite_edge` may change each edge, and returns the
/// description that Ninja prints for the edge. `goals` become the default targets.
pub fn write_partial_manifest(
    writer: &mut dyn Write,
    graph: &Graph,
    required_edges: &Dependencies,
    goals: &[EdgeId],
    mut rewrite_edge: impl FnMut(EdgeId, &mut Edge) -> String,
) -> Result<()> {
    writeln!(writer, "rule step\n  command = false\nrule unselected\n  command = false\n  deps = gcc")?;
    writeln!(writer, "pool {SERIAL_POOL}\n  depth = 1")?;
    for (pool, depth) in &graph.pools {
        writeln!(writer, "pool {pool}\n  depth = {depth}")?;
    }
    for (id, summary) in graph.iter_summaries() {
        if required_edges.contains_key(&id) {
            let mut edge = graph.parse_edge(id)?;
            write_paths(writer, &edge, if summary.is_phony() { "phony" } else { "step" })?;
            if !summary.is_phony() {
                let description = rewrite_edge(id, &mut edge);
                write_bindings(writer, graph, &edge, &description)?;
            }
        } else if summary.get_kind() == StepKind::Compile {
            // Ninja drops the recorded header dependencies of an object file that has no edge, and later rebuilds it.
            writeln!(writer, "build {}: unselected", escape_path(&summary.output))?;
        }
    }
    for &goal in goals {
        writeln!(writer, "default {}", escape_path(&graph.get_summary(goal).output))?;
    }
    Ok(())
}

fn write_paths(writer: &mut dyn Write, edge: &Edge, rule: &str) -> Result<()> {
    let rule = format!(": {rule}");
    let path_lists = [
        ("build", &edge.outputs),
        (" |", &edge.implicit_outputs),
        (&*rule, &edge.inputs),
        (" |", &edge.implicit_inputs),
        (" ||", &edge.order_only_inputs),
    ];
    for (separator, paths) in
        path_lists.into_iter().filter(|(separator, paths)| !paths.is_empty() || !separator.contains('|'))
    {
        write!(writer, "{separator}")?;
        paths.iter().try_for_each(|path| write!(writer, " {}", escape_path(path)))?;
    }
    Ok(writeln!(writer)?)
}

fn write_bindings(writer: &mut dyn Write, graph: &Graph, edge: &Edge, description: &str) -> Result<()> {
    let mut values = COPIED_VARIABLES.map(|name| (name, graph.evaluate_variable(edge, name))).to_vec();
    // In Ninja's `console` pool, a step prints its status line when it starts, and its output bypasses the pipe.
    let pool = graph.evaluate_variable(edge, "pool");
    values.push(("pool", if pool == "console" { SERIAL_POOL.to_owned() } else { pool }));
    let texts = values.iter().map(|(_, value)| value).chain(&edge.outputs).chain(edge.iter_all_inputs());
    ensure!(
        !texts.into_iter().any(|text| text.contains(char::REPLACEMENT_CHARACTER)),
        "the command or a path of {} is not UTF-8; save the CMake file that defines it as UTF-8",
        edge.get_first_output()
    );
    values.push(("description", description.to_owned()));
    for (name, value) in values.iter().filter(|(_, value)| !value.is_empty()) {
        // Only `$in_newline` produces line breaks, which a Ninja value cannot hold. Response files accept spaces
        // instead.
        writeln!(writer, "  {name} = {}", escape_value(value).replace('\n', " "))?;
    }
    Ok(())
}
