//! Writes statistics as text tables.

use super::domain::Domain;
use super::samples::Samples;
use super::scientific::format_scientific;
use super::statistics::Statistics;
use super::table::Table;
use crate::document::replace_control_characters;
use crate::events::pattern::Pattern;
use anyhow::Result;
use std::io::Write;

/// Names reach hundreds of KB. If padding all rows to the longest name would exceed this size, the name column gets
/// `FALLBACK_NAME_WIDTH` and longer names overflow it.
const MAX_PADDED_BYTES: usize = 256 << 20;
const FALLBACK_NAME_WIDTH: usize = 120;

#[derive(Debug, Clone, Copy, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    Sec,
    Msec,
    Usec,
    Nsec,
}

serde_plain::derive_display_from_serialize!(TimeUnit);

impl TimeUnit {
    /// Returns the base-10 logarithm of the unit's length in nanoseconds.
    fn get_ns_exponent(self) -> u32 {
        match self {
            Self::Sec => 9,
            Self::Msec => 6,
            Self::Usec => 3,
            Self::Nsec => 0,
        }
    }

    fn format_exact(self, duration_us: u64) -> String {
        let (ns, unit_ns) = (u128::from(duration_us) * 1000, 10u128.pow(self.get_ns_exponent()));
        if ns % unit_ns == 0 {
            return (ns / unit_ns).to_string();
        }
        let fraction = format!(".{:01$}", ns % unit_ns, self.get_ns_exponent() as usize);
        format!("{}{}", ns / unit_ns, fraction.trim_end_matches('0'))
    }

    fn format_rounded(self, ns: f64) -> String {
        format_scientific(ns / f64::from(10u32.pow(self.get_ns_exponent())), 3)
    }
}

pub struct TextLayout {
    pub has_domain_tables: bool,
    pub groups: Vec<Pattern>,
    pub has_overall_table: bool,
    pub unit: TimeUnit,
    pub indent: &'static str,
}

impl Statistics {
    pub fn write_text(&self, layout: &TextLayout, output: &mut dyn Write) -> Result<()> {
        let present_domains: Vec<Domain> =
            Domain::ALL.into_iter().filter(|&domain| self.sum_domains(&[domain]).call_count > 0).collect();
        let mut groups: Vec<Vec<Domain>> =
            present_domains.iter().filter(|_| layout.has_domain_tables).map(|&domain| vec![domain]).collect();
        let join_names = |domains: &[Domain], separator| {
            domains.iter().map(|domain| domain.as_str()).collect::<Vec<_>>().join(separator)
        };
        for pattern in &layout.groups {
            let group: Vec<_> = present_domains
                .iter()
                .copied()
                .filter(|domain| pattern.is_match(domain.as_str()) == Ok(true))
                .collect();
            if group.is_empty() {
                let (pattern, present_domains) = (pattern.text(), join_names(&present_domains, ", "));
                log_warning!(
                    "--summary-groups `{pattern}` matches no domain's whole name; the traces have these domains: {present_domains}"
                );
            }
            groups.push(group);
        }
        let titled_groups = groups.iter().map(|group| (format!("{} SUMMARY", join_names(group, " + ")), group));
        for (title, domains) in
            titled_groups.chain(layout.has_overall_table.then(|| ("SUMMARY".to_owned(), &present_domains)))
        {
            if !domains.is_empty() {
                self.create_table(domains).write_text(&title, layout, output)?;
            }
        }
        // If only CSV files were requested, there is no table to attach the warnings to.
        if layout.has_overall_table || groups.iter().any(|group| !group.is_empty()) {
            for ck_build_profile::profile::SkippedTrace { path, reason } in &self.skipped {
                writeln!(
                    output,
                    "{}WARNING: the tables exclude {}: it {reason}",
                    layout.indent,
                    replace_control_characters(path)
                )?;
            }
        }
        Ok(())
    }
}

impl Table<'_> {
    fn write_text(&self, title: &str, layout: &TextLayout, output: &mut dyn Write) -> Result<()> {
        let (indent, unit) = (layout.indent, layout.unit);
        let [duration, average, min, max] =
            ["DURATION", "AVERAGE", "MIN", "MAX"].map(|heading| format!("{heading} ({unit})"));
        let headings = ["NAME", "DOMAIN", "CALLS", &duration, &average, "PERCENT (INC)", &min, &max, "STDDEV"];
        let max_time_width = self.rows.first().map_or(0, |row| unit.format_exact(row.samples.sum_us).len());
        let widths = [self.compute_name_width()?, 12, 15, max_time_width.max(15), 15, 13, 15, 15, 15];
        let explanation = match self.statistics.uses_self_times {
            true => "Self times: nested time is counted once, so all domains add up to the compile time.",
            false => "Inclusive times: nested time repeats, so the sum is not wall time (see --self).",
        };
        let name = env!("CARGO_PKG_NAME").to_uppercase();
        writeln!(output, "\n{indent}{name} {title}:\n{indent}{explanation}\n")?;
        let mut heading_line = format!("{indent}|");
        for (heading, width) in headings.iter().zip(widths) {
            append_cell(&mut heading_line, heading, width, |padding| padding / 2);
        }
        writeln!(output, "{heading_line}\n{indent}|{}|", widths.map(|width| "-".repeat(width + 2)).join("|"))?;
        let append_name = |name: &str, line: &mut String| {
            line.extend([indent, "|"]);
            match is_printable_ascii(name) {
                true => append_cell(line, name, widths[0], |_| 0),
                false => append_cell(line, &replace_control_characters(name), widths[0], |_| 0),
            }
        };
        let format_metrics = |domain: Domain, samples: &Samples| {
            let numbers = [
                samples.call_count.to_string(),
                unit.format_exact(samples.sum_us),
                unit.format_rounded(samples.compute_average_ns()),
                format!("{:.6}", samples.compute_percentage(&self.table_total)),
                unit.format_exact(samples.min_us),
                unit.format_exact(samples.max_us),
                unit.format_rounded(samples.compute_std_dev_ns()),
            ];
            let mut line = String::with_capacity(widths[1..].iter().map(|width| width + 3).sum::<usize>() + 1);
            append_cell(&mut line, domain.as_str(), widths[1], |_| 0);
            for (number, &width) in numbers.iter().zip(&widths[2..]) {
                append_cell(&mut line, number, width, |padding| padding);
            }
            line + "\n"
        };
        self.write_rows(widths[0], append_name, format_metrics, output)?;
        Ok(writeln!(output)?)
    }

    fn compute_name_width(&self) -> Result<usize> {
        let mut max_width = 40;
        for row in &self.rows {
            if row.key.get_byte_count() > max_width {
                max_width = max_width.max(str::from_utf8(&self.statistics.keys.read_key(row.key)?)?.chars().count());
            }
        }
        let is_too_large = max_width * self.rows.len() > MAX_PADDED_BYTES;
        Ok(if is_too_large { max_width.min(FALLBACK_NAME_WIDTH) } else { max_width })
    }
}

/// The loop has no early exit, so the compiler vectorizes it.
fn is_printable_ascii(text: &str) -> bool {
    text.bytes().fold(0, |flags, byte| flags | u8::from(!matches!(byte, b' '..=b'~'))) == 0
}

/// Appends `text`, padded to `width` characters, and the separator after it. `format!` rejects widths above 65,535.
fn append_cell(line: &mut String, text: &str, width: usize, get_left_padding: impl Fn(usize) -> usize) {
    let append_spaces = |line: &mut String, mut count: usize| {
        const SPACES: &str = "                                                                ";
        while count > 0 {
            line.push_str(&SPACES[..count.min(SPACES.len())]);
            count = count.saturating_sub(SPACES.len());
        }
    };
    let padding = width.saturating_sub(if text.is_ascii() { text.len() } else { text.chars().count() });
    let left_padding = get_left_padding(padding);
    append_spaces(line, left_padding + 1);
    line.push_str(text);
    append_spaces(line, padding - left_padding + 1);
    line.push('|');
}
