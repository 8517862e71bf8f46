//! The line after which the advised code belongs, for targets that are not created by a plain command.

use super::{build_and_advise, build_project, create_project, get_code, paste_code};
use serde_json::Value;

const SOURCES: [(&str, &str); 2] = [("a.cpp", ""), ("b.cpp", "")];

/// Returns each item's subject and location, and whether its code tests that the target exists.
fn list_locations(items: &[Value]) -> Vec<(&str, &str, bool)> {
    let describe_item = |item| {
        let get_text = |key: &str| Value::get(item, key).and_then(Value::as_str).unwrap();
        (get_text("subject"), get_text("location"), get_code(item).contains("if(TARGET"))
    };
    let mut locations: Vec<_> = items.iter().map(describe_item).collect();
    locations.sort();
    locations
}

#[test]
fn code_follows_a_target_from_a_variable_a_function_or_a_loop() {
    // The first command is on line 4.
    let commands = "function(add_part name)\n  add_library(${name} a.cpp b.cpp)\nendfunction()\n\
                    add_library(${PROJECT_NAME}_core a.cpp b.cpp)\ntarget_compile_options(sample_core PRIVATE -Wall)\n\n\
                    add_part(wrapped)\n\
                    foreach(suffix x)\n  add_library(loop_${suffix} a.cpp b.cpp)\nendforeach()\n\
                    function(add_named)\n  add_part(computed)\nendfunction()\nadd_named()\ninstall(FILES slow.h TYPE INCLUDE)";
    let Some(project) = create_project(commands, &SOURCES) else { return };
    let items = build_and_advise(&project, "unity-build");
    let expected = [
        ("computed", "CMakeLists.txt:17", true),
        ("loop_x", "CMakeLists.txt:13", true),
        ("sample_core", "CMakeLists.txt:8", false),
        ("wrapped", "CMakeLists.txt:10", true),
    ];
    assert_eq!(list_locations(&items), expected);
    paste_code(&project, &items);
    assert_eq!(build_project(&project, &[]), ["unity_0_cxx.cxx"; 4]);
}

#[test]
fn code_for_a_dependency_goes_into_the_projects_own_file() {
    let commands = "add_subdirectory(third_party/vendored)\nadd_subdirectory(own elsewhere)\ninclude(FetchContent)\n\
                    FetchContent_Declare(fetched URL ${CMAKE_SOURCE_DIR}/upstream)\nFetchContent_MakeAvailable(fetched)";
    let Some(project) = create_project(commands, &[]) else { return };
    for (directory, name) in [("third_party/vendored", "vendored"), ("own", "own"), ("upstream", "fetched")] {
        project.write_file(&format!("{directory}/CMakeLists.txt"), format!("add_library({name} a.cpp b.cpp c.cpp)\n"));
        project.write_file(&format!("{directory}/a.cpp"), "#include <slow.h>\n");
        project.write_file(&format!("{directory}/b.cpp"), "#include <slow.h>\n");
        project.write_file(&format!("{directory}/c.cpp"), "#define _SPECIAL\n#include <stddef.h>\n");
    }
    let items = build_and_advise(&project, "unity-build");
    let expected = [
        ("fetched", "CMakeLists.txt:8", true),
        ("own", "own/CMakeLists.txt:1", false),
        ("vendored", "CMakeLists.txt:4", true),
    ];
    assert_eq!(list_locations(&items), expected);
    paste_code(&project, &items);
    assert_eq!(build_project(&project, &[]), [["c.cpp"; 3], ["unity_0_cxx.cxx"; 3]].concat());
}
