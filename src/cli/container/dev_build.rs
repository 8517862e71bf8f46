//! `container configure`, `build`, `test` and `clean`.

use super::confirmation::confirm_removal;
use crate::config::{BuildFlags, BuildSettings, CmakeFlags, ContainerFlags, Define, Project};
use crate::system::files::remove_path;
use crate::system::output;
use crate::workflow::dev_build::{DevBuild, TestSelection, require_removable, resolve_build_directory};
use anyhow::Result;
use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::path::PathBuf;

#[derive(clap::Args)]
struct LocationFlags {
    /// Development build directory [env: CK_BUILD_DIR] [default: build in the project root]
    #[arg(long, value_name = "DIR")]
    build_dir: Option<PathBuf>,
    /// Run on this machine instead of in a container
    #[arg(long, conflicts_with_all = ["name", "image"])]
    host: bool,
    #[command(flatten)]
    container: ContainerFlags,
}

impl LocationFlags {
    fn open_dev_build(&self, project: Project, cmake: CmakeFlags, jobs: Option<NonZeroU32>) -> Result<DevBuild> {
        let (host, container, build_dir) = (self.host, self.container.clone(), self.build_dir.clone());
        DevBuild::open(BuildSettings::resolve(
            project,
            &BuildFlags { host, container, build_dir, cmake, jobs, ..BuildFlags::default() },
        )?)
    }
}

fn print_lines(lines: &[String]) -> Result<i32> {
    output::write_stdout(&lines.iter().map(|line| format!("{line}\n")).collect::<String>()).map(|()| 0)
}

#[derive(clap::Args)]
pub struct ConfigureArgs {
    #[command(flatten)]
    cmake: CmakeFlags,
    /// List the project's CMake presets
    #[arg(long)]
    list_presets: bool,
    /// Data types to build, such as 'fp16;fp32'
    #[arg(long, value_name = "TYPES")]
    dtypes: Option<String>,
    /// CMAKE_BUILD_TYPE, such as Release or Debug
    #[arg(long, value_name = "TYPE")]
    build_type: Option<String>,
    /// Remove the build directory first
    #[arg(long)]
    clean: bool,
    #[command(flatten)]
    location: LocationFlags,
}

impl ConfigureArgs {
    pub fn configure_build(mut self, project: Project) -> Result<i32> {
        let variable = &project.settings.workspace.dtypes_variable;
        self.cmake.defines.extend(self.dtypes.map(|types| Define::new(variable, types.replace(',', ";"))));
        self.cmake.defines.extend(self.build_type.map(|build_type| Define::new("CMAKE_BUILD_TYPE", build_type)));
        let dev_build = self.location.open_dev_build(project, self.cmake, None)?;
        if self.list_presets {
            return dev_build.list_presets();
        }
        dev_build.run_cmake(self.clean)
    }
}

#[derive(clap::Args)]
pub struct BuildArgs {
    /// CMake targets to build [default: the project's default target]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Number of parallel jobs [default: chosen from the cores and memory]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// Print each build command
    #[arg(short, long)]
    verbose: bool,
    /// Remove the build outputs first
    #[arg(long)]
    clean: bool,
    /// Run CMake first; a new build directory is always configured
    #[arg(long, visible_alias = "reconfigure")]
    configure: bool,
    /// List the targets without building
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    cmake: CmakeFlags,
    #[command(flatten)]
    location: LocationFlags,
}

impl BuildArgs {
    pub fn build_targets(self, project: Project) -> Result<i32> {
        let has_settings = self.cmake.gpu.is_some() || self.cmake.preset.is_some() || !self.cmake.defines.is_empty();
        let dev_build = self.location.open_dev_build(project, self.cmake, self.jobs)?;
        if (self.configure || has_settings || dev_build.needs_configure())
            && let exit_code @ 1.. = dev_build.run_cmake(false)?
        {
            return Ok(exit_code);
        }
        if self.list {
            return print_lines(&dev_build.list_targets()?);
        }
        if self.clean
            && let exit_code @ 1.. = dev_build.clean_outputs()?
        {
            return Ok(exit_code);
        }
        dev_build.build_targets(&self.targets, self.verbose)
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("test_selection").args(["test", "smoke", "regression", "all"]))]
#[command(after_help = "Flags that start with --gtest_ are passed to the test executable.")]
pub struct TestArgs {
    /// The CMake target of a test executable
    #[arg(value_name = "NAME", required_unless_present_any = ["smoke", "regression", "all", "list", "filter"])]
    test: Option<String>,
    /// Run the tests with the CTest label `smoke_label` in [workspace]
    #[arg(long)]
    smoke: bool,
    /// Run the tests with the CTest label `regression_label` in [workspace]
    #[arg(long)]
    regression: bool,
    /// Run all CTest tests
    #[arg(long)]
    all: bool,
    /// A GoogleTest filter if NAME is given; otherwise a regex for CTest test names
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    filter: Option<String>,
    /// List the tests without running them
    #[arg(long, conflicts_with = "test")]
    list: bool,
    /// Build configuration, such as Release
    #[arg(long, value_name = "NAME")]
    config: Option<String>,
    /// Run the tests without building them first
    #[arg(long)]
    no_build: bool,
    /// Number of parallel build jobs [default: chosen from the cores and memory]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU32>,
    #[command(flatten)]
    location: LocationFlags,
    /// Arguments for the test executable, or for CTest if NAME is not given
    #[arg(last = true)]
    args: Vec<String>,
}

impl TestArgs {
    pub fn run_tests(mut self, project: Project) -> Result<i32> {
        let section = &project.settings.workspace;
        let label = self
            .smoke
            .then_some(&section.smoke_label)
            .or(self.regression.then_some(&section.regression_label))
            .cloned();
        let dev_build = self.location.open_dev_build(
            project,
            CmakeFlags { config: self.config, ..CmakeFlags::default() },
            self.jobs,
        )?;
        if !self.no_build
            && dev_build.needs_configure()
            && let exit_code @ 1.. = dev_build.run_cmake(false)?
        {
            return Ok(exit_code);
        }
        if let Some(name) = &self.test {
            self.args.extend(self.filter.map(|pattern| format!("--gtest_filter={pattern}")));
            return dev_build.run_test(name, !self.no_build, &self.args);
        }

        let selection = TestSelection { label, name_pattern: self.filter };
        match self.list {
            true => print_lines(&dev_build.list_tests(&selection)?),
            false => dev_build.run_tests(&selection, !self.no_build, &self.args),
        }
    }
}

#[derive(clap::Args)]
pub struct CleanArgs {
    /// Remove the whole build directory
    #[arg(long)]
    all: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    location: LocationFlags,
}

impl CleanArgs {
    pub fn clean_build(self, project: Project) -> Result<i32> {
        let build_directory = resolve_build_directory(&project, self.location.build_dir.as_deref())?;
        if !build_directory.exists() {
            return print_lines(&[format!("The build directory {} does not exist.", build_directory.display())]);
        }
        require_removable(&project, &build_directory)?;
        if self.all {
            confirm_removal(&format!("Remove {} and all its contents?", build_directory.display()), self.force)?;
            remove_path(&build_directory)?;
            return print_lines(&[format!("Removed {}", build_directory.display())]);
        }
        // A script cannot answer a prompt, and the next build restores the outputs.
        confirm_removal(
            &format!("Remove all build outputs in {}?", build_directory.display()),
            self.force || !std::io::stdin().is_terminal(),
        )?;
        self.location.open_dev_build(project, CmakeFlags::default(), None)?.clean_outputs()
    }
}
