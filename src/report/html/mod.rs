//! Renders self-contained HTML pages. Each embeds its data, and the scripts and styles of `page/`.

use super::view::{ComparisonView, KernelsView, ReportView};
use crate::document::Document;
use crate::history::Trends;
use crate::includes::rebuild::RebuildReport;
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use ck_build_profile::profile::{Profile, Provenance};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use std::io::BufWriter;

macro_rules! include_page_files {
    ($($file:literal),*) => { &[$(include_str!(concat!("page/", $file))),*] };
}

const STYLES: &[&str] = include_page_files!("shell.css", "metrics.css", "table.css", "charts.css");
const SHARED_SCRIPTS: &[&str] =
    include_page_files!("arrays.js", "dom.js", "format.js", "names.js", "table.js", "flame.js", "shell.js");
const REPORT_SCRIPTS: &[&str] = include_page_files!(
    "overview.js",
    "timeline.js",
    "units.js",
    "code.js",
    "kernels.js",
    "links.js",
    "rebuild.js",
    "report.js"
);
const KERNEL_SCRIPTS: &[&str] = include_page_files!("kernels.js", "kernel_page.js");
const DOCUMENT_SCRIPTS: &[&str] = include_page_files!("document.js");
const COMPARISON_SCRIPTS: &[&str] = include_page_files!("comparison.js");
const REBUILD_SCRIPTS: &[&str] = include_page_files!("rebuild.js", "rebuild_page.js");
const TRENDS_SCRIPTS: &[&str] = include_page_files!("trends.js");

pub fn render_report(view: &ReportView) -> Result<String> {
    render_page(REPORT_SCRIPTS, view)
}

pub fn render_kernels(view: &KernelsView, profile: &Profile) -> Result<String> {
    #[derive(Serialize)]
    struct KernelPage<'a> {
        #[serde(flatten)]
        view: &'a KernelsView<'a>,
        target: &'a str,
        compilers: String,
    }
    let Provenance { target, compilers, .. } = &profile.provenance;
    render_page(KERNEL_SCRIPTS, &KernelPage { view, target, compilers: compilers.join(", ") })
}

pub fn render_document(title: &str, document: &Document) -> Result<String> {
    render_page(DOCUMENT_SCRIPTS, &serde_json::json!({"title": title, "blocks": document.to_html_blocks()}))
}

pub fn render_comparison(view: &ComparisonView) -> Result<String> {
    render_page(COMPARISON_SCRIPTS, view)
}

pub fn render_rebuild_cost(report: &RebuildReport, target: &str) -> Result<String> {
    let warnings: Vec<_> = report.warnings.iter().map(|warning| warning.format_message()).collect();
    render_page(REBUILD_SCRIPTS, &serde_json::json!({"rebuild": report, "target": target, "warnings": warnings}))
}

pub fn render_trends(trends: &Trends, hidden_prefix: &str) -> Result<String> {
    render_page(TRENDS_SCRIPTS, &serde_json::json!({"trends": trends, "hidden_prefix": hidden_prefix}))
}

/// Text from the user's project is only in `data`, which the scripts never treat as markup.
/// gzip compresses C++ names about 20 times, and browsers decompress it natively.
fn render_page(scripts: &[&str], data: &impl Serialize) -> Result<String> {
    let mut encoder = BufWriter::new(GzEncoder::new(Vec::new(), Compression::new(4)));
    serde_json::to_writer(&mut encoder, data)?;
    let compressed = encoder.into_inner().map_err(|error| error.into_error())?.finish()?;
    Ok(format!(
        include_str!("page/page.html.in"),
        style = STYLES.concat(),
        data = BASE64_STANDARD.encode(compressed),
        script = SHARED_SCRIPTS.iter().chain(scripts).map(|module| strip_module_syntax(module)).collect::<String>(),
    ))
}

/// Removes the `import` statements and `export` keywords from `module`. The scripts are ES modules so that a linter
/// can check them, but the page concatenates them into one scope.
fn strip_module_syntax(module: &str) -> String {
    let mut is_in_import = false;
    let lines = module.lines().filter(|line| {
        let is_import = is_in_import || line.starts_with("import ");
        is_in_import = is_import && !line.ends_with(';');
        !is_import
    });
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}
