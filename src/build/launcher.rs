//! Writes the Ninja manifest in which every step is metered and every compile runs through `launch.sh`.

use super::instrumentation::{Instrumentation, Instrumenter, TraceMethod};
use super::link_selection::redirect_linker_selection;
use super::managed_directory::{STATE_DIRECTORY, hash_key};
use super::plan::{Plan, PlannedCompile};
use super::session::Session;
use super::{job_traces, link_steps, link_traces, resource_usage};
use crate::build_system::ninja::{self, Edge, EdgeId, quote_shell_argument};
use crate::config::BuildSystemKind;
use crate::system::{files, output};
use crate::toolchain::compiler::{CompileCommand, Compiler, FlagVariables, TraceSupport};
use anyhow::Result;
use ck_build_profile::profile::StepKind;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub(super) struct Launcher {
    instrumentation: BTreeMap<EdgeId, Instrumentation>,
}

/// Returns the work directory of the unit `key`, relative to the build directory.
pub(super) fn get_work_directory(key: &str) -> String {
    format!("{STATE_DIRECTORY}/work/{}", hash_key(key))
}

/// Returns the path of the traced manifest, relative to the build directory.
pub(super) fn get_manifest_path() -> String {
    format!("{STATE_DIRECTORY}/traced.ninja")
}

/// If `line` is a command of the manifest, returns the project's own command inside it.
pub(super) fn unwrap_command(line: &str) -> Option<String> {
    let arguments = shlex::split(line.strip_prefix("set -- ")?)?;
    let index = arguments.iter().position(|argument| argument.starts_with(STATE_DIRECTORY))?;
    arguments.into_iter().nth(index + 1)
}

impl Launcher {
    pub fn new(session: &Session, plan: &Plan) -> Result<Self> {
        let (runner, mut instrumenter) = (session.create_build_runner(), Instrumenter::new(session));
        let variables = FlagVariables::read(&runner)?;
        let commands = plan.iter_compiles().map(|planned| &planned.command);
        let device_compilers: BTreeSet<_> =
            commands.filter(|command| command.get_offload_model().is_some()).map(CompileCommand::get_program).collect();
        let select_instrumentation = |PlannedCompile { edge, command, unit, .. }: &PlannedCompile| {
            let has_device_code = device_compilers.contains(command.get_program());
            Ok((
                *edge,
                instrumenter.select_instrumentation(&runner, variables.add_flags(command), unit, has_device_code)?,
            ))
        };
        Ok(Self { instrumentation: plan.iter_compiles().map(select_instrumentation).collect::<Result<_>>()? })
    }

    pub fn get_instrumentation(&self, planned: &PlannedCompile) -> &Instrumentation {
        &self.instrumentation[&planned.edge]
    }

    pub fn get_compiler(&self, planned: &PlannedCompile) -> &Compiler {
        &self.get_instrumentation(planned).compiler
    }

    fn wrap_compile(&self, session: &Session, planned: &PlannedCompile, edge: &mut Edge) {
        let Instrumentation { compiler, command, method, .. } = self.get_instrumentation(planned);
        let granularity_us = session.settings.granularity_us.value;
        let variable = if session.settings.get_build_system() == BuildSystemKind::Meson { "ARGS" } else { "FLAGS" };
        let work_directory = get_work_directory(&planned.unit.key);
        let trace_flags = match planned.unit.directory {
            None => method.get_flags(command, granularity_us, &work_directory),
            Some(_) => {
                let flags = method.get_flags(
                    command,
                    granularity_us,
                    &format!("{}/{work_directory}", session.runner_build_path),
                );
                flags.iter().map(|flag| quote_shell_argument(flag).into_owned()).collect()
            }
        };
        let flags = [session.graph.evaluate_variable(edge, variable)].into_iter().chain(trace_flags);
        edge.bindings.insert(variable.into(), flags.collect::<Vec<_>>().join(" "));
        let command_line = remove_cache_launcher(session.graph.evaluate_variable(edge, "command"), command);
        let command_line = match &planned.unit.directory {
            Some(directory) => format!("cd {} && {command_line}", quote_shell_argument(directory)),
            None => command_line,
        };
        // Ninja rebuilds a unit when its command changes, so the command includes every other input.
        let mut other_inputs = compiler.name.clone();
        if command.arguments != planned.command.arguments {
            other_inputs += &format!(" {}", hash_key(&command.arguments.join(" ")));
        }
        if matches!(method, TraceMethod::PerJob(_)) {
            other_inputs += &format!(" {granularity_us}");
        }
        let wrapped_command = format!(
            "set -- {} {work_directory} {} {} ; . {STATE_DIRECTORY}/launch.sh",
            method.get_script_name(),
            quote_shell_argument(&command_line),
            quote_shell_argument(&other_inputs),
        );
        edge.bindings.insert("command".into(), wrapped_command);
    }

    /// Writes the scripts and the manifest, and creates each unit's work directory. Ninja's
    /// description of a compile is `#` followed by the compile's index in the plan.
    pub fn install_files(&self, session: &Session, plan: &Plan) -> Result<()> {
        install_scripts(session)?;
        let nvcc_paths: BTreeSet<&str> = (self.instrumentation.values())
            .filter(|compile| compile.compiler.trace_support == TraceSupport::Nvcc { is_wrapper: false })
            .map(|compile| compile.command.get_compiler())
            .collect();
        let mut compiles: BTreeMap<EdgeId, (usize, &PlannedCompile)> = BTreeMap::new();
        for (index, planned) in plan.iter_compiles().enumerate() {
            let relative_path = get_work_directory(&planned.unit.key);
            create_work_directory(
                &session.build_directory.path.join(&relative_path),
                &format!("{}/{relative_path}", session.runner_build_path),
                self.get_instrumentation(planned),
                session.settings.granularity_us.value,
            )?;
            compiles.insert(planned.edge, (index, planned));
        }
        output::write_file(&session.build_directory.path.join(get_manifest_path()), |writer| {
            ninja::write_partial_manifest(writer, &session.graph, &plan.dependencies, &plan.goals, |id, edge| {
                match compiles.get(&id) {
                    Some((index, planned)) => {
                        self.wrap_compile(session, planned, edge);
                        format!("#{index}")
                    }
                    None => wrap_step(session, id, edge, &nvcc_paths),
                }
            })
        })
    }
}

/// Writes `launch.sh` and `step.sh`, and removes the work directories of the previous run.
pub(super) fn install_scripts(session: &Session) -> Result<()> {
    files::remove_path(&session.build_directory.get_state_path("work"))?;
    let link_functions = link_traces::install_wrappers(
        &session.build_directory.get_state_path("work/linkers"),
        &format!("{}/{STATE_DIRECTORY}/work/linkers", session.runner_build_path),
        session.settings.granularity_us.value,
    )?;
    let functions = resource_usage::install_meter(session)? + &link_functions;
    let launch_script = [&functions, job_traces::SCRIPT, include_str!("launch.sh")].concat();
    output::write_text(&session.build_directory.get_state_path("launch.sh"), &launch_script)?;
    output::write_text(&session.build_directory.get_state_path("step.sh"), &(functions + link_steps::STEP_SCRIPT))
}

/// Creates the work directory `path` of one compile, with the inputs of `launch.sh`. `runner_path` is its absolute path
/// on the runner.
pub(super) fn create_work_directory(
    path: &Path,
    runner_path: &str,
    instrumentation: &Instrumentation,
    granularity_us: u32,
) -> Result<()> {
    fs_err::create_dir_all(path)?;
    let Instrumentation { command, method, gcc_tracer, .. } = instrumentation;
    if let Some(tracer) = gcc_tracer {
        let exports = tracer.format_exports(runner_path, *method == TraceMethod::GccTracer);
        fs_err::write(path.join("environment"), exports)?;
    }
    let TraceMethod::PerJob(features) = method else { return Ok(()) };
    // Process statistics make clang 23 run --offload-jobs serially (LLVM pull request 208254).
    let records_job_usage = !(command.runs_jobs_in_parallel() || features.runs_jobs_in_parallel);
    let lists_system_headers = !command.omits_system_dependencies();
    job_traces::write_inputs(path, runner_path, *features, granularity_us, records_job_usage, lists_system_headers)
}

/// Removes a compiler cache that directly precedes the compiler in `command_line`. A cache with
/// arguments of its own stays, and `launch.sh` disables it.
fn remove_cache_launcher(command_line: String, command: &CompileCommand) -> String {
    let Some(cache) = command.get_direct_cache() else { return command_line };
    for spelling in [format!("\"{cache}\" "), format!("{cache} ")] {
        for (start, _) in command_line.match_indices(&spelling) {
            let (before, after) = (&command_line[..start], &command_line[start + spelling.len()..]);
            if (before.is_empty() || before.ends_with(' '))
                && shlex::Shlex::new(after).next().as_deref() == Some(command.get_compiler())
            {
                return [before, after].concat();
            }
        }
    }
    command_line
}

/// Meters a link or a custom step, and returns its description.
fn wrap_step(session: &Session, id: EdgeId, edge: &mut Edge, nvcc_paths: &BTreeSet<&str>) -> String {
    let graph = &session.graph;
    let (summary, command) = (graph.get_summary(id), graph.evaluate_variable(edge, "command"));
    let trace_function = match summary.get_kind() {
        StepKind::Link if !session.request.is_untraced => {
            link_steps::select_trace_function(&command, nvcc_paths.iter().copied())
        }
        _ => "",
    };
    let command = if trace_function.is_empty() { command } else { redirect_linker_selection(&command) };
    let (directory, command) = (link_steps::get_step_directory(&summary.output), quote_shell_argument(&command));
    edge.bindings.insert(
        "command".into(),
        format!("set -- {directory} {command} {trace_function} ; . {STATE_DIRECTORY}/step.sh"),
    );
    let description = graph.evaluate_variable(edge, "description").replace('#', "");
    if description.is_empty() { edge.get_first_output().replace('#', "") } else { description }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removes_only_a_cache_without_arguments() {
        for (command_line, expected) in [
            ("\"/a b/ccache\" clang++ -c a.cpp", "clang++ -c a.cpp"),
            ("env A=/x/sccache B=1 sccache clang++ -c a.cpp", "env A=/x/sccache B=1 clang++ -c a.cpp"),
            ("ccache --option clang++ -c a.cpp", "ccache --option clang++ -c a.cpp"),
        ] {
            let command = CompileCommand::parse(command_line, &|_| None);
            assert_eq!(remove_cache_launcher(command_line.into(), &command), expected);
        }
    }
}
