use super::{Variant, compare_variants, list_differences};
use crate::support::require_tools;

/// Renames a device function, and changes its code only where `condition` holds, which is on `architectures[1]`.
fn check_architecture_verdicts(compiler: &[&str], prelude: &str, condition: &str, architectures: [&str; 2]) {
    let generate_source = |helper: &str, value: u32| {
        format!(
            "{prelude}\nstatic __attribute__((device)) int {helper}() {{\n#if {condition}\n  return {value};\n#endif\n  return 7;\n}}\n\
             template <class T> __attribute__((global)) void fill(T* data) {{ *data = {helper}(); }}\n\
             int main(int count, char** arguments) {{ fill<<<1, 1>>>(arguments[count]); }}\n"
        )
    };
    let original = generate_source("get_value", 1);
    let baseline = Variant { files: &[("main.cpp", &original)], sources: &["main.cpp"], flags: &["-g"] };
    let edited = format!("\n{}", generate_source("renamed", 2));
    let verdict = compare_variants(compiler, baseline, Variant { files: &[("main.cpp", &edited)], ..baseline });
    let actual: Vec<_> = verdict.architectures.iter().map(|arch| (&*arch.name, arch.is_changed)).collect();
    assert_eq!(actual, [(architectures[0], false), (architectures[1], true)], "{verdict:?}");
    // A difference in the host's code would be reported first.
    assert!(matches!(&list_differences(&verdict)[..], [line] if line.ends_with(architectures[1])), "{verdict:?}");
}

#[test]
fn hip_device_code_is_compared_per_architecture() {
    let prelude = "struct dim3 { unsigned x, y, z; dim3(unsigned x) : x(x), y(1), z(1) {} };\n\
        extern \"C\" int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void* = 0);\n\
        extern \"C\" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);";
    let compiler = ["clang++-19", "-x", "hip", "-nogpuinc", "-nogpulib", "--offload-arch=gfx90a,gfx942"];
    if require_tools(&["clang++-19", "ld.lld-19"]) {
        check_architecture_verdicts(&compiler, prelude, "defined(__gfx942__)", ["gfx90a", "gfx942"]);
    }
}

#[test]
fn nvcc_device_code_is_compared_per_architecture() {
    let targets = ["-gencode", "arch=compute_80,code=sm_80", "-gencode", "arch=compute_90,code=sm_90"];
    if require_tools(&["nvcc", "g++"]) {
        let compiler = [&["nvcc", "-ccbin", "g++", "-x", "cu", "-O3"], &targets[..]].concat();
        check_architecture_verdicts(&compiler, "", "__CUDA_ARCH__ == 900", ["sm_80", "sm_90"]);
    }
}
