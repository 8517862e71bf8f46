//! The `Runner` trait, and the mapping of paths between the host and a runner.

use super::command::Command;
use super::stream::{Message, read_chunks};
use anyhow::{Result, bail};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;

/// The exit code of a shell that cannot find a program.
pub const COMMAND_NOT_FOUND: i32 = 127;

#[derive(Debug, Default)]
pub struct Output {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A host directory and its path in a container.
#[derive(Debug, Clone, PartialEq)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
}

pub trait Runner {
    /// Starts `command` without stdin, and detached from the terminal's signals.
    fn start_command(&self, command: &Command) -> Result<Receiver<Message>>;

    /// The host directories that the runner sees; `None` if it sees the whole file system as this process does.
    fn mounts(&self) -> Option<&[Mount]>;

    /// Returns `on this machine` or `in the container NAME`, for messages.
    fn describe_location(&self) -> String;

    /// Returns every path by which the runner reaches the host's `path`, the preferred one first.
    fn list_aliases(&self, path: &Path) -> Vec<PathBuf> {
        match self.mounts() {
            None => vec![path.to_owned()],
            Some(mounts) => {
                mounts.iter().filter_map(|mount| replace_root(path, &mount.source, &mount.target)).collect()
            }
        }
    }

    /// Returns the runner's path for the host's `path`.
    fn to_runner_path(&self, path: &Path) -> Result<String> {
        let Some(alias) = self.list_aliases(path).into_iter().next() else {
            let visible_root = self.mounts().and_then(<[_]>::first).map_or(Path::new(""), |mount| &mount.source);
            bail!(
                "the container mounts {}, which does not contain {}; choose a directory inside it. If the path is in \
                 ck-build-analysis's cache, remove the container with `container stop`: a new one mounts the cache",
                visible_root.display(),
                path.display()
            );
        };
        alias
            .into_os_string()
            .into_string()
            .map_err(|path| anyhow::anyhow!("{} is not UTF-8; rename it", path.display()))
    }

    /// Runs `command` to completion and returns its output.
    fn capture_output(&self, command: &Command) -> Result<Output> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let code = read_chunks(&self.start_command(command)?, |message| {
            match message {
                Some(Message::Stdout(bytes)) => stdout.extend(bytes),
                Some(Message::Stderr(bytes)) => stderr.extend(bytes),
                _ => {}
            }
            Ok(())
        })?;
        let decode = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Output { exit_code: code, stdout: decode(&stdout), stderr: decode(&stderr) })
    }
}

/// A runner that adds these environment variables to each command.
pub struct WithEnvironment<'a>(pub &'a dyn Runner, pub &'a [(String, String)]);

impl Runner for WithEnvironment<'_> {
    fn start_command(&self, command: &Command) -> Result<Receiver<Message>> {
        self.0.start_command(&Command { environment: [self.1, &command.environment].concat(), ..command.clone() })
    }

    fn mounts(&self) -> Option<&[Mount]> {
        self.0.mounts()
    }

    fn describe_location(&self) -> String {
        self.0.describe_location()
    }
}

/// Returns the host's path for a runner's `path`, or `None` if only the runner has the file.
pub fn to_host_path(mounts: Option<&[Mount]>, path: &Path) -> Option<PathBuf> {
    match mounts {
        None => Some(path.to_owned()),
        Some(mounts) => mounts.iter().find_map(|mount| replace_root(path, &mount.target, &mount.source)),
    }
}

fn replace_root(path: &Path, old_root: &Path, new_root: &Path) -> Option<PathBuf> {
    Some(new_root.join(path.strip_prefix(old_root).ok()?).components().collect())
}
