//! Decides what an intercepted program does: which sources it compiles, and what it links.

use crate::build_system::ninja::classify_output;
use crate::toolchain::compiler::{CompileCommand, DriverInvocation, DriverMode, FlagVariables};
use ck_build_profile::profile::StepKind;
use ck_build_profile::symbol::normalize_path;
use ck_build_profile::trace::is_configure_probe;
use ck_build_supervisor::programs::{ProgramKind, classify_program};
use ck_build_supervisor::protocol::Invocation;
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// All paths are absolute, as the build saw them.
#[derive(Debug)]
pub struct InterceptedCommand {
    pub directory: String,
    /// What to run: the program and its arguments as bytes, without a compiler cache.
    pub arguments: Vec<OsString>,
    /// `arguments` with response files expanded. For one of GCC's jobs, the command of its driver.
    pub command: CompileCommand,
    pub compiles: Vec<InterceptedCompile>,
    pub link: Option<InterceptedLink>,
    pub is_gcc_job: bool,
}

#[derive(Debug)]
pub struct InterceptedCompile {
    pub source: String,
    /// The source as the command line spells it.
    pub source_argument: String,
    pub object: String,
    /// Compiles this source alone.
    pub command: CompileCommand,
}

#[derive(Debug)]
pub struct InterceptedLink {
    pub output: String,
    pub inputs: Vec<String>,
}

pub(super) fn get_variable<'a>(invocation: &'a Invocation, name: &str) -> Option<&'a str> {
    invocation.environment.iter().find_map(|variable| variable.to_str()?.strip_prefix(name)?.strip_prefix('='))
}

/// Returns `None` for a program that is no step of the build, such as `cc --version` or a configure probe.
pub fn classify_invocation(
    invocation: &Invocation,
    read_response_file: &dyn Fn(&str) -> Option<String>,
) -> Option<InterceptedCommand> {
    let decode = |text: &OsStr| text.to_string_lossy().into_owned();
    let (directory, kind) = (decode(&invocation.directory), classify_program(&decode(&invocation.program))?);
    let resolve_path = |path: &str| normalize_path(&Path::new(&directory).join(path).to_string_lossy()).into_owned();
    // A shell cannot set `argv[0]`, from which a driver takes its mode.
    let keeps_name = Path::new(invocation.arguments.first()?).file_name() == Path::new(&invocation.program).file_name();
    if !keeps_name || is_below_configure_script(invocation) {
        return None;
    }
    let mut arguments = invocation.arguments.clone();
    arguments[0] = Path::new(&invocation.directory).join(&invocation.program).into();
    let is_gcc_job = kind == ProgramKind::GccJob;
    let described: Vec<String> =
        if is_gcc_job { &invocation.driver_arguments } else { &arguments }.iter().map(|text| decode(text)).collect();
    let program = described.first().filter(|_| kind != ProgramKind::Launcher).cloned();
    let mut command = CompileCommand::from_arguments(described, program.as_deref(), read_response_file);
    if command.launchers.len() == 1 && command.get_direct_cache().is_some() && !is_gcc_job {
        arguments.remove(0);
        command.launchers.clear();
    }
    let variables = FlagVariables::from_environment(|name| get_variable(invocation, name));
    let driver = DriverInvocation::parse(&command);
    let is_driver = !matches!(kind, ProgramKind::Linker | ProgramKind::Archiver);
    let output = match kind {
        ProgramKind::Archiver => Some(find_archive(&command.arguments)?),
        ProgramKind::Linker => Some(driver.output.as_deref()?),
        _ if driver.mode == DriverMode::Query
            || classify_program(command.get_compiler()) != Some(ProgramKind::Compiler) =>
        {
            return None;
        }
        _ => (driver.mode == DriverMode::Link && !is_gcc_job).then(|| driver.output.as_deref().unwrap_or("a.out")),
    };
    let mut compiles = Vec::new();
    for source in driver.sources.iter().filter(|_| is_driver) {
        let names_source = |[flag, argument]: &[OsString; 2]| flag != "-dumpbase" && decode(argument) == source.path;
        if is_gcc_job && !invocation.arguments.array_windows().any(names_source) {
            continue;
        }
        let object = driver.get_object_path(source);
        let single_command = driver.create_compile_command(source, &object, true);
        compiles.push(InterceptedCompile {
            source: resolve_path(&source.path),
            source_argument: source.path.clone(),
            object: resolve_path(&object),
            command: CompileCommand { launchers: command.launchers.clone(), ..variables.add_flags(&single_command) },
        });
    }
    let link = output.map(|output| {
        let inputs = list_link_inputs(&command.arguments).into_iter().filter(|input| input != output);
        InterceptedLink { output: resolve_path(output), inputs: inputs.map(|input| resolve_path(&input)).collect() }
    });
    let link = link.filter(|link| !(link.inputs.is_empty() && compiles.is_empty()));
    let temporary_directory = Path::new(get_variable(invocation, "TMPDIR").unwrap_or("/tmp"));
    let is_probe = |path: &String| {
        // Python's `tempfile`, `mktemp` and nvcc name their files like this.
        let name = Path::new(path).strip_prefix(temporary_directory).ok().and_then(Path::to_str);
        is_configure_probe(path) || name.is_some_and(|name| name.starts_with("tmp") && !name.contains('/'))
    };
    let has_probe = compiles
        .iter()
        .flat_map(|compile| [&compile.source, &compile.object])
        .chain(link.iter().map(|link| &link.output))
        .any(is_probe);
    let is_step = !has_probe && (link.is_some() || !compiles.is_empty());
    is_step.then_some(InterceptedCommand { directory, arguments, command, compiles, link, is_gcc_job })
}

/// The script is an ancestor's program or its shell's first argument. In `make configure`, the word is a target.
fn is_below_configure_script(invocation: &Invocation) -> bool {
    let is_script = |path: &OsString| path.as_encoded_bytes().ends_with(b"/configure");
    let runs_script = |[shell, name]: &[OsString; 2]| shell.as_encoded_bytes().ends_with(b"sh") && name == "configure";
    invocation.ancestors.iter().any(is_script) || invocation.ancestors.array_windows().any(runs_script)
}

/// Returns the archive of `ar OPERATION ARCHIVE MEMBERS`, if the operation adds members.
fn find_archive(arguments: &[String]) -> Option<&str> {
    let operation_index =
        arguments.iter().skip(1).position(|argument| !argument.starts_with("--") && !argument.contains('/'))? + 1;
    let archive = arguments[operation_index + 1..].iter().find(|argument| !argument.starts_with('-'))?;
    arguments[operation_index].contains(['r', 'q']).then_some(archive)
}

/// Returns the objects and libraries that `arguments` name, and the files that each `-l` can find through each `-L`.
fn list_link_inputs(arguments: &[String]) -> Vec<String> {
    let list_values = |flag: &str| {
        let separate = arguments.array_windows().filter(|[name, _]| name == flag).map(|[_, value]| value.clone());
        let joined = arguments.iter().filter_map(|argument| argument.strip_prefix(flag)).map(str::to_owned);
        separate.chain(joined.filter(|value| !value.is_empty())).collect::<Vec<_>>()
    };
    let is_input = |argument: &&String| {
        let has_extension = Path::new(argument).extension().is_some();
        !argument.starts_with('-') && has_extension && classify_output(argument) != StepKind::Custom
    };
    let mut inputs: Vec<String> = arguments.iter().skip(1).filter(is_input).cloned().collect();
    let libraries = list_values("-l");
    for directory in list_values("-L") {
        inputs.extend(
            libraries.iter().flat_map(|name| ["so", "a"].map(|suffix| format!("{directory}/lib{name}.{suffix}"))),
        );
    }
    inputs
}
