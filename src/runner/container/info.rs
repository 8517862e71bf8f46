//! The engine's description of a container.

use super::Engine;
use super::mounts::WORKSPACE;
use crate::config::ContainerSettings;
use crate::runner::Mount;
use anyhow::Result;
use std::path::{Path, PathBuf};

/// The labels of a container that this program created.
pub(super) const ROOT_LABEL: &str = "ck-build-analysis.root";
pub(super) const USER_LABEL: &str = "ck-build-analysis.user";

/// A container as the engine describes it.
#[derive(Debug, Clone)]
pub struct ContainerInfo {
    pub id: String,
    pub name: String,
    pub image: String,
    pub image_id: String,
    /// Such as `running` or `exited`.
    pub state: String,
    /// Each mount's path on the daemon's machine and in the container.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    pub has_gpu: bool,
    /// For a container that this program created: the user's name, and the `uid:gid` that it runs with.
    pub(super) owner: Option<(String, String)>,
}

impl ContainerInfo {
    /// Returns the container's path for the host's `root`, preferring `/workspace`.
    pub fn to_container_path(&self, root: &Path) -> Option<PathBuf> {
        let paths = self.mounts.iter().filter_map(|(source, target)| {
            let relative_path = root.strip_prefix(source.canonicalize().as_ref().unwrap_or(source)).ok()?;
            Some(target.join(relative_path).components().collect::<PathBuf>())
        });
        paths.min_by_key(|path| (path != Path::new(WORKSPACE), path.clone()))
    }

    pub(super) fn find_mount(&self, source: PathBuf) -> Option<Mount> {
        Some(Mount { target: self.to_container_path(&source)?, source })
    }

    pub fn is_running(&self) -> bool {
        self.state == "running"
    }

    pub fn is_owned_by_other_user(&self, user: &str) -> bool {
        self.owner.as_ref().is_some_and(|(owner, _)| owner != user)
    }

    /// Returns whether the container is `user`'s and mounts `root`, whether this program or a script created it.
    pub fn is_owned_by(&self, root: &Path, user: &str) -> bool {
        let is_owned_by_user = match &self.owner {
            Some((owner, _)) => owner == user,
            None => self.name.starts_with(&ContainerSettings::format_name_prefix(user)),
        };
        is_owned_by_user
            && self.mounts.iter().any(|(source, _)| source.canonicalize().is_ok_and(|source| source == root))
    }
}

impl Engine {
    pub fn find_container(&self, name: &str) -> Result<Option<ContainerInfo>> {
        let Some(response) = self.send_lookup(self.docker.inspect_container(name, None))? else { return Ok(None) };
        let (config, host_config) = (response.config.unwrap_or_default(), response.host_config.unwrap_or_default());
        let labels = config.labels.unwrap_or_default();
        let mounts = response.mounts.into_iter().flatten();
        Ok(Some(ContainerInfo {
            id: response.id.unwrap_or_default(),
            name: response.name.unwrap_or_default().trim_start_matches('/').to_owned(),
            image: config.image.unwrap_or_default(),
            image_id: response.image.unwrap_or_default(),
            state: response.state.and_then(|state| state.status).map(|status| status.to_string()).unwrap_or_default(),
            mounts: mounts.filter_map(|mount| Some((mount.source?.into(), mount.destination?.into()))).collect(),
            has_gpu: host_config.devices.is_some_and(|devices| !devices.is_empty())
                || host_config.device_requests.is_some_and(|devices| !devices.is_empty()),
            owner: labels.get(USER_LABEL).filter(|_| labels.contains_key(ROOT_LABEL)).cloned().zip(config.user),
        }))
    }
}
