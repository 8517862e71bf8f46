//! Traces of SYCL, Objective-C and the MSVC target.

use super::analyze_path;
use crate::support::{Sandbox, create_clang_trace, create_span, find_clang, list_passes};

/// Compiles `source` for `target`, and returns the sorted names of its back-end functions.
fn list_function_names(file_name: &str, target: &str, source: &str) -> Option<Vec<String>> {
    let (sandbox, clang) = (Sandbox::new(), find_clang()?);
    sandbox.write_file(file_name, source);
    let flags = ["-ftime-trace", "-ftime-trace-granularity=0", "-c", "-o", "out.o"];
    sandbox.run_tool(clang, &[&["-target", target, file_name], &flags[..]].concat());
    let report = analyze_path(&sandbox, "out.json");
    let functions = report["functions"].as_array().unwrap().iter();
    let mut names: Vec<String> = functions.map(|function| function["name"].as_str().unwrap().to_owned()).collect();
    names.sort();
    Some(names)
}

#[test]
fn sycl_device_traces_are_passes_of_their_unit() {
    let sandbox = Sandbox::new();
    for suffix in ["", "-sycl-spirv64-unknown-unknown", "-sycl-nvptx64-nvidia-cuda-sm_80"] {
        let trace = create_clang_trace(5000, [create_span("Frontend", "", 10, 4000)]);
        sandbox.write_file(&format!("traces/saxpy{suffix}.json"), trace);
    }
    assert_eq!(list_passes(&analyze_path(&sandbox, "traces")), ["saxpy host", "saxpy sm_80", "saxpy spirv64"]);
}

#[test]
fn objective_c_methods_are_functions() {
    let source = "__attribute__((objc_root_class)) @interface Queue @end\n@implementation Queue\n\
                  + (int)getLimit { return 4; }\n- (int)push:(int)value at:(int)index { return value + index; }\n@end\n";
    let Some(names) = list_function_names("queue.mm", "arm64-apple-macos13", source) else { return };
    assert_eq!(names, ["+[Queue getLimit]", "-[Queue push:at:]"]);
}

#[test]
fn demangles_msvc_names() {
    let source = "namespace io { struct File { int read(char*, long); }; int File::read(char*, long) { return 0; }\n\
                  template <class T> T scale(T value) { return value; } template float scale(float); }\n";
    let Some(names) = list_function_names("file.cpp", "x86_64-pc-windows-msvc", source) else { return };
    assert_eq!(names, ["io::File::read(char*, long)", "io::scale<float>(float)"]);
}
