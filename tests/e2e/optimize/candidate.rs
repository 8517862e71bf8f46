//! `optimize --candidate`.

use super::*;

/// Returns a project whose target `one` has one unit. The target `other` also includes `slow.h`.
fn create_committed_project() -> Option<Sandbox> {
    let project = create_slow_project()?;
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_library(one a.cpp)\nadd_library(other b.cpp)"));
    project.commit_all("Start");
    Some(project)
}

/// Writes `candidate.patch`, which replaces `old_text` in the committed file `path`, and leaves that file unchanged.
pub fn write_candidate(project: &Sandbox, path: &str, old_text: &str, new_text: &str) {
    let content = project.read_file(path);
    assert!(content.contains(old_text), "{path}: {old_text}");
    project.write_file(path, content.replace(old_text, new_text));
    project.write_file("candidate.patch", project.run_tool("git", &["diff", path])).write_file(path, content);
}

#[track_caller]
fn check_candidate(project: &Sandbox, flags: &[&str], expected_exit_code: i32) -> Value {
    let arguments = [&["one", "--candidate=candidate.patch"], flags].concat();
    run_optimize(project, &arguments).assert_exit_code(expected_exit_code).parse_json()
}

#[test]
fn verdict_and_exit_code_follow_the_code_and_the_time() {
    let Some(project) = create_committed_project() else { return };
    let header = project.read_file("slow.h");
    let slower_text = format!("{}const int BASE", SLOW_DECLARATION.replace("spin", "spin_again"));
    for (old_text, new_text, expected_verdict, expected_equivalence, expected_exit_code) in [
        ("BASE = 1", "BASE = 2", "different", Some("different"), 3),
        ("const int BASE", &*slower_text, "slower", Some("identical"), 3),
        ("BASE = 1", "BASE = missing", "failed", None, 1),
    ] {
        write_candidate(&project, "slow.h", old_text, new_text);
        let outcome = check_candidate(&project, &["--apply"], expected_exit_code);
        let actual = (outcome["verdict"].as_str(), outcome["fixes"][0]["equivalence"].as_str());
        assert_eq!(actual, (Some(expected_verdict), expected_equivalence), "{outcome}");
        assert_eq!(project.read_file("slow.h"), header);
    }
    write_candidate(&project, "slow.h", "30000", "10");
    let outcome = check_candidate(&project, &["--apply"], 0);
    assert_eq!((&outcome["verdict"], &outcome["fixes"][0]["equivalence"]), (&"faster".into(), &"identical".into()));
    assert_eq!(project.read_file("slow.h"), header.replace("30000", "10"));
}

#[test]
fn edit_of_an_unread_file_is_unchanged() {
    let Some(project) = create_committed_project() else { return };
    write_candidate(&project, "d.cpp", "slow.h", "fast.h");
    // An editor can drop the patch's last line feed.
    project.write_file("candidate.patch", project.read_file("candidate.patch").trim_end());
    assert_eq!(check_candidate(&project, &[], 0)["verdict"], "unchanged");
}

#[test]
fn change_of_a_link_is_different() {
    let Some(project) = create_slow_project() else { return };
    let commands = "add_library(one SHARED e.cpp)\n\
                    target_link_options(one PRIVATE -Wl,--version-script=${CMAKE_SOURCE_DIR}/exports.map)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(commands)).write_file("e.cpp", "int e;\n");
    project.write_file("exports.map", "{ global: *; };\n").commit_all("Start");
    for (path, old_text, new_text, expected_reason) in [
        (
            "CMakeLists.txt",
            "PRIVATE",
            "PRIVATE -Wl,-Bsymbolic",
            "`libone.so` changes: only one side links it with `-Bsymbolic`",
        ),
        ("exports.map", "global", "local", "exports.map` differs"),
    ] {
        write_candidate(&project, path, old_text, new_text);
        let reason = check_candidate(&project, &[], 3)["fixes"][0]["reason"].to_string();
        assert!(reason.contains(expected_reason), "{reason}");
    }
}

#[test]
fn unit_outside_the_target_refutes_a_candidate_unless_it_was_broken_before() {
    let Some(project) = create_committed_project() else { return };
    project.write_file("b.cpp", "#include \"slow.h\"\nlong b() { return spin(); }\n");
    write_candidate(&project, "slow.h", SLOW_DECLARATION, "");
    let reason = check_candidate(&project, &[], 1)["fixes"][0]["reason"].to_string();
    assert!(reason.contains("`b.cpp` does not compile"), "{reason}");

    project.write_file("b.cpp", "#include \"slow.h\"\n#error broken\n");
    assert_eq!(check_candidate(&project, &[], 0)["fixes"][0]["unchecked_units"], serde_json::json!(["b.cpp"]));
}

#[test]
fn compile_outside_the_target_that_does_not_end_is_stopped_and_listed() {
    let Some(project) = create_committed_project() else { return };
    // Opening a named pipe without a writer blocks.
    let other_directory = Sandbox::new();
    other_directory.run_tool("mkfifo", &["pipe.h"]);
    let pipe_path = other_directory.get_path("pipe.h");
    project.write_file("b.cpp", format!("#include \"slow.h\"\n#include \"{}\"\n", pipe_path.display()));
    write_candidate(&project, "slow.h", SLOW_DECLARATION, "");
    let output = project.run_cli(&["optimize", "one", "-j1", "--json=-", "--candidate=candidate.patch"]);
    assert_eq!(output.assert_success().parse_json()["fixes"][0]["unchecked_units"], serde_json::json!(["b.cpp"]));
}

#[test]
fn device_code_is_judged_per_architecture() {
    let Some(project) = create_committed_project() else { return };
    let flags = "-xhip -nogpulib -nogpuinc --offload-arch=gfx90a --offload-arch=gfx942";
    let source = "#ifdef __gfx942__\n#include \"device.h\"\n#else\n#define VALUE 0\n#endif\n\
                  __attribute__((device)) int value = VALUE;\n";
    project
        .write_file(
            "CMakeLists.txt",
            generate_cmake_lists(&format!("add_compile_options({flags})\nadd_library(one a.cpp)")),
        )
        .write_file("a.cpp", source)
        .write_file("device.h", "#define VALUE 1\n")
        .commit_all("Add device code");
    // Only one device pass reads the header, so the dependency file does not list it.
    write_candidate(&project, "device.h", "1", "2");
    let expected = serde_json::json!([{"name": "gfx90a", "is_changed": false}, {"name": "gfx942", "is_changed": true}]);
    assert_eq!(check_candidate(&project, &[], 3)["architectures"], expected);
}

#[test]
fn invalid_patch_is_a_usage_error() {
    let project = Sandbox::new();
    project.write_file("CMakeLists.txt", "").write_file("a.cpp", "int a;\n");
    for (patch, expected_message) in [
        ("not a patch\n", "--candidate candidate.patch: "),
        ("--- a/a.cpp\n+++ b/a.cpp\n@@ -1 +1 @@\n-int b;\n+int c;\n", "does not apply to a.cpp"),
        ("--- /dev/null\n+++ b/../outside.h\n@@ -0,0 +1 @@\n+int c;\n", "is outside the project"),
    ] {
        project.write_file("candidate.patch", patch);
        run_optimize(&project, &["one", "--candidate=candidate.patch"])
            .assert_exit_code(2)
            .assert_stderr_contains(expected_message);
    }
}
