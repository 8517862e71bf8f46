//! The pages of `kernel-cost` and `why`, and the Kernels tabs of a report and a comparison.

use super::browser::Browser;
use crate::kernels::changes::profile_before_and_after_an_edit;
use crate::kernels::create_kernel_project;
use crate::support::run_json_report;

const KERNEL_ROWS: &str = ".card:nth-of-type(1) tbody tr .row-name";

#[test]
fn kernel_pages_support_filtering_expansion_and_grouping() {
    let Some(project) = create_kernel_project() else { return };
    profile_before_and_after_an_edit(&project);
    let costs = run_json_report(&project, &["kernel-cost", "--html", "kernels.html"]);
    project.run_cli(&["analyze", "--html", "report.html"]).assert_success();
    project.run_cli(&["why", "fill", "--lines", "--html", "why.html"]).assert_success();
    project.run_cli(&["compare", "old.ckprofile", ".ck-build-analysis/last.ckprofile", "--html", "compare.html"]);
    let Some(mut page) = Browser::open(&project.get_path("kernels.html")) else { return };
    let names: Vec<_> = costs["kernels"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect();
    assert_eq!(page.get_texts(KERNEL_ROWS), names);

    page.load_page(&project.get_path("report.html"));
    page.show_view("kernels");
    page.type_search_query("bf16");
    assert_eq!(page.get_texts(KERNEL_ROWS), ["lib::fill<lib::bf16, 40>"]);
    page.click_element(".row-toggle", "");
    let details = page.get_texts(".details").concat();
    assert!(details.contains("gfx90a") && details.contains("b.cpp"), "{details}");
    let list_groups = |page: &mut Browser| {
        let mut names = page.get_texts(".card:nth-of-type(2) tbody .row-name");
        names.sort();
        names
    };
    assert_eq!(list_groups(&mut page), ["lib::bf16", "lib::half"]);
    page.evaluate_script("{ const select = document.querySelector('select'); select.selectedIndex = 1; select.dispatchEvent(new Event('change')) }");
    assert_eq!(list_groups(&mut page), ["4", "40", "5"]);
    page.click_element(".card:nth-of-type(3) .row-toggle", "");
    assert_eq!(page.get_texts(".card:nth-of-type(3) tr[data-depth='1']").len(), 2);
    assert_eq!(page.evaluate_script("document.documentElement.scrollWidth <= innerWidth"), true);

    page.load_page(&project.get_path("compare.html"));
    page.show_view("kernels");
    assert_eq!(page.get_texts("h2"), ["Added kernels", "Removed kernels", "Grown kernels"]);
    assert_eq!(page.get_texts(".card:last-child .row-name"), ["lib::fill<lib::half, 4>"]);

    page.load_page(&project.get_path("why.html"));
    assert!(page.get_texts("h2").contains(&"Code by source line".to_owned()));
    assert!(page.get_texts("td code").iter().any(|text| text.starts_with("for (int i = 0; i < (N")));
    page.assert_no_errors_or_requests();
}
