//! Replays a compilation database or a profile, through a Ninja manifest whose objects are in the managed directory.

use super::replay_compiler::CompilerSubstitution;
use super::system::{BuildSystem, Preparation};
use crate::build::record::select_source_root;
use crate::build::session::Session;
use crate::build_system::compile_database::{Entry, FILE_NAME, KeyAllocator, read_entries};
use crate::build_system::ninja::{self, DIRECTORY_VARIABLE, Graph, escape_path, escape_value, quote_shell_argument};
use crate::config::BuildSettings;
use crate::system::output;
use crate::toolchain::compiler::{
    CompileCommand, DriverInvocation, DriverMode, parse_cmake_target, parse_meson_target,
};
use anyhow::{Context, Result, ensure};
use ck_build_profile::profile::{EXTENSION, InputWarning, PathMapper, Profile, Root};
use ck_build_profile::symbol::normalize_path;
use ck_build_profile::trace::is_configure_probe;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) struct CompileDatabase;

pub(super) struct ReplayInput {
    pub entries: Vec<Entry>,
    /// A unit's key is the path of its original object file, relative to this directory.
    pub key_root: String,
}

struct ReplayedCompile {
    key: String,
    directory: String,
    source: String,
    original_output: String,
    command: CompileCommand,
}

impl BuildSystem for CompileDatabase {
    fn list_required_tools(&self) -> &'static [&'static str] {
        &["ninja"]
    }

    fn check_project(&self, settings: &BuildSettings) -> Result<()> {
        let path = locate_input(settings);
        ensure!(path.is_file(), "--compile-commands: {} does not exist", path.display());
        Ok(())
    }

    fn prepare_build<'a>(&self, mut session: Session<'a>) -> Result<(Session<'a>, Preparation)> {
        session.use_plain_configuration()?;
        let path = locate_input(session.settings);
        let mut input = read_input(&path)?;
        map_to_runner(&session, &mut input);
        open_replay_graph(&mut session, input).with_context(|| format!("cannot replay {}", path.display()))?;
        Ok((session, Preparation::Graph))
    }
}

fn locate_input(settings: &BuildSettings) -> PathBuf {
    let path = settings.compile_commands.clone().unwrap_or_default();
    if path.is_dir() { path.join(FILE_NAME) } else { path }
}

fn read_input(path: &Path) -> Result<ReplayInput> {
    if path.extension().is_none_or(|extension| extension != EXTENSION) {
        let key_root = path.canonicalize()?.with_file_name("").to_string_lossy().into_owned();
        return Ok(ReplayInput { entries: read_entries(path)?, key_root });
    }
    let Profile { units, provenance, .. } = Profile::open(path)?;
    let entries = units.iter().filter_map(|unit| Entry::from_unit(unit, &provenance)).collect();
    Ok(ReplayInput { entries, key_root: provenance.build_root.unwrap_or_default() })
}

/// Replaces the project's path on this host by its path in the container.
fn map_to_runner(session: &Session, input: &mut ReplayInput) {
    let (host_root, runner_root) = (session.settings.source_dir.to_string_lossy(), &*session.configuration.source);
    if host_root == runner_root {
        return;
    }
    let mapper = PathMapper::new(Some(&host_root), None);
    let map_text = |text: &str| mapper.replace_roots_with(text, |root| (root == Root::Source).then_some(runner_root));
    input.key_root = map_text(&input.key_root);
    for entry in &mut input.entries {
        for path in [&mut entry.directory, &mut entry.file].into_iter().chain(&mut entry.output) {
            *path = map_text(&path.to_string_lossy()).into();
        }
        entry.arguments.iter_mut().for_each(|argument| *argument = map_text(argument));
    }
}

/// A file that only the container has is assumed to exist.
fn has_source(session: &Session, entry: &Entry) -> bool {
    let exists = |path: &Path| session.to_host_path(&path.to_string_lossy()).is_none_or(|path| path.exists());
    exists(&entry.file) && exists(&entry.directory)
}

pub(super) fn has_all_sources(session: &Session, input: &ReplayInput) -> bool {
    input.entries.iter().all(|entry| has_source(session, entry))
}

/// Writes the manifest that compiles `input`, and loads it into `session`.
pub(super) fn open_replay_graph(session: &mut Session, input: ReplayInput) -> Result<()> {
    let entries = input.entries.iter().filter(|entry| !is_configure_probe(&entry.file.to_string_lossy()));
    let (entries, missing): (Vec<_>, Vec<_>) = entries.partition(|entry| has_source(session, entry));
    let mut keys = KeyAllocator::new(&input.key_root);
    let mut compiles: Vec<_> =
        entries.into_iter().filter_map(|entry| plan_compile(session, entry, &mut keys)).collect();
    if let Some(entry) = missing.first() {
        let example = entry.file.to_string_lossy().into_owned();
        ensure!(!compiles.is_empty(), "none of its source files exists, such as {example}");
        session.warnings.push(InputWarning::ReplaySourcesMissing { source_count: missing.len(), example });
    }
    ensure!(!compiles.is_empty(), "it has no command that compiles C, C++, HIP or CUDA");
    if let Some(compiler) = &session.settings.replay_compiler {
        let runner = session.create_build_runner();
        let mut substitution = CompilerSubstitution::new(&runner, compiler)?;
        for compile in &mut compiles {
            substitution.replace_compiler(&mut compile.command, &compile.directory)?;
        }
        let warning = substitution.into_warning()?;
        drop(runner);
        session.warnings.push(warning);
    }
    if let Some(part) = &session.request.part {
        super::replay_part::restrict_compiles(&mut compiles, part, |compile| (&compile.key, &mut compile.command))?;
    }
    let sources = compiles.iter().map(|compile| &*compile.source);
    session.configuration.source = select_source_root(&session.configuration.source, sources).to_owned();
    let manifest = format_manifest(session, &compiles)?;
    output::write_text(&session.build_directory.path.join(ninja::MANIFEST), &manifest)?;
    session.graph = Graph::open(&session.build_directory.path)?.into();
    Ok(())
}

/// Returns `None` if `entry` is no compile of a unit, such as that of an assembly source.
fn plan_compile(session: &Session, entry: &Entry, keys: &mut KeyAllocator) -> Option<ReplayedCompile> {
    let mut command = entry.parse_command(&|path| session.to_host_path(&path.to_string_lossy()).unwrap_or_default());
    let resolve_path = |path: &str| normalize_path(&entry.directory.join(path).to_string_lossy()).into_owned();
    if let Some(program) = Arc::make_mut(&mut command.arguments).first_mut().filter(|program| program.contains('/')) {
        *program = resolve_path(program);
    }
    let driver = Some(DriverInvocation::parse(&command)).filter(|driver| driver.mode != DriverMode::Query)?;
    let listed_source = driver.sources.iter().find(|source| Path::new(&resolve_path(&source.path)) == entry.file);
    let source = listed_source.or(driver.sources.first().filter(|_| driver.sources.len() == 1))?;
    let original_output = resolve_path(&driver.get_object_path(source));
    let key = keys.allocate_key(&original_output);
    let mut compile_command =
        driver.create_compile_command(source, &format!("{}/{key}", session.runner_build_path), false);
    // Other launchers would write the user's files or return a cached object, but `env` can affect the compiler.
    compile_command.launchers = command.launchers.into_iter().filter(|argument| is_assignment(argument)).collect();
    let (directory, source) = (entry.directory.to_string_lossy().into_owned(), resolve_path(&source.path));
    Some(ReplayedCompile { key, directory, source, original_output, command: compile_command })
}

fn is_assignment(argument: &str) -> bool {
    argument
        .split_once('=')
        .is_some_and(|(name, _)| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
}

/// Every compile depends on the phony `.always`, because no dependency file says when its object is out of date.
fn format_manifest(session: &Session, compiles: &[ReplayedCompile]) -> Result<String> {
    let mut manifest =
        String::from("rule CXX_COMPILER__replay\n  command = $PROGRAM $FLAGS $FILES\nbuild .always: phony\n");
    let keys_by_output: BTreeMap<&str, &str> =
        compiles.iter().map(|compile| (&*compile.original_output, &*compile.key)).collect();
    let mut targets: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let join_arguments = |arguments: &[String]| {
        escape_value(&arguments.iter().map(|argument| quote_shell_argument(argument)).collect::<Vec<_>>().join(" "))
            .to_string()
    };
    let join_paths =
        |paths: &[&str]| paths.iter().map(|path| escape_path(path).to_string()).collect::<Vec<_>>().join(" ");
    for ReplayedCompile { key, directory, source, command, .. } in compiles {
        let has_line_break = command.arguments.iter().chain([key, directory, source]).any(|text| text.contains('\n'));
        ensure!(!has_line_break, "the command of {source} contains a line break, which Ninja cannot run");
        // The last four arguments are `-o OBJECT -c SOURCE`.
        let (arguments, files) = command.arguments.split_at(command.arguments.len() - 4);
        let (mut arguments, mut dependencies) = (arguments.to_vec(), vec![".always"]);
        // A precompiled header or a module of the replay replaces the user's.
        for argument in arguments.iter_mut().filter(|argument| argument.ends_with(".pch") || argument.ends_with(".pcm"))
        {
            let start = argument.rfind('=').map_or(0, |index| index + 1);
            let path = normalize_path(&Path::new(directory).join(&argument[start..]).to_string_lossy()).into_owned();
            if let Some(&producer) = keys_by_output.get(&*path) {
                argument.replace_range(start.., &format!("{}/{producer}", session.runner_build_path));
                dependencies.push(producer);
            }
        }
        let launchers =
            command.launchers.first().map(|_| "env".to_owned()).into_iter().chain(command.launchers.clone());
        // A unit's record needs its object file, which -fsyntax-only does not write.
        let create_object = match session.request.part {
            Some(_) => format!(" && : >>{}", join_arguments(&files[1..2])),
            None => String::new(),
        };
        manifest += &format!(
            "build {}: CXX_COMPILER__replay {} | {}\n  {DIRECTORY_VARIABLE} = {}\n  PROGRAM = {}\n  FILES = {}\n",
            escape_path(key),
            escape_path(source),
            join_paths(&dependencies),
            escape_value(directory),
            join_arguments(&launchers.chain(arguments).collect::<Vec<_>>()),
            join_arguments(files) + &create_object,
        );
        for target in ["all"].into_iter().chain(parse_cmake_target(key).or_else(|| parse_meson_target(key))) {
            targets.entry(target).or_default().push(key);
        }
    }
    // The targets of `[build] command` are unknown, and each stands for the whole recording.
    for target in session.request.targets.iter().filter(|_| session.settings.compile_commands.is_none()) {
        targets.insert(target, compiles.iter().map(|compile| &*compile.key).collect());
    }
    for (target, keys) in targets {
        manifest += &format!("build {}: phony {}\n", escape_path(target), join_paths(&keys));
    }
    Ok(manifest)
}
