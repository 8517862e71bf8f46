//! Finds a project's `file(GLOB_RECURSE)` calls. A glob that starts at the project root also searches the managed build
//! directories.

use ck_build_profile::symbol::normalize_path;
use globset::{GlobBuilder, GlobMatcher};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use walkdir::{DirEntry, WalkDir};

const SUBCOMMAND: &str = "GLOB_RECURSE";

/// Returns the unexpanded text of each `GLOB_RECURSE` call in a CMake file.
pub fn read_glob_calls(cmake_file: &Path) -> Vec<Vec<u8>> {
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?-u){SUBCOMMAND}[^)]*")).expect("a valid pattern"));
    CALL.find_iter(&std::fs::read(cmake_file).unwrap_or_default()).map(|call| call.as_bytes().to_vec()).collect()
}

/// Returns the CMake files under `source_directory` that mention `GLOB_RECURSE`. Skips build directories.
pub fn find_files_with_globs(source_directory: &Path) -> Vec<PathBuf> {
    let is_skipped = |entry: &DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_dir()
            && (entry.file_name().as_encoded_bytes().starts_with(b".") || entry.path().join("CMakeCache.txt").exists())
    };
    let paths = WalkDir::new(source_directory).into_iter().filter_entry(|entry| !is_skipped(entry)).flatten();
    let is_cmake_file =
        |path: &PathBuf| path.ends_with("CMakeLists.txt") || path.extension().is_some_and(|name| name == "cmake");
    paths.map(DirEntry::into_path).filter(is_cmake_file).filter(|path| !read_glob_calls(path).is_empty()).collect()
}

/// Returns the arguments that make CMake log the commands of `cmake_files`, and no others, to `trace_path`.
pub fn make_trace_arguments(cmake_files: &BTreeSet<String>, trace_path: &str) -> Vec<String> {
    if cmake_files.is_empty() {
        return Vec::new();
    }
    let options = ["--trace-expand".into(), "--trace-format=json-v1".into(), format!("--trace-redirect={trace_path}")];
    options.into_iter().chain(cmake_files.iter().map(|path| format!("--trace-source={path}"))).collect()
}

/// One line of CMake's JSON trace.
#[derive(Deserialize)]
struct TracedCommand {
    cmd: String,
    args: Vec<String>,
    file: PathBuf,
    /// The call depth within the current source directory.
    frame: u32,
    /// The call depth across `add_subdirectory` calls, from CMake 3.22.
    global_frame: Option<u32>,
}

impl TracedCommand {
    /// CMake resolves a relative expression against the current source directory, which the trace omits.
    fn resolve_expression(&self, expression: &str, source_directory: &Path) -> Option<PathBuf> {
        if self.frame == 1 {
            return Some(self.file.parent()?.join(expression));
        }
        if expression.starts_with('/') || self.global_frame.is_none_or(|depth| depth == self.frame) {
            return Some(source_directory.join(expression));
        }
        // A function or an included file runs in an unknown subdirectory. Assume that `..` leads to the top level.
        expression.starts_with("../").then(|| source_directory.join(expression.trim_start_matches("../")))
    }

    fn list_expressions(&self) -> Vec<&str> {
        let mut arguments = self.args.iter().flat_map(|list| list.split(';')).filter(|argument| !argument.is_empty());
        let mut expressions = Vec::new();
        // The argument after the subcommand names the result variable.
        if self.cmd.eq_ignore_ascii_case("file") && arguments.next() == Some(SUBCOMMAND) && arguments.next().is_some() {
            while let Some(argument) = arguments.next() {
                match argument {
                    "RELATIVE" | "LIST_DIRECTORIES" => _ = arguments.next(),
                    "FOLLOW_SYMLINKS" | "CONFIGURE_DEPENDS" => {}
                    expression => expressions.push(expression),
                }
            }
        }
        expressions
    }
}

/// Returns the absolute expression of each `GLOB_RECURSE` in a trace. `source_directory` is the path that CMake sees.
pub fn read_traced_expressions(trace_path: &Path, source_directory: &Path) -> BTreeSet<PathBuf> {
    let lines = File::open(trace_path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    let lines = lines.map_while(Result::ok).filter(|line| memchr::memmem::find(line, SUBCOMMAND.as_bytes()).is_some());
    let mut expressions = BTreeSet::new();
    for command in lines.filter_map(|line| serde_json::from_slice::<TracedCommand>(&line).ok()) {
        let paths = command.list_expressions().into_iter();
        let paths = paths.filter_map(|expression| command.resolve_expression(expression, source_directory));
        expressions.extend(paths.map(|path| PathBuf::from(&*normalize_path(&path.to_string_lossy()))));
    }
    expressions
}

/// A `GLOB_RECURSE` expression, relative to the project root. The last component matches a file name at any depth
/// below the directories that the other components match.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecursiveGlob(String);

impl RecursiveGlob {
    /// Returns `None` if the absolute `expression` cannot match a file under `project_root`.
    pub fn new(expression: &Path, project_root: &Path) -> Option<Self> {
        let mut directories = expression.parent()?.iter();
        for (actual, pattern) in project_root.iter().zip(&mut directories) {
            if actual != pattern && !compile_component(pattern.to_str()?)?.is_match(actual) {
                return None;
            }
        }
        Some(Self(directories.collect::<PathBuf>().join(expression.file_name()?).to_str()?.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Returns a file under `directory` that one of `globs` matches, with that glob. `directory` is read only if a glob
/// can descend into it.
pub fn find_match<'g>(
    globs: &'g BTreeSet<RecursiveGlob>,
    project_root: &Path,
    directory: &Path,
) -> Option<(&'g RecursiveGlob, PathBuf)> {
    let matches_prefix = |directories: &[GlobMatcher], relative_path: &Path| {
        directories.iter().zip(relative_path).all(|(matcher, component)| matcher.is_match(component))
    };
    let relative_directory = directory.strip_prefix(project_root).ok()?;
    let compile_glob = |glob: &'g RecursiveGlob| {
        let mut directories = glob.0.split('/').map(compile_component).collect::<Option<Vec<_>>>()?;
        let file_name = directories.pop()?;
        matches_prefix(&directories, relative_directory).then_some((glob, directories, file_name))
    };
    let matchers: Vec<_> = globs.iter().filter_map(compile_glob).collect();
    if matchers.is_empty() {
        return None;
    }
    WalkDir::new(directory).into_iter().flatten().filter(|entry| !entry.file_type().is_dir()).find_map(|entry| {
        let relative_path = entry.path().strip_prefix(project_root).ok()?;
        let (glob, ..) = matchers.iter().find(|(_, directories, file_name)| {
            file_name.is_match(entry.file_name())
                && relative_path.iter().count() > directories.len()
                && matches_prefix(directories, relative_path)
        })?;
        Some((*glob, relative_path.to_owned()))
    })
}

/// Compiles one path component of a glob. CMake supports `*`, `?` and `[...]`, but neither `{a,b}` nor escapes.
fn compile_component(pattern: &str) -> Option<GlobMatcher> {
    let pattern = pattern.replace('{', "[{]").replace('}', "[}]");
    Some(GlobBuilder::new(&pattern).backslash_escape(false).build().ok()?.compile_matcher())
}
