//! The `--project` flag, which most commands share.

use crate::config::Project;
use anyhow::Result;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct ProjectFlag {
    /// Project preset: generic, ck, cccl or a TOML file [default: detected from files in the project root]
    #[arg(long, value_name = "NAME|FILE", global = true)]
    pub project: Option<String>,
}

impl ProjectFlag {
    pub fn locate_project(&self) -> Result<Project> {
        Project::locate(self.project.as_deref())
    }

    pub fn locate_profiled_project(&self) -> Result<Project> {
        Project::locate_profiled(self.project.as_deref())
    }
}
