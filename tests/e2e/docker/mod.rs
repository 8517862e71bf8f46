//! Tests on a real Docker engine, in the image that `make test-image` builds. No test names a public registry.

mod checkouts;
mod commands;
mod images;
mod optimize;
mod rebuild_cost;
mod record;
mod run;
mod terminal;

use crate::support::{CommandOutput, PROGRAM, Sandbox, skip_test};
use std::process::Command;

pub const IMAGE: &str = "ck-build-analysis-test";

/// A project with a unique user name, which keeps its containers apart from other tests'. Dropping it removes them.
pub struct DockerFixture {
    pub project: Sandbox,
    pub user: String,
}

impl DockerFixture {
    pub fn new() -> Option<Self> {
        Self::from_sandbox(Sandbox::with_name("my project"))
    }

    pub fn from_sandbox(project: Sandbox) -> Option<Self> {
        let has_image = Command::new("docker")
            .args(["image", "inspect", IMAGE])
            .output()
            .is_ok_and(|output| output.status.success());
        if !has_image {
            skip_test("a Docker engine with the image from `make test-image`");
            return None;
        }
        crate::support::write_sample(&project);
        project.write_file("ck-build-analysis.toml", format!("[build]\nimage = \"{IMAGE}\"\n"));
        let user = format!("test{:x}", xxhash_rust::xxh3::xxh3_64(project.root.as_os_str().as_encoded_bytes()));
        Some(Self { project, user })
    }

    /// Returns the default container name for `branch`.
    pub fn get_container_name(&self, branch: &str) -> String {
        format!("ck_{}_{branch}", self.user)
    }

    pub fn create_command(&self) -> Command {
        let mut command = self.project.create_command(PROGRAM);
        command.env("USER", &self.user);
        command
    }

    pub fn run_cli(&self, args: &[&str]) -> CommandOutput {
        CommandOutput::from_command(self.create_command().args(args))
    }

    pub fn run_docker(&self, args: &[&str]) -> String {
        self.project.run_tool("docker", args).trim().to_owned()
    }

    /// Creates a container as a project's own scripts would: as root, without this program's labels.
    pub fn create_external_container(&self, name: &str, directory: &std::path::Path, flags: &[&str]) {
        let mount = format!("{}:/workspace", directory.display());
        self.run_docker(
            &[&["run", "-d", "--name", name, "-v", &mount], flags, &[IMAGE, "tail", "-f", "/dev/null"]].concat(),
        );
    }

    pub fn list_containers(&self) -> Vec<String> {
        let names_text =
            self.run_docker(&["ps", "-a", "--format", "{{.Names}}", "--filter", &format!("name={}", self.user)]);
        let mut names: Vec<String> = names_text.lines().map(str::to_owned).collect();
        names.sort();
        names
    }
}

impl Drop for DockerFixture {
    fn drop(&mut self) {
        Command::new("docker").args(["rm", "-f"]).args(self.list_containers()).output().ok();
    }
}
