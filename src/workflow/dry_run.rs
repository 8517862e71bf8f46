//! Prints the result of `run --dry-run`.

use crate::build::{Prediction, PreparedBuild};
use crate::document::{Column, Table, format_quantity};
use crate::system::output;
use anyhow::Result;

pub fn print_planned_compiles(prepared: &PreparedBuild) -> Result<()> {
    let compiles = prepared.predict_compiles()?;
    log_info!("{} of {} to compile", compiles.len(), format_quantity(prepared.iter_units().count(), "unit"));
    let rows = compiles.into_iter().map(|(unit, prediction)| {
        let condition = match prediction {
            Prediction::Compiled => "yes",
            Prediction::IfImported => "if imported",
            Prediction::IfOutOfDate => "if out of date",
        };
        [
            condition.to_owned(),
            unit.target.clone().unwrap_or_default(),
            unit.source.clone().unwrap_or_else(|| unit.key.clone()),
        ]
    });
    output::write_stdout(
        &Table::new([Column::Text("Compile"), Column::Text("Target"), Column::Text("Source")])
            .with_rows(rows)
            .render_terminal(),
    )
}
