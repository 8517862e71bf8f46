//! Opens a session: starts the runner and locks the build directory.

use super::managed_directory::ManagedBuildDirectory;
use super::request::Request;
use super::session::Session;
use super::{directory_selection, relocation};
use crate::config::BuildSettings;
use crate::runner::Resources;
use crate::runner::container::BuildEnvironment;
use anyhow::Result;

impl<'a> Session<'a> {
    /// `cache_name` selects a default build directory in the cache, for a command that may delete the project's ignored
    /// files.
    pub fn open(
        settings: &'a BuildSettings,
        request: &'a Request,
        required_tools: &[&str],
        cache_name: Option<&str>,
    ) -> Result<Self> {
        let environment = BuildEnvironment::open(settings)?;
        let resources = Resources::from_runner(environment.as_runner())?;
        resources.require_tools(environment.as_runner(), required_tools)?;
        Self::lock_directory(settings, request, environment, resources, cache_name)
    }

    /// Sets the source directory and the environment, for a build without CMake.
    pub fn use_plain_configuration(&mut self) -> Result<()> {
        self.configuration.source = self.get_runner().to_runner_path(&self.settings.source_dir)?;
        self.configuration.gpu = super::configuration::GPU_SET_BY_PROJECT.into();
        if self.environment.as_container().is_none() {
            self.configuration.build_environment.clone_from(&self.settings.environment);
        }
        Ok(())
    }

    /// Gives `__DATE__` and `__TIME__` the same values in all untraced builds, so that their objects can be compared.
    pub(super) fn fix_build_date(&mut self) {
        const VARIABLE: &str = "SOURCE_DATE_EPOCH";
        if self.request.is_untraced {
            let value = std::env::var(VARIABLE).unwrap_or_else(|_| "1700000000".into());
            self.configuration.build_environment.insert(0, (VARIABLE.into(), value));
        }
    }

    pub fn lock_directory(
        settings: &'a BuildSettings,
        request: &'a Request,
        environment: BuildEnvironment,
        resources: Resources,
        cache_name: Option<&str>,
    ) -> Result<Self> {
        let path = match (&settings.build_dir, cache_name) {
            (Some(path), _) => path.clone(),
            (None, Some(name)) => directory_selection::select_cache_directory(settings, &environment, name)?,
            (None, None) => directory_selection::select_default_directory(settings, request, &environment)?,
        };
        // Fails before the directory is created if the container does not mount it.
        environment.as_runner().to_runner_path(
            path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()).as_ref().unwrap_or(&path),
        )?;
        let build_directory = ManagedBuildDirectory::lock(&path)?;
        let runner_build_path = environment.as_runner().to_runner_path(&build_directory.path)?;
        let (configuration, graph, target_aliases, warnings) = Default::default();
        let mut session = Self {
            settings,
            request,
            environment,
            resources,
            build_directory,
            runner_build_path,
            configuration,
            graph,
            target_aliases,
            warnings,
        };
        session.kill_orphan_processes()?;
        relocation::register_release_check(&mut session);
        Ok(session)
    }
}
