//! Selects the headers to precompile. A precompiled header precedes all of a unit's code, so the selected headers do
//! not see macros that the source file or an unselected header defines.

use super::model::CostModel;
use crate::advice::context::Context;
use crate::attribution::Role;
use crate::includes::{is_fragment, is_standard_header};
use crate::syntax::{Directive, DirectiveKind, has_include_guard, list_directives};
use anyhow::Result;
use ck_build_profile::profile::{Header, Include, NameId, Unit};
use foldhash::{HashMap, HashSet};

const MAX_SAMPLED_UNITS: usize = 32;
/// A header is too cheap to list if it takes less than the costliest header's time divided by this.
const MIN_COST_DIVISOR: u64 = 40;

/// The headers of some of the units that would use a precompiled header.
pub(super) struct HeaderSample<'p> {
    pub units: Vec<&'p Unit>,
    /// One table for each of `units`.
    pub header_tables: Vec<Vec<Header>>,
    include_tables: Vec<Vec<Include>>,
    pub model: CostModel,
    /// The number of units that the sample represents.
    population_count: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct SelectedHeader {
    pub id: NameId,
    /// The name in angle brackets, for a system header on the include path.
    pub include_name: Option<String>,
}

/// The use of one header in the sample.
#[derive(Default)]
struct HeaderUsage {
    unit_count: usize,
    total_us: u64,
    is_parsed_repeatedly: bool,
}

impl<'p> HeaderSample<'p> {
    /// Returns `None` if none of `units` has a trace, or if clang compiles one as GPU code.
    pub fn load(context: &Context<'p>, units: &[&'p Unit]) -> Result<Option<Self>> {
        let profile = context.profile;
        let traced_units = units.iter().copied().filter(|unit| !unit.passes.is_empty());
        let sampled_units: Vec<&Unit> = traced_units.step_by(units.len().div_ceil(MAX_SAMPLED_UNITS).max(1)).collect();
        let Some(first_unit) = sampled_units.first() else { return Ok(None) };
        let sample = Self {
            header_tables: sampled_units
                .iter()
                .map(|unit| profile.load_rows(&unit.passes[0]))
                .collect::<Result<_>>()?,
            include_tables: sampled_units
                .iter()
                .map(|unit| profile.load_rows(&unit.passes[0]))
                .collect::<Result<_>>()?,
            model: CostModel::for_unit(context, first_unit),
            population_count: units.len(),
            units: sampled_units,
        };
        // clang implicitly includes a header such as `__clang_hip_runtime_wrapper.h` in all GPU code.
        let is_gpu_wrapper =
            |row: &Include| row.includer.is_none() && profile.get_name(row.header).ends_with("_runtime_wrapper.h");
        Ok((!sample.include_tables.iter().flatten().any(is_gpu_wrapper)).then_some(sample))
    }

    /// Returns, in inclusion order, the common headers that the sources include directly, and the system headers that
    /// unselected project headers include. Only those headers are known to be self-contained.
    pub fn select_headers(&self, context: &Context, is_standard_only: bool) -> Vec<SelectedHeader> {
        let get_path = |header| context.profile.get_name(header);
        let is_system = |header| context.ownership.classify_file(get_path(header)) == Role::System;
        let mut usages: HashMap<NameId, HeaderUsage> = HashMap::default();
        for row in self.header_tables.iter().flatten() {
            let usage = usages.entry(row.path).or_default();
            usage.unit_count += 1;
            usage.total_us += row.cost.total_us;
            usage.is_parsed_repeatedly |= row.cost.count > 1;
        }
        let min_total_us = usages.values().map(|usage| usage.total_us).max().unwrap_or(0) / MIN_COST_DIVISOR;
        let is_expensive = |header| usages.get(&header).is_some_and(|usage| usage.total_us >= min_total_us);
        let is_common = |header| {
            usages.get(&header).is_some_and(|usage| {
                let user_count = usage.unit_count * self.population_count / self.units.len();
                // Any other header adds names to the units that lack it, and can make more units rebuild.
                let is_safe = is_standard_header(get_path(header))
                    || (!is_standard_only && usage.unit_count * 2 >= self.units.len());
                is_safe && !usage.is_parsed_repeatedly && self.model.is_profitable(user_count, self.population_count)
            })
        };
        let (mut selected, mut covered, mut rejected) = (Vec::new(), HashSet::default(), HashSet::default());
        for (unit, rows) in self.units.iter().zip(&self.include_tables) {
            for row in rows {
                if row.includer.is_some_and(|includer| covered.contains(&includer)) {
                    covered.insert(row.header);
                }
                let is_self_contained = || row.includer.is_none_or(|from| !is_system(from) && is_system(row.header));
                if covered.contains(&row.header)
                    || rejected.contains(&row.header)
                    || !is_common(row.header)
                    || !is_self_contained()
                {
                    continue;
                }
                let header = examine_header(context, unit, row, is_expensive(row.header));
                if header.is_some() { &mut covered } else { &mut rejected }.insert(row.header);
                selected.extend(header);
            }
        }
        // A cheap header is selected only for the macros that it provides to later headers.
        selected.truncate(selected.iter().rposition(|header| is_expensive(header.id)).map_or(0, |index| index + 1));
        selected
    }

    /// Returns `headers` and every header that they include in the sample.
    pub fn find_covered_headers(&self, headers: &[SelectedHeader]) -> HashSet<NameId> {
        let mut closure: HashSet<NameId> = headers.iter().map(|header| header.id).collect();
        for row in self.include_tables.iter().flatten() {
            if row.includer.is_some_and(|includer| closure.contains(&includer)) {
                closure.insert(row.header);
            }
        }
        closure
    }
}

/// Returns `None` if the header that `unit` enters through `include` must not be precompiled, or is useless there.
fn examine_header(context: &Context, unit: &Unit, include: &Include, is_expensive: bool) -> Option<SelectedHeader> {
    let (reader, path) = (context.source_reader, context.profile.get_name(include.header));
    let includer_path = match include.includer {
        Some(includer) => Some(context.profile.get_name(includer).to_owned()),
        None => reader.find_source_path(unit),
    };
    let directives = list_directives(&includer_path.and_then(|path| reader.read_file(&path)).unwrap_or_default());
    let names_header = |directive: &&Directive| {
        directive
            .get_included_name()
            .is_some_and(|name| path.strip_suffix(name).is_some_and(|rest| rest.ends_with('/')))
    };
    let directive = directives.iter().find(names_header);
    // A conditional header may not exist on another platform.
    if is_fragment(path) || (directive.is_some_and(|directive| directive.depth > 0) && !is_standard_header(path)) {
        return None;
    }
    if context.ownership.classify_file(path) == Role::System {
        let is_searched = |directive: &&Directive| directive.is_angled() || directive.argument.contains('/');
        let include_name =
            directive.filter(is_searched).and_then(Directive::get_included_name).or(infer_include_name(path));
        return is_expensive
            .then(|| SelectedHeader { id: include.header, include_name: include_name.map(String::from) });
    }
    let text = reader.read_file(path);
    let is_usable = text.is_none_or(|text| has_include_guard(&text) && (is_expensive || defines_macros(&text)));
    is_usable.then_some(SelectedHeader { id: include.header, include_name: None })
}

/// Returns the name of a header in one of the compiler's default directories, if no directive shows it.
fn infer_include_name(path: &str) -> Option<&str> {
    let standard_name = path.rsplit_once("/c++/").and_then(|(_, suffix)| Some(suffix.split_once('/')?.1));
    let installed_name = path.rsplit_once("/usr/include/").or_else(|| path.rsplit_once("/usr/local/include/"));
    standard_name.or(installed_name.map(|(_, name)| name.split_once("-linux-gnu/").map_or(name, |(_, name)| name)))
}

/// Whether the header `text`, which has an include guard, defines a macro other than that guard.
fn defines_macros(text: &[u8]) -> bool {
    let directives = list_directives(text);
    let has_guard_macro = !directives.iter().any(|directive| directive.argument == "once");
    directives.iter().filter(|directive| directive.kind == DirectiveKind::Define).count() > usize::from(has_guard_macro)
}
