//! Runs CMake and Ninja on the development build directory.

use super::directory::{require_removable, resolve_build_directory};
use crate::build::configuration::{Configuration, is_configured_elsewhere, require_cmake_project};
use crate::build::{jobs, managed_directory};
use crate::build_system::cmake::{self, CmakeCache};
use crate::build_system::ninja::{self, Graph};
use crate::config::{BUILD_TYPE_VARIABLE, BuildSettings, Origin};
use crate::runner::container::BuildEnvironment;
use crate::runner::{Command, Resources};
use crate::system::files::remove_path;
use anyhow::{Result, ensure};
use std::path::PathBuf;

/// A development build directory. The methods that return `i32` return the exit code of the program that they run.
pub struct DevBuild {
    settings: BuildSettings,
    pub(super) environment: BuildEnvironment,
    resources: Resources,
    pub(super) build_directory: PathBuf,
    /// `build_directory` as a path in `environment`.
    pub(super) runner_path: String,
}

impl DevBuild {
    pub fn open(settings: BuildSettings) -> Result<Self> {
        require_cmake_project(&settings.source_dir)?;
        let build_directory = resolve_build_directory(&settings.project, settings.build_dir.as_deref())?;
        ensure!(
            !managed_directory::is_managed_directory(&build_directory),
            "{} is a build directory for profiling; choose another --build-dir",
            build_directory.display()
        );
        let environment = BuildEnvironment::open(&settings)?;
        let resources = Resources::from_runner(environment.as_runner())?;
        resources.require_tools(environment.as_runner(), &["cmake", "ninja"])?;
        Ok(Self {
            runner_path: environment.as_runner().to_runner_path(&build_directory)?,
            settings,
            environment,
            resources,
            build_directory,
        })
    }

    pub fn needs_configure(&self) -> bool {
        !self.is_configured() || self.has_other_build_type()
    }

    fn is_configured(&self) -> bool {
        self.build_directory.join(ninja::MANIFEST).exists()
    }

    /// Returns true if `--config` differs from the build type of a single-config build directory.
    fn has_other_build_type(&self) -> bool {
        let flag = self.settings.config.as_ref().filter(|config| matches!(config.origin, Origin::Flag(_)));
        flag.is_some_and(|config| {
            cmake::list_configs(&self.build_directory).is_empty()
                && CmakeCache::read(&self.build_directory).get(BUILD_TYPE_VARIABLE) != Some(&config.value)
        })
    }

    /// Returns `None` for a single-config build directory.
    pub(super) fn select_config(&self) -> Result<Option<String>> {
        cmake::select_config(&self.build_directory, self.settings.get_config())
    }

    pub(super) fn open_graph(&self) -> Result<Graph> {
        cmake::open_graph(&self.build_directory, self.settings.get_config())
    }

    /// Fails if the CMake cache was written for other paths. After a copy, Ninja would build the original project.
    fn require_same_paths(&self) -> Result<()> {
        let (cache, runner) = (CmakeCache::read(&self.build_directory), self.environment.as_runner());
        let source_path = runner.to_runner_path(&self.settings.source_dir)?;
        ensure!(
            !is_configured_elsewhere(&cache, runner, &source_path, &self.runner_path),
            "{} was configured as {} for the sources in {}, but is {} for {source_path} {}: the project was copied or \
             moved, or configured in another environment; choose another --build-dir, or start over with \
             `container configure --clean`",
            self.build_directory.display(),
            cache.get_build_root().unwrap_or(&self.build_directory).display(),
            cache.get_source_root().unwrap_or(&self.settings.source_dir).display(),
            self.runner_path,
            runner.describe_location()
        );
        Ok(())
    }

    /// Runs CMake. `remove_first` deletes the build directory before that.
    pub fn run_cmake(&self, remove_first: bool) -> Result<i32> {
        // Resolved before the removal, so that an invalid setting leaves the build directory intact.
        let configuration = Configuration::from_settings(&self.settings, self.environment.as_runner())?;
        if remove_first && self.build_directory.exists() {
            require_removable(&self.settings.project, &self.build_directory)?;
            remove_path(&self.build_directory)?;
        }
        self.require_same_paths()?;
        let configuration = configuration.without_cached_defaults(&CmakeCache::read(&self.build_directory));
        configuration.log_gpu_selection(false);
        self.environment.run_in_foreground(configuration.create_command(&self.runner_path))
    }

    pub fn list_presets(&self) -> Result<i32> {
        let source_path = self.environment.as_runner().to_runner_path(&self.settings.source_dir)?;
        self.environment
            .run_in_foreground(Command::new(["cmake", "--list-presets"]).with_working_directory(&source_path))
    }

    fn run_ninja(&self, args: &[&str]) -> Result<i32> {
        self.require_configured()?;
        // Only `build.ninja` honors `CMAKE_DEFAULT_CONFIGS`, so it is used unless a configuration is named.
        let config = self.select_config()?.filter(|_| self.settings.get_config().is_some());
        let manifest_name = cmake::get_manifest_name(config.as_deref());
        self.environment.run_in_foreground(
            Command::new([self.resources.get_ninja_program(), "-f", &manifest_name])
                .with_arguments(args)
                .with_working_directory(&self.runner_path),
        )
    }

    pub(super) fn require_configured(&self) -> Result<()> {
        ensure!(
            self.is_configured(),
            "{} is not configured; run `container configure` first",
            self.build_directory.display()
        );
        self.require_same_paths()
    }

    /// Builds `targets`, or the project's default target if `targets` is empty.
    pub fn build_targets(&self, targets: &[String], verbose: bool) -> Result<i32> {
        let has_device_code = CmakeCache::read(&self.build_directory).has_device_compiler();
        let job_count = self
            .settings
            .jobs
            .as_ref()
            .map_or_else(|| jobs::select_job_count(&self.resources, None, has_device_code).0, |jobs| jobs.value.get());
        let jobs_flag = format!("-j{job_count}");
        let flags = [Some(&*jobs_flag), verbose.then_some("-v"), Some("--")].into_iter().flatten();
        self.run_ninja(&flags.chain(targets.iter().map(String::as_str)).collect::<Vec<_>>())
    }

    pub fn clean_outputs(&self) -> Result<i32> {
        self.run_ninja(&["clean"])
    }

    pub fn list_targets(&self) -> Result<Vec<String>> {
        self.require_configured()?;
        Ok(self.open_graph()?.list_target_names().into_iter().map(str::to_owned).collect())
    }
}
