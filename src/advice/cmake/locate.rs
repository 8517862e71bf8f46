//! Finds the position in the project's own `CMakeLists.txt` files that follows a target's definition.

use super::insertion::Insertion;
use super::script::{Command, Script};
use super::target::Target;
use crate::advice::context::Context;
use crate::fix::SourceFile;
use ck_build_profile::profile::Root;
use foldhash::HashMap;
use regex::Regex;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

/// The conventional names of a directory with copies of other projects.
static VENDOR_DIRECTORY: LazyLock<Regex> = LazyLock::new(|| {
    let names = "(third|3rd)[-_]?party|extern(als?)?|vendor(ed)?|_?deps|dependencies|submodules";
    Regex::new(&format!("(?i)(^|/)({names})/")).expect("a valid pattern")
});
/// CMake's commands that create no compiled target. Any other command can be a function that does.
static INERT_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let prefixes = "target_|set_|get_|find_|cmake_|check_|enable_|include_|link_|add_(custom|compile|link)_|configure_";
    let names = "set|unset|list|string|file|math|message|option|project|install|export|return|source_group\
                 |add_(test|dependencies|definitions|subdirectory)|mark_as_advanced|execute_process|write_basic_.*";
    Regex::new(&format!("^({prefixes}|({names})$)")).expect("a valid pattern")
});

pub struct CmakeProject<'c> {
    context: &'c Context<'c>,
    /// By directory, relative to the project root. `None` if the directory has no readable `CMakeLists.txt`.
    scripts: Mutex<HashMap<PathBuf, Option<Arc<Script>>>>,
}

impl<'c> CmakeProject<'c> {
    pub fn new(context: &'c Context<'c>) -> Self {
        Self { context, scripts: Mutex::default() }
    }

    fn load_script(&self, directory: &Path) -> Option<Arc<Script>> {
        let lock_scripts = || self.scripts.lock().expect("no thread panics with the lock");
        if let Some(script) = lock_scripts().get(directory) {
            return script.clone();
        }
        let script = SourceFile::read(&self.context.project.root, directory.join("CMakeLists.txt")).ok().map(|file| {
            let parent = directory.parent().and_then(|parent| self.iter_scripts(parent).next());
            Arc::new(Script::parse(file, parent.map(|parent| parent.variables.clone()).unwrap_or_default()))
        });
        lock_scripts().entry(directory.to_owned()).or_insert(script).clone()
    }

    /// Iterates over the scripts of `directory` and of its ancestors, innermost first.
    pub fn iter_scripts(&self, directory: &Path) -> impl Iterator<Item = Arc<Script>> {
        directory.ancestors().filter_map(|ancestor| self.load_script(ancestor))
    }

    /// Whether `directory` is in a git submodule or in a copy of another project.
    fn is_vendored(&self, directory: &Path) -> bool {
        let is_submodule = |path: &Path| !path.is_empty() && self.context.project.root.join(path).join(".git").exists();
        VENDOR_DIRECTORY.is_match(&directory.to_string_lossy()) || directory.ancestors().any(is_submodule)
    }

    /// Returns a position at which all of `targets` are defined, or `None` if they are not targets of a readable CMake
    /// project.
    pub fn locate_targets(&self, targets: &[&Target<'c>]) -> Option<Insertion> {
        let insertions: Vec<_> = targets.iter().map(|target| self.locate_target(target)).collect::<Option<_>>()?;
        if let [insertion] = &insertions[..] {
            return Some(insertion.clone());
        }
        let get_directory = |insertion: &Insertion| Some(insertion.script.file.path.parent()?.to_owned());
        let directories: Vec<PathBuf> = insertions.iter().map(get_directory).collect::<Option<_>>()?;
        let is_common = |ancestor: &&Path| directories.iter().all(|directory| directory.starts_with(ancestor));
        let script = self.iter_scripts(directories.first()?.ancestors().find(is_common)?).next()?;
        let find_statement = |(insertion, directory): (&Insertion, &PathBuf)| {
            let statement = match Arc::ptr_eq(&insertion.script, &script) {
                true => insertion.statement.clone(),
                false => find_subdirectory_statement(&script, Some(directory)),
            };
            let blocks = script.commands.iter().filter_map(|command| command.scope.outer_block.as_ref());
            blocks.into_iter().find(|block| block.contains(&statement.start)).cloned().unwrap_or(statement)
        };
        let statement = insertions.iter().zip(&directories).map(find_statement).max_by_key(|range| range.end)?;
        let is_local = |insertion: &Insertion| Arc::ptr_eq(&insertion.script, &script) && !insertion.is_target_foreign;
        let is_target_foreign = !insertions.iter().all(is_local);
        let binary_directory = (!is_target_foreign).then(|| insertions[0].binary_directory.as_str());
        Some(self.create_insertion(script, statement, binary_directory))
    }

    fn locate_target(&self, target: &Target<'c>) -> Option<Insertion> {
        let (name, (root, directory)) = (target.name?, target.find_source_directory(self.context)?);
        let directory = (root == Root::Source).then_some(Path::new(&directory));
        let own_directory = directory.and_then(|path| path.ancestors().find(|path| !self.is_vendored(path)));
        let script = self.iter_scripts(own_directory.unwrap_or(Path::new(""))).next()?;
        if script.file.path.parent() != directory {
            let statement = find_subdirectory_statement(&script, directory);
            return Some(self.create_insertion(script, statement, None));
        }
        let (statement, is_target_certain) = find_definition(&script, name);
        let insertion = self.create_insertion(script, statement, target.find_binary_directory(self.context));
        Some(Insertion { is_target_certain, ..insertion })
    }

    /// Returns the position after the top-level `project` command, which precedes all targets.
    pub fn locate_project(&self) -> Option<Insertion> {
        let script = self.load_script(Path::new(""))?;
        let statement =
            script.iter_executed_commands().rfind(|command| command.name == "project")?.get_statement_range();
        Some(self.create_insertion(script, statement, Some("")))
    }

    /// Returns the position after `command` of `script`, under the conditions of that command.
    pub fn locate_command(&self, script: &Arc<Script>, command: &Command) -> Insertion {
        let directory = script.file.path.parent().unwrap_or(Path::new("")).to_string_lossy();
        self.create_insertion(script.clone(), command.range.clone(), Some(&directory))
    }

    /// `binary_directory` is `None` if a target belongs to another directory than `script`.
    fn create_insertion(
        &self,
        script: Arc<Script>,
        statement: Range<usize>,
        binary_directory: Option<&str>,
    ) -> Insertion {
        let directory = script.file.path.parent().unwrap_or(Path::new(""));
        let minimum_version = self.iter_scripts(directory).find_map(|script| script.find_minimum_version());
        Insertion {
            binary_directory: binary_directory.map_or_else(|| directory.to_string_lossy().into(), str::to_owned),
            minimum_version: minimum_version.unwrap_or_default(),
            is_target_certain: false,
            is_target_foreign: binary_directory.is_none(),
            statement,
            script,
        }
    }
}

/// Returns the statement after which `script` has created `target`, and whether that statement always creates it.
fn find_definition(script: &Script, target: &str) -> (Range<usize>, bool) {
    let is_wrapper_call = |command: &&Command| {
        let is_name_at = |index: usize| {
            command.has_value_at(index, target)
                && (index == 0 || ["NAME", "TARGET"].iter().any(|keyword| command.has_value_at(index - 1, keyword)))
        };
        !INERT_COMMAND.is_match(&command.name) && (0..command.arguments.len()).any(is_name_at)
    };
    let mut definitions: Vec<&Command> =
        script.iter_executed_commands().filter(|command| command.defines_target(target)).collect();
    let is_direct = !definitions.is_empty();
    if !is_direct {
        definitions.extend(script.iter_executed_commands().filter(is_wrapper_call));
    }
    match definitions[..] {
        [] => (find_last_statement(script, |command| !INERT_COMMAND.is_match(&command.name)), false),
        [definition] if !definition.scope.is_in_loop => {
            (extend_to_paragraph(script, definition, target), is_direct && definition.arguments[0].values.len() == 1)
        }
        [.., last] => (last.get_statement_range(), false),
    }
}

/// Returns the last of the commands that follow `definition` without a blank line, and that name `target`.
fn extend_to_paragraph(script: &Script, definition: &Command, target: &str) -> Range<usize> {
    let mut range = definition.range.clone();
    for command in script.commands.iter().filter(|command| command.range.start > definition.range.start) {
        let is_adjacent =
            script.file.compute_line_number(command.range.start) <= script.file.compute_line_number(range.end) + 1;
        if !is_adjacent || command.scope.body_start != definition.scope.body_start || !command.has_value(target) {
            break;
        }
        range = command.range.clone();
    }
    range
}

/// Returns the statement of `script` that adds `directory`. `None` is a directory that the build downloads.
fn find_subdirectory_statement(script: &Script, directory: Option<&Path>) -> Range<usize> {
    let relative_directory = directory.and_then(|path| path.strip_prefix(script.file.path.parent()?).ok());
    let adds_directory = |command: &&Command| {
        let is_ancestor = |value: &String| relative_directory.is_some_and(|path| path.starts_with(value));
        command.name == "add_subdirectory"
            && command.arguments.first().is_some_and(|argument| argument.values.iter().any(is_ancestor))
    };
    match script.iter_executed_commands().filter(adds_directory).collect::<Vec<_>>()[..] {
        [command] if !command.scope.is_in_loop => command.range.clone(),
        _ => find_last_statement(script, |command| {
            command.name == "add_subdirectory" || !INERT_COMMAND.is_match(&command.name)
        }),
    }
}

/// Returns the last top-level statement with a command that satisfies `predicate`, or else the end of the file.
fn find_last_statement(script: &Script, predicate: fn(&Command) -> bool) -> Range<usize> {
    let command = script.iter_executed_commands().rfind(|command| predicate(command));
    command.map_or(0..script.file.content.len(), Command::get_statement_range)
}
