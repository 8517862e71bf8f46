//! Output flags: protection of existing files, reruns and closed pipes.

use super::create_sample_trace;
use crate::support::{CommandOutput, PROGRAM, Sandbox, create_clang_trace, create_span};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

/// Each command writes the file `OUT`.
const COMMANDS: [&str; 21] = [
    "analyze traces --output OUT",
    "analyze traces --json OUT",
    "analyze traces --html OUT",
    "analyze traces --save OUT",
    "analyze a.ckprofile --save OUT",
    "merge a.ckprofile --save OUT",
    "compare a.ckprofile a.ckprofile --output OUT",
    "compare a.ckprofile a.ckprofile --json OUT",
    "compare a.ckprofile a.ckprofile --html OUT",
    "why lib::Sort a.ckprofile --output OUT",
    "why inner.h a.ckprofile --output OUT",
    "why lib::Sort a.ckprofile --json OUT",
    "advise a.ckprofile --output OUT",
    "advise a.ckprofile --json OUT",
    "stats traces --summary-output-file OUT",
    "summarize traces -f all --output-csv OUT",
    "summarize-tus --build-dir . --output-csv OUT",
    "export folded a.ckprofile --output OUT",
    "export timeline a.ckprofile --output OUT",
    "export perfetto --input traces/a.json --output OUT",
    "ci comment --summary summary.json --config config.json --artifacts-url u --output OUT",
];

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("traces/a.json", create_sample_trace()).write_file("headers/a.ii", "int a;\n");
    sandbox.write_file("summary.json", "{}").write_file("config.json", r#"{"id": "a"}"#);
    run_command_line(&sandbox, "analyze traces --save a.ckprofile").assert_success();
    sandbox
}

fn run_command_line(sandbox: &Sandbox, line: &str) -> CommandOutput {
    sandbox.run_cli(&line.split(' ').collect::<Vec<_>>())
}

#[track_caller]
fn assert_rejected(sandbox: &Sandbox, line: &str, protected_path: &str, expected_code: i32) -> CommandOutput {
    let read_bytes = || std::fs::read(sandbox.get_path(protected_path)).unwrap();
    let original = read_bytes();
    let result = run_command_line(sandbox, line);
    assert!(result.exit_code == expected_code && read_bytes() == original, "{line}: {result:?}");
    result
}

#[test]
fn no_output_replaces_a_file_of_another_kind() {
    let sandbox = create_sandbox();
    sandbox
        .write_file("a.cpp", "int a;\n")
        .write_file("README.md", "# Project\n")
        .write_file("other.json", create_sample_trace());
    for command in COMMANDS {
        for path in ["a.cpp", "README.md", "other.json", "traces/a.json", "a.ckprofile"] {
            if (command, path) != ("analyze traces --save OUT", "a.ckprofile") {
                assert_rejected(&sandbox, &command.replace("OUT", path), path, 2).assert_stderr_contains(path);
            }
        }
    }
    assert_rejected(&sandbox, "run app --host --json other.json", "other.json", 2);
    assert_rejected(&sandbox, "ci matrix config.json --github-output a.cpp", "a.cpp", 2);
}

#[test]
fn every_command_replaces_an_empty_file_and_its_own_output() {
    let sandbox = create_sandbox();
    for command in COMMANDS {
        sandbox.write_file("result.out", "");
        for _ in 0..2 {
            let result = run_command_line(&sandbox, &command.replace("OUT", "result.out"));
            assert!(
                result.exit_code == 0 && sandbox.get_path("result.out").metadata().unwrap().len() > 0,
                "{command}: {result:?}"
            );
        }
    }
    sandbox.write_file("no-details.json", create_clang_trace(5, []));
    for line in [
        "export csv traces -o out",
        "export parquet traces -o out",
        "export perfetto --input traces -o out",
        "export perfetto --input no-details.json -o copy.json",
        "stats traces --csv out",
    ] {
        run_command_line(&sandbox, line).assert_success();
        run_command_line(&sandbox, line).assert_success();
    }
}

#[test]
fn files_in_an_output_directory_are_protected() {
    let sandbox = create_sandbox();
    for (line, path) in [
        ("export csv traces -o out", "out/units.csv"),
        ("stats traces --csv out", "out/domain_stats.csv"),
        ("summarize traces -f all -o out", "out/summary.json"),
    ] {
        assert_rejected(sandbox.write_file(path, "{\"user\": 1}\n"), line, path, 2);
    }
}

#[test]
fn a_derived_profile_replaces_no_input_and_no_measurement() {
    let sandbox = create_sandbox();
    run_command_line(&sandbox, "analyze traces --save b.ckprofile").assert_success();
    for line in ["merge --save a.ckprofile b.ckprofile", "analyze --save a.ckprofile b.ckprofile"] {
        assert_rejected(&sandbox, line, "a.ckprofile", 2).assert_stderr_contains("holds the measurements of a build");
    }
    run_command_line(&sandbox, "merge a.ckprofile --save merged").assert_success();
    std::os::unix::fs::symlink("merged", sandbox.get_path("link")).unwrap();
    assert_rejected(&sandbox, "merge merged b.ckprofile --save link", "merged", 2)
        .assert_stderr_contains("would replace the input");
}

#[test]
fn a_read_only_output_is_an_error() {
    let sandbox = create_sandbox();
    for (line, path) in [("analyze traces --json r.json", "r.json"), ("export csv traces -o out", "out/units.csv")] {
        run_command_line(&sandbox, line).assert_success();
        std::fs::set_permissions(sandbox.get_path(path), std::fs::Permissions::from_mode(0o444)).unwrap();
        assert_rejected(&sandbox, line, path, 1).assert_stderr_contains("read-only");
    }
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let sandbox = Sandbox::new();
    // The tables must exceed the write buffers, so that the error arises inside each serializer.
    let spans = (0..3000).map(|index| create_span("InstantiateClass", &format!("Family{index}<int>"), index * 10, 5));
    sandbox.write_file("traces/a.json", create_clang_trace(30_000, spans));
    for line in [
        "export csv traces --table families -o -",
        "export parquet traces --table families -o -",
        "export perfetto --input traces/a.json -o -",
        "summarize traces -f all -n 3000 --output-csv -",
        "summarize traces -f all -n 3000 --output-csv /dev/fd/1",
        "stats traces",
        "analyze traces --json -",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let result = CommandOutput::from_command(
            sandbox.create_command(PROGRAM).args(line.split(' ')).stdout(Stdio::from(writer)),
        );
        assert!(result.exit_code == 0 && !result.stderr.contains("error"), "{line}: {result:?}");
    }
}
