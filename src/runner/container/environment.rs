//! Chooses between the host and a container.

use super::{Container, Engine, MountCheck};
use crate::config::{BuildSettings, Origin};
use crate::runner::{Command, Host, Runner};
use anyhow::Result;
use std::io::IsTerminal;

/// Where a build runs.
pub enum BuildEnvironment {
    Host,
    Container(Box<Container>),
}

impl BuildEnvironment {
    /// Starts the container if `settings` name one or an image.
    pub fn open(settings: &BuildSettings) -> Result<Self> {
        let Some(container_settings) = &settings.container else { return Ok(Self::Host) };
        match (Engine::connect(), Self::find_host_fallback_compiler(settings)) {
            (Ok(engine), _) => {
                let mut container =
                    engine.start_container(&settings.project, container_settings, MountCheck::Always)?;
                container.provide_scratch_checkouts(&settings.project, &settings.source_dir)?;
                Ok(Self::Container(container.into()))
            }
            (Err(_), Some(compiler)) => {
                log_info!(
                    "No Docker daemon is reachable, but {compiler} is installed, so the build runs on this machine."
                );
                Ok(Self::Host)
            }
            (Err(error), None) => Err(anyhow::anyhow!("{error}. To build without Docker, pass --host")),
        }
    }

    /// Returns the project's compiler if it is on the host and no flag requires a container. In that case this process
    /// most likely runs inside the developer's container already.
    pub fn find_host_fallback_compiler(settings: &BuildSettings) -> Option<&str> {
        let container_settings = settings.container.as_ref()?;
        let mut origins =
            [&container_settings.name].into_iter().chain(&container_settings.image).map(|setting| &setting.origin);
        let requires_container = origins.any(|origin| matches!(origin, Origin::Flag(_)));
        Some(&*settings.find_compiler_define()?.value.value)
            .filter(|name| !requires_container && which::which(name).is_ok())
    }

    /// Runs `command` in the foreground, on the terminal if there is one, and returns its exit code.
    pub fn run_in_foreground(&self, command: Command) -> Result<i32> {
        match self {
            Self::Container(container) => {
                container.run_in_foreground(command, std::io::stdin().is_terminal() && std::io::stdout().is_terminal())
            }
            Self::Host => Host::run_in_foreground(&command),
        }
    }

    pub fn as_runner(&self) -> &dyn Runner {
        match self {
            Self::Host => &Host,
            Self::Container(container) => &**container,
        }
    }

    pub fn as_container(&self) -> Option<&Container> {
        match self {
            Self::Host => None,
            Self::Container(container) => Some(container),
        }
    }
}
