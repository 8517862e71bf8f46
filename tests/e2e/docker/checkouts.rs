//! Monorepos and scratch checkouts in containers.

use super::{DockerFixture, IMAGE};
use crate::checkout::{count_baseline_instantiations, write_monorepo};
use crate::support::{CommandOutput, generate_cmake_lists, generate_counting_source};

#[test]
fn a_project_in_a_monorepo_builds_with_its_siblings() {
    let Some(fixture) = DockerFixture::new() else { return };
    let repository = &fixture.project;
    repository.run_tool("rm", &["CMakeLists.txt", "ck-build-analysis.toml"]);
    write_monorepo(repository);
    repository.commit_all("Add the projects");
    repository.write_file("shared/count.hpp", generate_counting_source("shared", 50));
    let project_root = repository.get_path("projects/app");
    let run = |arguments: &[&str]| {
        CommandOutput::from_command(fixture.create_command().current_dir(&project_root).args(arguments))
            .assert_success()
    };

    assert_eq!(run(&["app", "--image", IMAGE, "--json", "-"]).parse_json()["totals"]["instantiations"], 50);
    assert_eq!(run(&["container", "exec", "ls", "/workspace/a.cpp"]).stdout, "/workspace/a.cpp\n");
    let compare_in = |name: &str| {
        run(&["app", "--name", name, "--image", IMAGE, "--baseline-ref", "HEAD", "--repeat", "1"]);
        assert_eq!(count_baseline_instantiations(&project_root), 20, "{name}");
    };
    compare_in(&fixture.get_container_name("main"));
    fixture.create_external_container(&fixture.get_container_name("scripts"), &repository.root, &[]);
    compare_in(&fixture.get_container_name("scripts"));
}

#[test]
fn a_container_without_the_cache_mount_receives_each_commit() {
    let Some(fixture) = DockerFixture::new() else { return };
    let (project, name) = (&fixture.project, fixture.get_container_name("scripts"));
    project
        .write_file(
            "CMakeLists.txt",
            generate_cmake_lists("file(GLOB sources parts/*.cpp)\nadd_library(app OBJECT ${sources})"),
        )
        .write_file("parts/a.cpp", "#include <count.hpp>\n")
        .write_file("parts/b.cpp", generate_counting_source("b", 5))
        .write_file("include/count.hpp", generate_counting_source("count", 10))
        .commit_all("Add two sources");
    project.run_tool("rm", &["parts/b.cpp"]);
    project.write_file("include/count.hpp", generate_counting_source("count", 30)).commit_all("Remove one source");
    fixture.create_external_container(&name, &project.root, &[]);
    for (reference, expected_count) in [("HEAD~1", 15), ("HEAD", 30)] {
        let flags = "-DCMAKE_CXX_FLAGS=-I/workspace/include";
        fixture
            .run_cli(&["app", "--name", &name, flags, "--baseline-ref", reference, "--repeat", "1"])
            .assert_success();
        assert_eq!(count_baseline_instantiations(&project.root), expected_count, "{reference}");
    }
}
