//! `ci comment`: renders a `summary.json` as a pull request comment, in CCCL's format.

use crate::config::{Project, SettingsFile};
use crate::document::markdown::{escape_text, format_code_cell, format_code_span};
use crate::document::{MAX_COMMENT_CHARACTERS, replace_control_characters};
use crate::events::manifest::{ChangeRow, Manifest, Mode, SliceManifest};
use crate::events::validation::{describe_mismatch, deserialize_value, read_json};
use crate::system::error::UsageError;
use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::path::Path;

/// The key length in a trimmed comment, so that one name of many KB does not displace the rows after it.
const TRIMMED_KEY_CHARACTERS: usize = 400;
const NO_BASELINE_MESSAGE: &str = "This run had no baseline, so nothing was compared.";
const NO_CHANGES_MESSAGE: &str = "No compile-time benchmark changes exceeded the configured thresholds.";

pub struct CommentRenderer {
    marker: String,
    title: String,
    config: BenchmarkConfig,
    artifacts_url: String,
}

/// The `--config` file. An entry that `ci matrix` prints is also valid, with `targets_json` instead of `targets`.
#[derive(Deserialize)]
struct BenchmarkConfig {
    id: String,
    name: Option<String>,
    #[serde(default)]
    baseline_ref: String,
    #[serde(default)]
    preset: String,
    targets: Option<Vec<String>>,
    #[serde(default)]
    targets_json: String,
    #[serde(default)]
    gpu: String,
    #[serde(default)]
    launch_args: String,
}

#[derive(Clone, Copy)]
struct DisplayLimits {
    rows_per_table: usize,
    key_characters: usize,
}

#[derive(Clone, Copy)]
enum Direction {
    Worse,
    Better,
}

impl Direction {
    const ALL: [Self; 2] = [Self::Worse, Self::Better];

    fn get_rows(self, slice: &SliceManifest) -> &[ChangeRow] {
        match (self, &slice.comparison) {
            (_, None) => &[],
            (Self::Worse, Some(comparison)) => &comparison.worse.rows,
            (Self::Better, Some(comparison)) => &comparison.better.rows,
        }
    }

    fn get_icon_and_label(self) -> (&'static str, &'static str) {
        match self {
            Self::Worse => ("🔴", "Regression"),
            Self::Better => ("🟢", "Improvement"),
        }
    }
}

impl CommentRenderer {
    /// `is_project_explicit` distinguishes `--project generic` from the absence of any project.
    pub fn new(project: &Project, is_project_explicit: bool, config_path: &Path, artifacts_url: &str) -> Result<Self> {
        let presets = Project::list_presets();
        let has_project = is_project_explicit
            || project.settings.name != presets[0].name
            || project.root.join(crate::config::SETTINGS_FILE_NAME).exists();
        let fallback = presets.iter().find(|preset| preset.ci.comment_without_project && !has_project);
        let SettingsFile { name, ci, .. } = fallback.unwrap_or(&project.settings);
        Ok(Self {
            marker: ci.comment_marker.clone().unwrap_or_else(|| format!("{name}-compile-time-bench")),
            title: ci.comment_title.clone().unwrap_or_else(|| format!("{name} compile-time benchmark comparison")),
            config: read_json_object(config_path, "config")?,
            artifacts_url: artifacts_url.to_owned(),
        })
    }

    /// Returns the comment for a benchmark that wrote no summary.
    pub fn render_failure(&self) -> String {
        self.render_header("**Result:** the benchmark failed before it wrote a summary; see the job's log.") + "\n"
    }

    pub fn render_summary(&self, summary_path: &Path) -> Result<String> {
        // An unreadable summary is missing data (exit code 1), not a usage error.
        let manifest: Manifest =
            read_json_object(summary_path, "summary").map_err(|UsageError(message)| anyhow!(message))?;
        let slices = &manifest.slices;
        let skipped: Vec<_> =
            manifest.skipped.iter().map(|file| format!("{}: it {}", file.path, file.reason)).collect();
        let [worse_count, better_count] =
            Direction::ALL.map(|direction| sum_over_slices(slices, &|slice| direction.get_rows(slice).len()));
        let warning_count = skipped.len() + sum_over_slices(slices, &|slice| slice.warnings.len());
        let mut result_line =
            format!("**Result:** {worse_count} regression row(s), {better_count} improvement row(s) above threshold.");
        if warning_count > 0 {
            result_line += &format!(" {warning_count} warning(s).");
        }
        let header = self.render_header(&result_line);
        let render_body = |limits| {
            let sections = slices.iter().map(|slice| render_slice(slice, 3, limits));
            join_blocks([render_warnings("Skipped traces", &skipped, limits)].into_iter().chain(sections))
        };
        let body = render_body(DisplayLimits { rows_per_table: usize::MAX, key_characters: usize::MAX });
        let empty_message = if manifest.mode == Mode::Single { NO_BASELINE_MESSAGE } else { NO_CHANGES_MESSAGE };
        let comment = format!("{header}\n\n{}\n", if body.is_empty() { empty_message } else { &body });
        if is_within_size_limit(&comment) {
            return Ok(comment);
        }
        let render_trimmed = |rows_per_table| {
            let note = format!(
                "_This comment was trimmed to fit 65,536 characters: at most {rows_per_table} row(s) of each table \
                 are shown, and long names are truncated. The artifacts contain the full reports._"
            );
            let body = render_body(DisplayLimits { rows_per_table, key_characters: TRIMMED_KEY_CHARACTERS });
            join_blocks([header.clone(), note, body]) + "\n"
        };
        let max_row_count = worse_count.max(better_count).max(warning_count).min(MAX_COMMENT_CHARACTERS);
        let row_limits: Vec<usize> = (1..=max_row_count).collect();
        Ok(render_trimmed(row_limits.partition_point(|&limit| is_within_size_limit(&render_trimmed(limit)))))
    }

    fn render_header(&self, result_line: &str) -> String {
        let BenchmarkConfig { id, name, baseline_ref, preset, targets, targets_json, gpu, launch_args } = &self.config;
        let targets = targets.clone().unwrap_or_else(|| serde_json::from_str(targets_json).unwrap_or_default());
        [
            format!("<!-- {}: {} -->", escape_html(&self.marker), escape_html(id)),
            format!(
                "## ⏱️ {}: {}\n\n{result_line}\n",
                escape_text(&self.title),
                escape_text(name.as_ref().unwrap_or(id))
            ),
            "| Run | Value |\n| --- | --- |".to_owned(),
            format!("| Config | {} |\n| Baseline | {} |", format_code_cell(id), format_code_cell(baseline_ref)),
            format!(
                "| Preset | {} |\n| Targets | {} |",
                format_code_cell(preset),
                format_code_cell(&targets.join(", "))
            ),
            format!("| GPU / launch args | {} / {} |\n", format_code_cell(gpu), format_code_cell(launch_args)),
            format!("**Artifacts:** [reports and traces]({})", escape_link_destination(&self.artifacts_url)),
        ]
        .join("\n")
    }
}

/// Reads the JSON object at `path`, and treats null members as absent. Errors call the object `root_name`.
fn read_json_object<T: DeserializeOwned>(path: &Path, root_name: &str) -> Result<T, UsageError> {
    let mut document = read_json(path)?;
    remove_null_members(&mut document);
    let result = match document.is_object() {
        true => deserialize_value(&document, root_name),
        false => Err(UsageError(format!("{root_name} {}", describe_mismatch("a JSON object", &document)))),
    };
    result.map_err(|UsageError(message)| UsageError(format!("{}: {message}", path.display())))
}

fn remove_null_members(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(remove_null_members);
        }
        Value::Array(elements) => elements.iter_mut().for_each(remove_null_members),
        _ => {}
    }
}

fn is_within_size_limit(comment: &str) -> bool {
    comment.chars().count() <= MAX_COMMENT_CHARACTERS
}

fn format_optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Escapes `content` for an HTML element, in which Markdown syntax is not interpreted.
fn escape_html(content: &str) -> String {
    replace_control_characters(content)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('|', "\\|")
}

/// Percent-encodes the characters of `url` that would end a Markdown link.
fn escape_link_destination(url: &str) -> String {
    let escape_character = |character: char| match character.is_ascii_control() || " ()<>\\".contains(character) {
        true => format!("%{:02X}", character as u8),
        false => character.to_string(),
    };
    url.chars().map(escape_character).collect()
}

/// Sums `get_count` over `slices` and their descendants.
fn sum_over_slices(slices: &[SliceManifest], get_count: &dyn Fn(&SliceManifest) -> usize) -> usize {
    slices.iter().map(|slice| get_count(slice) + sum_over_slices(&slice.children, get_count)).sum()
}

/// Joins the non-empty `blocks` with blank lines.
fn join_blocks(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Returns an empty string if neither `slice` nor its descendants have rows or warnings.
fn render_slice(slice: &SliceManifest, heading_level: usize, limits: DisplayLimits) -> String {
    let title = slice.title.as_deref().unwrap_or("Slice");
    let tables = Direction::ALL.map(|direction| {
        let (icon, label) = direction.get_icon_and_label();
        let header = format!(
            "| Rank | {label} impact | Selected Δ | Baseline | Current | Event | Matched traces |\n\
             | ---: | ---: | ---: | ---: | ---: | --- | ---: |\n"
        );
        let lines = direction.get_rows(slice).iter().take(limits.rows_per_table).map(|row| render_row(row, limits));
        render_details("<details>", &format!("{icon} {title} — {label}s"), &header, lines.collect())
    });
    let children = slice.children.iter().map(|child| render_slice(child, heading_level + 1, limits));
    let body = join_blocks([render_warnings(title, &slice.warnings, limits)].into_iter().chain(tables).chain(children));
    if body.is_empty() {
        return body;
    }
    let (timing, sort) = (format_optional(slice.timing), format_optional(slice.sort));
    let flags = [format!("-f {}", slice.filter), timing, format!("--sort {sort}")]
        .map(|flag| format_code_span(&flag))
        .join(" ");
    format!("{} {}\n\n{flags}\n\n{body}", "#".repeat(heading_level.min(6)), escape_text(title))
}

fn render_warnings(title: &str, warnings: &[String], limits: DisplayLimits) -> String {
    let render_warning =
        |warning: &String| format!("- {}\n", escape_text(&truncate_text(warning, limits.key_characters)));
    let lines = warnings.iter().take(limits.rows_per_table).map(render_warning);
    render_details("<details open>", &format!("⚠️ {title} — Warnings"), "", lines.collect())
}

/// Returns an empty string if `lines` is empty.
fn render_details(opening_tag: &str, caption: &str, header: &str, lines: String) -> String {
    if lines.is_empty() {
        return lines;
    }
    format!(
        "{opening_tag}\n<summary><strong>{}</strong></summary>\n\n{header}{lines}\n</details>",
        escape_html(caption)
    )
}

fn render_row(row: &ChangeRow, limits: DisplayLimits) -> String {
    let times = [&row.impact_magnitude_s, &row.selected_delta_s, &row.baseline_selected_s, &row.current_selected_s];
    let times = times.map(|seconds| format_code_cell(seconds)).join(" | ");
    let mut event = escape_text(&row.event_name);
    if !row.event_key.is_empty() {
        event += &format!(": {}", format_code_cell(&truncate_text(&row.event_key, limits.key_characters)));
    }
    format!("| {} | {times} | {event} | {} |\n", format_optional(row.rank), format_optional(row.matched_trace_count))
}

fn truncate_text(content: &str, max_characters: usize) -> String {
    match content.char_indices().nth(max_characters) {
        Some((offset, _)) => format!("{}…", &content[..offset]),
        None => content.to_owned(),
    }
}
