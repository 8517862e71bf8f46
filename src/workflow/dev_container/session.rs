//! Starts, inspects and removes a project's container, and runs commands in it.

use crate::config::{ContainerFlags, ContainerSettings, Project};
use crate::runner::container::{ContainerInfo, Engine, MountCheck};
use crate::runner::{Command, Runner};
use anyhow::{Context, Result, ensure};
use ck_build_profile::symbol::normalize_path;
use std::path::Path;

/// A connection to the container engine, with the settings that select the project's container.
pub struct DevContainer<'a> {
    engine: Engine,
    project: &'a Project,
    settings: ContainerSettings,
}

impl<'a> DevContainer<'a> {
    pub fn connect(project: &'a Project, flags: &ContainerFlags) -> Result<Self> {
        Ok(Self { engine: Engine::connect()?, project, settings: ContainerSettings::resolve(project, flags) })
    }

    pub fn start_container(&self) -> Result<ContainerInfo> {
        Ok(self.engine.start_container(self.project, &self.settings, MountCheck::Always)?.info)
    }

    /// Returns the selected container, or with `include_all` each of the user's containers for this checkout.
    /// Fails if one belongs to another user or checkout.
    pub fn list_removable_containers(&self, include_all: bool) -> Result<Vec<ContainerInfo>> {
        let containers = if include_all {
            self.engine.list_containers(self.project, &self.settings)?
        } else {
            Vec::from_iter(self.engine.locate_container(self.project, &self.settings)?.1)
        };
        for container in &containers {
            ensure!(
                container.to_container_path(&self.project.root).is_some()
                    && !container.is_owned_by_other_user(&self.settings.user),
                "the container {} belongs to another user or another checkout; to remove it anyway, use `docker rm`",
                container.name
            );
        }
        Ok(containers)
    }

    pub fn remove_container(&self, container: &ContainerInfo) -> Result<()> {
        self.engine.remove_container(&container.id)
    }

    /// Describes the selected container, or with `include_all` each of the user's containers for this checkout.
    pub fn format_status(&self, include_all: bool, include_mounts: bool) -> Result<String> {
        let (name, selected) = self.engine.locate_container(self.project, &self.settings)?;
        let containers = if include_all {
            self.engine.list_containers(self.project, &self.settings)?
        } else {
            Vec::from_iter(selected)
        };
        let mut text = if containers.is_empty() { format!("{name}: absent\n") } else { String::new() };
        for container in containers {
            let is_active = container.is_running() || container.state == "paused";
            let state = if is_active { &container.state } else { "stopped" };
            let gpu = self.describe_gpu(&container)?;
            text += &format!("{}: {state}\n  image: {}\n  GPU: {gpu}\n", container.name, container.image);
            for (source, destination) in container.mounts.iter().filter(|_| include_mounts) {
                text += &format!("  mount: {} at {}\n", source.display(), destination.display());
            }
        }
        Ok(text)
    }

    fn describe_gpu(&self, container: &ContainerInfo) -> Result<String> {
        if !container.has_gpu {
            return Ok("no devices".into());
        }
        let attach_runner = || self.engine.attach_container(container.clone(), self.project, &self.settings).ok();
        let runner = container.is_running().then(attach_runner).flatten();
        let detected =
            runner.map(|runner| crate::toolchain::gpu::detect_gpus(&runner, true, true)).transpose()?.flatten();
        Ok(detected.map_or_else(|| "has devices".into(), |gpu| format!("{} ({})", gpu.targets, gpu.description)))
    }

    pub fn print_logs(&self, line_count: u32, follow: bool) -> Result<()> {
        let (name, container) = self.engine.locate_container(self.project, &self.settings)?;
        let container =
            container.with_context(|| format!("there is no container {name}; create it with `container start`"))?;
        crate::runner::relay_output(&self.engine.stream_logs(&container.id, line_count, follow)).map(drop)
    }

    /// Runs bash, or sh if the image has no bash, and returns its exit code. Without `script` it is interactive.
    pub fn open_shell(&self, script: Option<&str>) -> Result<i32> {
        let shell = Command::from_script("command -v bash >/dev/null && exec bash \"$@\"; exec sh \"$@\"");
        let command = shell.with_arguments(script.into_iter().flat_map(|script| ["-c", script]));
        self.engine
            .start_container(self.project, &self.settings, MountCheck::WhenStarting)?
            .run_in_foreground(command, true)
    }

    /// Runs `arguments` and returns the exit code. A relative `working_directory` starts at the project root.
    pub fn execute_command(
        &self,
        arguments: &[String],
        working_directory: Option<&str>,
        is_interactive: bool,
    ) -> Result<i32> {
        let container = self.engine.start_container(self.project, &self.settings, MountCheck::WhenStarting)?;
        let directory =
            Path::new(&container.to_runner_path(&self.project.root)?).join(working_directory.unwrap_or("."));
        let mut command = Command::new(arguments).with_working_directory(&normalize_path(&directory.to_string_lossy()));
        let program = arguments[0].rsplit('/').next().unwrap_or_default();
        // Python buffers its output when stdout is not a terminal.
        if program.starts_with("python") || program.ends_with(".py") {
            command = command.with_variable("PYTHONUNBUFFERED", "1");
        }
        container.run_in_foreground(command, is_interactive)
    }
}
