//! Writes statistics as CSV: one file per domain, and one file that summarizes the domains.

use super::domain::Domain;
use super::samples::Samples;
use super::scientific::format_scientific;
use super::statistics::Statistics;
use crate::document::csv::escape_formula;
use crate::system::output::{self, OutputKind};
use anyhow::Result;
use std::cmp::Reverse;
use std::io::Write;
use std::path::{Path, PathBuf};

// Written without the csv crate, which quotes by content and would leave a name such as `1` or `nan` unquoted.
const HEADER: &str = r#""Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev""#;

impl Statistics {
    /// Writes the CSV files into `directory` and returns their paths.
    pub fn write_csv(&self, directory: &Path) -> Result<Vec<PathBuf>> {
        let mut written_paths = Vec::new();
        let get_path = |name: &str| directory.join(format!("{}_stats.csv", name.to_lowercase()));
        let mut write_file = |name: &str, write_rows: &dyn Fn(&mut dyn Write) -> Result<()>| {
            let path = get_path(name);
            written_paths.push(path.clone());
            output::write_result(&path, OutputKind::Csv, |output| {
                writeln!(output, "{HEADER}")?;
                write_rows(output)
            })
        };
        let mut domains = Vec::new();
        for domain in Domain::ALL {
            let table = self.create_table(&[domain]);
            if table.rows.is_empty() {
                // Remove the file of an earlier run, which would be mistaken for a part of this output.
                let path = get_path(domain.as_str());
                if path.is_file() && output::check_replaceable(&path, OutputKind::Csv).is_ok() {
                    crate::system::files::remove_path(&path)?;
                }
            } else {
                write_file(domain.as_str(), &|output| {
                    table.write_rows(0, append_name, |_, samples| format_metrics(samples, &table.table_total), output)
                })?;
                domains.push((domain.as_str(), table.table_total));
            }
        }
        domains.sort_by_key(|&(name, samples)| (Reverse(samples.sum_us), name));
        let table_total = self.sum_domains(&Domain::ALL);
        write_file("domain", &|output| {
            domains.iter().try_for_each(|(name, samples)| {
                let mut line = String::new();
                append_name(name, &mut line);
                Ok(output.write_all((line + &format_metrics(samples, &table_total)).as_bytes())?)
            })
        })?;
        Ok(written_paths)
    }
}

fn append_name(name: &str, line: &mut String) {
    line.extend(["\"", &escape_formula(name).replace('"', "\"\""), "\""]);
}

fn format_metrics(samples: &Samples, table_total: &Samples) -> String {
    let [total, min, max] =
        [samples.sum_us, samples.min_us, samples.max_us].map(|duration_us| u128::from(duration_us) * 1000);
    let [average, std_dev] = [samples.compute_average_ns(), samples.compute_std_dev_ns()]
        .map(|ns| if ns == 0.0 { format_scientific(0.0, 8) } else { format!("{ns:.6}") });
    let percent = match samples.compute_percentage(table_total) {
        percent if percent >= 1.0 => format!("{percent:.2}"),
        percent if percent >= 0.01 => format!("{percent:.4}"),
        percent => format_scientific(percent, 3),
    };
    format!(",{},{total},{average},{percent},{min},{max},{std_dev}\n", samples.call_count)
}
