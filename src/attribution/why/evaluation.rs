//! `why` on a constexpr variable, a concept, or the line of a constant expression.

use super::breakdown::{Breakdown, Section, rank_times};
use super::query::Query;
use super::subject_cost::SubjectKind;
use crate::attribution::evaluations::{EvaluationTotal, sum_evaluations};
use crate::attribution::sample::Sample;
use crate::attribution::source_files::SourceFiles;
use crate::document::Column;
use anyhow::Result;
use ck_build_profile::profile::{Cost, Evaluation, Profile};
use foldhash::HashSet;
use regex::Regex;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// Explains the most expensive variable or `file:line` that matches `query`, or else the concept with that name.
pub fn explain_evaluation(
    profile: &Profile,
    sources: &mut SourceFiles,
    query: &Query,
    max_rows: usize,
) -> Result<Option<Breakdown>> {
    let totals = sum_evaluations(profile)?;
    let mut matches = totals.iter().filter(|row| query.is_match(row.name));
    if let Some(row) = matches.next() {
        let kind = if row.is_variable { SubjectKind::Variable } else { SubjectKind::Expression };
        let mut breakdown = sum_rows(profile, row.name, kind, &[row])?;
        let other_matches = rank_times(matches.map(|row| (row.name, row.cost.total_us)), max_rows);
        breakdown.sections.push(Section::from_other_matches(other_matches));
        return Ok(Some(breakdown));
    }
    if query.is_pattern() { Ok(None) } else { explain_concept(profile, sources, query.text, &totals, max_rows) }
}

/// clang names a constraint only by its location, so the concept is found in the sources. Its time is under the lines
/// of its definition, and from clang 21 also under the lines that use it.
fn explain_concept(
    profile: &Profile,
    sources: &mut SourceFiles,
    name: &str,
    totals: &[EvaluationTotal],
    max_rows: usize,
) -> Result<Option<Breakdown>> {
    let identifier = name.rsplit("::").next().unwrap_or(name);
    let locations: Vec<_> = totals.iter().filter_map(|row| Some((row, parse_location(row)?))).collect();
    if locations.is_empty() || !identifier.chars().all(|character| character.is_alphanumeric() || character == '_') {
        return Ok(None);
    }
    let definition_pattern = Regex::new(&format!(r"\bconcept\s+{identifier}\s*="))?;
    let files: BTreeSet<&str> = locations.iter().map(|(_, (file, _))| *file).collect();
    let headers = profile.sum_header_costs()?;
    let headers = headers.iter().map(|row| profile.get_path_mapper().to_source_relative(row.name));
    let definition = files
        .into_iter()
        .chain(headers)
        .find_map(|file| Some((file, find_definition_lines(&sources.read_text(file)?, &definition_pattern)?)));
    let Some((definition_file, definition_lines)) = definition else { return Ok(None) };
    let use_pattern = Regex::new(&format!(r"\b{identifier}\b"))?;
    let (mut definition_rows, mut use_rows) = (Vec::new(), Vec::new());
    for (row, (file, line)) in locations {
        if file == definition_file && definition_lines.contains(&line) {
            definition_rows.push(row);
        } else if sources.get_line(file, line).is_some_and(|text| use_pattern.is_match(text)) {
            use_rows.push(row);
        }
    }
    // The time of a use includes the time of the definition, so only one of the two lists is summed.
    let sum_total_us = |rows: &[&EvaluationTotal]| rows.iter().map(|row| row.cost.total_us).sum::<u64>();
    let rows = if sum_total_us(&use_rows) > sum_total_us(&definition_rows) { use_rows } else { definition_rows };
    if rows.is_empty() {
        return Ok(None);
    }
    let mut breakdown = sum_rows(profile, name, SubjectKind::Concept, &rows)?;
    breakdown.subject.definition = Some(format!("{definition_file}:{}", definition_lines.start()));
    let rows = rank_times(rows.iter().map(|row| (row.name, row.cost.total_us)), max_rows);
    breakdown.sections.insert(0, Section { key: "lines", title: "By line", name_column: Column::Path("Line"), rows });
    Ok(Some(breakdown))
}

fn parse_location<'p>(row: &EvaluationTotal<'p>) -> Option<(&'p str, u32)> {
    let (file, line) = row.name.rsplit_once(':').filter(|_| !row.is_variable)?;
    Some((file, line.parse().ok()?))
}

/// Returns the lines from the match of `pattern` to the first semicolon outside braces.
fn find_definition_lines(text: &str, pattern: &Regex) -> Option<RangeInclusive<u32>> {
    let start = pattern.find(text)?.start();
    let mut depth = 0;
    let length = text[start..].bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        byte == b';' && depth == 0
    })?;
    let get_line = |offset: usize| text[..offset].matches('\n').count() as u32 + 1;
    Some(get_line(start)..=get_line(start + length))
}

fn sum_rows(profile: &Profile, name: &str, kind: SubjectKind, totals: &[&EvaluationTotal]) -> Result<Breakdown> {
    let ids: HashSet<_> = totals.iter().map(|row| row.id).collect();
    let times = Sample::from_all_passes(profile).flat_map_passes(|sampled| {
        let rows = profile.load_rows::<Evaluation>(sampled.pass)?;
        Ok(rows.iter().filter(|row| ids.contains(&row.name)).map(|row| (*sampled, row.cost.total_us)).collect())
    })?;
    let mut cost = Cost::default();
    totals.iter().for_each(|row| cost += row.cost);
    let sections = vec![
        Section::from_units(
            times.iter().map(|(sampled, time_us)| (&*profile.units[sampled.unit_index].name, *time_us)),
        ),
        Section::from_architectures(times.iter().map(|(sampled, time_us)| (&*sampled.pass.arch, *time_us))),
    ];
    Ok(Breakdown::new(profile, name, kind, cost, sections))
}
