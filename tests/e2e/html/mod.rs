//! Tests the HTML pages in a real browser.

mod browser;
mod format;
mod kernels;
mod rebuild_cost;

use crate::support::synthetic_build::{self, SECOND_US};
use crate::support::{Sandbox, create_clang_trace, create_span};
use browser::Browser;
use ck_build_analysis::testing::{History, Metric, NightlyRun, RunMetrics};
use ck_build_profile::profile::{Link, LinkJob, NamedTime};
use serde_json::json;

const VIEWS: [&str; 8] = ["overview", "flame", "timeline", "units", "templates", "headers", "backend", "links"];
const ROW_NAME_SELECTOR: &str = ".view > .card:first-child tbody .row-name code";

#[test]
fn report_page_supports_zoom_search_sorting_and_expansion() {
    let sandbox = synthetic_build::create_profile(|_| {});
    sandbox
        .run_cli(&["analyze", synthetic_build::PROFILE_PATH, "--html", "r.html"])
        .assert_success()
        .assert_stdout_contains("Report: r.html");
    let Some(mut page) = Browser::open(&sandbox.get_path("r.html")) else { return };
    assert_eq!(
        page.get_texts(".metric strong"),
        ["43.0 s", "42.0 s", "35.0 s", "11.0 s", "17.0 s", "2.00 s", "81.0%", "7.0 GiB"]
    );
    assert!(!page.get_texts(".advice").is_empty() && page.get_texts(".title .note")[0].contains("gfx"));
    check_flame_graph(&mut page);
    check_tables(&mut page);
    check_timeline(&mut page);

    let get_background = |page: &mut Browser| page.evaluate_script("getComputedStyle(document.body).backgroundColor");
    let light_background = get_background(&mut page);
    page.call_method(
        "Emulation.setEmulatedMedia",
        json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}),
    );
    assert_ne!(get_background(&mut page), light_background);
    page.click_element(".theme", "");
    assert_eq!(get_background(&mut page), light_background);
    for view in VIEWS {
        page.show_view(view);
        assert_eq!(
            page.evaluate_script("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "{view} is too wide"
        );
    }
    page.assert_no_errors_or_requests();
}

#[test]
fn report_page_shows_links_and_the_predicted_build() {
    let sandbox = synthetic_build::create_profile(|profile| {
        let create_items = |name: &str| vec![NamedTime { name: name.into(), us: SECOND_US }];
        let (phases, modules, functions) = (create_items("LTO"), create_items("<b>.o"), create_items("_Z3runv"));
        let job =
            LinkJob { arch: "host".into(), traced_us: SECOND_US, backend_us: SECOND_US, phases, modules, functions };
        profile.links = vec![Link { output: "app".into(), wall_us: 2 * SECOND_US, usage: None, jobs: vec![job] }];
    });
    sandbox.run_cli(&["analyze", synthetic_build::PROFILE_PATH, "-j", "1", "--html", "r.html"]).assert_success();
    let Some(mut page) = Browser::open(&sandbox.get_path("r.html")) else { return };
    let cells = page.get_texts(".columns > div:last-child .card:first-child td");
    assert_eq!(cells, ["-j 1", "7.0 GiB", "45.0 s", "-j 2", "9.0 GiB", "43.0 s"]);
    page.show_view("links");
    assert_eq!(page.get_texts(".row-name"), ["app", "run()", "LTO", "<b>.o"]);
    page.assert_no_errors_or_requests();
}

fn check_flame_graph(page: &mut Browser) {
    let get_width = |page: &mut Browser, name: &str| {
        let frame = format!("document.querySelector('.frame[aria-label^=\"{name},\"]')");
        page.evaluate_script(&format!("Math.round(parseFloat({frame}?.style.width ?? 0))"))
    };
    page.show_view("flame");
    // `run` takes 9 s of the 35 s.
    assert_eq!(get_width(page, "run"), 26);
    page.click_element(".frame", "run");
    assert_eq!([get_width(page, "run"), get_width(page, "lib::Seq"), get_width(page, "Box")], [100, 67, 0]);
    page.press_key("ArrowDown");
    page.press_key("Enter");
    assert_eq!(get_width(page, "lib::Seq"), 100);
    page.press_key("Escape");
    page.type_search_query("seq");
    assert_eq!(page.get_texts(".frame.match"), ["lib::Seq"]);
    assert_eq!(page.get_texts(".match-summary"), ["Matches: at least 6.00 s, 17.1% of this view"]);
}

fn check_tables(page: &mut Browser) {
    page.show_view("templates");
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), ["lib::Seq", "run", "Box"]);
    page.click_element("th button", "Total");
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), ["run", "lib::Seq", "Box"]);
    page.press_key("Enter");
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), ["Box", "lib::Seq", "run"]);
    page.type_search_query("seq");
    page.click_element("button.row-toggle", "");
    page.click_element("tr[data-depth='1'] button.row-toggle", "");
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), ["lib::Seq", "lib::Seq<>", "lib::Seq<1>", "lib::Seq<2>"]);
    page.click_element("button.row-toggle", "");
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), ["lib::Seq"]);

    // A link filters the table to one family, whose rows can still be expanded.
    page.evaluate_script("location.hash = 'templates/Box'");
    page.wait_until("document.querySelector('input[type=search]').value === 'Box'");
    page.click_element("tr[data-depth='1'] button.row-toggle", "");
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), ["Box", "Box<>", "Box<int>"]);

    page.show_view("headers");
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), ["/src/outer.h"]);
    page.type_search_query("inner");
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), ["/src/outer.h", "/src/inner.h"]);
}

fn check_timeline(page: &mut Browser) {
    page.show_view("timeline");
    assert_eq!(page.get_texts(".step.critical"), ["config.h", "gemm.hip", "app"]);
    assert!(page.get_texts(".area-chart.memory")[0].contains("up to 9.0 GiB; the machine has 8.0 GiB"));
    page.click_element("button[aria-label='Zoom in']", "");
    assert_eq!(
        page.evaluate_script(
            "{ const view = document.querySelector('.viewport'); Math.round(view.scrollWidth / view.clientWidth) }"
        ),
        2
    );
    page.click_element(".step", "gemm.hip");
    page.wait_for_view("units");
    assert_eq!(page.get_texts(".details p b"), ["host", "gfx90a", "gfx942"]);
    assert_eq!(page.get_texts(".details .flame").len(), 3);
}

#[test]
fn escapes_names_and_expands_long_ones() {
    let markup = "</script><img src=x onerror=alert(1)><!--";
    let arguments = (0..40).map(|index| format!("Argument{index}")).collect::<Vec<_>>().join(", ");
    let long_name = format!("Box<Inner<{arguments}>, Text<\"{markup}\">>");
    let header = format!("/src{markup}.h");
    let sandbox = Sandbox::new();
    let spans = [
        create_span("InstantiateClass", &long_name, 0, SECOND_US),
        create_span("Source", &header, SECOND_US, SECOND_US),
    ];
    sandbox.write_file("<img src=y>/a.cpp.json", create_clang_trace(2 * SECOND_US, spans));
    sandbox.run_cli(&["analyze", "<img src=y>", "--html", "r.html"]).assert_success();
    let Some(mut page) = Browser::open(&sandbox.get_path("r.html")) else { return };
    assert_eq!(page.get_texts("h1"), ["<img src=y>"]);
    page.show_view("headers");
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), [header]);
    page.show_view("templates");
    page.click_element("button.row-toggle", "");
    page.click_element("tr[data-depth='1'] button.row-toggle", "");
    let is_last_argument_visible =
        |page: &mut Browser| page.get_texts(ROW_NAME_SELECTOR).concat().contains("Argument39");
    assert!(!is_last_argument_visible(&mut page));
    page.click_element(".name-toggle", "expand");
    if !is_last_argument_visible(&mut page) {
        page.click_element(".name-toggle", "…");
    }
    assert!(is_last_argument_visible(&mut page) && page.get_texts(ROW_NAME_SELECTOR).concat().contains("</script>"));
    page.click_element(".name > .name-toggle", "collapse");
    assert!(!is_last_argument_visible(&mut page));
    for view in VIEWS.into_iter().filter(|view| !["timeline", "links"].contains(view)) {
        page.show_view(view);
        assert_eq!(page.evaluate_script("document.images.length"), 0);
    }
    page.assert_no_errors_or_requests();
}

#[test]
fn comparison_page_shows_the_slower_unit_and_family() {
    let sandbox = synthetic_build::create_traces();
    let save_profile =
        |name: &str| sandbox.run_cli(&["analyze", "traces", "--granularity", "1", "--save", name]).assert_success();
    save_profile("old.ckprofile");
    let added_spans = (0..40).map(|index| {
        create_span("InstantiateClass", &format!("Sort<{index}>"), 2 * SECOND_US + index * 100_000, 100_000)
    });
    let spans =
        [create_span("InstantiateClass", "Box<int>", 0, 2 * SECOND_US), create_span("Frontend", "", 0, 7 * SECOND_US)];
    sandbox.write_file("traces/box.cpp.json", create_clang_trace(7 * SECOND_US, added_spans.chain(spans)));
    save_profile("new.ckprofile");
    sandbox.run_cli(&["compare", "old.ckprofile", "new.ckprofile", "--html", "c.html"]).assert_success();
    let Some(mut page) = Browser::open(&sandbox.get_path("c.html")) else { return };
    assert_eq!(page.get_texts(".verdict.slower").len(), 1);
    assert_eq!(page.get_texts("tbody .row-name code")[0], "Sort");
    page.show_view("units");
    assert_eq!(page.get_texts("td.slower"), ["+4.00 s"]);
    page.show_view("flame");
    assert_eq!(page.get_texts(".frame.slower"), ["Compile time", "Templates", "Sort"]);
    assert!(page.get_texts(".frame.faster").is_empty());
    sandbox.run_cli(&["analyze", "traces", "--granularity", "500", "--save", "coarse.ckprofile"]).assert_success();
    sandbox.run_cli(&["compare", "new.ckprofile", "coarse.ckprofile", "--html", "mismatched.html"]).assert_success();
    page.load_page(&sandbox.get_path("mismatched.html"));
    assert_eq!(page.get_texts(".metric strong")[0], "unknown");
    assert!(page.get_texts("h1")[0].ends_with(": inconclusive"));
    page.assert_no_errors_or_requests();
}

#[test]
fn comparison_page_shows_a_slower_link_in_the_steps_tab() {
    let create_build = |link_seconds: u64| {
        synthetic_build::create_profile(|profile| {
            for step in &mut profile.timeline.as_mut().unwrap().steps {
                if step.output == "app" {
                    step.end_us = step.start_us + link_seconds * SECOND_US;
                }
                step.cpu_us = Some(step.end_us - step.start_us);
            }
        })
    };
    let (baseline, current) = (create_build(2), create_build(12));
    let baseline_path = baseline.get_path(synthetic_build::PROFILE_PATH);
    current
        .run_cli(&["compare", baseline_path.to_str().unwrap(), synthetic_build::PROFILE_PATH, "--html", "c.html"])
        .assert_success();
    let Some(mut page) = Browser::open(&current.get_path("c.html")) else { return };
    page.show_view("steps");
    assert_eq!(page.get_texts("th")[..5], ["Step", "Verdict", "Baseline", "Current", "Change"]);
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), ["app", "config.h"]);
    assert_eq!(page.get_texts("tbody tr:first-child td")[..5], ["app", "slower", "2.00 s", "12.0 s", "+10.0 s"]);
    assert!(page.get_texts(".row-toggle").is_empty());
    page.type_search_query("config");
    assert_eq!(page.get_texts(ROW_NAME_SELECTOR), ["config.h"]);
    page.assert_no_errors_or_requests();
}

#[test]
fn history_page_charts_each_nightly_run() {
    let sandbox = Sandbox::new();
    let mut history = History::create(&sandbox.get_path("history")).unwrap();
    for (day, seconds) in (1..).zip([10, 10, 0, 10, 15, 15]) {
        let started = format!("2025-03-0{day}T02:00:00Z").parse().unwrap();
        let failure = (seconds == 0).then(|| "the build failed".to_owned());
        let mut metrics = RunMetrics::default();
        if failure.is_none() {
            metrics
                .units
                .insert("a.o".into(), ("a.cpp".into(), Metric { time_us: seconds * SECOND_US, count: seconds }));
        }
        let run = NightlyRun { started, commit: format!("commit{day}"), failure, ..NightlyRun::default() };
        history.insert_run("app", &run, &metrics, &[], "").unwrap();
    }
    sandbox.run_cli(&["history", "--history", "history", "--html", "h.html"]).assert_success();
    let Some(mut page) = Browser::open(&sandbox.get_path("h.html")) else { return };
    assert_eq!(page.get_texts(".metric strong")[..3], ["15.0 s", "+5.00 s", "6"]);
    assert_eq!([".chart circle", ".chart circle.critical"].map(|selector| page.get_texts(selector).len()), [6, 1]);
    page.evaluate_script("document.querySelector('.chart').focus()");
    (0..3).for_each(|_| page.press_key("ArrowLeft"));
    assert_eq!(page.get_texts(".status > *"), ["commit3", "2025-03-03 · the build failed"]);
    page.click_element("button.row-toggle", "");
    assert_eq!(page.get_texts(".chart").len(), 2);
    page.assert_no_errors_or_requests();
}
