//! `duplicate-compile` advice, and a precompiled header that several executables share.

use super::{build_and_advise, build_project, create_project, get_code, paste_code};

#[test]
fn targets_from_a_function_share_an_object_library_unless_a_tested_macro_differs() {
    let commands = "function(add_tool name)\n  add_executable(${name} main.cpp util.cpp)\n\
                    target_compile_definitions(${name} PRIVATE NAME=${name} LEVEL=2)\nendfunction()\nadd_tool(one)\nadd_tool(two)";
    let sources = [
        ("main.cpp", "int util();\nint main() { int NAME = util(); return NAME; }"),
        ("util.cpp", "int util() { return LEVEL; }"),
    ];
    let Some(project) = create_project(commands, &sources) else { return };
    let items = build_and_advise(&project, "duplicate-compile");
    assert_eq!(items[0]["title"], "Compile 1 source once, in `util_objects`, instead of 2 times");
    paste_code(&project, &items);
    assert_eq!(build_project(&project, &[]), ["main.cpp", "main.cpp", "util.cpp"]);
}

#[test]
fn executables_with_the_same_flags_share_one_precompiled_header() {
    let commands = "foreach(name a b c d)\n  add_executable(test_${name} ${name}.cpp)\nendforeach()\n\
                    add_executable(other a.cpp)\ntarget_compile_options(other PRIVATE -O1)";
    let sources = ["a.cpp", "b.cpp", "c.cpp", "d.cpp"].map(|path| (path, "int main() {}"));
    let Some(project) = create_project(commands, &sources) else { return };
    let items = build_and_advise(&project, "precompiled-header");
    assert!(items.len() == 1 && !get_code(&items[0]).contains("other"), "{items:?}");
    paste_code(&project, &items);
    assert_eq!(build_project(&project, &[]), ["a.cpp", "a.cpp", "b.cpp", "c.cpp", "cmake_pch.hxx.cxx", "d.cpp"]);
    let units = crate::support::open_last_profile(&project).units;
    assert_eq!(units.iter().filter(|unit| unit.command.contains(&"-include-pch".into())).count(), 4);
}
