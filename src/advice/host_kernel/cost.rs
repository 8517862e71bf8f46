//! The time that host passes spend on instantiating each name.

use super::guard::GpuLanguage;
use crate::attribution::sample::{Sample, SampledPass};
use anyhow::Result;
use ck_build_profile::profile::subsets::{MAJOR_HOST_ROOTS, MAJOR_HOST_TEMPLATES, MAJOR_ROW_DIVISOR};
use ck_build_profile::profile::{HOST, NameId, Profile, Unit};
use ck_build_profile::symbol::extract_qualified_name;
use foldhash::HashMap;

/// A name that takes less than this fraction of its pass is ignored.
const MIN_PASS_DIVISOR: u64 = 200;
const _: () = assert!(MIN_PASS_DIVISOR < MAJOR_ROW_DIVISOR);

/// The instantiations of one name in one host pass.
pub(super) struct HostCost {
    pub unit_index: usize,
    pub total_us: u64,
    /// The file that defines the template, if the trace records it.
    pub definition_file: Option<NameId>,
}

/// By unqualified name.
#[derive(Default)]
pub(super) struct HostCosts {
    pub templates: HashMap<String, Vec<HostCost>>,
    /// The families that non-template code instantiates.
    pub roots: HashMap<String, Vec<HostCost>>,
}

/// Returns `None` unless clang compiled `unit` for a GPU. nvcc removes kernel bodies before its host compiler runs.
pub(super) fn detect_language(unit: &Unit) -> Option<GpuLanguage> {
    let device_pass = unit.passes.iter().find(|pass| pass.arch != HOST)?;
    let language = if device_pass.arch.starts_with("sm_") { GpuLanguage::Cuda } else { GpuLanguage::Hip };
    unit.passes.iter().all(|pass| !pass.metrics.is_trace_shared).then_some(language)
}

impl HostCosts {
    pub fn from_profile(profile: &Profile) -> Result<Self> {
        let mut sample = Sample::from_all_passes(profile);
        sample.passes.retain(|sampled| {
            sampled.pass.arch == HOST && detect_language(&profile.units[sampled.unit_index]).is_some()
        });
        let create_cost = |sampled: &SampledPass, name: NameId, total_us: u64, definition_file| {
            (total_us * MIN_PASS_DIVISOR >= sampled.pass.metrics.compile_us)
                .then_some((name, HostCost { unit_index: sampled.unit_index, total_us, definition_file }))
        };
        let subset = profile.open_subset(MAJOR_HOST_TEMPLATES)?;
        let templates = sample.map_passes(|sampled| {
            let rows = subset.load_rows(sampled.pass)?;
            Ok(rows
                .iter()
                .filter_map(|row| {
                    create_cost(sampled, row.name, row.cost.total_us, row.definition.map(|(file, _)| file))
                })
                .collect())
        })?;
        let subset = profile.open_subset(MAJOR_HOST_ROOTS)?;
        let roots = sample.map_passes(|sampled| {
            let rows = subset.load_rows(sampled.pass)?;
            let rows = rows.iter().filter(|row| row.caller.is_none());
            Ok(rows.filter_map(|row| create_cost(sampled, row.callee, row.cost.total_us, None)).collect())
        })?;
        Ok(Self { templates: group_by_name(profile, templates), roots: group_by_name(profile, roots) })
    }
}

/// Groups the costs of all passes by unqualified name.
fn group_by_name(profile: &Profile, tables: Vec<Vec<(NameId, HostCost)>>) -> HashMap<String, Vec<HostCost>> {
    let mut costs_by_id = HashMap::<NameId, Vec<HostCost>>::default();
    tables.into_iter().flatten().for_each(|(name, cost)| costs_by_id.entry(name).or_default().push(cost));
    let mut costs_by_name = HashMap::<String, Vec<HostCost>>::default();
    for (name, costs) in costs_by_id {
        let name = extract_qualified_name(profile.get_name(name));
        costs_by_name.entry(name.rsplit("::").next().unwrap_or_default().to_owned()).or_default().extend(costs);
    }
    costs_by_name
}
