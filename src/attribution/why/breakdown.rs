//! The result of `why` for a unit, an LLVM pass or a constant evaluation: a cost, divided in several ways.

use super::explanation::NamedTime;
use super::subject_cost::{SubjectCost, SubjectKind};
use crate::attribution::ranking::rank_keys;
use crate::document::{Column, Document, Table, format_duration, format_percent};
use ck_build_profile::profile::{Cost, Profile};
use serde::{Serialize, Serializer};

#[derive(Debug, Serialize)]
pub struct Breakdown {
    #[serde(flatten)]
    pub subject: SubjectCost,
    /// Each section is a list under its key.
    #[serde(flatten, serialize_with = "serialize_sections")]
    pub sections: Vec<Section>,
}

#[derive(Debug)]
pub struct Section {
    pub key: &'static str,
    pub title: &'static str,
    pub name_column: Column<'static>,
    pub rows: Vec<NamedTime>,
}

fn serialize_sections<S: Serializer>(sections: &[Section], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(sections.iter().map(|section| (section.key, &section.rows)))
}

/// Sums `times` by name, and returns the `max_rows` largest sums that are not 0.
pub fn rank_times<'n>(times: impl IntoIterator<Item = (&'n str, u64)>, max_rows: usize) -> Vec<NamedTime> {
    let sums = rank_keys(times, |name| name).into_iter().filter(|&(_, time_us)| time_us > 0).take(max_rows);
    sums.map(|(name, time_us)| NamedTime { name: name.to_owned(), time_us, definition: None }).collect()
}

impl Section {
    pub fn from_units<'n>(times: impl IntoIterator<Item = (&'n str, u64)>) -> Self {
        let rows = rank_times(times, usize::MAX);
        Self { key: "units", title: "By translation unit", name_column: Column::Path("Unit"), rows }
    }

    pub fn from_architectures<'n>(times: impl IntoIterator<Item = (&'n str, u64)>) -> Self {
        let rows = rank_times(times, usize::MAX);
        Self { key: "architectures", title: "By architecture", name_column: Column::Text("Architecture"), rows }
    }

    pub fn from_other_matches(rows: Vec<NamedTime>) -> Self {
        Self { key: "other_matches", title: "Other matches for the name", name_column: Column::Symbol("Name"), rows }
    }

    /// The shares are relative to `total_us`.
    pub fn push_to<'a>(&self, document: &mut Document<'a>, total_us: u64, hidden_prefix: &'a str, max_rows: usize) {
        let rows = self.rows.iter().take(max_rows).map(|row| {
            let share = (self.key != "other_matches").then(|| format_percent(row.time_us, total_us));
            [format_duration(row.time_us), share.unwrap_or_default(), row.name.clone()]
        });
        let table = Table::new([Column::Number("Time"), Column::Number("Share"), self.name_column]);
        document.push_table_section(2, self.title, "", table.with_hidden_prefix(hidden_prefix).with_rows(rows));
    }
}

impl Breakdown {
    pub fn new(profile: &Profile, name: &str, kind: SubjectKind, cost: Cost, sections: Vec<Section>) -> Self {
        Self { subject: SubjectCost::new(profile, name, kind, cost), sections }
    }

    pub fn to_document<'a>(&self, hidden_prefix: &'a str, max_rows: usize) -> Document<'a> {
        let mut document = self.subject.to_document("");
        for section in &self.sections {
            section.push_to(&mut document, self.subject.cost.total_us, hidden_prefix, max_rows);
        }
        document
    }
}
