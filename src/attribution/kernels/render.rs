//! Renders the output of `kernel-cost` as a document.

use super::model::{Grouping, KernelArchitecture, KernelCosts, KernelRow, Redundancy};
use crate::document::{
    Column, Document, Table, format_count, format_duration, format_percent, format_quantity, format_row_limit,
    quote_code,
};
use ck_build_profile::device_code::KernelCode;
use ck_build_profile::symbol::{shorten_names, shorten_paths};

const EXAMPLE_WIDTH: usize = 36;
const UNIT_WIDTH: usize = 32;
const MAX_LISTED_UNITS: usize = 2;

fn format_optional(value: Option<u32>) -> String {
    value.map(|value| format_count(value.into())).unwrap_or_default()
}

fn format_nonzero(value: u64) -> String {
    if value == 0 { String::new() } else { format_count(value) }
}

fn is_by_launcher(grouping: &Grouping) -> bool {
    grouping.by == "launcher"
}

impl KernelCosts {
    /// Each table has at most `max_rows` rows, and its symbols lack `hidden_prefix`.
    pub fn to_document<'a>(&self, hidden_prefix: &'a str, max_rows: usize) -> Document<'a> {
        let mut document = self.to_summary_document(hidden_prefix, max_rows);
        let visible_kernels: Vec<_> = self.kernels.iter().take(max_rows).map(|kernel| &*kernel.architectures).collect();
        let title = "By architecture, for the kernels above";
        document.push_table_section(3, title, "", build_architecture_table(&visible_kernels));
        for grouping in self.groupings.iter().filter(|grouping| !is_by_launcher(grouping)) {
            push_grouping(&mut document, grouping, hidden_prefix, max_rows);
        }
        let title = format!("Kernels that several units compile{}", format_row_limit(max_rows, self.repeated.len()));
        document.push_table_section(
            3,
            title,
            "",
            self.build_repeated_table(max_rows).with_hidden_prefix(hidden_prefix),
        );
        let title = format!("Kernels with identical machine code{}", format_row_limit(max_rows, self.identical.len()));
        document.push_table_section(
            3,
            title,
            "",
            self.build_identical_table(max_rows).with_hidden_prefix(hidden_prefix),
        );
        let rows = self.varying_arguments.iter().take(max_rows).map(|argument| {
            let examples = shorten_names(&argument.examples, EXAMPLE_WIDTH, hidden_prefix).join("; ");
            [argument.position.clone(), format_count(argument.value_count as u64), examples]
        });
        let columns = [Column::Code("--group-by"), Column::Number("Distinct values"), Column::Code("Examples")];
        let family = self.kernels.first().map(|kernel| quote_code(&kernel.family)).unwrap_or_default();
        let title = format!("Template arguments that vary in {family}");
        document.push_table_section(3, title, "", Table::new(columns).with_rows(rows));
        document
    }

    /// Returns the totals, and the tables of launchers and kernels.
    pub fn to_summary_document<'a>(&self, hidden_prefix: &'a str, max_rows: usize) -> Document<'a> {
        let mut document = Document::default();
        document.push_heading(2, "Kernel cost");
        let describe_part =
            |part_us| format!("{} ({})", format_duration(part_us), format_percent(part_us, self.compile_us));
        let shared_parts = match self.launcher_us {
            0 => format!("{} that kernels share", describe_part(self.shared_us)),
            launcher_us => format!(
                "{} that the kernels of one launcher share and {} that launchers share",
                describe_part(launcher_us),
                describe_part(self.shared_us)
            ),
        };
        document.push_paragraph(format!(
            "The units with GPU kernels take {}{}: {} for single kernels, an estimated {shared_parts}, and {} for \
             parsing and other code.",
            format_duration(self.compile_us),
            if self.is_cpu_time { " of CPU time" } else { "" },
            describe_part(self.kernel_us),
            describe_part(self.other_us),
        ));
        if !self.selection.name.is_empty() {
            document.push_paragraph(format!(
                "{} selects {}, with {} and {} bytes of code.",
                quote_code(&self.selection.name),
                format_quantity(self.selection.kernel_count, "kernel"),
                describe_part(self.selection.total_us),
                format_count(self.selection.code_bytes),
            ));
        }
        document.push_list(&self.notes);
        if let Some(grouping) = self.groupings.iter().find(|grouping| is_by_launcher(grouping)) {
            push_grouping(&mut document, grouping, hidden_prefix, max_rows);
        }
        let format_row = |(index, kernel): (usize, &KernelRow)| {
            [
                (index + 1).to_string(),
                format_duration(kernel.total_us),
                format_duration(kernel.frontend_us),
                format_duration(kernel.backend_us),
                format_nonzero(kernel.code_bytes),
                format_count(kernel.unit_count as u64),
                kernel.name.clone(),
            ]
        };
        let columns = ["#", "Total", "Front end", "Back end", "Code bytes", "Units"].map(Column::Number);
        let table = Table::new(columns.into_iter().chain([Column::Symbol("Kernel")])).with_hidden_prefix(hidden_prefix);
        let rows = self.kernels.iter().take(max_rows).enumerate().map(format_row);
        let title = format!("Kernels by compile time{}", format_row_limit(max_rows, self.selection.kernel_count));
        document.push_table_section(3, title, "", table.with_rows(rows));
        document
    }

    fn build_repeated_table(&self, max_rows: usize) -> Table<'static> {
        let format_row = |row: &Redundancy| {
            let kernel = &self.kernels[row.kernel_indexes[0]];
            let mut units = shorten_paths(&kernel.units[..MAX_LISTED_UNITS], UNIT_WIDTH);
            units.extend(
                (kernel.unit_count > MAX_LISTED_UNITS).then(|| format!("+{}", kernel.unit_count - MAX_LISTED_UNITS)),
            );
            [
                format_duration(row.redundant_us),
                format_nonzero(row.redundant_bytes),
                units.join(", "),
                kernel.name.clone(),
            ]
        };
        let columns = [
            Column::Number("Extra time"),
            Column::Number("Extra bytes"),
            Column::Code("Units"),
            Column::Symbol("Kernel"),
        ];
        Table::new(columns).with_rows(self.repeated.iter().take(max_rows).map(format_row))
    }

    /// Lists at most 3 kernels of each set.
    fn build_identical_table(&self, max_rows: usize) -> Table<'static> {
        let columns = ["Extra time", "Extra bytes", "Kernels"].map(Column::Number);
        let mut table = Table::new(columns.into_iter().chain([Column::Symbol("Kernel")]));
        for row in self.identical.iter().take(max_rows) {
            let mut metrics = [
                format_duration(row.redundant_us),
                format_count(row.redundant_bytes),
                row.kernel_indexes.len().to_string(),
            ];
            for &index in row.kernel_indexes.iter().take(3) {
                table.push_row(std::mem::take(&mut metrics).into_iter().chain([self.kernels[index].name.clone()]));
            }
        }
        table
    }
}

/// Returns one row for each architecture of each of `kernels`. With several kernels, `#` is a kernel's rank.
pub fn build_architecture_table(kernels: &[&[KernelArchitecture]]) -> Table<'static> {
    let metrics = ["Front end", "Back end", "Code bytes", "Registers", "SGPRs", "Spills", "Scratch", "Shared memory"];
    let columns = [Column::Number("#"), Column::Text("Architecture")].into_iter().chain(metrics.map(Column::Number));
    let format_row = |index: usize, arch: &KernelArchitecture| {
        let format_metric = |get_metric: fn(KernelCode) -> Option<u32>| format_optional(arch.code.and_then(get_metric));
        [
            if kernels.len() > 1 { (index + 1).to_string() } else { String::new() },
            arch.arch.clone(),
            if arch.frontend_us > 0 { format_duration(arch.frontend_us) } else { String::new() },
            format_duration(arch.backend_us),
            format_nonzero(arch.code.map_or(0, |code| code.code_bytes)),
            format_metric(|code| Some(code.register_count)),
            format_metric(|code| code.scalar_register_count),
            format_metric(|code| Some(code.spill_count?.saturating_add(code.scalar_spill_count?))),
            format_metric(|code| Some(code.scratch_bytes)),
            format_metric(|code| Some(code.shared_memory_bytes)),
        ]
    };
    let rows = kernels.iter().enumerate();
    Table::new(columns)
        .with_rows(rows.flat_map(|(index, kernel)| kernel.iter().map(move |arch| format_row(index, arch))))
}

fn push_grouping<'a>(document: &mut Document<'a>, grouping: &Grouping, hidden_prefix: &'a str, max_rows: usize) {
    let (subject, heading) = match &*grouping.by {
        "family" => ("family".to_owned(), "Family"),
        "launcher" => ("the instantiation that launches them".to_owned(), "Launcher"),
        position => (format!("template argument {position}"), "Argument"),
    };
    let rows = grouping.groups.iter().take(max_rows).map(|group| {
        [
            format_duration(group.total_us),
            format_duration(group.frontend_us),
            format_duration(group.backend_us),
            if group.launcher_us > 0 { format_duration(group.launcher_us) } else { String::new() },
            format_nonzero(group.code_bytes),
            format_count(group.kernel_count as u64),
            group.name.clone(),
        ]
    });
    let columns = ["Total", "Front end", "Back end", "Shared", "Code bytes", "Kernels"].map(Column::Number);
    let table = Table::new(columns.into_iter().chain([Column::Symbol(heading)])).with_hidden_prefix(hidden_prefix);
    let title = format!("Kernels by {subject}{}", format_row_limit(max_rows, grouping.groups.len()));
    let note = match grouping.groups.iter().any(|group| group.launcher_us > 0) {
        true => "Shared is the part of the total that the kernels of one launcher share. It is in no kernel's row.",
        false => "",
    };
    document.push_table_section(3, title, note, table.with_rows(rows));
}
