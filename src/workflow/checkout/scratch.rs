//! A scratch checkout: another commit of the project or a copy of its working tree, in the user's cache directory,
//! where no glob of the project finds it.

use super::isolation::{self, PathRedirector};
use super::repository::{self, write_if_changed};
use super::roots::CheckoutRoots;
use super::working_tree;
use crate::build::BuildOutcome;
use crate::config::{BuildSettings, BuildSystemKind, Project};
use crate::runner::container::BuildEnvironment;
use crate::system::cache::CHECKOUTS_DIRECTORY;
use crate::system::files::{self, DirectoryLock};
use crate::system::git;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::sync::Arc;

/// CMake reads this file, and git does not track it.
const USER_PRESETS_FILE: &str = "CMakeUserPresets.json";

/// Later runs of the same job reuse the directory, so unchanged files keep their modification times.
#[derive(Clone)]
pub struct ScratchCheckout {
    roots: CheckoutRoots,
    _lock: Arc<DirectoryLock>,
}

impl ScratchCheckout {
    /// Locks the checkout of `job`, such as `nightly`, and checks out `commit` in it.
    pub fn open(project: &Project, job: &str, commit: &str) -> Result<Self> {
        let mut checkout = Self::lock(project, job, git::find_repository_root(&project.root)?, false)?;
        checkout.switch_commit(commit)?;
        Ok(checkout)
    }

    /// Locks the checkout of `job`, and makes it a copy of the working tree, with uncommitted and untracked files. The
    /// project need not be under git.
    pub fn copy_working_tree(project: &Project, job: &str) -> Result<Self> {
        let root = git::find_monorepo_root(&project.root).unwrap_or_else(|| project.root.clone());
        let checkout = Self::lock(project, job, root, true)?;
        let CheckoutRoots { repository_root, directory, .. } = &checkout.roots;
        let is_file_list_changed = working_tree::mirror_directory(repository_root, directory)
            .with_context(|| format!("cannot copy {} to {}", repository_root.display(), directory.display()))?;
        if is_file_list_changed {
            checkout.invalidate_configuration()?;
        }
        Ok(checkout)
    }

    fn lock(project: &Project, job: &str, repository_root: PathBuf, is_working_tree: bool) -> Result<Self> {
        let lock = DirectoryLock::try_acquire(&project.create_work_subdirectory(job)?)?.with_context(|| {
            format!("another {job} run is in progress in {}; try again when it has ended", project.root.display())
        })?;
        let roots = CheckoutRoots {
            directory: project.create_cache_subdirectory(CHECKOUTS_DIRECTORY)?.join(job),
            project_prefix: project.root.strip_prefix(&repository_root)?.to_owned(),
            repository_root,
            is_working_tree,
        };
        Ok(Self { roots, _lock: Arc::new(lock) })
    }

    /// Makes the next build configure again. Call it after adding or removing a file, which a glob may match.
    pub fn invalidate_configuration(&self) -> Result<()> {
        for path in ["CMakeLists.txt", "meson.build"].map(|name| self.get_source_directory().join(name)) {
            if path.is_file() && !path.is_symlink() {
                files::set_modification_time(&path, std::time::SystemTime::now())?;
            }
        }
        Ok(())
    }

    /// The copy of the repository's top-level directory.
    pub fn get_root_directory(&self) -> &std::path::Path {
        &self.roots.directory
    }

    /// Checks out `commit`, a full hash, with the sparse paths and submodules of the user's checkout.
    pub fn switch_commit(&mut self, commit: &str) -> Result<()> {
        repository::check_out_commit(&self.roots.repository_root, &self.roots.directory, commit)
            .with_context(|| format!("cannot check out {commit:.10} in {}", self.roots.directory.display()))
    }

    /// Redirects `settings` to a copy of the working tree if they have a `[build] command`, which writes into its source
    /// directory. The copy stays locked while the second value exists.
    pub fn isolate_build_command(settings: BuildSettings) -> Result<(BuildSettings, Option<Self>)> {
        if settings.get_build_system() != BuildSystemKind::Command || settings.source_dir != settings.project.root {
            return Ok((settings, None));
        }
        let copy = Self::copy_working_tree(&settings.project, "command")?;
        Ok((BuildSettings { build_dir: settings.build_dir.clone(), ..copy.derive_settings(&settings)? }, Some(copy)))
    }

    /// The project root within this checkout.
    pub fn get_source_directory(&self) -> PathBuf {
        self.roots.directory.join(&self.roots.project_prefix).components().collect()
    }

    /// Returns `settings` for a build of this checkout, in a build directory of its own. Paths of tracked files in
    /// CMake variables, user presets and the environment are redirected from the user's checkout to this one.
    pub fn derive_settings(&self, settings: &BuildSettings) -> Result<BuildSettings> {
        let mut derived =
            BuildSettings { source_dir: self.get_source_directory(), build_dir: None, ..settings.clone() };
        let environment = BuildEnvironment::open(settings)?;
        let redirector = PathRedirector::new(&self.roots, &settings.project.root, environment.as_runner());
        for define in &mut derived.defines {
            define.value.value = redirector.redirect_paths(&define.value.value);
        }
        if environment.as_container().is_none() {
            derived.environment.extend(redirector.redirect_environment());
        }
        let user_presets = settings.project.root.join(USER_PRESETS_FILE);
        if user_presets.is_file() && derived.source_dir.is_dir() {
            let text = redirector.redirect_paths(&crate::system::text::read_text(&user_presets)?);
            write_if_changed(&derived.source_dir.join(USER_PRESETS_FILE), &text)?;
        }
        Ok(derived)
    }

    /// Fails if the build of this checkout in `outcome` read a file of the user's checkout that differs from this
    /// one's.
    pub fn ensure_isolated(&self, settings: &BuildSettings, outcome: &BuildOutcome) -> Result<()> {
        let settings = BuildSettings { source_dir: settings.project.root.clone(), ..settings.clone() };
        isolation::ensure_isolated(&self.roots, BuildEnvironment::open(&settings)?.as_runner(), outcome)
    }
}
