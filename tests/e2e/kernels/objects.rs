//! The sizes and registers that are read from objects equal those that `llvm-readelf` and `ptxas -v` print.

use super::*;
use crate::support::{CommandOutput, create_clang_trace};
use regex::Regex;
use std::collections::BTreeMap;

/// `stage` uses shared memory and a stack, and `spill` needs more registers than it may have.
const SOURCE: &str = r#"
template <int N> __global__ void stage(volatile int* out) {
  __shared__ volatile int shared[N];
  volatile int local[N];
  shared[out[0]] = local[out[1]] = out[2];
  out[3] = shared[out[4]] + local[out[5]];
}
template __global__ void stage<24>(volatile int*);
#ifdef __HIP__
__attribute__((amdgpu_num_vgpr(16)))
#endif
__global__ void spill(volatile int* out) {
  int values[40];
#pragma unroll
  for (int i = 0; i < 40; i++) values[i] = out[i];
#pragma unroll
  for (int i = 0; i < 40; i++) out[i] = values[39 - i];
}
"#;

/// Compiles `source` to `a.o` with `command`. Returns the compiler's stderr and the result of `kernel-cost`.
fn compile_and_list(sandbox: &Sandbox, source: &str, command: &[&str]) -> (String, Value) {
    sandbox.write_file("a.cpp", [PRELUDE, source].concat());
    let mut compile = sandbox.create_command(command[0]);
    let output = CommandOutput::from_command(compile.args(&command[1..]).args(["-c", "a.cpp", "-o", "a.o"]));
    sandbox.write_file("a.json", create_clang_trace(1000, []));
    (output.assert_success().stderr, run_json_report(sandbox, &["kernel-cost", "a.json"]))
}

/// Returns the values of `keys` for `arch`, by symbol.
fn list_metrics(costs: &Value, arch: &str, keys: &[&str]) -> BTreeMap<String, Vec<u64>> {
    let read_kernel = |kernel: &Value| {
        let code = find_row(&kernel["architectures"], "arch", arch);
        (kernel["symbol"].as_str().unwrap().to_owned(), keys.iter().map(|&key| code[key].as_u64().unwrap()).collect())
    };
    costs["kernels"].as_array().unwrap().iter().map(read_kernel).collect()
}

fn capture_number(text: &str, pattern: &str) -> u64 {
    Regex::new(pattern).unwrap().captures(text).map_or(0, |captures| captures[1].parse().unwrap())
}

fn find_symbol_size(symbol_table: &str, symbol: &str) -> u64 {
    capture_number(symbol_table, &format!(r"(?m) (\d+) FUNC .* {symbol}$"))
}

#[test]
fn hip_metrics_equal_those_of_llvm_readelf() {
    if !require_tools(&["clang++-19", "clang++-22", "llvm-objcopy-22", "clang-offload-bundler-22", "llvm-readelf-22"]) {
        return;
    }
    let sandbox = Sandbox::new();
    for (compiler, flag) in [
        ("clang++-19", "--offload-arch=gfx1100"),
        ("clang++-19", "--offload-compress"),
        ("clang++-22", "--offload-compress"),
        ("clang++-22", "--offload-new-driver"),
    ] {
        let (_, costs) = compile_and_list(
            &sandbox,
            SOURCE,
            &[&[compiler, flag, "--offload-arch=gfx90a:xnack-"], &HIP_FLAGS[..]].concat(),
        );
        sandbox.run_tool("llvm-objcopy-22", &["--dump-section=.hip_fatbin=bundle", "a.o", "copy.o"]);
        let target = "--targets=hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-";
        sandbox.run_tool(
            "clang-offload-bundler-22",
            &["--unbundle", "--type=o", target, "--input=bundle", "--output=code"],
        );
        let text = sandbox.run_tool("llvm-readelf-22", &["--wide", "--symbols", "--notes", "code"]);
        let fields =
            ["vgpr_count", "sgpr_count", "vgpr_spill_count", "private_segment_fixed_size", "group_segment_fixed_size"];
        let parse_kernel = |block: &str| {
            let symbol = Regex::new(r"\.symbol: +(\w+)\.kd").unwrap().captures(block).unwrap()[1].to_owned();
            let values = fields.iter().map(|field| capture_number(block, &format!(r"\.{field}: +(\d+)")));
            let values = [find_symbol_size(&text, &symbol)].into_iter().chain(values).collect();
            (symbol, values)
        };
        let expected: BTreeMap<String, Vec<u64>> = text.split("- .agpr_count").skip(1).map(parse_kernel).collect();
        assert!(expected["_Z5spillPVi"][3] > 0 && expected["_Z5stageILi24EEvPVi"][5] == 96, "{expected:?}");
        let keys = [
            "code_bytes",
            "register_count",
            "scalar_register_count",
            "spill_count",
            "scratch_bytes",
            "shared_memory_bytes",
        ];
        assert_eq!(list_metrics(&costs, "gfx90a:xnack-", &keys), expected, "{compiler} {flag}");
    }
}

#[test]
fn relocatable_hip_objects_list_their_kernels_without_sizes() {
    if !require_tools(&["clang++-22"]) {
        return;
    }
    for driver in ["--offload-new-driver", "--no-offload-new-driver"] {
        let command = [&["clang++-22", driver, "-fgpu-rdc", "--offload-arch=gfx90a"], &HIP_FLAGS[..]].concat();
        let (_, costs) = compile_and_list(&Sandbox::new(), SOURCE, &command);
        assert_eq!(list_strings(&costs["kernels"], "name"), ["spill", "stage<24>"]);
        assert!(costs["notes"][0].as_str().unwrap().contains("only bitcode"), "{costs}");
    }
}

#[test]
fn cuda_metrics_equal_those_of_ptxas() {
    if !require_tools(&["nvcc", "g++", "clang++-22", "llvm-readelf-22"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let nvcc = "nvcc -ccbin g++ -x cu -Xptxas -v -Xfatbin -compress-all --keep";
    let clang = "clang++-22 -x cuda -O2 -nogpuinc -nogpulib --cuda-path=/none --cuda-feature=+ptx80 -Xcuda-ptxas -v -save-temps";
    for (command, arch) in [
        (format!("{nvcc} -arch=sm_90a"), "sm_90a"),
        (format!("{nvcc} -arch=sm_80 --compress-mode=speed"), "sm_80"),
        (format!("{clang} --cuda-gpu-arch=sm_86"), "sm_86"),
    ] {
        let (log, costs) = compile_and_list(&sandbox, SOURCE, &command.split(' ').collect::<Vec<_>>());
        let cubins = [".cubin", ".o"]
            .map(|suffix| crate::support::list_files_with_suffix(&sandbox, ".", &format!("{arch}{suffix}")));
        let symbol_table = sandbox.run_tool("llvm-readelf-22", &["--wide", "--symbols", &cubins.concat()[0]]);
        let parse_kernel = |block: &str| {
            let symbol = block.split('\'').next().unwrap();
            let patterns = [r"Used (\d+) registers", r"(\d+) bytes stack frame", r"(\d+) bytes smem"];
            let values = patterns.map(|pattern| capture_number(block, pattern));
            (symbol.to_owned(), [&[find_symbol_size(&symbol_table, symbol)], &values[..]].concat())
        };
        let expected: BTreeMap<_, _> = log.split("Compiling entry function '").skip(1).map(parse_kernel).collect();
        assert_eq!(expected.len(), 2, "{log}");
        let keys = ["code_bytes", "register_count", "scratch_bytes", "shared_memory_bytes"];
        assert_eq!(list_metrics(&costs, arch, &keys), expected, "{command}");
    }
}

#[test]
fn shared_memory_of_relocatable_cuda_code_equals_that_of_nvlink() {
    if !require_tools(&["nvcc", "nvlink", "g++"]) {
        return;
    }
    let source = r#"
__shared__ volatile int table[50];
__device__ __noinline__ int helper(int i) { __shared__ volatile int row[7]; row[i] = table[i]; return row[i + 1]; }
__global__ void mixed(int* out) { __shared__ volatile int own[10]; own[*out] = helper(*out); *out = own[1] + table[2]; }
"#;
    let sandbox = Sandbox::new();
    let command = ["nvcc", "-ccbin", "g++", "-x", "cu", "-arch=sm_80", "-rdc=true"];
    let (_, costs) = compile_and_list(&sandbox, &[SOURCE, source].concat(), &command);
    let log = sandbox.run_tool("sh", &["-c", "nvlink -arch=sm_80 -v a.o -o linked.cubin 2>&1"]);
    let parse_kernel = |block: &str| {
        let values = [r"used (\d+) registers", r"(\d+) bytes smem"].map(|pattern| capture_number(block, pattern));
        (block.split('\'').next().unwrap().to_owned(), values.to_vec())
    };
    let expected: BTreeMap<_, _> = log.split("Function properties for '").skip(1).map(parse_kernel).collect();
    assert_eq!([expected["_Z5stageILi24EEvPVi"][1], expected["_Z5mixedPi"][1]], [96, 268]);
    assert_eq!(list_metrics(&costs, "sm_80", &["register_count", "shared_memory_bytes"]), expected);
}

#[test]
fn kernels_that_call_different_functions_are_not_identical() {
    if !require_tools(&["clang++-19"]) {
        return;
    }
    let source = r#"
template <int N> __device__ __attribute__((noinline)) void store(volatile int* out) { *out = N; }
template <int N, int Tag> __global__ void call(volatile int* out) { store<N>(out); }
template __global__ void call<1, 0>(volatile int*);
template __global__ void call<2, 0>(volatile int*);
template __global__ void call<3, 0>(volatile int*);
template __global__ void call<3, 1>(volatile int*);
"#;
    let (_, costs) =
        compile_and_list(&Sandbox::new(), source, &[&["clang++-19", "--offload-arch=gfx90a"], &HIP_FLAGS[..]].concat());
    let sets = costs["identical"].as_array().unwrap().iter().map(|set| set["kernel_indexes"].as_array().unwrap());
    let names = sets.flatten().map(|index| costs["kernels"][index.as_u64().unwrap() as usize].clone());
    assert_eq!(list_strings(&Value::from_iter(names), "name"), ["call<3, 0>", "call<3, 1>"]);
}
