//! A git repository whose compile time a test controls through a number of template instantiations.

use super::sandbox::Sandbox;
use super::tools::find_clang;

/// Commits a project whose target `app` has the units `grid.cpp` and `other.cpp`. Returns `None` if a tool is missing.
pub fn create_slot_project() -> Option<Sandbox> {
    let (clang, sandbox) = (find_clang()?, Sandbox::with_name("my project"));
    let cmake_lists = "cmake_minimum_required(VERSION 3.16)\nset(CMAKE_CXX_COMPILER_FORCED ON)\nproject(p CXX)\n\
                 add_library(app OBJECT grid.cpp other.cpp)\n";
    sandbox.write_file("CMakeLists.txt", cmake_lists).write_file("other.cpp", "int other() { return 1; }\n");
    sandbox.write_file("ck-build-analysis.toml", format!("[build]\ncompiler = '{clang}'\n"));
    set_slot_count(&sandbox, 10);
    sandbox.commit_all("Start");
    Some(sandbox)
}

/// Writes a `grid.cpp` that instantiates the template `Slot` `slot_count` times.
pub fn set_slot_count(sandbox: &Sandbox, slot_count: u32) {
    let uses: String =
        (0..slot_count).map(|slot| format!("static_assert(sizeof(Slot<{slot}>) > 0, \"\");\n")).collect();
    sandbox.write_file(
        "grid.cpp",
        format!("template <int N> struct Slot {{ int a, b[N + 1]; int f(); long g(int); }};\n{uses}"),
    );
}
