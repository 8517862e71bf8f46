//! `run --compile-commands`.

use super::*;
use crate::support::{get_family_count, list_passes, run_json_report};
use serde_json::json;

/// The database has both forms of a command, relative paths, a response file, side outputs and a precompiled header.
fn create_database_project() -> Option<Sandbox> {
    let (project, clang) = create_clang_make_project().zip(find_clang())?;
    project.write_file("include/a.h", "#pragma once\n").write_file("build/a.o", "the user's object");
    project.write_file("src/a.cpp", format!("#include \"a.h\"\n{}", generate_counting_source("a", 20)));
    project.write_file("build/flags.rsp", "-I../include -MD -MF a.d").write_file("all.hpp", "using Shared = int;\n");
    project.write_file("main.cpp", format!("Shared value;\n{}", generate_counting_source("main", 10)));
    let directory = project.get_path("build");
    let entries = json!([
        {"directory": directory, "file": "../main.cpp", "command": format!("{clang} -include-pch all.pch -c ../main.cpp -o main.o")},
        {"directory": directory, "file": "../src/a.cpp", "command": format!("ccache {clang} @flags.rsp -c ../src/a.cpp -o a.o")},
        {"directory": "../src", "file": "b.cpp", "arguments": [clang, "-DTEXT=\"$a b\"", "-save-temps", "-c", "b.cpp"]},
        {"directory": directory, "file": "../all.hpp", "arguments": [clang, "-x", "c++-header", "../all.hpp", "-o", "all.pch"]},
        {"directory": directory, "file": "generated.cpp", "command": format!("{clang} -c generated.cpp")},
    ]);
    project.write_file("build/compile_commands.json", entries.to_string());
    Some(project)
}

#[test]
fn replays_a_database_without_writing_to_the_project() {
    let Some(project) = create_database_project() else { return };
    let expected_files = read_project_files(&project);
    let output = project.run_cli(&["run", "--compile-commands", "build/compile_commands.json", "--json", "-"]);
    let report = output.assert_success().assert_stderr_contains("skipped 1 command").parse_json();
    assert_eq!(list_passes(&report), ["all.hpp host", "main.cpp host", "src/a.cpp host", "src/b.cpp host"]);
    assert_eq!(get_family_count(&report, "Count"), 60);
    assert!(
        report["headers"]
            .as_array()
            .unwrap()
            .iter()
            .any(|header| header["path"] == json!(project.get_path("include/a.h"))),
        "{}",
        report["headers"]
    );
    assert!(read_project_files(&project) == expected_files);
}

#[test]
fn selects_units_by_glob_and_by_shard() {
    let Some(project) = create_database_project() else { return };
    let report = run_json_report(&project, &["run", "--compile-commands=build", "--only=src/*"]);
    assert_eq!(list_passes(&report), ["src/a.cpp host", "src/b.cpp host"]);
    for shard in ["1", "2"] {
        let (shard_flag, save_flag) = (format!("--shard={shard}/2"), format!("--save={shard}.ckprofile"));
        project.run_cli(&["run", "--compile-commands=build", &shard_flag, &save_flag]).assert_success();
        assert_eq!(list_unit_names(&project).len(), 2);
    }
    assert_eq!(get_family_count(&run_json_report(&project, &["analyze", "1.ckprofile", "2.ckprofile"]), "Count"), 60);
}

#[test]
fn replays_a_gcc_recording_with_clang_and_says_so() {
    let Some((project, clang)) = create_make_project("g++").zip(find_clang()) else { return };
    project
        .run_cli(&["record", "--save=gcc.ckprofile", "make", "CXX=g++ -fconserve-stack -Werror -Wlogical-op"])
        .assert_success();
    let expected_files = read_project_files(&project);
    let output = project.run_cli(&["run", "--compile-commands=gcc.ckprofile", "--replay-with", clang, "--json", "-"]);
    let output = output.assert_success().assert_stderr_contains("These are the times of clang");
    assert_eq!(
        get_family_count(&output.assert_stderr_contains("without `-fconserve-stack`").parse_json(), "Count"),
        60
    );
    assert!(read_project_files(&project) == expected_files);
}

#[test]
fn names_the_cause_of_an_unusable_database() {
    let Some(project) = create_clang_make_project() else { return };
    let replay = || project.run_cli(&["run", "--compile-commands=db.json"]).assert_exit_code(1);
    replay().assert_stderr_contains("db.json does not exist");
    for (content, expected) in [
        ("{", "is not a compilation database"),
        ("[]", "no command that compiles"),
        (r#"[{"directory": ".", "file": "absent.c", "command": "cc -c absent.c"}]"#, "none of its source files exists"),
    ] {
        project.write_file("db.json", content);
        replay().assert_stderr_contains(expected);
    }
}
