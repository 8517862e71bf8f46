//! Resolves the user's query to one family, template or header.

use super::explanation::NamedTime;
use super::subject_cost::SubjectKind;
use crate::attribution::ranking::rank_names;
use crate::attribution::sample::{Sample, SampledPass};
use crate::system::error::UsageError;
use crate::system::spelling::{find_similar_names, format_suggestions};
use anyhow::{Result, bail, ensure};
use ck_build_profile::profile::{Cost, Family, Header, NameId, Profile, Template};
use ck_build_profile::symbol;
use regex::{Regex, RegexBuilder};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// The most expensive family, template or header that matches a query.
pub struct NameMatch<'p> {
    pub kind: SubjectKind,
    pub name: String,
    /// The header or the family. For a template, the template's family.
    pub id: NameId,
    pub definition: Option<(NameId, u32)>,
    /// The cost in each pass that contains the subject.
    pub costs: Vec<(SampledPass<'p>, Cost)>,
    pub other_matches: Vec<NamedTime>,
}

impl NameMatch<'_> {
    pub fn get_template_name(&self) -> Option<&str> {
        (self.kind == SubjectKind::Template).then_some(&self.name)
    }
}

/// A row of a pass's family table or header table.
struct MatchingRow {
    name: NameId,
    kind: SubjectKind,
    cost: Cost,
    definition: Option<(NameId, u32)>,
}

type TemplateRows<'p> = Vec<(SampledPass<'p>, Template<NameId>)>;

/// Returns the total times of the families in the scope of `subject`. Under nvcc, each class member is a family.
pub fn find_members(profile: &Profile, subject: &NameMatch) -> Result<Vec<NamedTime>> {
    let scope = format!("{}::", subject.name);
    if !profile.names().iter().any(|(_, name)| name.starts_with(&scope)) {
        return Ok(Vec::new());
    }
    let mut members = profile.sum_family_costs()?;
    members.retain(|row| row.name.starts_with(&scope));
    members.sort_by_key(|row| Reverse(row.cost.total_us));
    let rows = members.iter();
    Ok(rows.map(|row| NamedTime { name: row.name.to_owned(), time_us: row.cost.total_us, definition: None }).collect())
}

/// Returns `raw_query` without the delimiters of an include directive, and whether it had them.
fn parse_query(raw_query: &str) -> (&str, bool) {
    let raw_query = raw_query.trim();
    let header_name = raw_query.strip_prefix(['<', '"']).and_then(|name| name.strip_suffix(['>', '"']));
    (header_name.unwrap_or(raw_query).trim_start_matches("::").trim_start_matches("./"), header_name.is_some())
}

/// Tries `raw_query` as the full name and then as the suffix of a family or a header.
pub fn find_whole_name<'p>(profile: &'p Profile, raw_query: &str) -> Result<Option<NameMatch<'p>>> {
    let (query, is_header) = parse_query(raw_query);
    ensure!(
        !query.is_empty(),
        UsageError("NAME is empty; pass a template or a header, as in `why std::vector` or `why '<vector>'`".into())
    );
    match find_family_or_header(profile, |name| name == query)? {
        None => find_by_suffix(profile, query, is_header),
        subject => Ok(subject),
    }
}

fn find_by_suffix<'p>(profile: &'p Profile, suffix: &str, is_header: bool) -> Result<Option<NameMatch<'p>>> {
    let is_scope = |prefix: &str| prefix.is_empty() || prefix.ends_with('/') || (!is_header && prefix.ends_with("::"));
    match find_family_or_header(profile, |name| name.strip_suffix(suffix).is_some_and(is_scope))? {
        None => find_family_or_header(profile, |name| matches_with_omitted_scopes(suffix, name)),
        subject => Ok(subject),
    }
}

/// Tries `raw_query` as a template, a substring and a regular expression, in that order.
pub fn find_partial_name<'p>(profile: &'p Profile, raw_query: &str) -> Result<NameMatch<'p>> {
    let (raw_query, (query, is_header)) = (raw_query.trim(), parse_query(raw_query));
    ensure!(
        profile.iter_passes().next().is_some(),
        "this profile has no traces, so it lists no templates or headers; build with clang, or with nvcc 12.8 or later"
    );
    let family_query = symbol::extract_family(query);
    let mut template_error = None;
    if family_query != query
        && let Some(family) = find_by_suffix(profile, family_query, is_header)?
        && family.kind == SubjectKind::Family
    {
        match find_template_in_family(profile, family, &query[family_query.len()..]) {
            Err(error) => template_error = Some(error),
            subject => return subject,
        }
    }
    for pattern in [&regex::escape(query), query] {
        let Ok(regex) = RegexBuilder::new(pattern).case_insensitive(true).build() else { continue };
        if let Some(subject) = find_family_or_header(profile, |name| regex.is_match(name))? {
            return Ok(subject);
        }
        // Users often omit the `<>` in a template's name.
        if let Some(subject) =
            find_template(profile, |name| regex.is_match(name) || regex.is_match(&name.replace("<>", "")))?
        {
            return Ok(subject);
        }
    }
    if let Some(error) = template_error {
        return Err(error);
    }
    let regex_note = if Regex::new(query).is_err() { ", which is also not a valid regular expression" } else { "" };
    let suggestions = suggest_similar_names(profile, family_query)?;
    bail!("no template or header in this profile matches `{raw_query}`{regex_note}{suggestions}")
}

/// Whether `query` is `name` with some scopes omitted, such as the inline namespace in `cuda::std::__4::tuple`.
fn matches_with_omitted_scopes(query: &str, name: &str) -> bool {
    let (mut name_scopes, mut query_scopes) = (name.rsplit("::"), query.rsplit("::"));
    name_scopes.next() == query_scopes.next()
        && query_scopes.all(|query_scope| name_scopes.any(|scope| scope == query_scope))
}

/// Returns the family or header with the most total time among those whose name satisfies `is_match`.
fn find_family_or_header<'p>(profile: &'p Profile, is_match: impl Fn(&str) -> bool) -> Result<Option<NameMatch<'p>>> {
    // A name that contains `<>` is a template.
    let name_mask: Vec<bool> = profile.names().iter().map(|(_, name)| !name.contains("<>") && is_match(name)).collect();
    let iter_matches = || profile.names().iter().filter(|(id, _)| name_mask[id.index()]).map(|(_, name)| name);
    // Tables are slow to read in a large profile, so a table that cannot match is skipped.
    let may_be_family = iter_matches().any(|name| !name.starts_with('/'));
    let may_be_header = iter_matches().any(|name| !name.contains("::"));
    if may_be_family {
        profile.prefetch_rows::<Family>();
    }
    if may_be_header {
        profile.prefetch_rows::<Header>();
    }
    let all_passes = Sample::from_all_passes(profile);
    let rows_by_pass = all_passes.map_passes(|sampled| {
        let families: Vec<Family> = if may_be_family { profile.load_rows(sampled.pass)? } else { Vec::new() };
        let headers: Vec<Header> = if may_be_header { profile.load_rows(sampled.pass)? } else { Vec::new() };
        let families = families.iter().map(|row| MatchingRow {
            name: row.name,
            kind: SubjectKind::Family,
            cost: row.cost,
            definition: row.definition,
        });
        let headers = headers.iter().map(|row| MatchingRow {
            name: row.path,
            kind: SubjectKind::Header,
            cost: row.cost,
            definition: None,
        });
        Ok(families.chain(headers).filter(|row| name_mask[row.name.index()]).collect::<Vec<_>>())
    })?;
    let ranking = rank_names(profile, rows_by_pass.iter().flatten().map(|row| (row.name, row.cost.total_us)));
    let Some((&(id, _), other_matches)) = ranking.split_first() else { return Ok(None) };
    let passes = all_passes.passes.iter().zip(&rows_by_pass);
    let subject_rows: Vec<_> =
        passes.filter_map(|(sampled, rows)| Some((*sampled, rows.iter().find(|row| row.name == id)?))).collect();
    Ok(Some(NameMatch {
        kind: subject_rows[0].1.kind,
        name: profile.get_name(id).to_owned(),
        id,
        definition: subject_rows.iter().find_map(|(_, row)| row.definition),
        costs: subject_rows.iter().map(|(sampled, row)| (*sampled, row.cost)).collect(),
        other_matches: to_named_times(profile, other_matches),
    }))
}

/// Returns the template with the most total time among those whose name satisfies `is_match`.
fn find_template<'p>(profile: &'p Profile, is_match: impl Fn(&str) -> bool) -> Result<Option<NameMatch<'p>>> {
    let name_mask: Vec<bool> = profile.names().iter().map(|(_, name)| name.contains("<>") && is_match(name)).collect();
    if !name_mask.contains(&true) {
        return Ok(None);
    }
    let rows = read_templates(profile, &Sample::from_all_passes(profile), |row| name_mask[row.name.index()])?;
    let ranking = rank_names(profile, rows.iter().map(|(_, row)| (row.name, row.cost.total_us)));
    let Some((&(name, _), other_matches)) = ranking.split_first() else { return Ok(None) };
    Ok(select_template(profile, &rows, profile.get_name(name))
        .map(|subject| NameMatch { other_matches: to_named_times(profile, other_matches), ..subject }))
}

fn read_templates<'p>(
    profile: &Profile,
    sample: &Sample<'p>,
    is_selected: impl Fn(&Template<NameId>) -> bool + Sync + Send,
) -> Result<TemplateRows<'p>> {
    // The rows are cloned, because an in-place `collect` would retain the allocation of each pass's whole table.
    sample.flat_map_passes(|sampled| {
        Ok(profile
            .load_rows(sampled.pass)?
            .iter()
            .filter(|row| is_selected(row))
            .map(|row| (*sampled, row.clone()))
            .collect())
    })
}

fn select_template<'p>(profile: &Profile, rows: &TemplateRows<'p>, name: &str) -> Option<NameMatch<'p>> {
    let subject_rows: Vec<_> = rows.iter().filter(|(_, row)| profile.get_name(row.name) == name).collect();
    Some(NameMatch {
        kind: SubjectKind::Template,
        name: name.to_owned(),
        id: subject_rows.first()?.1.family,
        definition: subject_rows.iter().find_map(|(_, row)| row.definition),
        costs: subject_rows.iter().map(|(sampled, row)| (*sampled, row.cost)).collect(),
        other_matches: Vec::new(),
    })
}

fn to_named_times(profile: &Profile, times: &[(NameId, u64)]) -> Vec<NamedTime> {
    let to_row =
        |&(id, time_us): &(NameId, u64)| NamedTime { name: profile.get_name(id).to_owned(), time_us, definition: None };
    times.iter().map(to_row).collect()
}

/// `query_suffix` is the part of the query after the family's name, with or without template arguments.
fn find_template_in_family<'p>(
    profile: &'p Profile,
    family: NameMatch<'p>,
    query_suffix: &str,
) -> Result<NameMatch<'p>> {
    let mut template_name = String::new();
    symbol::append_template_name(&format!("{}{query_suffix}", family.name), &mut template_name);
    let passes = Sample::from_weights(family.costs.iter().map(|&(sampled, _)| (sampled, 1)), usize::MAX);
    let rows = read_templates(profile, &passes, |row| row.family == family.id)?;
    // Users often omit the argument list of a member template.
    let candidates = [template_name.clone(), format!("{template_name}<>")];
    let Some(subject) = candidates.iter().find_map(|name| select_template(profile, &rows, name)) else {
        let known_names: BTreeSet<_> = rows.iter().map(|(_, row)| profile.get_name(row.name)).collect();
        bail!(
            "`{0}` has no template `{template_name}` in this profile (`why '{0}'` lists its templates){1}",
            family.name,
            format_suggestions(&template_name, known_names)
        );
    };
    Ok(NameMatch { other_matches: family.other_matches, ..subject })
}

/// Returns the end of the error message for `query`: the families and headers whose unqualified name is similar.
fn suggest_similar_names(profile: &Profile, query: &str) -> Result<String> {
    let to_unqualified = |name: &'_ str| name.rsplit([':', '/']).next().unwrap_or_default().to_owned();
    let (families, headers) = (profile.sum_family_costs()?, profile.sum_header_costs()?);
    // In reverse order, the most expensive row with an unqualified name overwrites the other rows with that name.
    let full_names: BTreeMap<String, &str> =
        families.iter().chain(&headers).rev().map(|row| (to_unqualified(row.name), row.name)).collect();
    let similar_names = find_similar_names(&to_unqualified(query), full_names.keys().map(String::as_str));
    let suggestions: Vec<_> =
        similar_names.into_iter().map(|name| crate::document::replace_control_characters(full_names[name])).collect();
    Ok(if suggestions.is_empty() {
        "; run `analyze` to list the most expensive ones. Traces record headers, class templates and function \
         templates, but not ordinary functions, aliases, variables or concepts"
            .into()
    } else {
        format!("; did you mean `{}`?", suggestions.join("` or `"))
    })
}
