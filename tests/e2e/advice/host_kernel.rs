//! `host-kernel-body` advice, whose edits are applied and compiled.

use super::{apply_snippet, run_advise};
use crate::support::{Sandbox, create_sample_project, find_clang, generate_cmake_lists};
use serde_json::Value;

const HIP_FLAGS: &str = "-x hip -nogpuinc -nogpulib -cuid=1 --offload-arch=gfx90a -std=c++17 -Wall -Wextra -Werror";
/// Each evaluation of `spin` takes about 0.3 s.
const PRELUDE: &str = r#"#define __global__ __attribute__((global))
#define __launch_bounds__(count) __attribute__((amdgpu_flat_work_group_size(1, count)))
#define KERNEL __global__
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
constexpr int spin(int seed) { for (int step = 0; step < 120000; ++step) seed = seed % 999 * 7 + 1; return seed; }
template <int N> struct Slow { enum { value = spin(N) }; };
"#;

/// Profiles a HIP unit that includes `kernels` as a header and takes the address of each of `instances`.
fn profile_kernels(kernels: &str, instances: &str) -> Option<Sandbox> {
    let project = create_sample_project()?;
    let cmake_code = format!("add_library(kernels OBJECT a.cpp)\ntarget_compile_options(kernels PRIVATE {HIP_FLAGS})");
    let source = format!("#include \"prelude.hpp\"\n#include \"kernels.hpp\"\n{instances}\n");
    project.write_file("CMakeLists.txt", generate_cmake_lists(&cmake_code)).write_file("a.cpp", source);
    project
        .write_file("prelude.hpp", PRELUDE)
        .write_file("kernels.hpp", kernels)
        .run_cli(&["kernels"])
        .assert_success();
    Some(project)
}

/// Applies the only item, asserts that the object does not change, and returns the item.
fn apply_and_compare_objects(project: &Sandbox) -> Value {
    let compile_object = || {
        project.run_tool(find_clang().unwrap(), &Vec::from_iter(HIP_FLAGS.split(' ').chain(["-c", "a.cpp"])));
        std::fs::read(project.get_path("a.o")).unwrap()
    };
    let [item] = &run_advise(project, "host-kernel-body", &[])[..] else { panic!("expected one item") };
    let original_object = compile_object();
    apply_snippet(project, item);
    assert!(compile_object() == original_object, "the edit changed the object");
    item.clone()
}

#[test]
fn guard_that_admits_the_host_is_tightened_on_its_own_line() {
    let format_kernels = |condition: &str| {
        format!(
            "template <int N>\n__global__ void\n#if 1\n    __launch_bounds__(64)\n#endif\n    fill(int* out)\n{{\n\
             #if({condition}defined(__gfx908__) || \\\n    defined(__gfx90a__))\n    *out = Slow<N>::value;\n\
             #else\n    (void)out;\n#endif\n}}\n"
        )
    };
    let kernels = format_kernels("!defined(__HIP_DEVICE_COMPILE__) || ");
    let Some(project) = profile_kernels(&kernels, "auto kernel = &fill<1>;") else { return };
    let item = apply_and_compare_objects(&project);
    assert_eq!((&item["subject"], &item["location"]), (&"fill".into(), &"kernels.hpp:6".into()));
    assert_eq!(project.read_file("kernels.hpp"), format_kernels(""));
}

#[test]
fn added_guard_uses_every_parameter_and_ends_the_advice() {
    let kernels = "template <int N, class... Rest> KERNEL void add(int* out, char, Rest... rest) {\n\
                   \t*out = (Slow<N>::value + ... + rest);\n}\n\
                   template <int N> __global__ void set(int* out) { *out = Slow<N>::value; }\n\
                   template <int N> __global__ void cheap(int* out) { *out = N; }\n\
                   template <int N> int on_host() { return Slow<N>::value; }\n";
    let instances = "auto a = &add<1, int>; auto b = &set<2>; auto c = &cheap<3>; int d = on_host<4>();";
    let Some(project) = profile_kernels(kernels, instances) else { return };
    assert_eq!(apply_and_compare_objects(&project)["title"], "Keep the bodies of 2 kernels out of the host pass");
    let edited = project.read_file("kernels.hpp");
    assert!(edited.contains("#else\n\t(void)out;\n\t(void)sizeof...(rest);\n#endif\n}"), "{edited}");
    assert!(edited.ends_with(&kernels[kernels.find("template <int N> __global__ void cheap").unwrap()..]), "{edited}");
    project.run_cli(&["kernels"]).assert_success();
    assert_eq!(run_advise(&project, "host-kernel-body", &[]), [] as [Value; 0]);
}

#[test]
fn kernel_without_template_parameters_is_guarded_for_the_templates_that_it_uses() {
    let Some(project) = profile_kernels("", "__global__ void fill(int* out) { *out = Slow<1>::value; }") else {
        return;
    };
    assert_eq!(apply_and_compare_objects(&project)["location"], "a.cpp:3");
}
