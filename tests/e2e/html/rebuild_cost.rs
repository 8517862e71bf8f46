//! The Rebuild cost view, in its own page and in a profile's page.

use super::browser::Browser;
use crate::rebuild_cost::create_project;
use crate::support::find_clang;

fn list_row_names(page: &mut Browser, card_index: usize) -> Vec<String> {
    page.get_texts(&format!(".view > .card:nth-of-type({card_index}) tbody .row-name"))
}

#[test]
fn rebuild_view_sorts_filters_and_shows_a_diff() {
    let Some(project) = find_clang().map(create_project) else { return };
    project.write_file("shared.h", "int get_other();\n").commit_all("Edit a header");
    project.run_cli(&["core_test", "--html", "report.html"]).assert_success();
    let Some(mut page) = Browser::open(&project.get_path("report.html")) else { return };
    page.show_view("rebuild");
    assert_eq!(list_row_names(&mut page, 1)[0], "shared.h");
    page.click_element("th button", "File");
    assert_eq!(list_row_names(&mut page, 1)[1..], ["common.h", "detail.h", "shared.h"]);
    page.type_search_query("detail");
    assert_eq!(list_row_names(&mut page, 1), ["detail.h"]);
    assert_eq!(list_row_names(&mut page, 2), ["common.h", "common.h"]);

    project.write_file("b.cpp", "");
    project.run_cli(&["rebuild-cost", "--diff", "HEAD", "--html", "diff.html"]).assert_success();
    page.load_page(&project.get_path("diff.html"));
    assert_eq!(list_row_names(&mut page, 1), ["b.cpp"]);
    assert_eq!(page.get_texts(".columns tbody .row-name"), ["core", "core_test", "core-works"]);
    page.assert_no_errors_or_requests();
}
