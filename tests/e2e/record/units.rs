//! The units, links and traces that `record` finds.

use super::*;
use crate::support::{CommandOutput, PROGRAM, generate_cmake_lists, get_family_count, list_passes};
use serde_json::Value;

fn record_script(project: &Sandbox, script: &str) -> Value {
    project.run_cli(&["record", "--json", "-", "--", "sh", "-ec", script]).assert_success().parse_json()
}

#[test]
fn profiles_a_makefile_and_changes_none_of_its_outputs() {
    for compiler in [find_clang().unwrap_or("clang++"), "g++"] {
        let Some(project) = create_make_project(compiler) else { return };
        project.run_tool("make", &[]);
        let expected_files = read_project_files(&project);
        project.run_tool("sh", &["-c", "rm app *.[oad] src/*.[od]"]);
        let output = project.run_cli(&["record", "--json", "report.json", "--", "make", "-j2"]).assert_success();
        let output = output.assert_stdout_contains("ar rcs libparts.a").assert_stderr_contains("] src/a.o");
        let report = project.read_json("report.json");
        std::fs::remove_file(project.get_path("report.json")).unwrap();
        assert!(read_project_files(&project) == expected_files, "{compiler} wrote other files than without `record`");
        assert_eq!(list_passes(&report), SAMPLE_UNITS.map(|name| format!("{name} host")));
        assert_eq!(get_family_count(&report, "Count"), if compiler == "g++" { 0 } else { 60 });
        assert_eq!(output.stderr.contains("--replay-with clang++"), compiler == "g++");

        let profile = open_last_profile(&project);
        let targets: Vec<_> = profile.units.iter().map(|unit| unit.target.as_deref().unwrap()).collect();
        assert_eq!(targets, ["app", "libparts.a", "libparts.a"]);
        assert!(profile.units.iter().all(|unit| unit.usage.unwrap().peak_memory_bytes > 1 << 20));
        assert_eq!(profile.links.iter().map(|link| &*link.output).collect::<Vec<_>>(), ["libparts.a", "app"]);
        let steps = profile.timeline.unwrap().steps;
        let mut inputs: Vec<_> = steps[4].dependencies.iter().map(|&index| &*steps[index as usize].output).collect();
        inputs.sort();
        assert_eq!((&*steps[4].output, inputs), ("app", vec!["libparts.a", "main.o"]));
    }
}

#[test]
fn separates_the_sources_and_the_link_of_one_command() {
    for compiler in [find_clang().unwrap_or("clang++"), "g++"] {
        let Some(project) = create_make_project(compiler) else { return };
        project.write_file("src/main.cpp", generate_counting_source("other", 5));
        let script = format!("{compiler} main.cpp src/main.cpp -o app; {compiler} -c src/a.cpp src/b.cpp; ./app");
        let report = record_script(&project, &script);
        assert_eq!(list_passes(&report), ["main.cpp host", "src/a.cpp host", "src/b.cpp host", "src/main.cpp host"]);
        assert_eq!(get_family_count(&report, "Count"), if compiler == "g++" { 0 } else { 65 });
        let profile = open_last_profile(&project);
        assert!(profile.units.iter().all(|unit| unit.usage.unwrap().cpu_us > 0), "{:?}", profile.units);
        let steps = profile.timeline.unwrap().steps;
        let link = steps.iter().find(|step| step.output == "app").unwrap();
        assert_eq!(link.dependencies.len(), 2);
        assert!(link.dependencies.iter().all(|&index| steps[index as usize].end_us <= link.start_us), "{steps:?}");
    }
}

#[test]
fn traces_each_device_pass_in_a_deleted_directory_with_a_response_file() {
    if !require_tools(&["clang++-19", "ld.lld-19"]) {
        return;
    }
    let project = Sandbox::new();
    project.write_file(
        "k.hip",
        "struct dim3 {};\nextern \"C\" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);\n\
         __attribute__((global)) void kernel() {}\n",
    );
    let flags = "-x hip -nogpuinc -nogpulib --offload-arch=gfx90a --offload-arch=gfx942 -c k.hip";
    let script = format!(
        "directory=$(mktemp -d); cp k.hip $directory; cd $directory; echo {flags} >flags; clang++-19 @flags; rm -r $directory"
    );
    let report = record_script(&project, &script);
    assert_eq!(list_passes(&report), ["k.hip gfx90a", "k.hip gfx942", "k.hip host"]);
    let unit = open_last_profile(&project).units.remove(0);
    assert_eq!((&*unit.key, unit.device_code.map(|code| code.kernel_count)), ("k.o", Some(1)));
}

#[test]
fn bypasses_ccache_and_keeps_bytes_that_are_not_utf8() {
    let Some(project) = create_clang_make_project().filter(|_| require_tools(&["ccache"])) else { return };
    project.write_file("text.cpp", "const char *text = TEXT;\n");
    let clang = find_clang().unwrap();
    let script = format!(
        r#"export CCACHE_DIR="$PWD/cache"; ccache {clang} -c src/a.cpp; {clang} -w -c text.cpp "-DTEXT=\"it's $(printf '\351')\"""#
    );
    project.run_tool("sh", &["-ec", &script]);
    let expected_object = std::fs::read(project.get_path("text.o")).unwrap();
    assert_eq!(get_family_count(&record_script(&project, &script), "Count"), 20);
    assert_eq!(std::fs::read(project.get_path("text.o")).unwrap(), expected_object);
}

#[test]
fn configure_probes_are_no_units() {
    let Some(project) = create_clang_make_project() else { return };
    let clang = find_clang().unwrap();
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_library(parts src/a.cpp)"));
    project.write_file("configure", format!("cp main.cpp feature.cpp; {clang} feature.cpp"));
    let script = format!(
        "sh ./configure; cp main.cpp conftest.cpp; {clang} -c conftest.cpp; {clang} -MM main.cpp; {clang} -c absent.cpp || true
         CXX={clang} cmake -GNinja -Bbuild; ninja -C build"
    );
    assert_eq!(list_passes(&record_script(&project, &script)), ["src/a.cpp host"]);
    assert_eq!(open_last_profile(&project).units[0].target.as_deref(), Some("parts"));
}

#[test]
fn passes_a_failure_through_and_reports_the_finished_units() {
    let Some(project) = create_clang_make_project() else { return };
    project.write_file("src/b.cpp", "int b = missing;\n");
    let expected = crate::support::CommandOutput::from_command(&mut project.create_command("make"));
    project.run_tool("sh", &["-c", "rm *.o src/*.o"]);
    let output = project.run_cli(&["record", "make"]).assert_exit_code(expected.exit_code);
    assert!(output.stdout.starts_with(&expected.stdout), "{}", output.stdout);
    output
        .assert_stderr_contains("undeclared identifier 'missing'")
        .assert_stderr_contains("`src/b.cpp` failed to compile");
    project.run_cli(&["record", "--", "sh", "-c", "exit 42"]).assert_exit_code(42);
    project
        .run_cli(&["record", "no-such-program"])
        .assert_exit_code(127)
        .assert_stderr_contains("no-such-program: No such file");
}

#[test]
fn explains_a_command_that_compiles_nothing() {
    let project = Sandbox::new();
    project.run_cli(&["record", "true"]).assert_exit_code(1).assert_stderr_contains("clean it first");
    let client = crate::support::write_script(&project, "bazel", "true");
    project.run_cli(&["record", &client]).assert_exit_code(1).assert_stderr_contains("--spawn_strategy=local");
}

#[test]
fn a_shadowed_target_gets_a_hint() {
    let project = Sandbox::new();
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_library(recorder a.cpp)"));
    assert!(!project.run_cli(&["record", "--host"]).assert_exit_code(2).stderr.contains("`run record`"));
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_executable(record a.cpp)"));
    project.run_cli(&["record", "--host"]).assert_exit_code(2).assert_stderr_contains("use `run record`");
}

#[test]
fn later_commands_find_the_profile_of_a_project_without_a_build_file() {
    let Some(project) = create_clang_make_project() else { return };
    project.run_cli(&["record", "--", "make"]).assert_success();
    for directory in [".", "src"] {
        let run_cli = |arguments: &[&str]| {
            let mut command = project.create_command(PROGRAM);
            CommandOutput::from_command(command.args(arguments).current_dir(project.get_path(directory)))
        };
        for arguments in [&["analyze"][..], &["advise"], &["why", "Count"], &["export", "folded", "-o", "-"]] {
            run_cli(arguments).assert_success().assert_stderr_contains("Reading the last profile");
        }
        run_cli(&["rebuild-cost", "a.cpp"]).assert_success().assert_stdout_contains("recompiles 1 of 3");
        run_cli(&["kernel-cost"]).assert_exit_code(1).assert_stderr_contains("has no GPU kernels");
    }
}
