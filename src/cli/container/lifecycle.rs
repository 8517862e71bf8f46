//! `container start`, `stop` and `status`.

use super::confirmation::confirm_removal;
use super::selector::ContainerSelector;
use crate::config::Project;
use crate::system::output;
use crate::workflow::dev_build;
use anyhow::Result;

#[derive(clap::Args)]
pub struct StartArgs {
    #[command(flatten)]
    selector: ContainerSelector,
}

impl StartArgs {
    pub fn start_container(self, project: &Project) -> Result<()> {
        let container = self.selector.connect_engine(project)?.start_container()?;
        output::write_stdout(&format!("{} is running ({})\n", container.name, container.image))
    }
}

#[derive(clap::Args)]
pub struct StopArgs {
    #[command(flatten)]
    selector: ContainerSelector,
    /// Stop all of your containers for this checkout
    #[arg(long, conflicts_with_all = ["container", "name"])]
    all: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    force: bool,
}

impl StopArgs {
    pub fn stop_containers(self, project: &Project) -> Result<()> {
        let dev_container = self.selector.connect_engine(project)?;
        let containers = dev_container.list_removable_containers(self.all)?;
        if containers.is_empty() {
            return output::write_stdout("There is no container to stop.\n");
        }
        let names = containers.iter().map(|container| &*container.name).collect::<Vec<_>>().join(", ");
        confirm_removal(&format!("Stop and remove {names}, including everything installed inside?"), self.force)?;
        containers.iter().try_for_each(|container| {
            dev_container.remove_container(container)?;
            output::write_stdout(&format!("Removed {}\n", container.name))
        })
    }
}

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    selector: ContainerSelector,
    /// Show all of your containers for this checkout
    #[arg(long, conflicts_with_all = ["container", "name"])]
    all: bool,
    /// Also show the mounts, the GPU target and the state of the build directory
    #[arg(short, long)]
    verbose: bool,
}

impl StatusArgs {
    pub fn print_status(self, project: &Project) -> Result<()> {
        let mut text = self.selector.connect_engine(project)?.format_status(self.all, self.verbose)?;
        if self.verbose {
            text += &dev_build::format_build_state(project)?;
        }
        output::write_stdout(&text)
    }
}
