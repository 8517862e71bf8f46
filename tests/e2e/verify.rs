//! `advise --verify` builds with the settings of the profile.

use crate::support::{CommandOutput, PROGRAM, Sandbox, find_clang};

#[test]
fn verify_reuses_the_settings_of_the_profile_and_keeps_the_log_of_a_failure() {
    let Some(clang) = find_clang() else { return };
    let sandbox = Sandbox::new();
    let cmake_body = "if(NOT REQUIRED_OPTION OR NOT CMAKE_CXX_FLAGS MATCHES FROM_ENVIRONMENT)\n\
                message(FATAL_ERROR \"an option is missing\")\nendif()\n\
                file(GLOB sources *.cpp)\nadd_library(app OBJECT ${sources})";
    sandbox.write_file("CMakeLists.txt", crate::support::generate_cmake_lists(cmake_body));
    for index in 0..6 {
        sandbox.write_file(&format!("unit{index}.cpp"), "#include <vector>\n");
    }
    let mut command = sandbox.create_command(PROGRAM);
    command.env("CXX", clang).env("CXXFLAGS", "-DFROM_ENVIRONMENT");
    CommandOutput::from_command(command.args([
        "app",
        "--host",
        "-DREQUIRED_OPTION=ON",
        "-DAPI_TOKEN=hunter2",
        "--json=-",
    ]))
    .assert_success();
    let profile =
        ck_build_profile::profile::Profile::open(&sandbox.get_path(".ck-build-analysis/last.ckprofile")).unwrap();
    assert!(!serde_json::to_string(&profile.provenance).unwrap().contains("hunter2"));

    let arguments = ["advise", "--verify", "--kind=precompiled-header", "--json=-"];
    let verified = &sandbox.run_cli(&arguments).assert_success().parse_json()["advice"][0]["verified"];
    assert_eq!((&verified["outcome"], &verified["before"]["units"]), (&"measured".into(), &6.into()), "{verified}");

    let stderr = sandbox.run_cli(&[&arguments[..], &["-DREQUIRED_OPTION=OFF"]].concat()).assert_exit_code(1).stderr;
    let log_path = stderr.split_whitespace().rfind(|token| token.ends_with(".log")).unwrap();
    assert!(std::fs::read_to_string(log_path).unwrap().contains("an option is missing"));
}
