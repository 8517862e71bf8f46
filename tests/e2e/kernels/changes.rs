//! Kernel changes in comparisons, and budgets on code size.

use super::*;

/// Saves `old.ckprofile`, then removes `fill<bf16, 9>`, adds `fill<half, 5>`, and grows `fill<half, 4>`.
pub fn profile_before_and_after_an_edit(project: &Sandbox) {
    project.run_cli(&["kernels"]).assert_success();
    std::fs::copy(project.get_path(".ck-build-analysis/last.ckprofile"), project.get_path("old.ckprofile")).unwrap();
    project.write_file("fill.hpp", project.read_file("fill.hpp").replace("i < N;", "i < (N == 4 ? 30 : N);"));
    project.write_file("b.cpp", instantiate_fill(&["lib::half, 40", "lib::bf16, 40", "lib::half, 5"]));
    project.run_cli(&["kernels"]).assert_success();
}

#[test]
fn compare_lists_added_removed_and_grown_kernels_and_budgets_limit_code_size() {
    let Some(project) = create_kernel_project() else { return };
    profile_before_and_after_an_edit(&project);
    let compare = ["compare", "old.ckprofile", ".ck-build-analysis/last.ckprofile"];
    let changes = &project.run_cli(&[&compare[..], &["--json", "-"]].concat()).parse_json()["kernels"];
    let names = ["added", "removed", "grown", "shrunk"].map(|key| list_strings(&changes[key], "name").join(" "));
    assert_eq!(names, ["lib::fill<lib::half, 5>", "lib::fill<lib::bf16, 9>", "lib::fill<lib::half, 4>", ""]);
    project.run_cli(&compare).assert_stdout_contains("Grown kernels").assert_stdout_contains("Removed kernels");

    let kernels = &run_json_report(&project, &["kernel-cost"])["kernels"];
    let get_size =
        |list: &str| find_row(kernels, "name", &format!("lib::fill<lib::{list}>"))["code_bytes"].as_u64().unwrap();
    assert_eq!(changes["grown"][0]["code_bytes"][1], get_size("half, 4"));
    let (largest_bytes, total_bytes) =
        (get_size("half, 40"), sum_numbers(kernels, "code_bytes") + get_size("half, 40"));
    let list_violations = |margin_bytes: u64| {
        let (code_size, kernel_size) = (total_bytes - margin_bytes, largest_bytes - margin_bytes);
        let budgets =
            format!("[budgets]\ntarget.code_size = '{code_size} B'\nunits.'a.cpp'.kernel_size = '{kernel_size} B'\n");
        project.write_file("ck-build-analysis.toml", budgets);
        let violations = project.run_cli(&[&compare[..], &["--json", "-"]].concat()).parse_json()["over_budget"].take();
        violations
            .as_array()
            .unwrap()
            .iter()
            .map(|row| format!("{} {}", row["measure"], row["value"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(list_violations(0), [""; 0]);
    assert_eq!(
        list_violations(1),
        [format!("\"code_bytes\" {total_bytes}"), format!("\"kernel_bytes\" {largest_bytes}")]
    );
}
