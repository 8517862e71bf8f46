//! `[build] command`.

use super::*;
use crate::support::{get_family_count, run_json_report};

pub fn create_command_project() -> Option<Sandbox> {
    let project = create_clang_make_project()?;
    project.write_file("ck-build-analysis.toml", "[build]\ncommand = \"make -j{jobs} {target}\"\n");
    project.write_file(".gitignore", "*.[oad]\napp\n*.md\n");
    Some(project)
}

#[test]
fn compiles_every_unit_in_a_copy_of_an_already_built_checkout() {
    let Some(project) = create_command_project() else { return };
    project.run_tool("make", &[]);
    let expected_files = read_project_files(&project);
    assert_eq!(get_family_count(&run_json_report(&project, &["app"]), "Count"), 60);
    assert_eq!(list_unit_names(&project), SAMPLE_UNITS);
    assert_eq!(get_family_count(&run_json_report(&project, &["libparts.a"]), "Count"), 50);
    assert!(read_project_files(&project) == expected_files);
    project.run_cli(&["app", "--only=a.cpp"]).assert_exit_code(2).assert_stderr_contains("--compile-commands PROFILE");
    project.run_cli(&["absent"]).assert_exit_code(1).assert_stderr_contains("No rule to make target");
}

#[test]
fn compares_with_a_baseline_ref() {
    let Some(project) = create_command_project() else { return };
    project.commit_all("first");
    project.write_file("src/b.cpp", generate_counting_source("b", 500));
    let comparison = run_json_report(&project, &["app", "--baseline-ref=HEAD", "--max-repeat=2"]);
    assert_eq!([&comparison["baseline"]["instantiations"], &comparison["current"]["instantiations"]], [60, 530]);
    assert_eq!(project.run_tool("git", &["status", "--porcelain"]), " M src/b.cpp\n");
    assert!(!project.get_path("main.o").exists());
}

#[test]
fn optimize_verifies_a_source_edit() {
    let Some(project) = create_command_project() else { return };
    // The header must exceed the minimum saving of 0.1 s in each unit.
    let slow_declaration = crate::optimize::SLOW_DECLARATION.replace("30000", "150000");
    project.write_file("src/slow.h", format!("#pragma once\n{slow_declaration}"));
    for name in ["a", "b"] {
        project.write_file(&format!("src/{name}.cpp"), format!("#include \"slow.h\"\nint {name}() {{ return 1; }}\n"));
    }
    project.commit_all("first");
    let outcome = crate::optimize::run_optimize(&project, &["app", "--apply"]).assert_success().parse_json();
    let mut kinds = crate::optimize::list_accepted_kinds(&outcome);
    kinds.dedup();
    assert_eq!(kinds, ["remove-include"], "{outcome}");
    assert_eq!(project.read_file("src/a.cpp"), "int a() { return 1; }\n");
    assert!(!project.get_path("main.o").exists());
}

#[test]
fn nightly_and_bisect_find_the_slow_commit() {
    let Some(project) = create_command_project() else { return };
    let first = project.commit_all("first");
    project.run_cli(&["nightly", "run", "app"]).assert_success();
    // The slowdown must exceed the noise of `ar` and the linker, which take longer than the compiles.
    let slow_code = crate::optimize::SLOW_DECLARATION.to_owned() + &"static_assert(spin() > 0, \"\");\n".repeat(10);
    project.write_file("src/b.cpp", slow_code + &generate_counting_source("b", 900));
    let slow = project.commit_all("slow");
    project.write_file("notes.txt", "text").commit_all("last");
    project.run_cli(&["nightly", "run", "app"]).assert_stdout_contains("`src/b.cpp`");
    project.run_cli(&["bisect", &first, "HEAD", "app"]).assert_stdout_contains(&slow[..10]);
}
