//! `kernel-cost`, kernel changes in `compare`, code size budgets, and `why` on the back end.

mod attribution;
pub mod changes;
mod objects;
mod why;

use crate::support::{Sandbox, generate_cmake_lists, require_tools, run_json_report, use_compiler};
use serde_json::Value;

/// Declares what clang needs to compile HIP or CUDA without a GPU SDK.
pub const PRELUDE: &str = r#"#ifndef __NVCC__
typedef struct dim3 { unsigned x, y, z; } dim3;
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
extern "C" int cudaLaunch(const void*);
extern "C" int cudaSetupArgument(const void*, unsigned long, unsigned long);
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#endif
"#;

/// `fill<T, N>` has `N` unrolled stores, and `T` does not affect its code.
const FILL_HEADER: &str = r#"
namespace lib {
struct half {};
struct bf16 {};
template <class T, int N> __global__ void fill(volatile int* out) {
#pragma unroll
  for (int i = 0; i < N; i++) out[i] = out[i + 1] * i;
}
}
"#;

pub const HIP_FLAGS: [&str; 5] = ["-x", "hip", "-nogpuinc", "-nogpulib", "-O2"];

fn instantiate_fill(argument_lists: &[&str]) -> String {
    let instantiations =
        argument_lists.iter().map(|list| format!("template __global__ void lib::fill<{list}>(volatile int*);\n"));
    format!("#include \"fill.hpp\"\n{}", instantiations.collect::<String>())
}

/// Creates a project whose target `kernels` compiles `a.cpp` and `b.cpp` for gfx90a. Both instantiate
/// `fill<half, 40>`, and `fill<bf16, 40>` has the same code. Returns `None` if a tool is missing.
pub fn create_kernel_project() -> Option<Sandbox> {
    let project = require_tools(&["clang++-19", "cmake", "ninja"]).then(Sandbox::new)?;
    let flags = HIP_FLAGS.join(" ");
    let target = format!(
        "add_library(kernels OBJECT a.cpp b.cpp)\ntarget_compile_options(kernels PRIVATE {flags} --offload-arch=gfx90a)"
    );
    project.write_file("CMakeLists.txt", generate_cmake_lists(&target));
    project.write_file("fill.hpp", [PRELUDE, FILL_HEADER].concat());
    project.write_file("a.cpp", instantiate_fill(&["lib::half, 40", "lib::half, 4"]));
    project.write_file("b.cpp", instantiate_fill(&["lib::half, 40", "lib::bf16, 40", "lib::bf16, 9"]));
    use_compiler(&project, "clang++-19");
    Some(project)
}

/// Returns the sorted values of `key` in the array `rows`.
fn list_strings<'r>(rows: &'r Value, key: &str) -> Vec<&'r str> {
    let mut values: Vec<_> = rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect();
    values.sort_unstable();
    values
}

#[track_caller]
fn find_row<'r>(rows: &'r Value, key: &str, value: &str) -> &'r Value {
    rows.as_array().unwrap().iter().find(|row| row[key] == value).unwrap_or_else(|| panic!("no {value} in {rows}"))
}

fn sum_numbers(rows: &Value, key: &str) -> u64 {
    rows.as_array().unwrap().iter().map(|row| row[key].as_u64().unwrap()).sum()
}

#[test]
fn lists_groups_and_exports_the_kernels_of_a_build() {
    let Some(project) = create_kernel_project() else { return };
    project.run_cli(&["kernels"]).assert_success();
    assert!(project.read_file("build_time_analysis_report.md").contains("## Kernel cost"));
    // The profile alone must be enough.
    std::fs::remove_dir_all(project.get_path(".ck-build-analysis/build")).unwrap();
    let costs = run_json_report(&project, &["kernel-cost", "--group-by", "1"]);
    let kernels = &costs["kernels"];
    let expected = ["bf16, 40", "bf16, 9", "half, 40", "half, 4"].map(|list| format!("lib::fill<lib::{list}>"));
    assert_eq!(list_strings(kernels, "name"), expected);
    let totals: Vec<_> = kernels.as_array().unwrap().iter().map(|row| row["total_us"].as_u64().unwrap()).collect();
    assert!(totals.is_sorted_by(|left, right| left >= right) && totals[3] > 0, "{totals:?}");
    assert_eq!(sum_numbers(kernels, "frontend_us") + sum_numbers(kernels, "backend_us"), costs["kernel_us"]);
    assert!(costs["other_us"].as_u64().unwrap() > 0);

    let list_members = |key: &str| {
        assert_eq!(costs[key].as_array().unwrap().len(), 1, "{key}");
        let indexes = costs[key][0]["kernel_indexes"].as_array().unwrap().iter();
        Value::from_iter(indexes.map(|index| kernels[index.as_u64().unwrap() as usize].clone()))
    };
    assert_eq!(list_strings(&list_members("repeated"), "name"), [&expected[2]]);
    assert_eq!(list_members("repeated")[0]["unit_count"], 2);
    assert_eq!(list_strings(&list_members("identical"), "name"), [&expected[0], &expected[2]]);

    let selected = run_json_report(&project, &["kernel-cost", "BF16"]);
    assert_eq!(list_strings(&selected["kernels"], "name"), expected[..2]);
    let group = find_row(&costs["groupings"][0]["groups"], "name", "lib::bf16");
    assert_eq!(group["total_us"], sum_numbers(&selected["kernels"], "total_us"));
    assert_eq!(group["code_bytes"], selected["selection"]["code_bytes"]);

    let csv = project.run_cli(&["export", "csv", "--table", "kernels", "-o", "-"]).assert_success().stdout;
    let records: Vec<std::collections::BTreeMap<String, String>> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
    let exported_bytes: u64 = records.iter().map(|record| record["code_bytes"].parse().unwrap_or(0)).sum();
    let repeated_bytes = costs["repeated"][0]["redundant_bytes"].as_u64().unwrap();
    assert_eq!((records.len(), exported_bytes), (10, sum_numbers(kernels, "code_bytes") + repeated_bytes));

    for _ in 0..2 {
        let arguments = ["kernel-cost", ".ck-build-analysis/last.ckprofile", "-o", "kernels.md"];
        project.run_cli(&arguments).assert_success().assert_stdout_contains("Kernels with identical machine code");
    }
    project.run_cli(&["kernel-cost", "fil1"]).assert_exit_code(1).assert_stderr_contains("`fill`");
    project.run_cli(&["kernel-cost", "--group-by", "0"]).assert_exit_code(2).assert_stderr_contains("from 1");
}

#[test]
fn explains_why_a_profile_has_no_kernels() {
    let sandbox = Sandbox::new();
    let trace = crate::support::create_clang_trace(1000, []);
    sandbox.write_file("traces/a.cpp.json", &trace);
    sandbox.run_cli(&["kernel-cost", "traces"]).assert_exit_code(1).assert_stderr_contains("has no GPU kernels");
    sandbox.write_file("traces/a.cpp-hip-amdgcn-amd-amdhsa-gfx90a.json", &trace);
    sandbox.run_cli(&["kernel-cost", "traces"]).assert_exit_code(1).assert_stderr_contains("not beside the traces");
    sandbox.write_file("traces/a.cpp.o", [b"__CLANG_OFFLOAD_BUNDLE__".as_slice(), &[0xFF; 12]].concat());
    sandbox.run_cli(&["kernel-cost", "traces"]).assert_exit_code(1).assert_stderr_contains("cannot be read");
    sandbox.run_cli(&["analyze", "traces"]).assert_success();
}
