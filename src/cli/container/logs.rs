//! `container logs`: shows the container's output, the CMake settings or the last build steps.

use super::selector::ContainerSelector;
use crate::config::Project;
use crate::system::output;
use crate::workflow::dev_build;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selector: ContainerSelector,
    /// Keep printing new output
    #[arg(short, long, conflicts_with_all = ["cmake", "build"])]
    follow: bool,
    /// Number of lines to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    tail: u32,
    /// Show the main CMake settings of the build directory
    #[arg(long, conflicts_with = "build")]
    cmake: bool,
    /// Show the last steps of the latest build
    #[arg(long)]
    build: bool,
    /// Development build directory [env: CK_BUILD_DIR] [default: build in the project root]
    #[arg(long, value_name = "DIR")]
    build_dir: Option<PathBuf>,
}

impl Args {
    pub fn print_logs(self, project: &Project) -> Result<()> {
        if !self.cmake && !self.build {
            return self.selector.connect_engine(project)?.print_logs(self.tail, self.follow);
        }
        let build_directory = dev_build::resolve_build_directory(project, self.build_dir.as_deref())?;
        output::write_stdout(&if self.cmake {
            dev_build::format_cmake_settings(project, &build_directory)?
        } else {
            dev_build::format_last_steps(&build_directory, self.tail as usize)?
        })
    }
}
