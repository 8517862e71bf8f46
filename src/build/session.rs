//! The state of one run: its settings, its runner and its locked build directory.

use super::configuration::Configuration;
use super::managed_directory::ManagedBuildDirectory;
use super::request::Request;
use crate::build_system::ninja::Graph;
use crate::config::BuildSettings;
use crate::runner::container::BuildEnvironment;
use crate::runner::{Command, ProcessTag, Resources, Runner, WithEnvironment};
use crate::system::{files, interrupt, output};
use anyhow::Result;
use ck_build_profile::profile::{InputWarning, PathMapper};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Exists while a supervised command runs in the build directory, and holds the id of the command's container.
const BUSY_FILE: &str = "busy";

pub(super) struct Session<'a> {
    pub settings: &'a BuildSettings,
    pub request: &'a Request,
    pub environment: BuildEnvironment,
    pub resources: Resources,
    pub build_directory: ManagedBuildDirectory,
    /// The build directory's path as the runner sees it.
    pub runner_build_path: String,
    pub configuration: Configuration,
    pub graph: Arc<Graph>,
    /// The outputs of each target whose name is not in `graph`.
    pub target_aliases: BTreeMap<String, Vec<String>>,
    /// Warnings from the configure step that belong in the profile.
    pub warnings: Vec<InputWarning>,
}

impl Session<'_> {
    pub fn get_runner(&self) -> &dyn Runner {
        self.environment.as_runner()
    }

    /// Returns the runner for the build's programs, which adds the environment of the settings and the CMake preset.
    pub fn create_build_runner(&self) -> impl Runner {
        WithEnvironment(self.get_runner(), &self.configuration.build_environment)
    }

    /// Converts `path`, from a command or from the graph, to a path on this host. Returns `None` if the path exists
    /// only in the container.
    pub fn to_host_path(&self, path: &str) -> Option<PathBuf> {
        crate::runner::to_host_path(self.get_runner().mounts(), &Path::new(&self.runner_build_path).join(path))
    }

    pub fn get_path_mapper(&self) -> PathMapper<'_> {
        PathMapper::new(Some(&self.configuration.source), Some(&self.runner_build_path))
    }

    fn create_process_tag(&self) -> ProcessTag {
        ProcessTag::from_key(&self.build_directory.path.to_string_lossy())
    }

    /// Calls `run` with `command`, tagged so that its processes can be found. If `run` fails, as it does on a signal,
    /// every process that `command` started is killed. If this process is killed, the next run kills them.
    pub fn run_supervised<T>(&self, command: Command, run: impl FnOnce(&Command) -> Result<T>) -> Result<T> {
        let _deferred_interrupt = interrupt::defer_interrupts();
        output::write_text(
            &self.build_directory.get_state_path(BUSY_FILE),
            self.environment.as_container().map_or("", |container| &container.info.id),
        )?;
        let result = run(&self.create_process_tag().tag_command(command));
        if result.is_err() {
            self.create_process_tag().stop_processes(self.get_runner())?;
        }
        files::remove_path(&self.build_directory.get_state_path(BUSY_FILE))?;
        interrupt::check_interrupt()?;
        result
    }

    /// Kills the processes that a killed run left in the build directory, in whichever container they run.
    pub fn kill_orphan_processes(&self) -> Result<()> {
        let Ok(container_id) = fs::read_to_string(self.build_directory.get_state_path(BUSY_FILE)) else {
            return Ok(());
        };
        let sibling = self
            .environment
            .as_container()
            .filter(|_| !container_id.is_empty())
            .map(|container| container.find_sibling(&container_id));
        let sibling = sibling.transpose()?.flatten();
        if self.create_process_tag().stop_processes(sibling.as_ref().map_or(self.get_runner(), |sibling| sibling))? {
            log_info!("Stopped a build that an earlier run left running in this build directory");
        }
        files::remove_path(&self.build_directory.get_state_path(BUSY_FILE))
    }
}
