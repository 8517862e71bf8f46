//! Finds and starts the project's container.

use super::create::create_mount_error;
use super::mounts::WORKSPACE;
use super::{Container, ContainerInfo, Engine};
use crate::config::{ContainerSettings, Origin, Project};
use crate::runner::{Command, Mount, Runner};
use anyhow::{Context, Result, bail};
use bollard::query_parameters::ListContainersOptionsBuilder;
use std::path::Path;

/// When to verify that the container sees the checkout. The check costs one command.
#[derive(PartialEq)]
pub enum MountCheck {
    Always,
    WhenStarting,
}

impl Engine {
    /// Returns the name of the project's container, and its description if it exists. If another clone on the same
    /// branch has the default name, a hash of the project root is appended.
    pub fn locate_container(
        &self,
        project: &Project,
        settings: &ContainerSettings,
    ) -> Result<(String, Option<ContainerInfo>)> {
        let name = &settings.name.value;
        let info = self.find_container(name)?;
        if settings.name.origin != Origin::Default
            || info.as_ref().is_some_and(|info| info.to_container_path(&project.root).is_some())
        {
            return Ok((name.clone(), info));
        }
        let hashed_name =
            format!("{name}_{:08x}", xxhash_rust::xxh3::xxh3_64(project.root.as_os_str().as_encoded_bytes()) as u32);
        Ok(match self.find_container(&hashed_name)? {
            None if info.is_none() => (name.clone(), None),
            hashed_info => (hashed_name, hashed_info),
        })
    }

    /// Lists the user's containers that mount this checkout, for all branches.
    pub fn list_containers(&self, project: &Project, settings: &ContainerSettings) -> Result<Vec<ContainerInfo>> {
        let summaries = self
            .send_request(self.docker.list_containers(Some(ListContainersOptionsBuilder::new().all(true).build())))?;
        let mut containers = Vec::new();
        for id in summaries.into_iter().filter_map(|container| container.id) {
            containers.extend(self.find_container(&id)?.filter(|info| info.is_owned_by(&project.root, &settings.user)));
        }
        containers.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(containers)
    }

    /// Finds, restarts or creates the project's container.
    pub fn start_container(
        &self,
        project: &Project,
        settings: &ContainerSettings,
        mount_check: MountCheck,
    ) -> Result<Container> {
        let (name, info) = self.locate_container(project, settings)?;
        let Some(info) = info else { return self.start_new_container(&name, project, settings) };
        self.check_image(&info, settings)?;
        let mut container = self.attach_container(info.clone(), project, settings)?;
        if !info.is_running() {
            // The engine cannot start a container whose mount source was deleted.
            project.create_cache_subdirectory("")?;
            log_info!("Starting the container {name}");
            let result = match &*info.state {
                "paused" => self.send_request(self.docker.unpause_container(&info.id)),
                _ => self.send_request(self.docker.start_container(&info.id, None)).map(drop),
            };
            result.with_context(|| {
                format!("cannot start the container {name}; remove it with `container stop`, or choose another --name")
            })?;
        }
        if (mount_check == MountCheck::Always || !info.is_running()) && !container.verify_mounts(project)? {
            bail!(
                "the container {name} cannot read {}: the directory was replaced after the container started, or the daemon runs on another machine. \
                 Remove it with `container stop`, choose another --name, or pass --host",
                project.root.display()
            );
        }
        Ok(container)
    }

    fn start_new_container(&self, name: &str, project: &Project, settings: &ContainerSettings) -> Result<Container> {
        let image = settings.image.as_ref().with_context(|| {
            format!("there is no container {name}, and no image to create it from; pass --image, or build one with `container image`")
        })?;
        self.pull_if_missing(&image.value)?;
        log_info!("Creating the container {name} from {}", image.value);
        self.create_container(name, &image.value, project, settings)?;
        let info = self
            .find_container(name)?
            .with_context(|| format!("the container {name} was removed right after its creation"))?;
        let mut container = self.attach_container(info, project, settings)?;
        if !container.verify_mounts(project)? {
            self.remove_container(&container.info.id)?;
            return Err(create_mount_error(&project.root));
        }
        Ok(container)
    }

    /// Returns a handle that runs commands in the container as the calling user.
    pub fn attach_container(
        &self,
        info: ContainerInfo,
        project: &Project,
        settings: &ContainerSettings,
    ) -> Result<Container> {
        let Some(project_path) = info.to_container_path(&project.root) else {
            let workspace_mount = info.mounts.iter().find(|(_, target)| target == Path::new(WORKSPACE));
            let detail =
                workspace_mount.map(|(source, _)| format!(" (it mounts {})", source.display())).unwrap_or_default();
            bail!(
                "the container {} does not mount {}{detail}; choose another --name",
                info.name,
                project.root.display()
            );
        };
        let user_ids = match &info.owner {
            Some((owner, user_ids)) if *owner == settings.user => user_ids.clone(),
            _ => self.resolve_user_ids()?,
        };
        let home = project.create_work_subdirectory("home")?;
        // Only through a mount of the whole repository does `..` lead from the project to its siblings.
        let monorepo = crate::system::git::find_monorepo_root(&project.root).and_then(|root| info.find_mount(root));
        let project_mount = Mount { source: project.root.clone(), target: project_path };
        let mounts: Vec<Mount> = monorepo.into_iter().chain([project_mount]).collect();
        let working_directory = mounts[0].target.join(project.root.strip_prefix(&mounts[0].source)?);
        Container::new(self.clone(), info, mounts, working_directory.components().collect(), user_ids)
            .with_home(&home, &settings.user)
    }

    fn check_image(&self, info: &ContainerInfo, settings: &ContainerSettings) -> Result<()> {
        let Some(requested_image) =
            settings.get_explicit_image().filter(|requested_image| requested_image.value != info.image)
        else {
            return Ok(());
        };
        if self.find_image_id(&requested_image.value)?.as_ref() != Some(&info.image_id) {
            let (name, image, requested_name, origin) =
                (&info.name, &info.image, &requested_image.value, &requested_image.origin);
            bail!(
                "the container {name} runs {image}, but {origin} asks for {requested_name}; remove it with `container stop {name}`, or choose another --name"
            );
        }
        Ok(())
    }
}

impl Container {
    /// Returns whether the container sees the project, and adds the cache directory to `mounts` if it sees that too.
    /// A mount's source is a path on the daemon's machine, and may have been replaced since, so each is tested with a
    /// marker file.
    fn verify_mounts(&mut self, project: &Project) -> Result<bool> {
        let create_marker =
            |directory: &Path| tempfile::Builder::new().prefix(".marker").rand_bytes(16).tempfile_in(directory);
        let project_marker = create_marker(&project.create_work_subdirectory("")?)?;
        let mut marker_paths = vec![self.to_runner_path(project_marker.path())?];
        let cache_mount = self.info.find_mount(project.create_cache_subdirectory("")?);
        let cache_marker = cache_mount.as_ref().map(|mount| create_marker(&mount.source)).transpose()?;
        if let Some((mount, marker)) = cache_mount.as_ref().zip(cache_marker.as_ref()) {
            marker_paths.push(mount.target.join(marker.path().strip_prefix(&mount.source)?).to_string_lossy().into());
        }
        let script = Command::from_script(r#"[ -e "$1" ] || exit 1; [ -e "$2" ] && echo mounted; exit 0"#);
        let output = self.capture_output(&script.with_arguments(marker_paths))?;
        self.mounts.extend(cache_mount.filter(|_| !output.stdout.is_empty()));
        Ok(output.exit_code == 0)
    }
}
