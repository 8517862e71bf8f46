//! Meson projects.

use super::*;
use crate::support::{get_family_count, run_json_report, use_compiler};

#[test]
fn profiles_a_meson_target_without_a_setting() {
    let Some(project) = create_clang_make_project().filter(|_| require_tools(&["meson"])) else { return };
    use_compiler(&project, find_clang().unwrap());
    project.write_file(
        "meson.build",
        "project('sample', 'cpp')\nparts = static_library('parts', 'src/a.cpp', 'src/b.cpp')\n\
         executable('app', 'main.cpp', link_with: parts)\n",
    );
    let expected_files = read_project_files(&project);
    assert_eq!(get_family_count(&run_json_report(&project, &["parts", "--config=Release"]), "Count"), 50);
    assert!(open_last_profile(&project).units[0].command.contains(&"-O3".to_owned()));
    let report = run_json_report(&project, &["app", "--config=Release"]);
    assert_eq!(
        (get_family_count(&report, "Count"), list_unit_names(&project)),
        (60, SAMPLE_UNITS.map(String::from).into())
    );
    let is_reused =
        |unit: &&ck_build_profile::profile::Unit| unit.state == ck_build_profile::profile::UnitState::Reused;
    assert_eq!(open_last_profile(&project).units.iter().filter(is_reused).count(), 2);
    assert!(read_project_files(&project) == expected_files);
    project.run_cli(&["app", "-Dno_such_option=1"]).assert_exit_code(1).assert_stderr_contains("no_such_option");
}
