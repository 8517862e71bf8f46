//! Keeps a build of a scratch checkout from reading the user's checkout, which would hide a change between the two.

use super::roots::CheckoutRoots;
use crate::build::BuildOutcome;
use crate::runner::{Runner, to_host_path};
use crate::system::git::run_git;
use anyhow::{Result, bail};
use std::path::{Path, PathBuf};

/// These variables describe the shell or the user, and not the build's inputs.
const UNREDIRECTED_VARIABLES: [&str; 4] = ["PWD", "OLDPWD", "HOME", "_"];
/// The characters that end a path in a flag list, a search path, a CMake list or a JSON string.
const PATH_TERMINATORS: [char; 9] = [' ', '\t', '\n', ':', ';', ',', '=', '"', '\''];

pub(super) struct PathRedirector<'a> {
    roots: &'a CheckoutRoots,
    runner: &'a dyn Runner,
    /// Each way to spell a directory of the user's checkout, with its path relative to the repository root.
    spellings: Vec<(String, &'a Path)>,
}

impl<'a> PathRedirector<'a> {
    pub fn new(roots: &'a CheckoutRoots, project_root: &Path, runner: &'a dyn Runner) -> Self {
        let shell_directory = PathBuf::from(std::env::var_os("PWD").unwrap_or_default());
        let mut spellings = Vec::new();
        for (root, relative_root) in [(&*roots.repository_root, Path::new("")), (project_root, &*roots.project_prefix)]
        {
            // A shell's `$PWD` keeps symbolic links.
            let through_links =
                shell_directory.ancestors().filter(|directory| crate::system::files::is_same_file(directory, root));
            let roots = runner.list_aliases(root).into_iter().chain(through_links.map(Path::to_owned));
            spellings.extend(roots.map(|root| (root.to_string_lossy().into_owned(), relative_root)));
        }
        Self { roots, runner, spellings }
    }

    /// Returns `text` with each path of a tracked file or directory replaced by its path in the scratch checkout.
    /// Untracked paths, such as those of installed dependencies, stay.
    pub fn redirect_paths(&self, text: &str) -> String {
        let mut redirected = String::new();
        let mut remainder = text;
        while let Some(character) = remainder.chars().next() {
            // A root that follows another path component is a different path: `/opt/workspace` is not `/workspace`.
            let is_path_start = !redirected.rsplit(PATH_TERMINATORS).next().unwrap_or_default().contains('/');
            let (replacement, length) = (is_path_start.then(|| self.redirect_leading_path(remainder)).flatten())
                .unwrap_or_else(|| (character.to_string(), character.len_utf8()));
            redirected += &replacement;
            remainder = &remainder[length..];
        }
        redirected
    }

    /// If `text` starts with a tracked path, returns the replacement for its root and the length of that root.
    fn redirect_leading_path(&self, text: &str) -> Option<(String, usize)> {
        self.spellings.iter().find_map(|(spelling, relative_root)| {
            let suffix = text.strip_prefix(spelling)?.split(PATH_TERMINATORS).next()?;
            let path = relative_root.join(if suffix.is_empty() { suffix } else { suffix.strip_prefix('/')? });
            let replacement = self.runner.to_runner_path(&self.roots.directory.join(relative_root)).ok()?;
            is_tracked(self.roots, &path).then(|| (replacement.trim_end_matches('/').to_owned(), spelling.len()))
        })
    }

    /// Returns the variables of this process that `redirect_paths` changes, with their new values.
    pub fn redirect_environment(&self) -> Vec<(String, String)> {
        let redirect_variable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            let (name, value) = (name.into_string().ok()?, value.into_string().ok()?);
            let redirected = self.redirect_paths(&value);
            (redirected != value && !UNREDIRECTED_VARIABLES.contains(&&*name)).then_some((name, redirected))
        };
        std::env::vars_os().filter_map(redirect_variable).collect()
    }
}

/// Whether either checkout tracks `relative_path`, or a file below it.
fn is_tracked(roots: &CheckoutRoots, relative_path: &Path) -> bool {
    if roots.is_working_tree {
        return roots.directory.join(relative_path).exists();
    }
    let is_in_index = |root: &Path| {
        let pathspec = Path::new(".").join(relative_path);
        let arguments = ["--literal-pathspecs", "ls-files", "--recurse-submodules", "--", &pathspec.to_string_lossy()];
        run_git(root, arguments).is_ok_and(|files| !files.is_empty())
    };
    is_in_index(&roots.repository_root) || is_in_index(&roots.directory)
}

/// Checks the files that the compilers reported to Ninja. This finds the routes that `PathRedirector` cannot
/// change: an absolute path in a CMake file, a symbolic link, or a variable of the container's image.
pub(super) fn ensure_isolated(roots: &CheckoutRoots, runner: &dyn Runner, outcome: &BuildOutcome) -> Result<()> {
    let build_root = Path::new(outcome.profile.provenance.build_root.as_deref().unwrap_or_default());
    let mut inputs = crate::build_system::ninja::read_dependencies(&outcome.build_directory, |output| {
        outcome.profile.has_unit(output)
    })?;
    if inputs.is_empty() {
        // A recorded command leaves no dependency log, so the sources and the profile's header paths take its place.
        let paths = outcome.profile.names().iter().map(|(_, name)| name).filter(|name| name.starts_with('/'));
        inputs.extend(paths.map(str::to_owned).chain(outcome.steps.values().flat_map(|step| step.inputs.clone())));
    }
    let find_relative_path = |input: &String| {
        let path = to_host_path(runner.mounts(), &build_root.join(input))?.canonicalize().ok()?;
        let relative_path = path.strip_prefix(&roots.repository_root).ok()?;
        (!path.starts_with(&outcome.build_directory)).then(|| relative_path.to_owned())
    };
    let has_other_content = |relative_path: &PathBuf| {
        let [user_content, scratch_content] =
            [&roots.repository_root, &roots.directory].map(|root| std::fs::read(root.join(relative_path)).ok());
        user_content != scratch_content && is_tracked(roots, relative_path)
    };
    if let Some(relative_path) = inputs.iter().filter_map(find_relative_path).find(has_other_content) {
        let (subject, reference) = match &outcome.profile.provenance.commit {
            Some(commit) if !roots.is_working_tree => (format!("commit {commit:.10}"), "that commit"),
            _ => ("the scratch copy".to_owned(), "the edited copy"),
        };
        bail!(
            "the build of {subject} read {} from your checkout, where it differs from {reference}. An absolute \
             path in a CMake file, a symbolic link or the image's environment leads there; make it relative to the \
             source directory",
            roots.repository_root.join(relative_path).display()
        );
    }
    Ok(())
}
