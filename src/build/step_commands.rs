//! Lists the compile and link commands of a Ninja build, for callers that run or inspect them.

use super::outcome::StepCommand;
use super::plan::{self, Plan};
use super::session::Session;
use crate::build_system::ninja::Edge;
use anyhow::Result;
use ck_build_profile::profile::{Profile, StepKind, Unit};
use ck_build_profile::symbol::normalize_path;
use ck_build_supervisor::programs::classify_program;
use foldhash::HashSet;
use std::collections::BTreeMap;
use std::path::Path;

pub(super) fn list_step_commands(session: &Session, plan: &Plan) -> Result<BTreeMap<String, StepCommand>> {
    let (graph, root) = (&session.graph, &session.runner_build_path);
    let to_absolute = |path: &str| normalize_path(&Path::new(root).join(path).to_string_lossy()).into_owned();
    let mut steps = BTreeMap::new();
    for planned in plan.iter_compiles() {
        let step = StepCommand {
            kind: StepKind::Compile,
            arguments: planned.command.arguments.to_vec(),
            directory: planned.unit.directory.as_ref().unwrap_or(root).clone(),
            output: to_absolute(&planned.unit.key),
            inputs: graph.get_summary(planned.edge).first_input.iter().map(|input| to_absolute(input)).collect(),
        };
        steps.insert(planned.unit.key.clone(), step);
    }
    for &id in plan.dependencies.keys().filter(|&&id| graph.get_summary(id).get_kind() == StepKind::Link) {
        let edge = graph.parse_edge(id)?;
        let step = StepCommand {
            kind: StepKind::Link,
            arguments: parse_link_arguments(session, &edge),
            directory: root.clone(),
            output: to_absolute(edge.get_first_output()),
            inputs: edge.inputs.iter().chain(&edge.implicit_inputs).map(|input| to_absolute(input)).collect(),
        };
        steps.insert(edge.get_first_output().to_owned(), step);
    }
    Ok(steps)
}

/// Selects the link itself from a command list such as `rm -f a.a && ar qc a.a a.o && ranlib a.a`.
fn parse_link_arguments(session: &Session, edge: &Edge) -> Vec<String> {
    let split_variable = |name| shlex::Shlex::new(&session.graph.evaluate_variable(edge, name)).collect::<Vec<_>>();
    let (command_list, response_file) = (split_variable("command"), session.graph.evaluate_variable(edge, "rspfile"));
    let runs_linker = |command: &[String]| command.first().is_some_and(|program| classify_program(program).is_some());
    let link =
        command_list.split(|argument| argument == "&&").max_by_key(|command| (runs_linker(command), command.len()));
    let expand_argument = |argument: &String| match argument.strip_prefix('@') {
        Some(file) if file == response_file => split_variable("rspfile_content"),
        _ => vec![argument.clone()],
    };
    link.unwrap_or_default().iter().flat_map(expand_argument).collect()
}

/// Returns the configured compiles that are not in `profile`, if the request asks for them.
pub(super) fn list_other_units(session: &Session, profile: &Profile) -> Result<Vec<Unit>> {
    if !session.request.lists_other_units {
        return Ok(Vec::new());
    }
    let keys: HashSet<&str> = profile.units.iter().map(|unit| &*unit.key).collect();
    let summaries = session.graph.iter_compile_summaries().filter(|(_, summary)| !keys.contains(&*summary.output));
    Ok(plan::plan_compiles(session, summaries.map(|(id, _)| id))?.into_iter().map(|planned| planned.unit).collect())
}
