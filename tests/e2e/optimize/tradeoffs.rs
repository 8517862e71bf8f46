//! The trade-offs, with a compiler wrapper that spends CPU time for particular flags.

use super::*;
use crate::support::{require_tools, write_script};

fn list_tradeoffs(outcome: &Value) -> Vec<String> {
    let describe_tradeoff = |tradeoff: &Value| {
        assert!(tradeoff["after_us"].as_u64() < tradeoff["before_us"].as_u64(), "{tradeoff}");
        let keys = ["kind", "removed_flags", "added_flags", "sample"];
        keys.map(|key| tradeoff[key].to_string().replace('"', "")).join(" ")
    };
    outcome["tradeoffs"].as_array().unwrap().iter().map(describe_tradeoff).collect()
}

#[test]
fn expensive_flags_and_a_faster_linker_are_listed_and_not_patched() {
    let Some(clang) = find_clang().filter(|_| require_tools(&["ld.gold"])) else { return };
    let project = Sandbox::new();
    // Only the project's own steps are slow, so that CMake's test compiles stay fast.
    // The cost of -fno-common models noise, which a shared core removes.
    let wrapper = format!(
        "spin() {{ count=0; while [ $count -lt 200000 ]; do count=$((count + 1)); done; }}\n\
         case \"$*\" in *main.cpp*)\n\
           case \"$*\" in *-fwrapv*' -c '*) spin;; esac\n\
           case \"$*\" in *-fno-common*' -c '*) [ $(nproc) = 1 ] || spin;; esac\n\
           case \" $*\" in *' -g '*' -c '*) spin;; esac\n\
           case \"$*\" in *' -c '* | *-fuse-ld=gold*) ;; *) spin; spin;; esac\n\
         esac\nexec {clang} \"$@\""
    );
    use_compiler(&project, &write_script(&project, "wrapper++", &wrapper));
    let cmake_body = "add_executable(app main.cpp)\ntarget_compile_options(app PRIVATE -g -fwrapv -fno-common)";
    project.write_file("CMakeLists.txt", generate_cmake_lists(cmake_body)).write_file("main.cpp", "int main() {}\n");

    let outcome = run_optimize(&project, &["app", "--time-limit=10m"]).assert_success().parse_json();
    let tradeoffs = list_tradeoffs(&outcome);
    for expected in ["flag [-fwrapv] [] main.cpp", "debug-info [-g] [-g1] main.cpp", "linker [] [-fuse-ld=gold] app"] {
        assert!(tradeoffs.iter().any(|tradeoff| tradeoff == expected), "{expected}: {tradeoffs:#?}");
    }
    assert!(!tradeoffs.iter().any(|tradeoff| tradeoff.contains("-fno-common")), "{tradeoffs:#?}");
    assert_eq!(outcome["patch"], Value::Null);
}
