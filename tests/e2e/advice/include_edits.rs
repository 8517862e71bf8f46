//! The edits of `remove-include` advice, which are applied and compiled.

use super::{apply_snippet, run_advise};
use crate::support::{Sandbox, create_sample_project, generate_cmake_lists};
use serde_json::Value;

/// Takes about 0.3 s to parse. The last declaration keeps the evaluation inside the header's span.
const SLOW_CODE: &str =
    "constexpr int spin(int seed) { for (int step = 0; step < 120000; ++step) seed = seed % 999 * 7 + 1; return seed; }
static_assert(spin(1) > 0, \"\");\nint after_spin();\n";

/// Profiles a library of the `.cpp` files among `files`. `SLOW` in a file stands for [`SLOW_CODE`].
fn profile_files(files: &[(&str, &str)]) -> Option<Sandbox> {
    let project = create_sample_project()?;
    let sources = Vec::from_iter(files.iter().map(|(name, _)| *name).filter(|name| name.ends_with(".cpp"))).join(" ");
    let cmake_code = format!(
        "set(CMAKE_CXX_STANDARD 17)\ninclude_directories(include)\ninclude_directories(SYSTEM _deps/include)\nadd_library(lib {sources})"
    );
    project.write_file("CMakeLists.txt", generate_cmake_lists(&cmake_code));
    for (name, text) in files {
        project.write_file(name, text.replace("SLOW", SLOW_CODE));
    }
    project.run_cli(&["lib"]).assert_success();
    Some(project)
}

/// Applies the only item, asserts that the project still builds, and returns the item.
fn apply_only_item(project: &Sandbox) -> Value {
    let items = run_advise(project, "remove-include", &[]);
    assert_eq!(items.len(), 1, "{items:?}");
    apply_snippet(project, &items[0]);
    project.run_cli(&["lib"]).assert_success();
    items[0].clone()
}

#[test]
fn users_get_includes_and_the_header_gets_a_forward_declaration() {
    let Some(project) = profile_files(&[
        ("include/ui/color.h", "#pragma once\nenum Color { Red };\n"),
        (
            "include/ui/widget.h",
            "#pragma once\n#include \"ui/color.h\"\nSLOWnamespace ui {\nstruct Widget { int id; };\n}\n",
        ),
        (
            "include/ui/api.h",
            "#pragma once\n\n#include \"ui/widget.h\"\n\nnamespace ui {\n\nWidget& find();\nint count();\n}\n",
        ),
        ("plain.cpp", "#include \"ui/api.h\"\nint plain() { return ui::count(); }\n"),
        ("member.cpp", "#include \"ui/api.h\"\nint member() { return ui::find().id; }\n"),
        ("paint.cpp", "#include \"ui/api.h\"\nint paint() { return ui::count() + Red; }\n"),
    ]) else {
        return;
    };
    let item = apply_only_item(&project);
    assert_eq!(item["title"], "Stop including `ui/widget.h` from the public header `api.h`");
    assert_eq!(item["location"], "include/ui/api.h:3");
    assert_eq!(
        project.read_file("include/ui/api.h"),
        "#pragma once\n\nnamespace ui {\n\nstruct Widget;\n\nWidget& find();\nint count();\n}\n"
    );
    let second_lines =
        ["plain.cpp", "member.cpp", "paint.cpp"].map(|name| project.read_file(name).lines().nth(1).unwrap().to_owned());
    assert_eq!(
        second_lines,
        ["int plain() { return ui::count(); }", "#include \"ui/widget.h\"", "#include \"ui/color.h\""]
    );
}

#[test]
fn umbrella_header_is_narrowed_in_a_source() {
    let Some(project) = profile_files(&[
        (
            "_deps/include/alg/alg.h",
            "#pragma once\n#include <alg/scan.h>\n#include <alg/sort.h>\n#include <alg/sum.h>\n",
        ),
        ("_deps/include/alg/scan.h", "#pragma once\nnamespace alg { struct Scan {}; }\n"),
        ("_deps/include/alg/sort.h", "#pragma once\nSLOW"),
        ("_deps/include/alg/sum.h", "#pragma once\n#include <alg/detail/sum.h>\n"),
        ("_deps/include/alg/detail/sum.h", "#pragma once\nnamespace alg { struct Sum {}; }\n"),
        ("total.cpp", "#include <alg/alg.h>\nalg::Sum total;\n"),
    ]) else {
        return;
    };
    assert_eq!(apply_only_item(&project)["title"], "Include `alg/sum.h` instead of `alg/alg.h` in `total.cpp`");
    assert_eq!(project.read_file("total.cpp"), "#include <alg/sum.h>\nalg::Sum total;\n");
}

#[test]
fn own_conditional_marked_and_registering_includes_stay() {
    let Some(project) = profile_files(&[
        ("own.h", "#pragma once\nSLOW"),
        ("registry.h", "#pragma once\nSLOWint add();\nstatic int token = add();\n"),
        ("own.cpp", "#include \"own.h\"\n"),
        ("conditional.cpp", "#ifdef __cplusplus\n#include \"own.h\"\n#endif\n"),
        ("marked.cpp", "#include \"own.h\"  // IWYU pragma: keep\n"),
        ("registered.cpp", "#include \"registry.h\"\n"),
        ("unused.cpp", "#include \"own.h\"\nint unused;\n"),
    ]) else {
        return;
    };
    assert_eq!(apply_only_item(&project)["title"], "Stop including `own.h` from `unused.cpp`");
}

#[test]
fn estimated_header_times_of_gcc_give_an_edit() {
    if !crate::support::require_tools(&["g++", "cmake", "ninja"]) {
        return;
    }
    let project = Sandbox::new();
    crate::support::use_compiler(&project, "g++");
    project.write_file("CMakeLists.txt", generate_cmake_lists("add_library(lib a.cpp b.cpp)"));
    project.write_file("app.h", "#pragma once\n#include <regex>\nint measure(const std::string& text);\n");
    for name in ["a", "b"] {
        project.write_file(
            &format!("{name}.cpp"),
            format!("#include \"app.h\"\nint {name}() {{ return measure(\"\"); }}\n"),
        );
    }
    project.run_cli(&["lib"]).assert_success();
    assert_eq!(apply_only_item(&project)["title"], "Include `string` instead of `regex` in `app.h`");
}
