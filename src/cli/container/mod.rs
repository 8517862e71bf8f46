//! `container`: manages the development container, and builds and tests in it.

mod confirmation;
mod dev_build;
mod image;
mod lifecycle;
mod logs;
mod selector;
mod session;

use crate::cli::exit::Exit;
use crate::cli::project::ProjectFlag;
use anyhow::Result;
use std::ffi::OsString;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    project: ProjectFlag,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start the container, creating it if necessary
    Start(lifecycle::StartArgs),
    /// Stop and remove the container
    Stop(lifecycle::StopArgs),
    /// Show the container's state, image and GPU
    Status(lifecycle::StatusArgs),
    /// Open a shell in the container
    Shell(session::ShellArgs),
    /// Run a command in the container
    Exec(session::ExecArgs),
    /// Show the container's output, the CMake settings or the last build steps
    Logs(logs::Args),
    /// Remove the build outputs or the whole build directory
    Clean(dev_build::CleanArgs),
    /// Run CMake on the development build directory
    Configure(dev_build::ConfigureArgs),
    /// Build targets in the development build directory, without time traces
    Build(dev_build::BuildArgs),
    /// Build and run tests
    Test(dev_build::TestArgs),
    /// Build an image from a built-in Dockerfile or the project's Dockerfile
    Image(image::Args),
}

pub fn run_container(args: Args) -> Result<Exit> {
    let project = args.project.locate_project()?;
    let exit_code = match args.command {
        Command::Start(args) => args.start_container(&project).map(|()| 0),
        Command::Stop(args) => args.stop_containers(&project).map(|()| 0),
        Command::Status(args) => args.print_status(&project).map(|()| 0),
        Command::Shell(args) => args.open_shell(&project),
        Command::Exec(args) => args.execute_command(&project),
        Command::Logs(args) => args.print_logs(&project).map(|()| 0),
        Command::Clean(args) => args.clean_build(project),
        Command::Configure(args) => args.configure_build(project),
        Command::Build(args) => args.build_targets(project),
        Command::Test(args) => args.run_tests(project),
        Command::Image(args) => args.build_image(&project).map(|()| 0),
    }?;
    Ok(Exit::Child(exit_code as u8))
}

/// Moves the `--gtest_…` flags of `container test` after `--`, where the test's arguments go.
pub fn move_gtest_flags_last(mut args: Vec<OsString>) -> Vec<OsString> {
    if args.get(1..3).is_none_or(|command| command != ["container", "test"]) {
        return args;
    }
    let test_arguments = args.split_off(args.iter().position(|arg| arg == "--").unwrap_or(args.len()));
    let (gtest_flags, own_arguments): (Vec<_>, Vec<_>) =
        args.into_iter().partition(|arg| arg.as_encoded_bytes().starts_with(b"--gtest_"));
    own_arguments
        .into_iter()
        .chain(["--".into()])
        .chain(gtest_flags)
        .chain(test_arguments.into_iter().skip(1))
        .collect()
}
