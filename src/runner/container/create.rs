//! Creates and removes containers. A container idles between commands.

use super::Engine;
use super::info::{ROOT_LABEL, USER_LABEL};
use super::mounts::{WORKSPACE, list_mounts};
use crate::config::{ContainerSettings, Project};
use anyhow::{Context, Result, anyhow};
use bollard::models::{ContainerCreateBody, DeviceMapping, DeviceRequest, HostConfig, Mount, MountType};
use bollard::query_parameters::{CreateContainerOptionsBuilder, RemoveContainerOptionsBuilder};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// `wait` also reaps orphaned processes, as a container's first process must.
const IDLE_SCRIPT: &str = "trap 'exit 0' TERM INT; while :; do sleep 3600 & wait; done";

pub(super) fn create_mount_error(root: &Path) -> anyhow::Error {
    anyhow!(
        "the Docker daemon cannot access {}: it runs on another machine, or ck-build-analysis runs in a container. \
         Run ck-build-analysis where the daemon runs, or pass --host",
        root.display()
    )
}

impl Engine {
    pub(super) fn create_container(
        &self,
        name: &str,
        image: &str,
        project: &Project,
        settings: &ContainerSettings,
    ) -> Result<()> {
        let to_bind_mount = |mount: crate::runner::Mount| Mount {
            typ: Some(MountType::BIND),
            source: Some(mount.source.to_string_lossy().into_owned()),
            target: Some(mount.target.to_string_lossy().into_owned()),
            ..Mount::default()
        };
        let base_config = HostConfig {
            mounts: Some(list_mounts(project)?.into_iter().map(to_bind_mount).collect()),
            security_opt: Some(select_security_options(&self.read_security_options()?, settings.seccomp_unconfined)),
            ..HostConfig::default()
        };
        let body = ContainerCreateBody {
            image: Some(image.to_owned()),
            entrypoint: Some(["sh", "-c", IDLE_SCRIPT].map(String::from).to_vec()),
            working_dir: Some(WORKSPACE.into()),
            user: Some(self.resolve_user_ids()?),
            labels: Some(
                [
                    (ROOT_LABEL.into(), project.root.to_string_lossy().into()),
                    (USER_LABEL.into(), settings.user.clone()),
                ]
                .into(),
            ),
            ..ContainerCreateBody::default()
        };
        if let Some(gpu_config) = self.add_gpu_devices(&base_config)? {
            match self.create_and_start(name, ContainerCreateBody { host_config: Some(gpu_config), ..body.clone() }) {
                Ok(()) => return Ok(()),
                Err(error) => log_warning!("the container gets no GPU, which compiling does not need: {error:#}"),
            }
        }
        self.create_and_start(name, ContainerCreateBody { host_config: Some(base_config), ..body }).map_err(|error| {
            match error.to_string().contains("source path does not exist") {
                true => create_mount_error(&project.root),
                false => error.context(format!("cannot start a container from {image}")),
            }
        })
    }

    fn create_and_start(&self, name: &str, body: ContainerCreateBody) -> Result<()> {
        let options = CreateContainerOptionsBuilder::new().name(name).build();
        let created = self.send_request(self.docker.create_container(Some(options), body))?;
        let result = self.send_request(self.docker.start_container(&created.id, None));
        if result.is_err() {
            self.remove_container(&created.id).context("cannot remove a container that failed to start")?;
        }
        result.map(drop)
    }

    pub fn remove_container(&self, id: &str) -> Result<()> {
        self.send_request(
            self.docker.remove_container(id, Some(RemoveContainerOptionsBuilder::new().force(true).build())),
        )
    }

    /// Returns `base_config` with the host's GPU devices, or `None` if the host has none.
    fn add_gpu_devices(&self, base_config: &HostConfig) -> Result<Option<HostConfig>> {
        let mut paths: Vec<&str> = Vec::new();
        let mut groups: Vec<String> = Vec::new();
        if Path::new("/dev/kfd").exists() {
            paths.extend(["/dev/kfd", "/dev/dri"].into_iter().filter(|path| Path::new(path).exists()));
            // Groups are passed by number, because the numbers of `render` and `video` differ between images.
            let nodes = std::fs::read_dir("/dev/dri").into_iter().flatten().flatten().map(|entry| entry.path());
            let owners =
                nodes.chain(["/dev/kfd".into()]).filter_map(|node| node.metadata().ok()).map(|node| node.gid());
            groups = owners.filter(|&group| group != 0).map(|group| group.to_string()).collect();
            groups.sort();
            groups.dedup();
        }
        let mut requests = Vec::new();
        if Path::new("/dev/nvidiactl").exists() {
            match create_nvidia_request(&self.query_version()?) {
                Ok(request) => requests.push(request),
                Err(error) => log_warning!("the container gets no GPU, which compiling does not need: {error:#}"),
            }
        }
        let map_device = |path: &&str| DeviceMapping {
            path_on_host: Some((*path).into()),
            path_in_container: Some((*path).into()),
            cgroup_permissions: Some("rwm".into()),
        };
        Ok((!paths.is_empty() || !requests.is_empty()).then(|| HostConfig {
            devices: Some(paths.iter().map(map_device).collect()),
            device_requests: Some(requests),
            group_add: Some(groups),
            ..base_config.clone()
        }))
    }
}

/// Under SELinux a confined container cannot read a bind mount. The alternative to `label=disable`, the `z` mount
/// option, would relabel the user's files.
fn select_security_options(engine_options: &[String], is_seccomp_unconfined: bool) -> Vec<String> {
    let has_selinux = engine_options.iter().any(|option| option.split(',').any(|field| field == "name=selinux"));
    let options = [has_selinux.then_some("label=disable"), is_seccomp_unconfined.then_some("seccomp=unconfined")];
    options.into_iter().flatten().map(String::from).collect()
}

/// `engine_version` is as `Engine::version` returns it. Podman ignores Docker's GPU request, and before April 2026 it
/// appended `::` to a CDI name in `Devices`. A request for the `cdi` driver works from Podman 5.4.
fn create_nvidia_request(engine_version: &str) -> Result<DeviceRequest> {
    let Some(podman_version) = engine_version.strip_prefix("Podman ") else {
        let capabilities = Some(vec![vec!["gpu".into()]]);
        return Ok(DeviceRequest { count: Some(-1), capabilities, ..DeviceRequest::default() });
    };
    let numbers: Vec<u32> = podman_version.split('.').map_while(|number| number.parse().ok()).collect();
    anyhow::ensure!(
        numbers >= vec![5, 4],
        "the Docker API of {engine_version} cannot pass an NVIDIA GPU; upgrade to Podman 5.4, or create the container \
         with `podman run --device nvidia.com/gpu=all`"
    );
    let device_ids = Some(vec!["nvidia.com/gpu=all".into()]);
    Ok(DeviceRequest { driver: Some("cdi".into()), device_ids, ..DeviceRequest::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selinux_labeling_is_disabled_only_if_the_engine_uses_selinux() {
        let seccomp = "name=seccomp,profile=builtin".to_owned();
        assert_eq!(select_security_options(&[seccomp.clone(), "name=selinux".into()], false), ["label=disable"]);
        assert_eq!(select_security_options(&[seccomp], true), ["seccomp=unconfined"]);
    }

    #[test]
    fn podman_gets_the_gpu_as_a_cdi_request() {
        let serialize_request = |version| serde_json::to_string(&create_nvidia_request(version).unwrap()).unwrap();
        assert_eq!(serialize_request("Podman 5.4.0"), r#"{"Driver":"cdi","DeviceIDs":["nvidia.com/gpu=all"]}"#);
        assert_eq!(serialize_request("Docker 28.2.2"), r#"{"Count":-1,"Capabilities":[["gpu"]]}"#);
        assert!(create_nvidia_request("Podman 4.9.3").unwrap_err().to_string().contains("upgrade to Podman 5.4"));
    }
}
