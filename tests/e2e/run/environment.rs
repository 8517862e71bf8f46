//! Runs with symlinks, a changed PATH, closed pipes and other working directories.

use super::*;
use crate::support::require_tools;

#[test]
fn builds_a_checkout_behind_a_symlink() {
    let Some(project) = create_sample_project() else { return };
    let run_shell = |line: &str| {
        let script = format!("ln -sfn project ../link && cd ../link && {line}");
        CommandOutput::from_command(project.create_command("sh").args(["-c", &script, PROGRAM]))
    };
    let report = run_shell("$0 app --only 'src/*' --json -").assert_success().parse_json();
    assert_eq!(list_passes(&report), ["src/a.cpp host", "src/b.cpp host"]);
    run_shell("mkdir ../scratch && ln -s ../scratch build && cmake -GNinja -B build && $0 container build other")
        .assert_success();
    run_shell("$0 container clean --all -f && $0 container build other").assert_success();
    assert!(project.get_path("../scratch/libother.a").exists());
}

#[test]
fn reconfigures_when_path_resolves_to_another_compiler() {
    let Some(project) = create_sample_project().filter(|_| require_tools(&["clang++-16", "clang++-19"])) else {
        return;
    };
    use_compiler(&project, "loaded-clang++");
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_library(app main.cpp ${MORE})"));
    for version in ["16", "19"] {
        write_script(&project, &format!("{version}/loaded-clang++"), &format!("exec clang++-{version} \"$@\""));
        let path = format!("{}:{}", project.get_path(version).display(), std::env::var("PATH").unwrap());
        CommandOutput::from_command(
            project.create_command(PROGRAM).env("PATH", path).args(["app", "-DMORE=other.cpp"]),
        )
        .assert_success();
        let profile = open_last_profile(&project);
        assert!(profile.provenance.compilers[0].starts_with(&format!("clang {version}")));
        assert_eq!(profile.units.len(), 2);
    }
}

#[test]
fn reuses_the_last_build_directory_with_no_reconfigure() {
    let Some(project) = create_sample_project() else { return };
    project.write_file("ck-build-analysis.toml", "");
    project.run_cli(&["app", "-D", &format!("CMAKE_CXX_COMPILER={}", find_clang().unwrap())]).assert_success();
    assert_eq!(get_family_count(&run_json_report(&project, &["app", "--no-reconfigure"]), "Count"), 60);
    assert_eq!(project.get_path(".ck-build-analysis/build").read_dir().unwrap().count(), 1);
}

#[test]
fn keeps_the_profile_and_exit_code_when_output_pipes_are_closed() {
    let Some(project) = create_sample_project() else { return };
    project.run_cli(&["app"]).assert_success();
    project.write_file("main.cpp", "int missing(); int main() { return missing(); }");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = project.create_command(PROGRAM).arg("app").stdout(writer.try_clone().unwrap()).stderr(writer).status();
    assert_eq!(status.unwrap().code(), Some(1));
    // Only the link failed, so the library is known to be up to date.
    let profile = open_last_profile(&project);
    assert_eq!((profile.provenance.build_failed, profile.compute_totals().instantiation_count), (true, 50));
}

#[test]
fn resolves_a_source_to_the_same_target_from_any_directory() {
    let Some(project) = create_sample_project() else { return };
    CommandOutput::from_command(project.create_command(PROGRAM).current_dir(project.get_path("src")).arg("a.cpp"))
        .assert_success();
    project.run_cli(&["run", "src/a.cpp"]).assert_success().assert_stdout_contains("Since the last run");
    project
        .run_cli(&["app", "--save", "same", "--json", "same"])
        .assert_exit_code(2)
        .assert_stderr_contains("cannot both");
}

#[test]
fn ignores_a_disk_full_message_inside_a_source_line() {
    let Some(project) = create_sample_project() else { return };
    project.write_file("other.cpp", "int text = \"error: No space left on device\";");
    project.run_cli(&["other"]).assert_exit_code(1).assert_stderr_contains("error: the build failed");
}
