//! `record`, replays and `[build] command` in a container.

use super::*;
use crate::record::{SAMPLE_UNITS, list_unit_names};
use crate::support::{get_family_count, list_passes, open_last_profile};

#[test]
fn records_a_gcc_named_by_its_absolute_path() {
    let Some(fixture) = DockerFixture::new() else { return };
    let script = "cd src; env -i PATH=/usr/bin /usr/bin/g++ -c a.cpp b.cpp; cd ..; /usr/bin/g++ -c main.cpp; /usr/bin/g++ main.o src/*.o -o app";
    let output = fixture.run_cli(&["record", "--json", "-", "--", "sh", "-ec", script]).assert_success();
    assert!(!output.stderr.contains("wrappers"), "{}", output.stderr);
    assert_eq!(list_passes(&output.parse_json()), SAMPLE_UNITS.map(|name| format!("{name} host")));
    let profile = open_last_profile(&fixture.project);
    assert!(profile.provenance.image.is_some() && profile.provenance.compilers[0].starts_with("GCC"));
    assert!(profile.units.iter().all(|unit| unit.usage.unwrap().peak_memory_bytes > 0));
    assert_eq!(profile.links[0].output, "app");

    let replay = ["run", "--compile-commands=.ck-build-analysis/last.ckprofile", "--replay-with=clang++", "--json=-"];
    assert_eq!(get_family_count(&fixture.run_cli(&replay).assert_success().parse_json(), "Count"), 60);
    fixture.run_cli(&["record", "--wrappers", "--", "/usr/bin/g++", "-c", "main.cpp"]).assert_success();
    assert_eq!(list_unit_names(&fixture.project), ["main.cpp"]);
    fixture
        .run_cli(&["record", "--", "sh", "-c", "echo text; exit 9"])
        .assert_exit_code(9)
        .assert_stdout_contains("text");
}

#[test]
fn a_build_command_compiles_in_a_directory_that_only_the_container_has() {
    let Some(fixture) = DockerFixture::new() else { return };
    let command =
        "d=$(mktemp -d); cp src/*.cpp $d; cd $d; echo -c a.cpp >flags; clang++ @flags; clang++ -c b.cpp; rm -r $d";
    fixture
        .project
        .write_file("ck-build-analysis.toml", format!("[build]\nimage = \"{IMAGE}\"\ncommand = '{command}'\n"));
    let report = fixture.run_cli(&["all", "--json", "-"]).assert_success().parse_json();
    assert_eq!(
        (list_passes(&report), get_family_count(&report, "Count")),
        (vec!["a.cpp host".into(), "b.cpp host".into()], 50)
    );
}
