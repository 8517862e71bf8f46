//! Runs commands in a container.

use super::engine::unwrap_engine_error;
use super::{ContainerInfo, Engine};
use crate::runner::{Command, Message, Mount, Runner};
use anyhow::{Context, Result, bail};
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use bollard::query_parameters::{LogsOptionsBuilder, WaitContainerOptionsBuilder};
use futures_util::{Stream, StreamExt};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;
use tokio::io::AsyncWrite;

/// Exit codes from this one up mean that a command could not start or was killed, as happens when its container stops.
const FIRST_RESERVED_EXIT_CODE: i32 = 125;

pub struct Container {
    pub(super) engine: Engine,
    pub info: ContainerInfo,
    /// The first contains the project root.
    pub(super) mounts: Vec<Mount>,
    /// The project root's path in the container.
    working_directory: PathBuf,
    /// `uid:gid`.
    pub(super) user_ids: String,
    environment: Vec<(String, String)>,
}

pub(super) struct ExecSession {
    pub id: String,
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
    pub messages: Receiver<Message>,
}

impl Container {
    pub(super) fn new(
        engine: Engine,
        found: ContainerInfo,
        mounts: Vec<Mount>,
        working_directory: PathBuf,
        user_ids: String,
    ) -> Self {
        Self { engine, info: found, mounts, working_directory, user_ids, environment: Vec::new() }
    }

    /// Sets `HOME` and `USER` for a non-root user, who has no account in the image and would get `/` as a home.
    pub(super) fn with_home(mut self, home: &Path, user: &str) -> Result<Self> {
        if !self.user_ids.starts_with("0:") {
            self.environment = vec![("HOME".into(), self.to_runner_path(home)?), ("USER".into(), user.into())];
        }
        Ok(self)
    }

    /// Returns the image's name and the start of its id, which distinguishes two builds of one tag.
    pub fn describe_image(&self) -> String {
        format!("{} ({:.12})", self.info.image, self.info.image_id.trim_start_matches("sha256:"))
    }

    /// Returns a handle for the container `id`, with this container's mounts, if it is still running.
    pub fn find_sibling(&self, id: &str) -> Result<Option<Self>> {
        let found = self.engine.find_container(id)?.filter(ContainerInfo::is_running);
        Ok(found.map(|found| {
            Self::new(
                self.engine.clone(),
                found,
                self.mounts.clone(),
                self.working_directory.clone(),
                self.user_ids.clone(),
            )
        }))
    }

    pub(super) fn start_exec(&self, command: &Command, has_input: bool, has_terminal: bool) -> Result<ExecSession> {
        let environment = self.environment.iter().chain(&command.environment);
        let config = ExecConfig {
            // Through `sh`, a missing program gives exit code 127 and the same message on every engine.
            cmd: Some(Command::from_script("exec \"$@\"").with_arguments(&command.arguments).arguments),
            env: Some(environment.map(|(name, value)| format!("{name}={value}")).collect()),
            working_dir: Some(
                command
                    .working_directory
                    .clone()
                    .unwrap_or_else(|| self.working_directory.to_string_lossy().into_owned()),
            ),
            user: Some(self.user_ids.clone()),
            attach_stdin: Some(has_input),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            tty: Some(has_terminal),
            // The default detach sequence begins with Ctrl-P, which shells use.
            detach_keys: Some("ctrl-^,ctrl-^,ctrl-^".into()),
            ..ExecConfig::default()
        };
        let docker = self.engine.docker.clone();
        let started = self.engine.send_request(async {
            let id = docker.create_exec(&self.info.id, config).await?.id;
            let options = StartExecOptions { tty: has_terminal, ..StartExecOptions::default() };
            Ok((docker.start_exec(&id, Some(options)).await?, id))
        });
        let stopped_check = ensure_running(docker.clone(), self.info.clone());
        let (streams, id) = match started {
            Ok(started) => started,
            Err(error) => {
                self.engine.runtime.block_on(stopped_check)?;
                return Err(error.context(format!("cannot run a command {}", self.describe_location())));
            }
        };
        let StartExecResults::Attached { output, input } = streams else {
            bail!("the engine did not attach to the command")
        };
        let (sender, messages) = channel();
        let exec_id = id.clone();
        self.engine.runtime.spawn(async move {
            let code = async {
                forward_output(output, &sender).await?;
                wait_for_exit_code(&docker, &exec_id).await
            };
            let result = match code.await {
                Ok(code) if code < FIRST_RESERVED_EXIT_CODE => Ok(code),
                result => stopped_check.await.and(result),
            };
            sender.send(Message::Exit(result)).ok();
        });
        Ok(ExecSession { id, input, messages })
    }
}

impl Engine {
    /// Streams the output of the container's main process, starting with its last `line_count` lines.
    pub fn stream_logs(&self, id: &str, line_count: u32, follow: bool) -> Receiver<Message> {
        let options = LogsOptionsBuilder::new().stdout(true).stderr(true).follow(follow).tail(&line_count.to_string());
        let output = self.docker.logs(id, Some(options.build()));
        let (sender, messages) = channel();
        self.runtime.spawn(async move {
            sender.send(Message::Exit(forward_output(Box::pin(output), &sender).await.map(|()| 0))).ok();
        });
        messages
    }
}

async fn forward_output(
    mut output: impl Stream<Item = Result<LogOutput, bollard::errors::Error>> + Unpin,
    sender: &Sender<Message>,
) -> Result<()> {
    while let Some(chunk) = output.next().await {
        let message = match chunk.map_err(unwrap_engine_error).context("the connection to the container was lost")? {
            LogOutput::StdErr { message } => Message::Stderr(message.into()),
            other => Message::Stdout(other.into_bytes().into()),
        };
        sender.send(message).ok();
    }
    Ok(())
}

/// Fails if `container` has stopped. The engine reports a killed command before it updates the container's state, so
/// the test is whether the container can still run a command.
async fn ensure_running(docker: Docker, container: ContainerInfo) -> Result<()> {
    let probe = async {
        let config = ExecConfig {
            cmd: Some(Command::from_script(":").arguments),
            working_dir: Some("/".into()),
            attach_stdout: Some(true),
            ..ExecConfig::default()
        };
        let id = docker.create_exec(&container.id, config).await?.id;
        if let StartExecResults::Attached { output, .. } = docker.start_exec(&id, None).await? {
            output.count().await;
        }
        wait_for_exit_code(&docker, &id).await
    };
    if probe.await.is_ok_and(|code| code == 0) {
        return Ok(());
    }
    let options = WaitContainerOptionsBuilder::new().condition("not-running").build();
    // A container that still runs after this timeout has another fault, which the caller reports.
    let mut exits = docker.wait_container(&container.id, Some(options));
    if tokio::time::timeout(Duration::from_secs(5), exits.next()).await.is_ok() {
        bail!("the container {} stopped while a command was running in it; run again to restart it", container.name);
    }
    Ok(())
}

/// Polls for the exit code of `exec_id`. The output stream has none, and can end before the engine has one.
async fn wait_for_exit_code(docker: &Docker, exec_id: &str) -> Result<i32> {
    let mut delay_ms = 0;
    loop {
        let state = docker
            .inspect_exec(exec_id)
            .await
            .map_err(unwrap_engine_error)
            .context("the container no longer exists")?;
        if state.running != Some(true) {
            return Ok(state.exit_code.context("the engine gave no exit code")? as i32);
        }
        delay_ms = (delay_ms + 1).min(100);
        tokio::time::sleep(Duration::from_millis(delay_ms)).await;
    }
}

impl Runner for Container {
    fn start_command(&self, command: &Command) -> Result<Receiver<Message>> {
        Ok(self.start_exec(command, false, false)?.messages)
    }

    fn mounts(&self) -> Option<&[Mount]> {
        Some(&self.mounts)
    }

    fn describe_location(&self) -> String {
        format!("in the container {}", self.info.name)
    }
}
