//! Moves the default build directories to where the project's `file(GLOB_RECURSE)` calls cannot match them.
//!
//! The build directories stay in the project until a glob matches a file in one of them. Many projects search their
//! whole root for names that no build directory contains, and a home directory often has a small quota.

use super::managed_directory::{self, STATE_DIRECTORY};
use super::session::Session;
use crate::build_system::cmake::globs::{self, RecursiveGlob};
use crate::config::{BuildSettings, Project};
use crate::runner::Runner;
use crate::system::{files, output};
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The parent of the default build directories, in the project's work directory and in its cache directory.
const BUILD_ROOT: &str = "build";
/// In the project's `BUILD_ROOT`, once the build directories have moved.
const MARKER_FILE: &str = "moved-to-cache";
/// In a build directory's state: the globs that its last configure ran.
const GLOBS_FILE: &str = "globs.json";

/// Returns the path of the default build directory `name`.
pub(super) fn select_directory_path(settings: &BuildSettings, runner: &dyn Runner, name: &str) -> Result<PathBuf> {
    let project = &settings.project;
    let project_path = project.create_work_subdirectory(BUILD_ROOT)?.join(name);
    if !has_moved(project) && settings.source_dir == project.root {
        return Ok(project_path);
    }
    let cache_path = project.create_cache_subdirectory(BUILD_ROOT)?.join(name);
    if is_cache_visible(project, runner)
        && (has_moved(project) || managed_directory::is_managed_directory(&cache_path) || has_unknown_globs(settings))
    {
        managed_directory::remove_directory_if_unused(&project_path)?;
        return Ok(cache_path);
    }
    Ok(project_path)
}

/// Returns true if the user's checkout has a glob that the scratch checkout in `settings.source_dir` lacks. Configuring
/// the scratch checkout cannot reveal such a glob.
fn has_unknown_globs(settings: &BuildSettings) -> bool {
    let root = &settings.project.root;
    globs::find_files_with_globs(root).iter().any(|path| {
        let copied_path = settings.source_dir.join(path.strip_prefix(root).unwrap_or(path));
        let copied_calls = globs::read_glob_calls(&copied_path);
        globs::read_glob_calls(path).iter().any(|call| !copied_calls.contains(call))
    })
}

/// Stores the globs among `expressions`, which are absolute paths as the runner sees them. A scratch checkout's globs
/// are applied to the user's checkout.
pub(super) fn save_globs(session: &Session, expressions: &BTreeSet<PathBuf>) -> Result<()> {
    // A glob that names the build directory itself is meant to find the generated files.
    let expressions = expressions.iter().filter(|expression| !expression.starts_with(&session.runner_build_path));
    let source_path = Path::new(&session.configuration.source);
    let globs: BTreeSet<_> = expressions.filter_map(|expression| RecursiveGlob::new(expression, source_path)).collect();
    let path = session.build_directory.get_state_path(GLOBS_FILE);
    if globs.is_empty() {
        files::remove_path(&path)
    } else {
        output::write_text(&path, &serde_json::to_string(&globs)?)
    }
}

/// Call after CMake has run. Returns true if the session must release its build directory and open a new one.
pub(super) fn relocate_if_matched(session: &Session) -> Result<bool> {
    let project = &session.settings.project;
    if !session.is_inside_project() {
        return Ok(false);
    }
    let (searched_directory, next_step) = match session.settings.build_dir {
        Some(_) => (session.build_directory.path.clone(), "choose a --build-dir outside the project"),
        None => (get_project_build_root(project), "recreate the container, so that it mounts the cache directory"),
    };
    let Some(reason) = describe_match(project, &session.build_directory.path, &searched_directory) else {
        return Ok(false);
    };
    if session.settings.build_dir.is_some() || !is_cache_visible(project, session.get_runner()) {
        log_warning!("{reason}; {next_step}");
        return Ok(false);
    }
    write_marker(project, &reason)?;
    Ok(true)
}

/// Tests the globs again when the session's build directory is released, because the build also generates sources.
/// After a move, this also removes the build directories in the project.
pub(super) fn register_release_check(session: &mut Session) {
    if session.settings.build_dir.is_some() {
        return;
    }
    let (project, directory) = (session.settings.project.clone(), session.build_directory.path.clone());
    if session.environment.as_container().is_some() && !is_cache_visible(&project, session.get_runner()) {
        return;
    }
    let check_globs = move || {
        if !has_moved(&project) {
            let Some(reason) = describe_match(&project, &directory, &directory) else { return Ok(()) };
            write_marker(&project, &reason)?;
        }
        list_project_directories(&project)
            .try_for_each(|directory| managed_directory::remove_directory_if_unused(&directory))
    };
    session.build_directory.on_release = Some(Box::new(move || {
        if let Err(error) = check_globs() {
            log_warning!("cannot move a build directory that the project's globs match: {error:#}");
        }
    }));
}

/// Tests the globs of `own_directory` and of the project's other build directories against the files under
/// `searched_directory`.
fn describe_match(project: &Project, own_directory: &Path, searched_directory: &Path) -> Option<String> {
    let read_globs = |directory: PathBuf| {
        serde_json::from_slice::<Vec<RecursiveGlob>>(
            &std::fs::read(directory.join(STATE_DIRECTORY).join(GLOBS_FILE)).ok()?,
        )
        .ok()
    };
    let directories = list_project_directories(project).chain([own_directory.to_owned()]);
    let globs = directories.filter_map(read_globs).flatten().collect();
    let (glob, path) = globs::find_match(&globs, &project.root, searched_directory)?;
    Some(format!("the project's file(GLOB_RECURSE {}) matches {}", glob.as_str(), path.display()))
}

fn write_marker(project: &Project, reason: &str) -> Result<()> {
    let cache_root = project.create_cache_subdirectory(BUILD_ROOT)?;
    let message = format!("Moving the build directories to {}, because {reason}", cache_root.display());
    log_info!("{message}");
    output::write_text(&get_project_build_root(project).join(MARKER_FILE), &(message + "\n"))
}

fn has_moved(project: &Project) -> bool {
    get_project_build_root(project).join(MARKER_FILE).exists()
}

fn get_project_build_root(project: &Project) -> PathBuf {
    project.get_work_directory().join(BUILD_ROOT)
}

fn list_project_directories(project: &Project) -> impl Iterator<Item = PathBuf> + use<> {
    get_project_build_root(project).read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A container that another tool created does not mount the cache directory.
fn is_cache_visible(project: &Project, runner: &dyn Runner) -> bool {
    project.create_cache_subdirectory(BUILD_ROOT).is_ok_and(|path| runner.to_runner_path(&path).is_ok())
}
