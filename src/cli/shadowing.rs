//! Points to `run TARGET` when a command has the name of one of the project's targets.

use crate::config::Project;
use std::ffi::OsString;

/// In release 0.1.0, each of these arguments profiled the target of that name.
const NEWER_COMMANDS: [&str; 4] = ["optimize", "record", "kernel-cost", "rebuild-cost"];
/// Bounds the search in a very large source tree.
const MAX_VISITED_PATHS: usize = 20_000;

/// Logs the hint if `args[1]` is a newer command, and a CMake file of the project declares a target of that name.
pub(super) fn log_hint_if_shadowed(args: &[OsString]) {
    let Some(name) = NEWER_COMMANDS.into_iter().find(|&name| args.get(1).is_some_and(|arg| arg == name)) else {
        return;
    };
    let Some(project) = Project::locate(None).ok().filter(|project| project.root.join("CMakeLists.txt").exists())
    else {
        return;
    };
    let pattern = format!(r#"(?-u)(?i:add_\w*(executable|library|target))\s*\(\s*"?{name}["\s)]"#);
    let declaration = regex::bytes::Regex::new(&pattern).expect("a valid pattern");
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = walkdir::WalkDir::new(&project.root).into_iter().filter_entry(is_visible).flatten();
    let mut files = entries.take(MAX_VISITED_PATHS).filter(|entry| entry.file_name() == "CMakeLists.txt");
    if files.any(|file| std::fs::read(file.path()).is_ok_and(|content| declaration.is_match(&content))) {
        log_info!("note: `{name}` is a command. To profile the project's target of that name, use `run {name}`");
    }
}
