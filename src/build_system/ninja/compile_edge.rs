//! Converts a compile edge to a compile command and a translation unit.

use super::{Edge, Graph};
use crate::toolchain::compiler::{CompileCommand, parse_cmake_target, parse_meson_target};
use ck_build_profile::profile::{PathMapper, Unit};
use std::path::PathBuf;

/// The edge variable in which a replay's manifest gives a compile's working directory.
pub const DIRECTORY_VARIABLE: &str = "CK_WORKING_DIRECTORY";

/// `locate` returns the host path of a file that the command names.
pub fn parse_compile_command(graph: &Graph, edge: &Edge, locate: &dyn Fn(&str) -> PathBuf) -> CompileCommand {
    let own_response_file = graph.evaluate_variable(edge, "rspfile");
    let read_response_file = |file: &str| match file == own_response_file {
        true => Some(graph.evaluate_variable(edge, "rspfile_content")),
        false => std::fs::read_to_string(locate(file)).ok(),
    };
    CompileCommand::parse_with_compiler(
        &graph.evaluate_variable(edge, "command"),
        graph.get_compiler(edge),
        &read_response_file,
    )
}

/// Returns the translation unit of `edge`, without measurements.
pub fn create_unit(edge: &Edge, command: &CompileCommand, path_mapper: PathMapper) -> Unit {
    let key = edge.get_first_output().to_owned();
    let source = edge.inputs.first().map(|input| path_mapper.resolve_source(input));
    let target = edge.get_target().or_else(|| parse_cmake_target(&key)).or_else(|| parse_meson_target(&key));
    let target = target.map(str::to_owned);
    let directory = edge.bindings.get(DIRECTORY_VARIABLE).cloned();
    Unit { source, target, directory, command: command.arguments.clone(), key, ..Unit::default() }
}
