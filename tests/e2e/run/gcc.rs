//! GCC's phases and header estimates, and that tracing it changes no output of the build.

use super::*;
use crate::support::require_tools;

const LIBRARY: &str = "add_library(parts OBJECT a.cpp)\ntarget_compile_options(parts PRIVATE -g -Wall)";

fn create_project(cmake_code: &str, source: &str) -> Option<Sandbox> {
    let project = require_tools(&["g++", "cmake", "ninja"]).then(Sandbox::new)?;
    use_compiler(&project, "g++");
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code)).write_file("a.cpp", source);
    Some(project)
}

#[test]
fn reports_phases_and_estimates_headers_by_their_active_lines() {
    let source = "#include \"outer.h\"\ntemplate <int A, int B> struct Grid : Grid<A - 1, B>, Grid<0, A> {};\n\
                  template <int B> struct Grid<0, B> {};\nGrid<300, 0> grid;\n";
    let Some(project) = create_project(LIBRARY, source) else { return };
    let declare_structs = |prefix: &str, count: usize| -> String {
        (0..count).map(|index| format!("struct {prefix}{index} {{ int get() {{ return 1; }} }};\n")).collect()
    };
    let inactive_code = format!("#if 0\n{}#endif\n", declare_structs("Inactive", 5000));
    project
        .write_file("outer.h", format!("#include \"inner.h\"\n{inactive_code}{}", declare_structs("Outer", 1000)))
        .write_file("inner.h", declare_structs("Inner", 3000));
    let report = run_json_report(&project, &["parts"]);
    let get_us = |row: &Value, key: &str| row[key].as_u64().unwrap();
    let unit = &report["units"][0];
    assert!(get_us(unit, "template_us") > 0 && get_us(unit, "template_us") < get_us(unit, "frontend_us"), "{unit}");
    assert!(get_us(unit, "frontend_us") + get_us(unit, "backend_us") <= get_us(unit, "compile_us"), "{unit}");
    assert!(get_us(unit, "debug_info_us") < get_us(unit, "compile_us"), "{unit}");
    let (inner, outer) = (&report["headers"][0], &report["headers"][1]);
    assert!(get_us(inner, "self_us").abs_diff(3 * get_us(outer, "self_us")) <= 4, "{inner} {outer}");
    assert_eq!(get_us(outer, "total_us"), get_us(inner, "self_us") + get_us(outer, "self_us"));
    assert_eq!(report["headers_estimated"], true);
    find_warning(&report, "estimated-headers");
    project.run_cli(&["analyze"]).assert_stdout_contains("Header (estimated times)");
    project.run_cli(&["why", "inner.h"]).assert_stdout_contains("outer.h").assert_stderr_contains("estimates");
}

#[test]
fn keeps_objects_and_diagnostics_identical() {
    let Some(project) = create_project(LIBRARY, "int get() { int unused; return 0; }\n") else { return };
    let traced_output = project.run_cli(&["parts", "--build-dir", "output"]).assert_success().stderr;
    let object_path = project.get_path("output/CMakeFiles/parts.dir/a.cpp.o");
    let traced_object = std::fs::read(&object_path).unwrap();
    let unit = &open_last_profile(&project).units[0];
    assert_eq!(unit.passes.len(), 1);
    let mut command = project.create_command(&unit.command[0]);
    let plain = CommandOutput::from_command(command.args(&unit.command[1..]).current_dir(project.get_path("output")));
    assert!(plain.stderr.contains("unused variable") && traced_output.contains(&plain.stderr), "{traced_output}");
    assert!(!traced_output.contains("Time variable"));
    assert!(traced_object == std::fs::read(&object_path).unwrap());

    let flags = "-DCMAKE_CXX_FLAGS=-ftime-report -Werror";
    let failure = project.run_cli(&["parts", flags]).assert_exit_code(1);
    failure.assert_stderr_contains("warnings being treated as errors").assert_stderr_contains("TOTAL");
}

#[test]
fn times_from_outside_if_the_library_is_not_loaded() {
    let Some(project) = create_project(LIBRARY, "int value;\n") else { return };
    use_compiler(&project, &write_script(&project, "isolated-g++", "unset LD_PRELOAD\nexec g++ \"$@\""));
    let report = run_json_report(&project, &["parts"]);
    assert_eq!(list_trace_warnings(&report), ["untraced compiler-cannot-trace"]);
    assert!(report["units"][0]["cpu_us"].as_u64() > Some(0));
}
