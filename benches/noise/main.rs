//! Measures how often `--baseline-ref` gives a false verdict with its default flags, and how often it detects a
//! regression of 5%. `docs/comparing.md` has the method and the results.
//!
//! `cargo bench --bench noise -- [IDENTICAL [REGRESSIONS [COMMENT_EDITS]]]`, by default 100, 20 and 20 comparisons.

mod fixture;
mod history;
mod load;

use anyhow::{Context, Result};
use ck_build_analysis::testing::compute_median_toward_zero;
use ck_build_analysis::testing::{Column, Table};
use fixture::{Compiler, Edit, Fixture, LONG_TARGET, REGRESSIONS, SHORT_TARGET};
use serde_json::Value;
use std::time::Instant;

const DEFAULT_COUNTS: [usize; 3] = [100, 20, 20];
/// One in this many comparisons without a regression builds the unit that takes seconds. It is coprime to 2 and 3,
/// so those comparisons cover both compilers and both loads.
const LONG_TARGET_PERIOD: usize = 11;

struct Trial {
    compiler: Compiler,
    target: &'static str,
    edit: Edit,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let mut counts = if arguments.is_empty() { DEFAULT_COUNTS } else { [0; 3] };
    for (count, argument) in counts.iter_mut().zip(&arguments) {
        *count = argument.parse().with_context(|| format!("expected a number of comparisons, found `{argument}`"))?;
    }
    let [identical_count, regression_count, comment_count] = counts;
    let directory = tempfile::tempdir()?;
    let fixture = Fixture::new(directory.path())?;

    let create_null_trial = |edit: Edit| {
        move |index: usize| Trial {
            compiler: if index % 3 == 2 { Compiler::Gcc } else { Compiler::Clang },
            target: if index % LONG_TARGET_PERIOD == 3 { LONG_TARGET } else { SHORT_TARGET },
            edit,
        }
    };
    let create_regression_trial = |index: usize| {
        let regression = &REGRESSIONS[index % REGRESSIONS.len()];
        Trial { compiler: regression.compiler, target: regression.target, edit: Edit::Regression(regression) }
    };
    let start = Instant::now();
    let rows = [
        run_trials(&fixture, "Identical builds", identical_count, create_null_trial(Edit::None))?,
        run_trials(&fixture, "Regression of 5%", regression_count, create_regression_trial)?,
        run_trials(&fixture, "Comment edited", comment_count, create_null_trial(Edit::Comment))?,
    ];
    let columns =
        ["Comparisons", "False verdicts", "Inconclusive", "Detected", "With its cause", "Median size", "Median runs"];
    let table = Table::new([Column::Text("Change")].into_iter().chain(columns.map(Column::Number))).with_rows(rows);
    println!("{}\nTotal time: {:.0} s", table.render_markdown(), start.elapsed().as_secs_f64());
    if arguments.is_empty() { history::measure_history(&directory.path().join("history")) } else { Ok(()) }
}

/// Runs `count` trials, every second one under CPU load, and returns the table row.
fn run_trials(
    fixture: &Fixture,
    name: &str,
    count: usize,
    create_trial: impl Fn(usize) -> Trial,
) -> Result<[String; 8]> {
    let (mut false_count, mut inconclusive_count, mut detected_count, mut explained_count) = (0, 0, 0, 0);
    let (mut sizes, mut run_counts) = (Vec::new(), Vec::new());
    for index in 0..count {
        let Trial { compiler, target, edit } = create_trial(index);
        let load = (index % 2 == 1).then(|| load::CpuLoad::spawn_threads(index as u64));
        let comparison = fixture.compare_with_head(compiler, target, edit)?;
        let (verdict, unit) = (comparison["verdict"].as_str().unwrap_or_default(), &comparison["units"][0]);
        let size = get_number(&unit["change_us"]) / get_number(&unit["baseline_us"]);
        let run_count = get_number(&comparison["current"]["runs"]);
        eprintln!(
            "{name} {}/{count} ({compiler:?}, {target}{}): {verdict} after {run_count} runs, {} {:+.1}% {}",
            index + 1,
            if load.is_some() { ", loaded" } else { "" },
            unit["unit"],
            size * 100.0,
            comparison["causes"][0]["name"].as_str().unwrap_or_default(),
        );
        run_counts.push(run_count);
        match (verdict, edit) {
            ("slower", Edit::Regression(regression)) if unit["unit"] == regression.unit => {
                detected_count += 1;
                explained_count += usize::from(regression.is_explained_by(&comparison["causes"][0]));
                sizes.push(size);
            }
            ("slower" | "faster", _) => false_count += 1,
            ("cannot-tell", _) => inconclusive_count += 1,
            _ => {}
        }
    }
    let size = compute_median_toward_zero(&mut sizes).map(|size| format!("{:.1}%", size * 100.0));
    let format_detection_count = |count: usize| size.as_ref().map(|_| count.to_string()).unwrap_or_default();
    Ok([
        name.to_owned(),
        count.to_string(),
        false_count.to_string(),
        inconclusive_count.to_string(),
        format_detection_count(detected_count),
        format_detection_count(explained_count),
        size.clone().unwrap_or_default(),
        compute_median_toward_zero(&mut run_counts).map(|count| count.to_string()).unwrap_or_default(),
    ])
}

fn get_number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}
