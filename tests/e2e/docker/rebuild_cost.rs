//! `rebuild-cost` and `--affected` for a build in a container.

use super::DockerFixture;
use serde_json::json;

#[test]
fn finds_the_affected_units_and_tests_of_a_container_build() {
    let Some(fixture) = DockerFixture::new() else { return };
    let project = &fixture.project;
    let cmake_code = project.read_file("CMakeLists.txt") + "enable_testing()\nadd_test(NAME starts COMMAND app)\n";
    project
        .write_file("CMakeLists.txt", cmake_code)
        .write_file("src/a.h", "int get_a();\n")
        .write_file("src/a.cpp", "#include \"a.h\"\n")
        .commit_all("Add the project");
    fixture.run_cli(&["app"]).assert_success();
    project.write_file("src/a.h", "int get_other();\n");

    let impact = fixture.run_cli(&["rebuild-cost", "--diff", "HEAD", "--json", "-"]).assert_success().parse_json();
    assert_eq!([&impact["targets"], &impact["tests"]], [&json!(["app", "parts"]), &json!(["starts"])]);
    let flags = ["app", "--baseline-ref", "HEAD", "--affected", "--max-repeat=1", "--json", "-"];
    let comparison = fixture.run_cli(&flags).assert_success().parse_json();
    assert_eq!([&comparison["units"][0]["unit"], &comparison["unaffected_units"]], [&json!("src/a.cpp"), &json!(2)]);
}
