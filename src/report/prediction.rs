//! The section on the predicted build at another job count, for the terminal summary and the Markdown report.

use super::model::Report;
use crate::advice::{Prediction, ScalingPoint};
use crate::document::Column::{Number, Text};
use crate::document::{Document, Table, format_bytes, format_count, format_duration, format_quantity};

/// The width of the bar of the longest wall time, in characters.
const BAR_WIDTH: u64 = 30;

pub(super) fn describe_prediction(report: &Report) -> Option<String> {
    let Prediction { requested, saturation, has_dependencies, omitted_unit_count, .. } = report.prediction.as_ref()?;
    let memory_clause =
        requested.peak_memory_bytes.map(|bytes| format!(" and up to {} of memory", format_bytes(bytes)));
    let mut text = format!(
        "At `-j {0}` on {1}, the build takes about {2}{3}. It reaches its minimum of {5} at {4}.",
        requested.jobs,
        format_quantity(requested.jobs as usize, "idle core"),
        format_duration(requested.wall_us),
        memory_clause.unwrap_or_default(),
        format_quantity(saturation.jobs as usize, "job"),
        format_duration(saturation.wall_us)
    );
    if !has_dependencies {
        text += " The dependencies between steps are unknown, so the real build can take longer.";
    }
    if *omitted_unit_count > 0 {
        let units = format_quantity(*omitted_unit_count, "unit");
        text += &format!(
            " This omits {units} that the profiled build did not compile; use `run --rebuild-all` for a full build."
        );
    }
    Some(text)
}

pub(super) fn push_prediction(document: &mut Document, report: &Report) {
    let Some((prediction, note)) = report.prediction.as_ref().zip(describe_prediction(report)) else { return };
    let max_wall_us = prediction.curve.iter().map(|point| point.wall_us).max().unwrap_or(0).max(1);
    let format_row = |point: &ScalingPoint| {
        [
            format_count(point.jobs.into()),
            format_duration(point.wall_us),
            point.peak_memory_bytes.map(format_bytes).unwrap_or_default(),
            "█".repeat((point.wall_us * BAR_WIDTH).div_ceil(max_wall_us) as usize),
        ]
    };
    document.push_heading(2, "Predicted Build");
    document.push_paragraph(note);
    let columns = [Number("Jobs"), Number("Wall time"), Number("Peak memory"), Text("")];
    document.push_table(Table::new(columns).with_rows(prediction.curve.iter().map(format_row)));
}
