//! The arguments that select a container.

use crate::config::{ContainerFlags, Project};
use crate::workflow::dev_container::DevContainer;
use anyhow::Result;

/// Accepts the container name as a positional argument or as `--name`, like Composable Kernel's scripts.
#[derive(clap::Args)]
pub(super) struct ContainerSelector {
    /// Container name; the same as --name
    #[arg(value_name = "NAME", conflicts_with = "name")]
    container: Option<String>,
    #[command(flatten)]
    flags: ContainerFlags,
}

impl ContainerSelector {
    pub fn connect_engine(self, project: &Project) -> Result<DevContainer<'_>> {
        DevContainer::connect(project, &ContainerFlags { name: self.container.or(self.flags.name), ..self.flags })
    }
}
