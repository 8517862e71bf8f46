//! Renders the outcome of `optimize` as a document.

use super::outcome::{CandidateVerdict, FixReport, Outcome, StopReason, VerifiedConfiguration};
use crate::advice::Metric;
use crate::document::snippet::{Language, Snippet};
use crate::document::{
    Column, Document, Table, format_duration, format_list, format_percent, format_quantity, quote_code,
};
use std::path::Path;

const LISTED_NAME_COUNT: usize = 5;

/// `row_limit` is the maximum number of rejected fixes. `apply_command` applies the patch from the current directory.
pub fn render_outcome(outcome: &Outcome, row_limit: usize, apply_command: Option<&str>) -> Document<'static> {
    let mut document = Document::default();
    document.push_heading(1, format!("Build optimization: {}", quote_code(&outcome.target)));
    document.push_headline(describe_result(outcome));
    document.push_list(outcome.stopped_by.map(describe_stop));
    let Some(configuration) = &outcome.configuration else { return document };
    if outcome.fixes.iter().any(|fix| fix.is_accepted || (outcome.verdict.is_some() && fix.saving_us.is_some())) {
        document.push_heading(2, "Totals");
        document.push_table(create_totals_table(outcome));
    }
    let (main_fixes, rejected_fixes): (Vec<_>, Vec<_>) =
        outcome.fixes.iter().partition(|fix| fix.is_accepted || outcome.verdict.is_some());
    for (index, fix) in main_fixes.iter().enumerate() {
        let number = if outcome.verdict.is_some() { String::new() } else { format!("{}. ", index + 1) };
        document.push_heading(2, format!("{number}{}", fix.title));
        document.push_list(describe_fix(fix, outcome));
    }
    if !rejected_fixes.is_empty() {
        document.push_heading(2, "Not in the patch");
        let describe_rejection =
            |fix: &&FixReport| format!("{}: {}.", fix.title, fix.reason.clone().unwrap_or_default());
        let omitted = rejected_fixes.len().checked_sub(row_limit).filter(|&count| count > 0);
        let omitted = omitted.map(|count| format!("{count} more; `--top` or `--json` lists them."));
        document.push_list(rejected_fixes.iter().take(row_limit).map(describe_rejection).chain(omitted));
    }
    super::tradeoffs::append_tradeoffs(&mut document, &outcome.tradeoffs);
    document.push_heading(2, "Verified configuration");
    document.push_paragraph(describe_configuration(configuration));
    if outcome.is_applied {
        document
            .push_paragraph(format!("Applied to {} in the checkout.", format_quantity(outcome.changes.len(), "file")));
    } else if let Some(command) = apply_command {
        document.push_paragraph("To apply the patch, run:");
        document.push_code(&Snippet::new(Language::Text, command));
    }
    document
}

fn describe_result(outcome: &Outcome) -> String {
    let (before_us, after_us) = (outcome.baseline_cpu_us, outcome.optimized_cpu_us);
    let change = format!("{} of the CPU time", format_percent(before_us.abs_diff(after_us), before_us));
    let reason = outcome.fixes.first().and_then(|fix| fix.reason.clone()).unwrap_or_default();
    match (outcome.verdict, outcome.fixes.iter().filter(|fix| fix.is_accepted).count()) {
        (Some(CandidateVerdict::Faster), _) => format!("Faster: the candidate saves {change}."),
        (Some(CandidateVerdict::Unchanged), _) => format!("Unchanged: {reason}."),
        (Some(CandidateVerdict::Slower), _) => format!("Slower: {reason}."),
        (Some(CandidateVerdict::Different), _) => format!("Different: {reason}."),
        (Some(CandidateVerdict::Failed), _) => format!("Failed: {reason}."),
        (None, 0) if outcome.stopped_by.is_some() => "No fix was verified, so there is no patch.".to_owned(),
        (None, 0) => "Nothing to gain: no fix makes this target faster, so there is no patch.".to_owned(),
        (None, count) => {
            let subject =
                if count == 1 { "The patch has 1 fix".to_owned() } else { format!("The patch has {count} fixes") };
            if after_us < before_us { format!("{subject}, and saves {change}.") } else { format!("{subject}.") }
        }
    }
}

fn describe_stop(reason: StopReason) -> &'static str {
    match reason {
        StopReason::TimeLimit => "The time limit ended the run before every fix was tried. `--time-limit` raises it.",
        StopReason::Interrupt => "The run was interrupted. Only the fixes verified until then are kept.",
        StopReason::Error => "An error ended the run. Only the fixes verified until then are kept.",
    }
}

fn create_totals_table(outcome: &Outcome) -> Table<'static> {
    let create_row = |name: &str, before_us: u64, after_us: u64| {
        let sign = if after_us <= before_us { "-" } else { "+" };
        let change = format!("{sign}{}", format_percent(before_us.abs_diff(after_us), before_us));
        [name.to_owned(), format_duration(before_us), format_duration(after_us), change]
    };
    let wall_name = if outcome.is_wall_simulated { "Wall time (simulated)" } else { "Wall time" };
    Table::new([
        Column::Text("Clean build"),
        Column::Number("Before"),
        Column::Number("After"),
        Column::Number("Change"),
    ])
    .with_rows([
        create_row("CPU time", outcome.baseline_cpu_us, outcome.optimized_cpu_us),
        create_row(wall_name, outcome.baseline_wall_us, outcome.optimized_wall_us),
    ])
}

fn describe_fix(fix: &FixReport, outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    let metric = match fix.metric {
        Metric::Cpu => "CPU time",
        Metric::Wall => "wall time",
        Metric::Rebuild => "rebuild time",
        Metric::WeightedRebuild => "rebuild CPU time over the commits of the last 90 days",
    };
    let estimate = fix.estimated_saving_us.map(|time_us| format!(" (estimated: {})", format_duration(time_us)));
    lines.extend(fix.saving_us.map(|saving_us| {
        let verb = if saving_us < 0 { "Adds" } else { "Saves" };
        format!("{verb} {} of {metric}{}.", format_duration(saving_us.unsigned_abs()), estimate.unwrap_or_default())
    }));
    lines.extend(fix.equivalence.map(|equivalence| format!("Generated code: {equivalence}.")));
    for architecture in outcome.architectures.iter().flatten() {
        let state = if architecture.is_changed { "changed" } else { "unchanged" };
        lines.push(format!("Device code for {}: {state}.", quote_code(&architecture.name)));
    }
    lines.extend(fix.rebuild_before_us.zip(fix.rebuild_after_us).map(|(before_us, after_us)| {
        let [before, after] = [before_us, after_us].map(format_duration);
        format!("Rebuild after an edit of one source file: {before} before, {after} after.")
    }));
    let quote_path = |path: &Path| quote_code(&path.to_string_lossy());
    lines.push(format!("Edits {}.", format_list(fix.files.iter().map(|path| quote_path(path)), LISTED_NAME_COUNT)));
    lines.extend(fix.revisions.iter().take(LISTED_NAME_COUNT).map(|reason| format!("Revised because {reason}.")));
    if !fix.unchecked_units.is_empty() {
        let names = format_list(fix.unchecked_units.iter().map(|source| quote_code(source)), LISTED_NAME_COUNT);
        lines.push(format!(
            "Not checked: {} outside the target, {names}.",
            format_quantity(fix.unchecked_units.len(), "unit")
        ));
    }
    lines
}

fn describe_configuration(configuration: &VerifiedConfiguration) -> String {
    let VerifiedConfiguration { compilers, config, preset, gpu, image, defines, jobs, unit_count, test_command } =
        configuration;
    let mut parts = vec![format!("{} at `-j {jobs}`", format_quantity(*unit_count, "unit"))];
    parts.extend(compilers.iter().map(|compiler| quote_code(compiler)));
    for (label, value) in [("configuration", config), ("preset", preset), ("GPU", gpu), ("image", image)] {
        parts.extend(value.as_ref().map(|value| format!("{label} {}", quote_code(value))));
    }
    parts.extend(defines.iter().map(|define| quote_code(&format!("-D{define}"))));
    let tests = match test_command {
        Some(command) => format!("Each accepted fix passed {}.", quote_code(command)),
        None => "No tests were run, because `test_command` in `[optimize]` is not set.".to_owned(),
    };
    format!(
        "{}. Other configurations, and sources that this one does not compile, were not checked. {tests}",
        parts.join(", ")
    )
}
