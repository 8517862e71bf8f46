//! The fixes that edit C++ sources: their examples, and revisions after compile errors.

use super::{SLOW_DECLARATION, list_accepted_kinds, run_optimize};
use crate::support::{Sandbox, find_clang, generate_cmake_lists, use_compiler};

#[test]
fn fix_of_each_example_is_accepted_and_gives_the_after_side() {
    let Some(compiler) = find_clang() else { return };
    let project = Sandbox::new();
    project.run_tool("cp", &["-R", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/advice/."), "."]);
    use_compiler(&project, compiler);
    for (kind, file) in
        [("host-kernel-body", "fill.hpp"), ("remove-include", "options.hpp"), ("extern-template", "median.hpp")]
    {
        let target = format!("{kind}-before");
        let arguments = [&target, "--kind", kind, "--apply", "--time-limit=1h", "-DWITH_HIP=ON"];
        let outcome = run_optimize(&project, &arguments).assert_success().parse_json();
        assert_eq!(list_accepted_kinds(&outcome), [kind], "{outcome}");
        let [edited, expected] = ["before", "after"].map(|side| project.read_file(&format!("{kind}/{side}/{file}")));
        assert_eq!(edited, expected);
    }
}

#[test]
fn include_is_added_where_compile_errors_show_a_use() {
    let Some(compiler) = find_clang() else { return };
    let project = Sandbox::new();
    use_compiler(&project, compiler);
    let targets = "add_library(parts a.cpp b.cpp c.cpp pasted.cpp)\nadd_library(outside outside.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(targets));
    project.write_file("slow.h", format!("#pragma once\n{SLOW_DECLARATION}int get_base();\n"));
    project.write_file("api.h", "#pragma once\r\n#include \"slow.h\"\r\nint get_id();\r\n");
    // No prediction sees a pasted name, or a unit that is not in the profile.
    let calls = [("a", "get_id"), ("b", "get_id"), ("c", "get_id"), ("pasted", "GET(base)"), ("outside", "get_base")];
    for (name, function) in calls {
        let source = format!(
            "#include \"api.h\"\r\n#define GET(x) get_##x\r\nint {name}() {{ return get_id() + {function}(); }}\r\n"
        );
        project.write_file(&format!("{name}.cpp"), source);
    }
    let outcome = run_optimize(&project, &["parts", "--kind=remove-include", "--apply", "--time-limit=1h"])
        .assert_success()
        .parse_json();
    assert_eq!(list_accepted_kinds(&outcome), ["remove-include"], "{outcome}");
    assert_eq!(project.read_file("api.h"), "#pragma once\r\nint get_id();\r\n");
    let has_include = |(name, _)| {
        project.read_file(&format!("{name}.cpp")).starts_with("#include \"api.h\"\r\n#include \"slow.h\"\r\n")
    };
    assert_eq!(calls.map(has_include), [false, false, false, true, true]);
}
