//! `container shell` and `exec`.

use super::selector::ContainerSelector;
use crate::config::{ContainerFlags, Project};
use crate::workflow::dev_container::DevContainer;
use anyhow::Result;

#[derive(clap::Args)]
pub struct ShellArgs {
    #[command(flatten)]
    selector: ContainerSelector,
    /// Run this shell command and exit
    #[arg(short, value_name = "CMD", allow_hyphen_values = true)]
    command: Option<String>,
}

impl ShellArgs {
    pub fn open_shell(self, project: &Project) -> Result<i32> {
        self.selector.connect_engine(project)?.open_shell(self.command.as_deref())
    }
}

#[derive(clap::Args)]
pub struct ExecArgs {
    #[command(flatten)]
    flags: ContainerFlags,
    /// Working directory inside the container [default: the project root]
    #[arg(short, long, value_name = "DIR")]
    workdir: Option<String>,
    /// Forward standard input, and allocate a terminal if it is one
    #[arg(short, long)]
    interactive: bool,
    /// The program and its arguments; flags after the program name go to the program
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    arguments: Vec<String>,
}

impl ExecArgs {
    pub fn execute_command(self, project: &Project) -> Result<i32> {
        let dev_container = DevContainer::connect(project, &self.flags)?;
        dev_container.execute_command(&self.arguments, self.workdir.as_deref(), self.interactive)
    }
}
