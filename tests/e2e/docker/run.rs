//! `run` in a container.

use super::*;
use crate::run::{device, signals};
use crate::support::{generate_cmake_lists, get_family_count, list_passes, open_last_profile};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

#[test]
fn creates_restarts_and_reuses_its_container() {
    let Some(fixture) = DockerFixture::new() else { return };
    fixture.project.commit_all("first");
    fixture.project.run_tool("git", &["switch", "-qc", "fix/gemm-v1.2"]);
    let report = fixture
        .run_cli(&["app", "--granularity=1", "--json", "-"])
        .assert_success()
        .assert_stderr_contains("Creating the container")
        .parse_json();
    assert_eq!((list_passes(&report).len(), get_family_count(&report, "Count")), (3, 60));
    let name = fixture.get_container_name("fix_gemm-v12");
    assert_eq!(fixture.list_containers(), [&*name]);
    let profile = open_last_profile(&fixture.project);
    assert_eq!(profile.provenance.source_root.as_deref(), Some("/workspace"));
    assert!(
        profile.provenance.image.unwrap().starts_with(IMAGE) && profile.units.iter().all(|unit| unit.usage.is_some())
    );
    assert!(!fixture.run_docker(&["inspect", "-f", "{{.HostConfig.SecurityOpt}}", &name]).contains("unconfined"));

    fixture.run_docker(&["stop", &name]);
    let output = fixture
        .run_cli(&["app", "--granularity=1"])
        .assert_success()
        .assert_stderr_contains("Starting the container")
        .assert_stderr_contains("1 unit to compile");
    assert!(!output.stderr.contains("Configuring"));
    fixture
        .run_cli(&["app", "--build-dir", "../outside"])
        .assert_exit_code(1)
        .assert_stderr_contains("which does not contain");
    assert!(!fixture.project.get_path("../outside").exists());
    fixture
        .run_cli(&["doctor"])
        .assert_success()
        .assert_stdout_contains("mounts this checkout")
        .assert_stdout_contains("clang 19");
}

#[test]
fn another_image_or_checkout_is_an_error_and_nothing_is_removed() {
    let (Some(fixture), other_checkout) = (DockerFixture::new(), Sandbox::new()) else { return };
    let name = fixture.get_container_name("unknown");
    fixture.create_external_container(&name, &other_checkout.root, &[]);
    fixture
        .run_cli(&["app", "--name", &name])
        .assert_exit_code(1)
        .assert_stderr_contains("does not mount")
        .assert_stderr_contains(&other_checkout.root.to_string_lossy());
    fixture
        .run_cli(&["container", "stop", "-f", &name])
        .assert_exit_code(1)
        .assert_stderr_contains("another user or another checkout");
    fixture.run_cli(&["other"]).assert_success();
    let names = fixture.list_containers();
    assert!(names.len() == 2 && names[1].starts_with(&format!("{name}_")), "a clash adds a hash: {names:?}");
    fixture
        .run_cli(&["other", "--image", "ck-build-analysis-test-base"])
        .assert_exit_code(1)
        .assert_stderr_contains("runs ck-build-analysis-test,")
        .assert_stderr_contains("asks for ck-build-analysis-test-base");
    fixture.run_cli(&["other", "--image", "ck-build-analysis-test:latest"]).assert_success();
    assert_eq!(fixture.list_containers(), names);

    // The container's mount still refers to the renamed directory.
    std::fs::rename(&fixture.project.root, fixture.project.root.with_file_name("old")).unwrap();
    crate::support::write_sample(&fixture.project);
    fixture.run_cli(&["other", "--image", IMAGE]).assert_exit_code(1).assert_stderr_contains("was replaced after");
}

#[test]
fn traces_device_passes_in_the_container() {
    let Some(fixture) = DockerFixture::new() else { return };
    device::write_hip_project(&fixture.project, device::HIP_FLAGS);
    device::assert_device_passes(&fixture.project, &["--name", &fixture.get_container_name("hip")]);
}

#[test]
fn signals_stop_the_compilers_in_the_container() {
    let Some(fixture) = DockerFixture::new() else { return };
    signals::assert_signals_stop_compilers(&fixture.project, &["--name", &fixture.get_container_name("signals")]);
}

#[test]
fn a_compiler_killed_for_memory_is_explained() {
    let Some(fixture) = DockerFixture::new() else { return };
    let name = fixture.get_container_name("small");
    fixture.create_external_container(&name, &fixture.project.root, &["--memory=400m", "--memory-swap=400m"]);
    let memory_heavy_source =
        "template <class T, T... N> struct List {};\n__make_integer_seq<List, long, 40000000> list;\n";
    fixture.project.write_file(
        "CMakeLists.txt",
        generate_cmake_lists("add_library(large a.cpp b.cpp)\nadd_library(other other.cpp)"),
    );
    fixture.project.write_file("a.cpp", memory_heavy_source).write_file("b.cpp", memory_heavy_source);
    fixture.run_cli(&["other", "--name", &name]).assert_success().assert_stderr_contains("-j 1 (limited by");
    fixture
        .run_cli(&["large", "--name", &name, "-j2"])
        .assert_exit_code(1)
        .assert_stderr_contains(": it ran out of memory")
        .assert_stderr_contains("400 MiB")
        .assert_stderr_contains("Try -j 1");
}

#[test]
fn a_killed_container_gives_a_partial_report() {
    let Some(fixture) = DockerFixture::new() else { return };
    let (project, name) = (&fixture.project, fixture.get_container_name("killed"));
    let targets = "add_library(other other.cpp)\n\
        add_custom_target(pause COMMAND touch started COMMAND sleep 600)\nadd_dependencies(pause other)\n\
        add_library(last a.cpp)\nadd_dependencies(last pause)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(targets)).write_file("a.cpp", "");
    let output = std::thread::scope(|scope| {
        scope.spawn(|| {
            signals::wait_until("the custom step starts", || project.get_path("tree/started").exists());
            fixture.run_docker(&["kill", &name]);
        });
        fixture.run_cli(&["last", "--name", &name, "--build-dir", "tree", "--json", "-"]).assert_exit_code(1)
    });
    assert!(output.stderr.contains(&format!("the container {name} stopped")), "{}", output.stderr);
    assert_eq!((&output.parse_json()["partial"], &output.parse_json()["totals"]["traces"]), (&true.into(), &1.into()));
}

#[test]
fn a_non_root_user_owns_every_file() {
    let Some(fixture) = DockerFixture::new() else { return };
    let (root, is_root) = (&fixture.project.root, rustix::process::getuid().is_root());
    let uid = if is_root { 54321 } else { rustix::process::getuid().as_raw() };
    let program = root.with_file_name("program");
    fixture.project.run_tool("cp", &[PROGRAM, &program.to_string_lossy()]);
    fixture.project.run_tool("chown", &["-R", &uid.to_string(), ".."]);
    let run = |args: &[&str]| {
        let mut command = fixture.project.create_command(&program);
        command.env("USER", &fixture.user).env("HOME", root).args(args);
        if is_root {
            command.uid(uid).gid(std::fs::metadata("/var/run/docker.sock").unwrap().gid());
        }
        CommandOutput::from_command(&mut command)
    };
    fixture.create_external_container(&fixture.get_container_name("scripts"), root, &[]);
    for name in [fixture.get_container_name("managed"), fixture.get_container_name("scripts")] {
        run(&["other", "--name", &name]).assert_success();
        run(&["container", "build", "--name", &name]).assert_success();
        run(&["container", "shell", &name, "-c", "touch made ~/.history"]).assert_success();
    }
    let mut files = walkdir::WalkDir::new(root).into_iter().flatten();
    assert_eq!(
        files.find(|file| file.path().symlink_metadata().unwrap().uid() != uid).map(|file| file.into_path()),
        None
    );
}

#[test]
fn nightly_builds_a_submodule_and_recovers_from_a_stale_index_lock() {
    let (Some(fixture), library) = (DockerFixture::new(), Sandbox::new()) else { return };
    let project = &fixture.project;
    library.write_file("deep.hpp", crate::support::generate_counting_source("deep", 33)).commit_all("library");
    project.write_file("other.cpp", "#include \"library/deep.hpp\"").commit_all("first");
    project.run_tool(
        "git",
        &["-c", "protocol.file.allow=always", "submodule", "add", "-q", &library.root.to_string_lossy(), "library"],
    );
    project.commit_all("second");
    let run_nightly = || {
        CommandOutput::from_command(
            fixture.create_command().env("GIT_ALLOW_PROTOCOL", "file").args(["nightly", "run", "other"]),
        )
        .assert_success()
    };
    run_nightly();
    std::fs::write(crate::checkout::find_scratch_checkout(project, "nightly").join(".git/index.lock"), "").unwrap();
    run_nightly();
    let profile_names = crate::support::list_files_with_suffix(project, ".ck-build-analysis/history", ".ckprofile");
    assert_eq!(profile_names.len(), 2, "{profile_names:?}");
}

#[test]
fn advice_is_verified_in_the_container() {
    let Some(fixture) = DockerFixture::new() else { return };
    fixture
        .project
        .write_file("CMakeLists.txt", generate_cmake_lists("add_library(parts OBJECT a.cpp b.cpp c.cpp d.cpp e.cpp)"));
    for name in ["a", "b", "c", "d", "e"] {
        fixture.project.write_file(&format!("{name}.cpp"), "#include <regex>\n");
    }
    fixture.run_cli(&["parts", "--granularity=500"]).assert_success();
    fixture
        .run_cli(&["advise", "--verify", "--kind", "precompiled-header"])
        .assert_success()
        .assert_stdout_contains("easured");
}

#[test]
fn a_benchmark_finds_the_projects_headers_under_the_containers_paths() {
    let Some(fixture) = DockerFixture::new() else { return };
    let project = &fixture.project;
    project
        .write_file("other.cpp", "#include \"other.h\"")
        .write_file("other.h", "struct Other { int a, b, c; };")
        .commit_all("Start");
    project.write_file("other.h", crate::support::generate_counting_source("other", 400));
    fixture.run_cli(&["ci", "bench", "--target", "other", "--baseline-ref", "HEAD"]).assert_success();
    let comparison =
        &project.read_json("build/default/compile_time/event_reports/summary.json")["slices"][0]["comparison"];
    let changed = [&comparison["worse"], &comparison["better"]].map(|side| side["rows"][0]["event_key"].as_str());
    assert!(changed.contains(&Some("other.h")), "{comparison}");
}
