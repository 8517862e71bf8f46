//! The connection to Docker or Podman.

use crate::system::fixable_error::FixableError;
use anyhow::{Result, anyhow};
use bollard::Docker;
use bollard::errors::Error;
use std::sync::Arc;
use tokio::runtime::Runtime;

#[derive(Clone)]
pub struct Engine {
    pub(super) docker: Docker,
    pub(super) runtime: Arc<Runtime>,
}

impl Engine {
    pub fn connect() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let endpoint = ["DOCKER_HOST", "DOCKER_CONTEXT"].into_iter().find_map(crate::config::read_environment_setting);
        let docker = runtime.block_on(async {
            let mut result = async { Docker::connect_with_defaults()?.negotiate_version().await }.await;
            if result.is_err() && endpoint.is_none() {
                result = async { Docker::connect_with_podman_defaults()?.negotiate_version().await }.await.or(result);
            }
            result
        });
        let docker = docker.map_err(|error| {
            let cause = anyhow::Error::from(error).root_cause().to_string();
            let location = endpoint
                .map(|endpoint| format!(" at {} (from {})", endpoint.value, endpoint.origin))
                .unwrap_or_default();
            let next_step = if cause.contains("ermission denied") {
                "join the `docker` group"
            } else {
                "start Docker or Podman, or set DOCKER_HOST"
            };
            FixableError {
                problem: format!("cannot connect to a Docker daemon{location}: {cause}"),
                fix: next_step.into(),
            }
        })?;
        Ok(Self { docker, runtime: runtime.into() })
    }

    pub(super) fn send_request<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T> {
        self.runtime.block_on(request).map_err(unwrap_engine_error)
    }

    /// Like `send_request`, but returns `None` if the engine answers 404.
    pub(super) fn send_lookup<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<Option<T>> {
        match self.runtime.block_on(request) {
            Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
            result => result.map(Some).map_err(unwrap_engine_error),
        }
    }

    /// Returns the engine's name and version, such as `Docker 27.3.1`.
    pub fn query_version(&self) -> Result<String> {
        let version = self.send_request(self.docker.version())?;
        let is_podman = version.components.iter().flatten().any(|component| component.name.contains("Podman"));
        Ok(format!("{} {}", if is_podman { "Podman" } else { "Docker" }, version.version.unwrap_or_default()))
    }

    /// Returns entries such as `name=selinux` and `name=rootless`.
    pub(super) fn read_security_options(&self) -> Result<Vec<String>> {
        Ok(self.send_request(self.docker.info())?.security_options.unwrap_or_default())
    }

    /// Returns the `uid:gid` that owns the user's files in a container. A rootless engine maps the user to root.
    pub(super) fn resolve_user_ids(&self) -> Result<String> {
        let options = self.read_security_options()?;
        let is_rootless = options.iter().any(|option| option.contains("name=rootless"));
        let (user, group) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
        Ok(if is_rootless { "0:0".into() } else { format!("{user}:{group}") })
    }
}

/// Returns the daemon's message without the client library's prefix.
pub(super) fn unwrap_engine_error(error: Error) -> anyhow::Error {
    match error {
        Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } => {
            anyhow!(message)
        }
        other => other.into(),
    }
}
