//! Estimates what a precompiled header costs and saves.

use super::selection::HeaderSample;
use crate::advice::context::Context;
use crate::attribution::scale_by_ratio;
use crate::syntax::collect_identifiers;
use anyhow::Result;
use ck_build_profile::profile::{CallPath, NameId, Unit};
use foldhash::{HashMap, HashSet};

#[derive(Debug, Clone, Copy)]
pub(super) struct Estimate {
    pub build_us: u64,
    pub load_us: u64,
    /// The time of the precompiled headers, and of all headers, in the sample.
    covered_us: u64,
    all_headers_us: u64,
    instantiation_us: u64,
}

impl Estimate {
    /// `covered_headers` are the precompiled headers with all that they include.
    pub fn new(context: &Context, sample: &HeaderSample, covered_headers: &HashSet<NameId>) -> Result<Self> {
        let mut header_costs: HashMap<NameId, (u64, u64)> = HashMap::default();
        for row in sample.header_tables.iter().flatten().filter(|row| covered_headers.contains(&row.path)) {
            let (self_us, pass_count) = header_costs.entry(row.path).or_default();
            (*self_us, *pass_count) = (*self_us + row.cost.self_us, *pass_count + 1);
        }
        let instantiation_us = estimate_deferred_instantiation_us(context, sample, covered_headers)?;
        let parse_us =
            header_costs.values().map(|(self_us, pass_count)| self_us / pass_count).sum::<u64>() + instantiation_us;
        Ok(Self {
            build_us: parse_us * sample.model.build_percent / 100,
            load_us: parse_us * sample.model.load_percent / 100,
            covered_us: header_costs.values().map(|(self_us, _)| self_us).sum(),
            all_headers_us: sample.units.iter().map(|unit| sum_header_us(unit)).sum(),
            instantiation_us,
        })
    }

    /// Returns the time that `unit` spends on the precompiled headers without the change.
    pub fn estimate_header_us(&self, unit: &Unit) -> u64 {
        scale_by_ratio(sum_header_us(unit), self.covered_us, self.all_headers_us) + self.instantiation_us
    }

    pub fn estimate_saving_us<'u>(&self, units: impl Iterator<Item = &'u Unit>) -> u64 {
        let (header_us, cost_us) = units.fold((0, self.build_us), |(header_us, cost_us), unit| {
            (header_us + self.estimate_header_us(unit), cost_us + self.load_us)
        });
        header_us.saturating_sub(cost_us)
    }
}

fn sum_header_us(unit: &Unit) -> u64 {
    unit.passes.iter().map(|pass| pass.metrics.header_us).sum()
}

/// Estimates the per-unit time of the instantiations that inline functions in `covered_headers` defer to the end of the
/// unit. CMake makes clang perform those once, in the precompiled header. A deferred instantiation counts if every unit
/// in `sample` has it and no source in `sample` contains its name.
fn estimate_deferred_instantiation_us(
    context: &Context,
    sample: &HeaderSample,
    covered_headers: &HashSet<NameId>,
) -> Result<u64> {
    let (profile, reader) = (context.profile, context.source_reader);
    let (mut identifiers, mut deferred_by_unit) = (HashSet::default(), Vec::new());
    for unit in &sample.units {
        let Some(text) = reader.find_source_path(unit).and_then(|path| reader.read_file(&path)) else { return Ok(0) };
        identifiers.extend(collect_identifiers(&text));
        let paths = profile.load_rows::<CallPath>(&unit.passes[0])?.into_iter();
        let roots = paths.filter(|path| path.parent.is_none() && path.header.is_none());
        deferred_by_unit.push(roots.map(|path| (path.family, path.cost.total_us)).collect::<HashMap<_, _>>());
    }
    let is_caused_by_headers = |family: NameId| {
        let unqualified_name = profile.get_name(family).rsplit(':').next().unwrap_or_default();
        !identifiers.contains(unqualified_name.trim_start_matches("basic_"))
            && !identifiers.contains(unqualified_name)
            && context.ownership.get_definition(family).is_none_or(|(file, _)| covered_headers.contains(&file))
    };
    let find_min_us =
        |family: &NameId| deferred_by_unit.iter().map(|times_us| times_us.get(family).copied().unwrap_or(0)).min();
    let families = deferred_by_unit.iter().take(1).flat_map(HashMap::keys);
    Ok(families.filter(|&&family| is_caused_by_headers(family)).filter_map(find_min_us).sum())
}
