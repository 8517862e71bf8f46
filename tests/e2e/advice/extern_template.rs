//! The edits of `extern-template` advice, which are applied, compiled and linked.

use super::{apply_snippet, run_advise};
use crate::support::{Sandbox, create_sample_project, generate_cmake_lists};
use serde_json::Value;

/// Each instantiation of `solve` or `Box::get` takes about 0.1 s.
const TEMPLATES: &str = "#ifndef LIB_H
#define LIB_H
namespace lib {
constexpr int spin(int seed) { for (int step = 0; step < 100000; ++step) seed = seed % 999 * 7 + 1; return seed; }
template <class T> INLINE int solve(const T& value, int = 0) { constexpr int n = spin(sizeof value); return n; }
template <class T> struct Box { int get(); };
template <class T> int Box<T>::get() { constexpr int n = spin(sizeof(T)); return n; }
}
#endif  // LIB_H
";

/// Profiles a program with four units that include `row.h`, which includes `lib.h`, and evaluate `expression`.
fn profile_users(specifier: &str, expression: &str) -> Option<Sandbox> {
    let project = create_sample_project()?;
    let cmake_code = "set(CMAKE_CXX_STANDARD 17)\nadd_compile_options(-Wall -Werror)\nadd_executable(app a.cpp b.cpp c.cpp main.cpp)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_code));
    project.write_file("lib.h", TEMPLATES.replace("INLINE ", specifier));
    project.write_file("row.h", "#pragma once\n#include \"lib.h\"\nstruct Row { int id; };\n");
    for name in ["a", "b", "c", "main"] {
        project.write_file(
            &format!("{name}.cpp"),
            format!("#include \"row.h\"\nint {name}() {{ return {expression}; }}\n"),
        );
    }
    project.run_cli(&["app"]).assert_success();
    Some(project)
}

#[test]
fn declaration_goes_in_a_header_that_sees_the_arguments_and_the_program_links() {
    for (expression, header, expected_end) in [
        (
            "lib::solve(Row{})",
            "row.h",
            "};\n\nnamespace lib {\nextern template int solve<Row>(const Row&, int);\n}  // namespace lib\n",
        ),
        ("lib::Box<long>().get()", "lib.h", "}\n\nextern template struct lib::Box<long>;\n#endif  // LIB_H\n"),
        ("lib::solve<int*>(nullptr)", "lib.h", "decltype(lib::solve<int *>) lib::solve<int *>;\n#endif  // LIB_H\n"),
    ] {
        let Some(project) = profile_users("", expression) else { return };
        apply_snippet(&project, &run_advise(&project, "extern-template", &[])[0]);
        assert!(project.read_file(header).ends_with(expected_end), "{}", project.read_file(header));
        project.run_cli(&["app"]).assert_success();
        assert_eq!(run_advise(&project, "extern-template", &[]), [] as [Value; 0]);
    }
}

#[test]
fn inline_function_gets_no_advice() {
    let Some(project) = profile_users("inline ", "lib::solve(1)") else { return };
    assert_eq!(run_advise(&project, "extern-template", &[]), [] as [Value; 0]);
}
