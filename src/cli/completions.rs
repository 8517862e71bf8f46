//! `completions` and `man-pages`: generate shell completion scripts and man pages from the flag definitions.

use super::exit::Exit;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will load the script
    shell: clap_complete::Shell,
}

pub fn print_completions(args: Args, mut command: clap::Command) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, env!("CARGO_PKG_NAME"), &mut script);
    crate::system::output::write_stdout(&String::from_utf8(script)?)?;
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct ManPagesArgs {
    /// The output directory
    directory: PathBuf,
}

pub fn write_man_pages(args: ManPagesArgs, command: clap::Command) -> Result<Exit> {
    fs_err::create_dir_all(&args.directory)?;
    clap_mangen::generate_to(command, &args.directory)?;
    Ok(Exit::Done)
}
