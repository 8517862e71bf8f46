//! `optimize` in a container.

use super::DockerFixture;
use crate::optimize::{list_accepted_kinds, set_test_command, write_candidate, write_slow_project};

fn check_apply_and_candidate(fixture: &DockerFixture) {
    let project = &fixture.project;
    write_slow_project(project);
    set_test_command(project, "test -e /.dockerenv -a -e libparts.a -a -e \"$SOURCE_DIR/slow.h\"");
    project.commit_all("Start");
    let run_optimize = |flags: &[&str]| fixture.run_cli(&[&["optimize", "parts", "-j1", "--json=-"], flags].concat());

    write_candidate(project, "slow.h", "BASE = 1", "BASE = 2");
    assert_eq!(run_optimize(&["--candidate=candidate.patch"]).assert_exit_code(3).parse_json()["verdict"], "different");
    write_candidate(project, "slow.h", "30000", "10");
    assert_eq!(run_optimize(&["--candidate=candidate.patch"]).assert_success().parse_json()["verdict"], "faster");

    let outcome = run_optimize(&["--kind=unity-build", "--apply"]).assert_success().parse_json();
    assert_eq!(list_accepted_kinds(&outcome), ["unity-build"], "{outcome}");
    assert_eq!(project.run_tool("git", &["diff", "--name-only"]), "CMakeLists.txt\n");
}

#[test]
fn optimize_verifies_and_applies_in_a_new_container() {
    let Some(fixture) = DockerFixture::new() else { return };
    check_apply_and_candidate(&fixture);
}

#[test]
fn optimize_uploads_its_scratch_copy_to_an_existing_container() {
    let Some(fixture) = DockerFixture::new() else { return };
    fixture.create_external_container(&fixture.get_container_name("main"), &fixture.project.root, &[]);
    check_apply_and_candidate(&fixture);
}
