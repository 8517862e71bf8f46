//! The line counts of `summarize-tus`.

use super::*;

#[test]
fn lists_each_generated_unit_once_with_its_code_lines() {
    let sandbox = Sandbox::with_name("headers");
    let source = "# 1 \"/usr/a.h\"\n\n// note\nint a; /* one\ntwo */\n \t\nint b;\n";
    sandbox
        .write_file("build/lib/headers/lib.base/lib/b.cuh.cpp4.ii", source)
        .write_file("build/headers/t/a.h.cu.ii", "int a;");
    sandbox
        .write_file("build/lib/headers/lib.base/lib/b.cuh.compute_80.cpp1.ii", source)
        .write_file("build/other/c.ii", source);
    for threads in ["", "--cloc-processes 3"] {
        run_command_line(&sandbox, &format!("summarize-tus --build-dir build --output-csv new/tus.csv {threads}"))
            .assert_success()
            .assert_stdout_contains("2 row(s)");
        let [a, b] =
            ["build/headers/t/a.h.cu", "build/lib/headers/lib.base/lib/b.cuh"].map(|path| sandbox.get_path(path));
        let (a, b) = (a.display(), b.display());
        let expected = format!(
            "tu_input,transitive_loc,tu_source,preprocessed_tu\r\na.h,1,{a},{a}.ii\r\nlib/b.cuh,3,{b},{b}.cpp4.ii\r\n"
        );
        assert_eq!(sandbox.read_file("new/tus.csv"), expected);
    }
    run_command_line(&sandbox, "summarize-tus --build-dir build/other --output-csv x.csv")
        .assert_exit_code(1)
        .assert_stderr_contains("no preprocessed");
    run_command_line(&sandbox, "summarize-tus --build-dir build")
        .assert_exit_code(2)
        .assert_stderr_contains("--output-csv");
}
