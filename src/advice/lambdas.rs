//! Detects templates that are instantiated again for each lambda, because every lambda has a unique type.

use super::context::{Context, quote_path};
use super::indirect_cost::{PassTimes, estimate_template_saving};
use super::item::{Advice, AdviceKind};
use super::location::locate_main_unit;
use super::template_statistics::{Basis, LambdaCallEdges, LambdaStatistics, SavingCandidate, TemplateStatistics};
use crate::attribution::sample::SampledPass;
use crate::attribution::{Role, scale_by_ratio};
use crate::document::snippet::{Language, Snippet};
use crate::document::{format_count, format_duration, format_list};
use anyhow::Result;
use ck_build_profile::profile::{Family, Instance, LongName, NameId};
use ck_build_profile::symbol::normalize_path;
use foldhash::HashMap;
use std::cmp::Reverse;

/// A template that nests to this depth through its lambdas is a compile-time loop, whose bodies all differ.
const MIN_LOOP_DEPTH: u32 = 3;

/// Returns one candidate per template with duplicates. A helper to which the template forwards its lambda belongs to
/// that template's candidate.
pub(super) fn find_candidates(context: &Context, statistics: &TemplateStatistics) -> Vec<SavingCandidate> {
    let has_duplicates =
        |family: &NameId| statistics.families.get(family).is_some_and(|family| family.lambdas.duplicate_us > 0);
    let get_instantiation_count = |family: NameId| statistics.families[&family].lambdas.instantiation_count;
    let find_forwarder = |family: NameId| {
        let callers = statistics.rank_callers(context, family);
        let max_call_count = callers.first()?.1;
        // A recursive helper has few external calls, but one for each instantiation of its caller.
        let is_forwarder = |&&(caller, call_count): &&(NameId, u64)| {
            has_duplicates(&caller)
                && call_count * 2 >= get_instantiation_count(family).min(get_instantiation_count(caller))
        };
        let mut main_callers = callers.iter().take_while(|(_, call_count)| call_count * 2 >= max_call_count);
        main_callers.find(is_forwarder).map(|&(caller, _)| (family, caller))
    };
    let forwarders: HashMap<NameId, NameId> =
        statistics.families.keys().copied().filter(has_duplicates).filter_map(find_forwarder).collect();
    let mut candidates: HashMap<NameId, SavingCandidate> = HashMap::default();
    for (&family, family_statistics) in statistics.families.iter().filter(|(family, _)| has_duplicates(family)) {
        let subject = find_entry_family(context, statistics, &forwarders, family);
        let candidate = candidates.entry(subject).or_insert_with(|| SavingCandidate {
            subject,
            families: Vec::new(),
            basis: Basis::DuplicateTime,
            basis_us: 0,
            sampled_us: 0,
        });
        candidate.families.push(family);
        candidate.basis_us += family_statistics.lambdas.duplicate_us;
        candidate.sampled_us = candidate.basis_us;
    }
    candidates.into_values().collect()
}

/// Follows `forwarders` from `family` to the outermost family. A helper can call back into a lambda of its caller,
/// which forms a cycle; the result is then the cycle's family with the most calls from outside the cycle.
fn find_entry_family(
    context: &Context,
    statistics: &TemplateStatistics,
    forwarders: &HashMap<NameId, NameId>,
    family: NameId,
) -> NameId {
    let (mut chain, mut outermost) = (vec![family], family);
    while let Some(&caller) = forwarders.get(&outermost) {
        if let Some(cycle_start) = chain.iter().position(|&link| link == caller) {
            let cycle = &chain[cycle_start..];
            let count_external_calls = |link: NameId| {
                let callers = statistics.rank_callers(context, link).into_iter();
                callers.filter(|(caller, _)| !cycle.contains(caller)).map(|(_, call_count)| call_count).sum::<u64>()
            };
            let links = cycle.iter().copied();
            return links
                .max_by_key(|&link| (count_external_calls(link), context.profile.get_name(link)))
                .unwrap_or(caller);
        }
        chain.push(caller);
        outermost = caller;
    }
    outermost
}

/// Estimates the instantiation time of the duplicate lambda bodies of `candidate`. The body of a generic lambda is
/// instantiated by the template that calls it. Any other lambda's body is part of the enclosing function's self time.
/// The bodies of a compile-time loop are still needed after the change, so they count as 0.
pub(super) fn estimate_body_us(statistics: &TemplateStatistics, candidate: &SavingCandidate) -> u64 {
    if statistics.families[&candidate.subject].lambdas.max_depth >= MIN_LOOP_DEPTH {
        return 0;
    }
    let is_member = |family: NameId| candidate.families.contains(&family);
    let measure_pass = |(sampled, LambdaCallEdges { calls, callers }): (&SampledPass, &LambdaCallEdges)| {
        let outgoing_calls = calls.iter().filter(|call| call.caller.is_some_and(is_member) && !is_member(call.callee));
        let enclosing_times_us = calls.iter().filter(|call| call.callee == candidate.subject).filter_map(|call| {
            let Family { cost, .. } =
                callers.iter().find(|row| Some(row.name) == call.caller && !is_member(row.name))?;
            Some(scale_by_ratio(cost.self_us, call.cost.count.min(cost.count), cost.count))
        });
        sampled.scale_value(outgoing_calls.map(|call| call.cost.self_us).chain(enclosing_times_us).sum())
    };
    let total_us = statistics.sample.passes.iter().zip(&statistics.lambda_edges).map(measure_pass).sum();
    let LambdaStatistics { instantiation_count, distinct_count, .. } = statistics.families[&candidate.subject].lambdas;
    scale_by_ratio(total_us, instantiation_count.saturating_sub(distinct_count), instantiation_count)
}

/// Returns `None` if the lambdas are all in system code.
pub(super) fn build_item(
    context: &Context,
    statistics: &TemplateStatistics,
    candidate: &SavingCandidate,
    pass_times: &PassTimes,
) -> Result<Option<Advice>> {
    let all_locations = list_lambda_locations(context, statistics, candidate.subject)?;
    let editable_locations = all_locations.iter().filter(|path| context.ownership.classify_file(path) != Role::System);
    let locations: Vec<_> =
        editable_locations.map(|path| context.profile.get_path_mapper().to_source_relative(path)).collect();
    if locations.is_empty() && !all_locations.is_empty() {
        return Ok(None);
    }
    let (family, lambdas) = (context.quote_family(candidate.subject), &statistics.families[&candidate.subject].lambdas);
    let mut evidence = vec![format!(
        "{} instantiations have a lambda as a template argument. If the lambdas had one type, only {} would be needed.",
        format_count(lambdas.instantiation_count),
        format_count(lambdas.distinct_count)
    )];
    let mut helpers: Vec<_> =
        candidate.families.iter().copied().filter(|&helper| helper != candidate.subject).collect();
    helpers.sort_by_key(|helper| {
        (Reverse(statistics.families[helper].lambdas.duplicate_us), context.profile.get_name(*helper))
    });
    if !helpers.is_empty() {
        let names = format_list(helpers.iter().map(|&helper| context.quote_family(helper)), 3);
        evidence.push(format!("Each lambda is forwarded to {names}, which causes more duplicates."));
    }
    let mut callers = statistics.rank_callers(context, candidate.subject);
    callers.retain(|(caller, _)| !candidate.families.contains(caller));
    if !callers.is_empty() {
        let callers = callers
            .iter()
            .map(|&(caller, call_count)| format!("{} ({})", context.quote_family(caller), format_count(call_count)));
        evidence.push(format!("The main callers, by number of instantiations, are {}.", format_list(callers, 3)));
    }
    if !locations.is_empty() {
        let locations = format_list(locations.iter().take(3).map(|location| quote_path(location)), 3);
        evidence.push(format!("The most expensive instantiations use lambdas defined at {locations}."));
    }
    evidence.push(format!("The duplicate instantiations take {}.", format_duration(candidate.basis_us)));
    let body_us = candidate.sampled_us - candidate.basis_us;
    evidence.extend((body_us > 0).then(|| format!("Their lambda bodies take about {}.", format_duration(body_us))));
    let is_loop = lambdas.max_depth >= MIN_LOOP_DEPTH;
    let estimate = estimate_template_saving(context, if is_loop { &[] } else { &candidate.families }, pass_times)?;
    evidence.extend(estimate.evidence);
    evidence.extend(is_loop.then(|| LOOP_CAVEAT.into()).into_iter().chain(statistics.describe_sampling()));
    let (title, change, example) = if is_loop {
        (
            format!("Pass fewer lambdas to {family}, which nests {} levels deep", lambdas.max_depth),
            LOOP_CHANGE,
            LOOP_EXAMPLE,
        )
    } else {
        (format!("Pass a named functor to {family}, not a lambda per call"), FUNCTOR_CHANGE, FUNCTOR_EXAMPLE)
    };
    let subject = context.profile.get_name(candidate.subject);
    let saving = estimate.saving;
    let item = Advice::new(AdviceKind::LambdaPerCallSite, subject, title, saving, evidence, change);
    let location = locations.first().map(|&location| location.to_owned());
    let location = location.or_else(|| locate_main_unit(context, pass_times));
    Ok(Some(Advice { location, snippet: Some(Snippet::new(Language::Cpp, example)), ..item }))
}

/// Lists the `file:line` of lambdas, from the full instantiation names in the pass where `family` costs most.
fn list_lambda_locations(context: &Context, statistics: &TemplateStatistics, family: NameId) -> Result<Vec<String>> {
    let profile = context.profile;
    let compute_self_us = |edges: &LambdaCallEdges| {
        edges.calls.iter().filter(|call| call.callee == family).map(|call| call.cost.self_us).sum::<u64>()
    };
    let passes = statistics.sample.passes.iter().zip(&statistics.lambda_edges);
    let Some((sampled, _)) = passes.max_by_key(|(_, edges)| compute_self_us(edges)) else { return Ok(Vec::new()) };
    let names: Vec<LongName> = profile.load_rows(sampled.pass)?;
    let mut locations = Vec::new();
    for instance in profile.load_rows::<Instance>(sampled.pass)?.iter().filter(|instance| instance.family == family) {
        let name = names.get(instance.name as usize).map_or("", |name| &name.0);
        let location = name.split("(lambda at ").nth(1).and_then(|suffix| suffix.split(')').next());
        let location = location.and_then(|location| Some(normalize_path(location.rsplit_once(':')?.0).into_owned()));
        locations.extend(location.filter(|location| !locations.contains(location)));
    }
    Ok(locations)
}

const FUNCTOR_CHANGE: &str = "If several lambdas have the same body, define one struct at namespace scope and pass it at \
    every call site. Start with lambdas inside templates, because such a lambda is a new type in each instantiation. If \
    the bodies differ, capture nothing and are not performance-critical, pass function pointers (`+[]…`), which share \
    one type.";
const FUNCTOR_EXAMPLE: &str = "struct Twice {  // replaces each [](auto x) { return 2 * x; }
    template <class T> constexpr auto operator()(T x) const { return 2 * x; }
};";
const LOOP_CAVEAT: &str = "The estimate excludes the loop bodies, which are still instantiated for each index.";
const LOOP_CHANGE: &str = "The lambda of an inner compile-time loop is a new type in each iteration of the outer loop. \
    Merge nested loops into one. If the index need not be a compile-time constant, as in a search or a sum, use an \
    ordinary `for` loop in a constexpr function.";
const LOOP_EXAMPLE: &str =
    "constexpr int values[] = {Values...};  // one pack expansion, and no instantiation per iteration
for (int i = 0; i < int(sizeof...(Values)); ++i)
    if (values[i] == key) return i;";
