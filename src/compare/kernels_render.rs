//! Lays out the kernel changes of a comparison.

use super::kernels::{KernelChanges, ResizedKernel};
use super::sides::Sides;
use crate::document::{Column, Document, Table, format_count, format_duration, format_row_limit};

impl KernelChanges {
    /// Each table has at most `row_limit` rows.
    pub(super) fn push_tables<'a>(&self, document: &mut Document<'a>, row_limit: usize, hidden_prefix: &'a str) {
        let mut push_section = |title: &str, row_count: usize, table: Table<'a>| {
            let title = format!("{title}{}", format_row_limit(row_limit, row_count));
            document.push_collapsible_table(title, table.with_hidden_prefix(hidden_prefix));
        };
        for (title, kernels) in [("Added kernels", &self.added), ("Removed kernels", &self.removed)] {
            let rows = kernels.iter().take(row_limit);
            let rows = rows.map(|row| [format_count(row.code_bytes), format_duration(row.total_us), row.name.clone()]);
            let columns = [Column::Number("Code bytes"), Column::Number("Time"), Column::Symbol("Kernel")];
            push_section(title, kernels.len(), Table::new(columns).with_rows(rows));
        }
        for (title, kernels) in [("Grown kernels", &self.grown), ("Shrunk kernels", &self.shrunk)] {
            let columns = ["Code bytes", "Registers", "Scratch"].map(Column::Number);
            let table = Table::new(columns.into_iter().chain([Column::Symbol("Kernel")]));
            push_section(title, kernels.len(), table.with_rows(kernels.iter().take(row_limit).map(format_resized_row)));
        }
    }
}

fn format_resized_row(kernel: &ResizedKernel) -> [String; 4] {
    let format_change = |values: Sides<u64>| match values.map(format_count) {
        Sides { baseline, current } if baseline == current => current,
        Sides { baseline, current } => format!("{baseline} → {current}"),
    };
    let [registers, scratch] =
        [kernel.register_count, kernel.scratch_bytes].map(|values| format_change(values.map(u64::from)));
    [format_change(kernel.code_bytes), registers, scratch, kernel.name.clone()]
}
