//! Resolves the name and image of a project's container.

use super::flags::ContainerFlags;
use super::project::Project;
use super::setting::{Origin, Setting, read_environment_setting};
use crate::system::git::run_git;
use std::path::Path;

#[derive(Debug, Clone)]
pub struct ContainerSettings {
    pub name: Setting<String>,
    pub image: Option<Setting<String>>,
    pub user: String,
    pub seccomp_unconfined: bool,
}

impl ContainerSettings {
    pub fn resolve(project: &Project, flags: &ContainerFlags) -> Self {
        let user = read_user_name();
        let name = Setting::from_flag("--name", &flags.name)
            .or_else(|| read_environment_setting("CK_CONTAINER_NAME"))
            .or_else(|| project.get_build_setting(|build| build.container.clone()))
            .unwrap_or_else(|| Setting::from_default(format_default_name(&user, &read_branch_name(&project.root))));
        let image = Setting::from_flag("--image", &flags.image)
            .or_else(|| read_environment_setting("CK_DOCKER_IMAGE"))
            .or_else(|| project.get_build_setting(|build| build.image.clone()));
        Self { name, image, user, seccomp_unconfined: project.settings.build.seccomp_unconfined == Some(true) }
    }

    /// Returns the prefix of the default container names of `user`.
    pub fn format_name_prefix(user: &str) -> String {
        format!("ck_{}_", sanitize_name(user, "_-."))
    }

    /// Returns true if any setting names a container or an image.
    pub fn is_requested(&self) -> bool {
        self.image.is_some() || self.name.origin != Origin::Default
    }

    /// Returns the image unless it comes from a preset.
    pub fn get_explicit_image(&self) -> Option<&Setting<String>> {
        self.image.as_ref().filter(|image| !matches!(image.origin, Origin::Preset(_)))
    }
}

fn read_user_name() -> String {
    let run_whoami = || {
        let output = std::process::Command::new("whoami").output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    read_environment_setting("USER").map(|user| user.value).or_else(run_whoami).unwrap_or_else(|| "user".into())
}

fn read_branch_name(root: &Path) -> String {
    match run_git(root, ["branch", "--show-current"]) {
        Ok(branch) if branch.is_empty() => "detached".into(),
        Ok(branch) => branch,
        Err(_) => "unknown".into(),
    }
}

fn format_default_name(user: &str, branch: &str) -> String {
    ContainerSettings::format_name_prefix(user) + &sanitize_name(branch, "_-")
}

/// Replaces `/` in `text` with `_`, and keeps only ASCII letters, digits and `allowed_punctuation`.
fn sanitize_name(text: &str, allowed_punctuation: &str) -> String {
    text.replace('/', "_")
        .chars()
        .filter(|&character| character.is_ascii_alphanumeric() || allowed_punctuation.contains(character))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_name_is_a_valid_docker_name() {
        assert_eq!(format_default_name("a.b@corp", "feature/gemm-v1.2+x"), "ck_a.bcorp_feature_gemm-v12x");
    }
}
