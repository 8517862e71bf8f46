//! Fixes that compile and save time, but change what the program prints. Macros hide each trap from the detectors,
//! so only the equivalence check can reject it.

use super::*;
use crate::support::{list_installed_programs, require_tools};

const COMPILERS: [&str; 2] = ["clang++-19", "g++"];
const PRINTF: &str = "extern \"C\" int printf(const char*, ...);\n";

/// Builds `app` with plain CMake and returns the numbers that it prints.
fn run_program(project: &Sandbox, compiler: &str, is_unity: bool) -> Vec<String> {
    let directory = project.get_cache_directory().with_file_name("plain-build").display().to_string();
    let settings = [&*format!("-DCMAKE_CXX_COMPILER={compiler}"), "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"];
    // An explicit `OFF` would disable the patch's unity build too.
    let unity = if is_unity { "-DCMAKE_UNITY_BUILD=ON" } else { "-UCMAKE_UNITY_BUILD" };
    project.run_tool("cmake", &[&["-GNinja", "-S.", "-B", &directory, unity], &settings[..]].concat());
    project.run_tool("ninja", &["-C", &directory]);
    project.run_tool(&format!("{directory}/app"), &[]).split_whitespace().map(str::to_owned).collect()
}

/// Returns the reasons why any fix was revised or rejected, one per line.
fn list_rejections(outcome: &Value) -> String {
    let fixes = outcome["fixes"].as_array().unwrap().iter();
    let reasons = fixes.flat_map(|fix| fix["revisions"].as_array().unwrap().iter().chain([&fix["reason"]]));
    reasons.filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
}

fn create_project(compiler: &str, cmake_body: &str) -> Sandbox {
    let project = Sandbox::new();
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_body));
    use_compiler(&project, compiler);
    project
}

#[test]
fn unity_traps_stay_out_of_their_batch() {
    let header = "#define DEFINE_PICK(type, value) static int pick(type) { return value; }\n\
                  #define DEFINE_COUNTER static int counter;\nDEFINE_COUNTER\ninline int get_limit() { return 3; }\n";
    let sources = [
        ("a", "#include \"limit.h\"\nDEFINE_PICK(int, 1)\nint a() { return pick(0) + ++counter; }"),
        ("b", "int b() { return 0; }"),
        ("c", "int c() { return 0; }"),
        ("overload", "DEFINE_PICK(long, 2)\nint overload() { return pick(0); }"),
        ("macro", "int macro() { return get_limit(); }"),
        ("state", "int state() { return ++counter; }"),
        ("plugin", "extern int plugin_count;\nstatic int plugin = ++plugin_count;"),
    ];
    let main = "int plugin_count, a(), b(), c(), overload(), macro(), state();\n\
                int main() { a(); b(); c(); printf(\"%d %d %d %d\", overload(), macro(), state(), plugin_count); }\n";
    let cmake_body = "add_library(parts a.cpp b.cpp c.cpp overload.cpp macro.cpp state.cpp plugin.cpp)\n\
                      add_executable(app main.cpp)\ntarget_link_libraries(app parts)";
    for compiler in list_installed_programs(&COMPILERS).into_iter().filter(|_| require_tools(&["cmake", "ninja"])) {
        let project = create_project(compiler, cmake_body);
        project.write_file("slow.h", format!("#pragma once\n{SLOW_DECLARATION}{header}"));
        project.write_file("limit.h", "#define get_limit() 4\n");
        project.write_file("main.cpp", format!("{PRINTF}{main}"));
        for (name, text) in sources {
            project.write_file(&format!("{name}.cpp"), format!("#include \"slow.h\"\n{text}\n"));
        }
        assert_eq!(run_program(&project, compiler, true), ["1", "4", "2", "1"], "{compiler}");

        let outcome = run_optimize(&project, &["app", "--kind=unity-build", "--apply"]).assert_success().parse_json();
        let rejections = list_rejections(&outcome);
        for expected in ["overload.cpp", "macro.cpp", "internal variable `counter`", "member that initializes `plugin`"]
        {
            assert!(rejections.contains(expected), "{compiler}: {expected}: {outcome:#}");
        }
        assert_eq!(list_accepted_kinds(&outcome), ["unity-build"], "{outcome:#}");
        assert_eq!(run_program(&project, compiler, false), ["2", "3", "1", "0"], "{compiler}");
    }
}

#[test]
fn includes_with_an_effect_stay() {
    let macros = "#pragma once\nextern int entry_count;\ntemplate <class T> int get_size() { return 0; }\n\
                  #define REGISTER(name) static int name = ++entry_count;\n\
                  #define SET_SIZE(type, size) template <> inline int get_size<type>() { return size; }\n\
                  #define FAST_PATH\n#pragma push_macro(\"FAST_PATH\")\n#undef FAST_PATH\n";
    // Each entry has a name, the header's effect, and the body of a function that returns 1 only with the header.
    let traps = [
        ("registration", "REGISTER(entry)", "return entry_count;"),
        ("specialization", "SET_SIZE(int, 1)", "return get_size<int>();"),
        ("feature", "#pragma pop_macro(\"FAST_PATH\")", "#ifdef FAST_PATH\nreturn 1;\n#endif\nreturn 0;"),
        ("unused", "", "return 1;"),
    ];
    let main = "int entry_count, registration(), specialization(), feature(), unused();\n\
                int main() { printf(\"%d %d %d %d\", registration(), specialization(), feature(), unused()); }\n";
    // Under GCC, a header's share of the parse time is estimated from its size.
    let padding: String = (0..100).map(|index| format!("struct Padding{index} {{ int value; }};\n")).collect();
    // Each header must exceed the minimum saving of 0.1 s in its one unit.
    let slow_declaration = SLOW_DECLARATION.replace("30000", "150000");
    let cmake_body = "add_executable(app main.cpp registration.cpp specialization.cpp feature.cpp unused.cpp)";
    for compiler in list_installed_programs(&COMPILERS).into_iter().filter(|_| require_tools(&["cmake", "ninja"])) {
        let project = create_project(compiler, cmake_body);
        project.write_file("macros.h", macros).write_file("main.cpp", format!("{PRINTF}{main}"));
        let write_sources = |has_include: bool| {
            for (name, effect, body) in traps {
                project.write_file(
                    &format!("with_{name}.h"),
                    format!("#pragma once\n{slow_declaration}{padding}{effect}\n"),
                );
                let include = if has_include { format!("#include \"with_{name}.h\"\n") } else { String::new() };
                project.write_file(
                    &format!("{name}.cpp"),
                    format!("#include \"macros.h\"\n{include}int {name}() {{\n{body}\n}}\n"),
                );
            }
        };
        write_sources(false);
        assert_eq!(run_program(&project, compiler, false), ["0", "0", "0", "1"], "{compiler}");

        write_sources(true);
        let outcome =
            run_optimize(&project, &["app", "--kind=remove-include", "--apply"]).assert_success().parse_json();
        let rejections = list_rejections(&outcome);
        for expected in ["initializer of `entry`", "`get_size<int>()` differs", "`feature()` differs"] {
            assert!(rejections.contains(expected), "{compiler}: {expected}: {outcome:#}");
        }
        assert!(!project.read_file("unused.cpp").contains("unused.h"), "{outcome:#}");
        assert_eq!(run_program(&project, compiler, false), ["1"; 4], "{compiler}");
    }
}

#[test]
fn a_version_from_git_describe_is_the_same_on_both_sides() {
    let Some(clang) = find_clang() else { return };
    let cmake_body = "execute_process(COMMAND git describe --always --dirty WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}\n\
                      OUTPUT_VARIABLE version OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)\n\
                      add_library(parts a.cpp)\ntarget_compile_definitions(parts PRIVATE VERSION=\"${version}\")";
    let project = create_project(clang, cmake_body);
    project.write_file("a.cpp", "const char* version = VERSION;\n").commit_all("Start");
    write_candidate(&project, "CMakeLists.txt", "add_library", "# A comment.\nadd_library");
    // A new modification time alone does not make a file modified.
    project.run_tool("touch", &["-d", "1 hour ago", "CMakeLists.txt"]);
    let outcome = run_optimize(&project, &["parts", "--candidate=candidate.patch"]).assert_success().parse_json();
    assert_eq!(outcome["fixes"][0]["equivalence"], "identical", "{outcome:#}");
}
