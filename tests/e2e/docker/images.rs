//! Building images, and pulling them from a test registry on loopback.

use super::*;
use crate::run::signals::wait_until;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Stdio};

/// Stops the registry and removes the images on drop, even if the test fails.
struct RegistryGuard(Option<Child>, Vec<String>);

impl Drop for RegistryGuard {
    fn drop(&mut self) {
        if let Some(registry) = &mut self.0 {
            registry.kill().and_then(|()| registry.wait()).ok();
        }
        Command::new("docker").args(["rmi", "-f"]).args(&self.1).output().ok();
    }
}

/// Starts a registry on loopback, with `extra_settings` appended to its configuration, and returns its address.
fn start_registry(project: &Sandbox, guard: &mut RegistryGuard, extra_settings: &str) -> SocketAddr {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let store = project.get_path("store");
    let settings =
        format!("version: 0.1\nstorage:\n  filesystem:\n    rootdirectory: {store:?}\nhttp:\n  addr: {address}\n");
    project.write_file("registry.yml", settings + extra_settings);
    let mut registry_command = project.create_command("docker-registry");
    guard.0 = Some(
        registry_command.args(["serve", "registry.yml"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
    );
    wait_until("the registry listens", || TcpStream::connect(address).is_ok());
    address
}

/// Creates an image that holds only `sh` and `sleep`.
fn import_minimal_image(project: &Sandbox, image: &str) {
    let script = "tar -chP /bin/sh /bin/sleep $(ldd /bin/sh | grep -o '/[^ ]*') | docker import - \"$0\"";
    project.run_tool("sh", &["-c", script, image]);
}

#[test]
fn an_image_build_pulls_a_private_base_with_the_credential_store() {
    let mut guard = RegistryGuard(None, Vec::new());
    let Some(fixture) = DockerFixture::new().filter(|_| crate::support::require_tools(&["docker-registry"])) else {
        return;
    };
    let project = &fixture.project;
    // The bcrypt hash of the password `test`.
    project.write_file("htpasswd", "test:$2b$04$abcdefghijklmnopqrstuuoD8yw7MmybLKVooaTGGZAt3HXugv2.a\n");
    let address = start_registry(project, &mut guard, "auth:\n  htpasswd:\n    realm: test\n    path: htpasswd\n");
    project.write_file("config/config.json", format!(r#"{{"credsStore": "test", "auths": {{"{address}": {{}}}}}}"#));
    project.write_file(
        "bin/docker-credential-test",
        "#!/bin/sh\ncat >/dev/null\necho '{\"Username\": \"test\", \"Secret\": \"test\"}'\n",
    );
    project.run_tool("chmod", &["+x", "bin/docker-credential-test"]);
    let run_with_credentials = |command: &mut Command| {
        let path = format!("{}:{}", project.get_path("bin").display(), std::env::var("PATH").unwrap());
        CommandOutput::from_command(command.env("DOCKER_CONFIG", project.get_path("config")).env("PATH", path))
    };
    let (base, tag) = (format!("{address}/private"), format!("{}-derived", fixture.user));
    guard.1.extend([tag.clone(), base.clone()]);
    import_minimal_image(project, &base);
    run_with_credentials(project.create_command("docker").args(["push", &base])).assert_success();
    fixture.run_docker(&["rmi", &base]);

    project.write_file("image/Dockerfile", format!("FROM {base}\nENV IS_DERIVED=1\n"));
    let arguments = ["container", "image", "image/Dockerfile", "-t", &tag];
    assert!(fixture.run_cli(&arguments).assert_exit_code(1).stderr.contains("credentials"));
    run_with_credentials(fixture.create_command().args(arguments)).assert_success();
}

#[test]
fn pulls_a_missing_image_and_reports_its_missing_tools() {
    let mut guard = RegistryGuard(None, Vec::new());
    let Some(fixture) = DockerFixture::new().filter(|_| crate::support::require_tools(&["docker-registry"])) else {
        return;
    };
    let address = start_registry(&fixture.project, &mut guard, "");
    let image = format!("{address}/tiny");
    guard.1.push(image.clone());
    fixture
        .run_cli(&["app", "--image", &image])
        .assert_exit_code(1)
        .assert_stderr_contains("pulling it failed")
        .assert_stderr_contains("container image");
    assert_eq!(fixture.list_containers(), [""; 0]);

    import_minimal_image(&fixture.project, &image);
    fixture.run_docker(&["push", &image]);
    fixture.run_docker(&["rmi", &image]);
    fixture
        .run_cli(&["app", "--image", &image])
        .assert_exit_code(1)
        .assert_stderr_contains("Pulling")
        .assert_stderr_contains("complete")
        .assert_stderr_contains("cmake is not installed in the container");
}

#[test]
fn builds_the_projects_dockerfile() {
    let mut guard = RegistryGuard(None, Vec::new());
    let Some(fixture) = DockerFixture::new() else { return };
    let tag = format!("{}-dev", fixture.user);
    guard.1.push(tag.clone());
    let dockerfile = format!("FROM {IMAGE}\nARG WORD\nCOPY . /copy\nRUN echo $WORD; ls -A /copy /copy/src\n");
    fixture
        .project
        .write_file("Dockerfile", dockerfile)
        .write_file(".dockerignore", "src\n!src/a.cpp\n*.key\n")
        .write_file("secret.key", "");
    fixture.project.write_file(".ck-build-analysis/large", "");
    let output = fixture
        .run_cli(&["container", "image", "-t", &tag, "--build-arg", "WORD=hello"])
        .assert_success()
        .assert_stderr_contains("Step 2/")
        .assert_stderr_contains("hello")
        .assert_stderr_contains("a.cpp");
    assert!(
        ["secret.key", "b.cpp", ".ck-build-analysis\n"].iter().all(|name| !output.stderr.contains(name)),
        "{}",
        output.stderr
    );
    fixture.run_cli(&["other", "--image", &tag]).assert_success();
    fixture.project.write_file("Dockerfile", format!("FROM {IMAGE}\nRUN exit 3\n"));
    fixture.run_cli(&["container", "image", "-t", &tag]).assert_exit_code(1).assert_stderr_contains("non-zero code: 3");
}
