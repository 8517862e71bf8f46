//! Runs each intercepted compile through `launch.sh`, and each link through `step.sh`, as Ninja does for `run`.

use super::classify::{InterceptedCommand, InterceptedCompile, classify_invocation, get_variable};
use super::connection::Connection;
use super::interceptor::Interceptor;
use super::step::{CompileTask, PendingUnit};
use crate::build::instrumentation::{Instrumentation, TraceMethod};
use crate::build::managed_directory::STATE_DIRECTORY;
use crate::build::outcome::StepCommand;
use crate::build::{launcher, link_steps};
use crate::runner::{Command, Runner};
use crate::system::files::create_parent_directory;
use crate::toolchain::compiler::{
    NVCC_TRACE_FLAG, TraceSupport, get_trace_stem, parse_cmake_target, parse_meson_target,
};
use anyhow::Result;
use ck_build_profile::profile::{StepKind, Unit};
use ck_build_supervisor::protocol::{Invocation, JOB_WRAPPERS_DIRECTORY, Process, Report, WRAPPERS_VARIABLE};
use std::ffi::OsString;
use std::os::unix::net::UnixStream;

/// In the build directory: the traces, each named after its unit's key.
pub(super) const TRACES_DIRECTORY: &str = "traces";
/// Tells each job of a GCC command the key of that command's link.
const LINK_KEY_VARIABLE: &str = "CK_BUILD_ANALYSIS_LINK";

impl Interceptor<'_> {
    /// Returns the compiles of the program behind `stream`, if it compiled any successfully.
    pub fn handle_connection(&self, stream: UnixStream) -> Option<CompileTask> {
        let connection = Connection::new(stream, self.mounts);
        let invocation = match connection.read_report().ok()? {
            Report::Exec(invocation) => invocation,
            Report::Notice(notice, subject) => {
                self.lock_state().notices.insert((notice, subject.to_string_lossy().into_owned()));
                return None;
            }
            Report::Output { .. } | Report::Exit { .. } => return None,
        };
        let command = classify_invocation(&invocation, &|path| connection.read_file(path))?;
        self.run_command(&connection, &invocation, &command).unwrap_or_else(|error| {
            self.lock_state().errors.push(format!("{error:#}"));
            None
        })
    }

    fn run_command(
        &self,
        connection: &Connection,
        invocation: &Invocation,
        command: &InterceptedCommand,
    ) -> Result<Option<CompileTask>> {
        let allocate_link_key = || command.link.as_ref().map(|link| self.lock_state().keys.allocate_key(&link.output));
        let Some(first) = command.compiles.first() else {
            return self.run_link(connection, command, allocate_link_key(), Vec::new()).map(|()| None);
        };
        let has_device_code = first.command.get_offload_model().is_some();
        let mut instrumentation = self.instrumenter.lock().expect("probing does not panic").select_instrumentation(
            connection,
            first.command.clone(),
            &create_unit(command, first, first.object.clone()),
            has_device_code,
        )?;
        let link_key = allocate_link_key();
        let is_compound = command.compiles.len() > 1 || command.link.is_some();
        if is_compound && instrumentation.compiler.trace_support == TraceSupport::Gcc {
            // Each `cc1plus` reports itself through a wrapper, and becomes a unit.
            let wrappers = format!("{}/{STATE_DIRECTORY}/{JOB_WRAPPERS_DIRECTORY}", self.runner_build_path);
            let directories = [&*wrappers].into_iter().chain(get_variable(invocation, "COMPILER_PATH"));
            let environment = [
                format!("COMPILER_PATH={}", directories.collect::<Vec<_>>().join(":")),
                format!("{WRAPPERS_VARIABLE}=jobs"),
                format!("{LINK_KEY_VARIABLE}={}", link_key.as_deref().unwrap_or_default()),
            ];
            return self.run_link(connection, command, link_key, environment.map(OsString::from).into()).map(|()| None);
        }
        if let TraceMethod::ClangFlags(features) = instrumentation.method
            && (is_compound || !features.accepts_trace_path)
        {
            instrumentation.method = TraceMethod::PerJob(features);
        }
        let driver_link_key =
            get_variable(invocation, LINK_KEY_VARIABLE).filter(|key| command.is_gcc_job && !key.is_empty());
        self.run_compiles(connection, command, instrumentation, link_key.or(driver_link_key.map(str::to_owned)))
    }

    fn run_compiles(
        &self,
        connection: &Connection,
        command: &InterceptedCommand,
        instrumentation: Instrumentation,
        link_key: Option<String>,
    ) -> Result<Option<CompileTask>> {
        let mut units = Vec::new();
        for compile in &command.compiles {
            let key = self.lock_state().keys.allocate_key(&compile.object);
            create_parent_directory(&self.build_directory.join(TRACES_DIRECTORY).join(&key))?;
            let trace_object = format!("{}/{TRACES_DIRECTORY}/{key}", self.runner_build_path);
            let (unit, source_argument) = (create_unit(command, compile, key), compile.source_argument.clone());
            units.push(PendingUnit { unit, source_argument, trace_object });
        }
        let work = launcher::get_work_directory(&units[0].unit.key);
        let (work_directory, runner_work) =
            (self.build_directory.join(&work), format!("{}/{work}", self.runner_build_path));
        launcher::create_work_directory(&work_directory, &runner_work, &instrumentation, self.granularity_us)?;
        let flags =
            instrumentation.method.get_flags(&instrumentation.command, self.granularity_us, &runner_work).into_iter();
        let flags: Vec<String> = flags.map(|flag| redirect_trace_flag(flag, &units[0].trace_object)).collect();
        let command_line = self.write_command_file(&work, command, &flags)?;
        let process =
            self.create_process("launch.sh", [instrumentation.method.get_script_name(), &runner_work, &command_line]);
        let execution = self.execute_process(connection, process, &work, &units[0].unit.key);
        let has_objects = execution.usage.is_some() && command.link.is_none();
        for (compile, pending) in command.compiles.iter().zip(&units).filter(|_| has_objects && !self.is_untraced) {
            if compile.command.has_device_code() {
                // The collector reads the kernels' sizes later, when the build may have deleted the object.
                connection.capture_output(&Command::new(["cp", "--", &compile.object, &pending.trace_object])).ok();
            }
        }
        let create_step = |(compile, pending): (&InterceptedCompile, &PendingUnit)| {
            let (arguments, inputs) = (compile.command.arguments.to_vec(), vec![compile.source.clone()]);
            let (directory, output) = (command.directory.clone(), compile.object.clone());
            let step_command = StepCommand { kind: StepKind::Compile, arguments, directory, output, inputs };
            execution.to_step(pending.unit.key.clone(), step_command, link_key.clone())
        };
        let mut state = self.lock_state();
        state.steps.extend(command.compiles.iter().zip(&units).map(create_step));
        state.steps.extend(describe_link(command).zip(link_key).map(|(link, key)| execution.to_step(key, link, None)));
        Ok(execution.usage.map(|_| CompileTask {
            instrumentation,
            work_directory,
            units,
            has_link: command.link.is_some(),
        }))
    }

    /// Runs `command` with the variables in `environment`. Without a `key`, it only runs GCC's jobs.
    fn run_link(
        &self,
        connection: &Connection,
        command: &InterceptedCommand,
        key: Option<String>,
        environment: Vec<OsString>,
    ) -> Result<()> {
        let (Some(key), Some(link)) = (key, describe_link(command)) else {
            connection.launch_process(Process {
                arguments: command.arguments.clone(),
                environment,
                ..Process::default()
            });
            return Ok(());
        };
        let work = link_steps::get_step_directory(&key);
        let command_line = self.write_command_file(&work, command, &[])?;
        let trace_function = match self.is_untraced {
            true => "",
            false => self.select_trace_function(connection, command)?,
        };
        let runner_work = format!("{}/{work}", self.runner_build_path);
        let process =
            Process { environment, ..self.create_process("step.sh", [&runner_work, &command_line, trace_function]) };
        let step = self.execute_process(connection, process, &work, &key).to_step(key, link, None);
        self.lock_state().steps.push(step);
        Ok(())
    }

    fn select_trace_function(&self, connection: &Connection, command: &InterceptedCommand) -> Result<&'static str> {
        let program = command.command.get_compiler();
        // NVCC_APPEND_FLAGS cannot hold a path with a space.
        let is_tracing_nvcc = program.ends_with("/nvcc")
            && !self.runner_build_path.contains(' ')
            && self
                .instrumenter
                .lock()
                .expect("probing does not panic")
                .probe_compiler(connection, &[program.to_owned()], false)?
                .trace_support
                == TraceSupport::Nvcc { is_wrapper: false };
        Ok(link_steps::select_trace_function(
            &(command.command.arguments.join(" ") + " "),
            is_tracing_nvcc.then_some(program).into_iter(),
        ))
    }
}

/// The unit's source stays absolute until the recording ends, when the source directory is known.
fn create_unit(command: &InterceptedCommand, compile: &InterceptedCompile, key: String) -> Unit {
    Unit {
        source: Some(compile.source.clone()),
        target: parse_cmake_target(&key).or_else(|| parse_meson_target(&key)).map(str::to_owned),
        command: compile.command.arguments.clone(),
        directory: Some(command.directory.clone()),
        key,
        ..Unit::default()
    }
}

fn describe_link(command: &InterceptedCommand) -> Option<StepCommand> {
    command.link.as_ref().map(|link| StepCommand {
        kind: StepKind::Link,
        arguments: command.command.arguments.to_vec(),
        directory: command.directory.clone(),
        output: link.output.clone(),
        inputs: link.inputs.clone(),
    })
}

/// Makes `flag` write its trace beside `trace_object`. The real object's directory is the user's, and may be deleted.
fn redirect_trace_flag(flag: String, trace_object: &str) -> String {
    match &*flag {
        "-ftime-trace" => format!("{flag}={}.json", get_trace_stem(trace_object)),
        NVCC_TRACE_FLAG => flag.strip_suffix('-').unwrap_or(&flag).to_owned() + trace_object,
        _ => flag,
    }
}
