//! Recursion and lambda statistics by family, from a sample of the passes.

use super::context::Context;
use crate::attribution::sample::{Sample, SampledPass};
use crate::attribution::{Role, rank_names, scale_by_ratio};
use anyhow::Result;
use ck_build_profile::profile::{Call, Cost, Family, NameId, Template};
use foldhash::{HashMap, HashSet};

/// Nested loops and nested types also nest instantiations, but rarely to this depth, and not directly.
const MIN_DIRECT_RECURSION_DEPTH: u32 = 6;
/// Only recursion reaches this depth, even if the nesting goes through other families.
const MIN_INDIRECT_RECURSION_DEPTH: u32 = 16;
/// In a family that is known to be recursive, direct nesting of this depth is the same recursion on a smaller input.
const MIN_COUNTED_DEPTH: u32 = ck_build_profile::profile::subsets::MIN_NESTED_DEPTH;
const MIN_LAMBDA_INSTANTIATIONS: u64 = 8;

/// The metrics of one family, extrapolated from the sample.
#[derive(Default)]
pub(super) struct FamilyStatistics {
    pub cost: Cost,
    pub recursion: RecursionStatistics,
    pub lambdas: LambdaStatistics,
}

pub(super) struct TemplateStatistics<'p> {
    pub sample: Sample<'p>,
    /// The families that nest, or that have duplicate instantiations for lambdas.
    pub families: HashMap<NameId, FamilyStatistics>,
    /// One element for each pass of `sample`.
    pub lambda_edges: Vec<LambdaCallEdges>,
}

/// One pass's calls to and from the families that have duplicate instantiations for lambdas.
pub(super) struct LambdaCallEdges {
    pub calls: Vec<Call>,
    /// The family rows of the callers in `calls`.
    pub callers: Vec<Family>,
}

/// Avoidable time in `families`. In each pass, that time is `sampled_us / basis_us` of the pass's `basis` time.
pub(super) struct SavingCandidate {
    pub subject: NameId,
    pub families: Vec<NameId>,
    pub basis: Basis,
    /// The `basis` time in the sample.
    pub basis_us: u64,
    /// The avoidable time in the sample.
    pub sampled_us: u64,
}

#[derive(PartialEq)]
pub(super) enum Basis {
    /// The total time of the families.
    TotalTime,
    /// [`LambdaStatistics::duplicate_us`] of the families, which needs the larger template table.
    DuplicateTime,
}

#[derive(Default)]
pub(super) struct RecursionStatistics {
    /// Whether a template of the family reached one of the recursion depths.
    pub is_confirmed: bool,
    pub templates: HashMap<NameId, NestedTemplate>,
}

#[derive(Default, Clone, Copy)]
pub(super) struct NestedTemplate {
    pub total_us: u64,
    pub instantiation_count: u64,
    pub max_depth: u32,
    pub definition: Option<(NameId, u32)>,
}

impl RecursionStatistics {
    /// Returns `None` if `template` is system code or shows no recursion in `sampled`.
    fn from_template(
        context: &Context,
        sampled: &SampledPass,
        template: &Template<NameId>,
        calls: &[Call],
    ) -> Option<Self> {
        let Template { family, cost, max_depth, definition, .. } = *template;
        if max_depth < MIN_COUNTED_DEPTH || context.ownership.get_family_role(family) == Role::System {
            return None;
        }
        let self_call = calls.iter().find(|call| call.callee == family && call.caller == Some(family));
        let nested = NestedTemplate {
            total_us: sampled.scale_value(cost.total_us),
            instantiation_count: sampled.scale_value(cost.count),
            max_depth,
            definition,
        };
        let is_direct = self_call.is_some_and(|call| call.cost.count * 2 >= cost.count);
        let is_confirmed =
            max_depth >= MIN_INDIRECT_RECURSION_DEPTH || (is_direct && max_depth >= MIN_DIRECT_RECURSION_DEPTH);
        (is_confirmed || is_direct)
            .then(|| Self { is_confirmed, templates: HashMap::from_iter([(template.name, nested)]) })
    }

    fn merge_from(&mut self, other: &Self) {
        self.is_confirmed |= other.is_confirmed;
        for (name, nested) in &other.templates {
            let sum = self.templates.entry(*name).or_default();
            sum.total_us += nested.total_us;
            sum.instantiation_count += nested.instantiation_count;
            sum.max_depth = sum.max_depth.max(nested.max_depth);
            sum.definition = sum.definition.or(nested.definition);
        }
    }
}

/// The instantiations that have a lambda among their template arguments.
#[derive(Default)]
pub(super) struct LambdaStatistics {
    /// The self time of all but one instantiation in each group that differs only in lambda types.
    pub duplicate_us: u64,
    pub instantiation_count: u64,
    /// The number of distinct instantiations if all lambdas had one type.
    pub distinct_count: u64,
    pub max_depth: u32,
}

impl LambdaStatistics {
    /// Returns `None` if `template` has too few instantiations with lambdas, or less than half of them are duplicates.
    pub fn from_template(sampled: &SampledPass, template: &Template<NameId>) -> Option<Self> {
        let Template { lambdas, cost, max_depth, .. } = *template;
        // A lambda in a template is a new type in each instantiation, but all those types have the same printed name.
        let instantiation_count = if lambdas.self_us == cost.self_us { cost.count } else { lambdas.name_count.into() };
        let distinct_count = u64::from(lambdas.shape_count);
        (distinct_count > 0 && instantiation_count >= MIN_LAMBDA_INSTANTIATIONS.max(2 * distinct_count)).then(|| {
            let duplicate_us =
                scale_by_ratio(lambdas.self_us, instantiation_count - distinct_count, instantiation_count);
            Self {
                duplicate_us: sampled.scale_value(duplicate_us),
                instantiation_count: sampled.scale_value(instantiation_count),
                distinct_count: sampled.scale_value(distinct_count),
                max_depth,
            }
        })
    }

    fn merge_from(&mut self, other: &Self) {
        self.duplicate_us += other.duplicate_us;
        self.instantiation_count += other.instantiation_count;
        self.distinct_count += other.distinct_count;
        self.max_depth = self.max_depth.max(other.max_depth);
    }
}

impl<'p> TemplateStatistics<'p> {
    pub fn new(context: &Context<'p>) -> Result<Self> {
        let sample = Sample::from_template_time(context.profile);
        let passes = sample.map_passes(|sampled| PassStatistics::load(context, sampled))?;
        let mut families: HashMap<NameId, FamilyStatistics> = HashMap::default();
        for (name, family) in passes.iter().flat_map(|pass| &pass.candidates) {
            let sum = families.entry(*name).or_default();
            sum.recursion.merge_from(&family.recursion);
            sum.lambdas.merge_from(&family.lambdas);
        }
        for (sampled, pass) in sample.passes.iter().zip(&passes) {
            for row in &pass.family_rows {
                families.entry(row.name).and_modify(|sum| sum.cost += sampled.scale_cost(row.cost));
            }
        }
        Ok(Self { sample, families, lambda_edges: passes.into_iter().map(|pass| pass.lambda_edges).collect() })
    }

    /// Returns the callers of `family` in `lambda_edges` with their call counts, in descending order of count.
    pub fn rank_callers(&self, context: &Context, family: NameId) -> Vec<(NameId, u64)> {
        let call_counts = self.sample.passes.iter().zip(&self.lambda_edges).flat_map(|(sampled, edges)| {
            let incoming = edges.calls.iter().filter(|call| call.callee == family && call.caller != Some(family));
            incoming.filter_map(|call| Some((call.caller?, sampled.scale_value(call.cost.count))))
        });
        rank_names(context.profile, call_counts)
    }

    /// Returns `None` if the sample has every pass.
    pub fn describe_sampling(&self) -> Option<String> {
        let pass_count = self.sample.passes.len();
        (!self.sample.is_complete)
            .then(|| format!("Counts and percentages are extrapolated from a sample of {pass_count} compiler passes."))
    }
}

/// The contribution of one sampled pass to [`TemplateStatistics`].
struct PassStatistics {
    candidates: HashMap<NameId, FamilyStatistics>,
    family_rows: Vec<Family>,
    lambda_edges: LambdaCallEdges,
}

impl PassStatistics {
    fn load(context: &Context, sampled: &SampledPass) -> Result<Self> {
        let profile = context.profile;
        let family_rows: Vec<Family> = profile.load_rows(sampled.pass)?;
        let mut calls: Vec<Call> = profile.load_rows(sampled.pass)?;
        let mut candidates: HashMap<NameId, FamilyStatistics> = HashMap::default();
        let mut duplicated_families = HashSet::default();
        for template in profile.load_rows::<Template<NameId>>(sampled.pass)? {
            if let Some(recursion) = RecursionStatistics::from_template(context, sampled, &template, &calls) {
                candidates.entry(template.family).or_default().recursion.merge_from(&recursion);
            }
            if let Some(lambdas) = LambdaStatistics::from_template(sampled, &template) {
                candidates.entry(template.family).or_default().lambdas.merge_from(&lambdas);
                duplicated_families.insert(template.family);
            }
        }
        calls
            .retain(|call| call.caller.iter().chain([&call.callee]).any(|family| duplicated_families.contains(family)));
        let caller_names: HashSet<NameId> = calls.iter().filter_map(|call| call.caller).collect();
        let callers = family_rows.iter().filter(|row| caller_names.contains(&row.name)).cloned().collect();
        Ok(Self { candidates, family_rows, lambda_edges: LambdaCallEdges { calls, callers } })
    }
}
