//! Describes a comparison in sentences: the verdict, then the units, the architectures and the causes.

use super::comparability::{blocks_comparison, is_partial_side};
use super::format::{format_signed_bytes, format_signed_count, format_signed_duration, format_signed_percent};
use super::model::{
    Cause, CauseKind, Comparison, Contribution, LinkChange, Presence, UnitChange, UnmatchedUnit, Verdict,
};
use super::options::Options;
use super::verdict::MainCause;
use crate::document::{RichText, format_count, format_duration, format_quantity, quote_code};
use crate::warning::Warning;
use ck_build_profile::profile::HOST;
use ck_build_profile::symbol::{shorten_name, shorten_paths};

const MAX_NAME_WIDTH: usize = 70;
/// The number of causes, and of steps, that get a sentence each.
const MAX_DESCRIBED_ITEMS: usize = 3;
/// A slowdown factor that is closer to 1 than this is not mentioned.
const MIN_DESCRIBED_SLOWDOWN: f64 = 0.05;

/// Sets the `headline` and the `explanation` of `comparison`.
pub(super) fn add_explanation(comparison: &mut Comparison, options: &Options) {
    let hidden_prefix = &options.project.settings.code.hidden_prefix;
    let mut sentences = Vec::new();
    sentences.extend(describe_changed_units(comparison, Verdict::Slower));
    sentences.extend(describe_changed_units(comparison, Verdict::Faster));
    sentences.extend(comparison.iter_changed_steps().take(MAX_DESCRIBED_ITEMS).map(describe_step));
    sentences.extend(
        comparison.links.iter().take(MAX_DESCRIBED_ITEMS).filter_map(|link| describe_link(link, hidden_prefix)),
    );
    sentences.extend(describe_moved_work(comparison));
    sentences.extend(describe_unmatched_units(&comparison.added_units, "added", 1));
    sentences.extend(describe_unmatched_units(&comparison.removed_units, "removed", -1));
    sentences.extend(describe_architectures(comparison));
    sentences.extend(select_described_causes(&comparison.causes).map(|cause| describe_cause(cause, hidden_prefix)));
    sentences.extend(describe_inconclusive_changes(comparison, hidden_prefix));
    sentences.extend(describe_unconfirmed_causes(&comparison.unconfirmed_causes, hidden_prefix));
    sentences.extend(comparison.costlier_headers.iter().take(MAX_DESCRIBED_ITEMS).map(|growth| {
        let (units, time) = (format_quantity(growth.added_unit_count, "more unit"), format_duration(growth.added_us));
        format!("An edit of {} now recompiles {units} (+{time} of CPU time).", format_path(&growth.path))
    }));
    sentences.extend(comparison.unaffected_unit_count.filter(|&count| count > 0).map(|count| {
        let units = format_quantity(count, "translation unit");
        format!(
            "Not compiled, and not in the times or percentages: {units} with the same command and files on both sides."
        )
    }));
    sentences.extend(describe_slowdown_factor(comparison));
    comparison.headline = format_headline(comparison, options).into();
    comparison.explanation = sentences.into_iter().map(RichText::from).collect();
}

/// Returns the verdict, the size of the change and its main cause as one line that starts in lower case.
pub fn format_one_line_summary(comparison: &Comparison, hidden_prefix: &str) -> RichText {
    let Comparison { baseline, current, verdict, change_us, .. } = comparison;
    let times = format!("{} → {}", format_duration(baseline.compile_us), format_duration(current.compile_us));
    let counts = baseline.instantiations.zip(current.instantiations);
    let count_change = counts.map(|(baseline, current)| current.cast_signed() - baseline.cast_signed());
    let are_counts_exact = !comparison.warnings.iter().any(|warning| matches!(warning, Warning::InexactCounts { .. }));
    let count_clause = match count_change
        .filter(|_| are_counts_exact && !comparison.is_partial() && current.instantiations > Some(0))
    {
        Some(0) => ", the same number of instantiations".into(),
        Some(count_change) => format!(", {} instantiations", format_signed_count(count_change)),
        None => String::new(),
    };
    RichText::from(match verdict {
        Verdict::NoChange if comparison.units.len() < current.unit_count => format!(
            "no change beyond noise in the {} of {} that were compared ({times}{count_clause}).",
            comparison.units.len(),
            format_quantity(current.unit_count, "unit")
        ),
        Verdict::NoChange => format!("no change beyond noise ({times}{count_clause})."),
        Verdict::Inconclusive => {
            format!("inconclusive ({times}{count_clause}); {}.", describe_inconclusive_reason(comparison))
        }
        Verdict::Slower | Verdict::Faster => {
            let cause = comparison.find_main_cause().map(|main_cause| match main_cause {
                MainCause::Cause(cause) => format_cause_subject(cause, hidden_prefix),
                MainCause::Unmatched(unit) => {
                    format!(
                        "the {} translation unit {}",
                        if *change_us > 0 { "new" } else { "removed" },
                        format_path(&unit.name)
                    )
                }
                MainCause::Unit(unit) => format_path(&unit.name),
            });
            let (size, percentage) =
                (format_duration(change_us.unsigned_abs()), format_signed_percent(*change_us, baseline.compile_us));
            format!("{verdict} by {size} ({percentage}{count_clause}), mostly from {}.", cause.unwrap_or_default())
        }
    })
}

fn format_headline(comparison: &Comparison, options: &Options) -> String {
    let Comparison { change_us, baseline, .. } = comparison;
    let size = format!(
        "{} ({} of the compile time)",
        format_duration(change_us.unsigned_abs()),
        format_signed_percent(*change_us, baseline.compile_us)
    );
    match comparison.verdict {
        Verdict::Slower => format!("Slower by {size}."),
        Verdict::Faster => format!("Faster by {size}."),
        Verdict::NoChange if comparison.iter_units_and_steps().any(UnitChange::is_changed) => {
            "No change: the slowdowns and the speedups offset each other.".into()
        }
        Verdict::NoChange if comparison.units.is_empty() || has_identical_inputs(comparison) => {
            "No change: every translation unit has the same command and reads the same files.".into()
        }
        Verdict::NoChange => {
            let percent = (options.threshold.0 * 1e4).round() / 100.0;
            format!("No change: no translation unit changed by {percent}% or more beyond noise.")
        }
        Verdict::Inconclusive => format!("Inconclusive: {}.", describe_inconclusive_reason(comparison)),
    }
}

fn has_identical_inputs(comparison: &Comparison) -> bool {
    let Comparison { units, baseline, current, .. } = comparison;
    units.len() == baseline.unit_count.max(current.unit_count)
        && units.iter().all(|unit| unit.confidence.has_identical_inputs)
}

/// Returns whether there are inconclusive changes, and each is a step that only one side ran.
fn has_only_one_sided_changes(comparison: &Comparison) -> bool {
    let mut changes = comparison.iter_inconclusive_changes().peekable();
    changes.peek().is_some() && changes.all(|change| change.baseline_us == 0 || change.current_us == 0)
}

fn describe_inconclusive_reason(comparison: &Comparison) -> String {
    let blocking_warning =
        comparison.warnings.iter().find(|warning| blocks_comparison(warning) || is_partial_side(warning));
    match (blocking_warning, comparison.repeats_needed) {
        (Some(Warning::PartialSide { side }), _) => format!("the {side} side is partial"),
        (Some(Warning::CompilerMismatch { .. }), _) => "the compilers differ".into(),
        (Some(_), _) => "the trace granularities differ".into(),
        (None, Some(run_count)) if has_only_one_sided_changes(comparison) => format!(
            "links or custom steps ran on only one side, and may have been up to date on the other; compare at least \
             {run_count} runs of each side"
        ),
        (None, Some(run_count)) => {
            format!("noise may explain the difference; compare at least {run_count} runs of each side")
        }
        (None, None) if comparison.warnings.iter().any(|warning| matches!(warning, Warning::NotMeasured { .. })) => {
            "up-to-date translation units were reused and not compiled again".into()
        }
        (None, None) if comparison.units.is_empty() => "the sides have no translation unit in common".into(),
        (None, None) => {
            "the added translation units take longer than the removed ones, but noise may explain the difference".into()
        }
    }
}

/// Describes the units whose verdict is `verdict`. Returns `None` if there are none.
fn describe_changed_units(comparison: &Comparison, verdict: Verdict) -> Option<String> {
    let units: Vec<_> = comparison.units.iter().filter(|unit| unit.verdict == verdict).collect();
    let (largest, total) =
        (format_unit_change(units.first()?), format_quantity(comparison.units.len(), "translation unit"));
    Some(match units.len() {
        1 => format!("1 of {total} is {verdict}: {largest}."),
        unit_count => {
            format!("{} of {total} are {verdict}; the largest change is in {largest}.", format_count(unit_count as u64))
        }
    })
}

fn describe_step(step: &UnitChange) -> String {
    let change = format_signed_duration(step.change_us);
    match (step.baseline_us, step.current_us) {
        (0, _) => format!("The build step for {} was added ({change}).", format_path(&step.name)),
        (_, 0) => format!("The build step for {} was removed ({change}).", format_path(&step.name)),
        _ => format!("The link or custom step {} is {}.", format_unit_change(step), step.verdict),
    }
}

fn describe_link(link: &LinkChange, hidden_prefix: &str) -> Option<String> {
    let describe_item =
        |kind: &str, name: String, change_us| format!("{kind} {name} {}", format_signed_duration(change_us));
    let format_function = |name: &str| quote_code(&shorten_name(name, MAX_NAME_WIDTH, hidden_prefix));
    let clauses = [
        link.backend_change_us.map(|change_us| format!("back end {}", format_signed_duration(change_us))),
        link.module.as_ref().map(|module| describe_item("module", format_path(&module.name), module.change_us)),
        link.function
            .as_ref()
            .map(|function| describe_item("function", format_function(&function.name), function.change_us)),
        link.peak_memory_change_bytes.map(|change| format!("peak memory {}", format_signed_bytes(change))),
    ];
    let clauses: Vec<String> = clauses.into_iter().flatten().collect();
    (!clauses.is_empty()).then(|| format!("In the link {}: {}.", format_path(&link.name), clauses.join(", ")))
}

fn describe_moved_work(comparison: &Comparison) -> Option<String> {
    let is_mostly_moved = |unit: &&UnitChange| unit.confidence.moved_us / unit.change_us as f64 >= 0.5;
    let unit = comparison.iter_changed_units().find(is_mostly_moved)?;
    let preposition = if unit.change_us > 0 { "from" } else { "to" };
    Some(format!("Most of the change in {} is work that moved {preposition} other units.", format_path(&unit.name)))
}

/// `sign` is 1 for added units and -1 for removed units.
fn describe_unmatched_units(units: &[UnmatchedUnit], verb: &str, sign: i64) -> Option<String> {
    let change = format_signed_duration(sign * UnmatchedUnit::sum_compile_us(units).cast_signed());
    let longest = format_path(&units.first()?.name);
    Some(match units.len() {
        1 => format!("{longest} was {verb} ({change})."),
        unit_count => {
            format!(
                "{} were {verb} ({change}); the longest is {longest}.",
                format_quantity(unit_count, "translation unit")
            )
        }
    })
}

/// Returns `None` if no GPU architecture changed.
fn describe_architectures(Comparison { architectures, .. }: &Comparison) -> Option<String> {
    let changes = architectures
        .iter()
        .map(|change| format!("{} {}", quote_code(&change.arch), format_signed_duration(change.change_us)));
    let has_gpu_change = architectures.iter().any(|change| change.arch != HOST);
    has_gpu_change.then(|| format!("By architecture: {}.", changes.collect::<Vec<_>>().join(", ")))
}

/// Selects those of the first `causes` that have at least a tenth of the largest change. The largest cause is always
/// selected, because the edited families can rank before it.
fn select_described_causes(causes: &[Cause]) -> impl Iterator<Item = &Cause> {
    let largest = causes.iter().min_by_key(|cause| std::cmp::Reverse(cause.change_us.abs()));
    let largest_us = largest.map_or(0, |cause| cause.change_us.abs());
    let (first_causes, other_causes) = causes.split_at(MAX_DESCRIBED_ITEMS.min(causes.len()));
    let selected = first_causes.iter().filter(move |cause| cause.change_us.abs() * 10 >= largest_us);
    selected.chain(largest.filter(|&cause| other_causes.element_offset(cause).is_some()))
}

fn describe_cause(cause: &Cause, hidden_prefix: &str) -> String {
    let format_related_name = |name: &str| format_name(cause.kind, name, hidden_prefix);
    let mut sentence =
        format!("{} from {}", format_signed_duration(cause.change_us), format_cause_subject(cause, hidden_prefix));
    if cause.unit_count > 1 {
        sentence += &format!(" in {}", format_quantity(cause.unit_count as usize, "unit"));
    }
    if let Some(counts) = cause.counts.filter(|counts| counts.baseline != counts.current) {
        sentence += &format!(": {} → {} instantiations", format_count(counts.baseline), format_count(counts.current));
    }
    if let Some(parent) = &cause.parent {
        let verb = if cause.kind == CauseKind::Header { "included" } else { "used" };
        sentence += &format!(", {verb} by {}", format_related_name(parent));
    }
    let format_contribution = |Contribution { name, change_us }: &Contribution| {
        format!("{} in {}", format_signed_duration(*change_us), format_related_name(name))
    };
    let contributions: Vec<_> = cause.library_contributions.iter().take(2).map(format_contribution).collect();
    if !contributions.is_empty() {
        sentence += &format!("; this includes {}", contributions.join(" and "));
    }
    if let Some(enclosing_cause) = &cause.included_in {
        sentence += &format!("; part of the change in {}", format_related_name(enclosing_cause));
    }
    sentence + "."
}

fn describe_inconclusive_changes(comparison: &Comparison, hidden_prefix: &str) -> Option<String> {
    if has_only_one_sided_changes(comparison) {
        return None;
    }
    let changes: Vec<_> = comparison.iter_inconclusive_changes().collect();
    let largest = changes.iter().max_by_key(|change| change.change_us.abs())?;
    let cause_clause =
        largest.causes.first().map(|cause| format!(", in {}", format_cause_subject(cause, hidden_prefix)));
    Some(format!(
        "Noise may explain {}; the largest is {}{}.",
        format_quantity(changes.len(), "difference"),
        format_unit_change(largest),
        cause_clause.unwrap_or_default()
    ))
}

/// Describes the count changes of the first `causes`. Unlike times, counts do not depend on the machine's load.
fn describe_unconfirmed_causes(causes: &[Cause], hidden_prefix: &str) -> Option<String> {
    let format_counts = |cause: &Cause| {
        let (name, counts) = (format_name(cause.kind, &cause.name, hidden_prefix), cause.counts?.map(format_count));
        Some(format!("{name} ({} → {})", counts.baseline, counts.current))
    };
    let items: Vec<_> = causes.iter().take(MAX_DESCRIBED_ITEMS).filter_map(format_counts).collect();
    (!items.is_empty()).then(|| {
        format!("Instantiation counts changed, but the effect on the time is not confirmed: {}.", items.join(", "))
    })
}

/// Returns `None` if the factor is near 1, or if it was applied to none of the changed units.
fn describe_slowdown_factor(comparison: &Comparison) -> Option<String> {
    let is_applied = comparison.iter_changed_units().any(|unit| unit.slowdown_factor != 1.0)
        || (comparison.iter_changed_units().next().is_none() && !has_identical_inputs(comparison));
    let factor =
        comparison.slowdown_factor.filter(|factor| is_applied && (factor - 1.0).abs() >= MIN_DESCRIBED_SLOWDOWN)?;
    Some(format!(
        "Machine speed: unchanged work took {factor:.2} times as long on the current side. The changes are corrected for this."
    ))
}

/// Returns a noun phrase for `cause`, such as "the new header `a.h`".
fn format_cause_subject(cause: &Cause, hidden_prefix: &str) -> String {
    let adjective = match cause.presence {
        Presence::Added => "new ",
        Presence::Removed => "removed ",
        Presence::Changed => "",
    };
    let name = format_name(cause.kind, &cause.name, hidden_prefix);
    match cause.kind {
        CauseKind::Template => format!("the {adjective}template {name}"),
        CauseKind::Header => format!("the {adjective}header {name}"),
        CauseKind::BackEnd => format!("the back end for {} ({name})", cause.architectures.join(", ")),
        CauseKind::Phase => format!("the compiler phase {name}"),
        CauseKind::Pass => format!("the {adjective}compiler pass for {name}"),
    }
}

fn format_unit_change(unit: &UnitChange) -> String {
    let (name, change) = (format_path(&unit.name), format_signed_duration(unit.change_us));
    match unit.baseline_us {
        0 => format!("{name} ({change})"),
        baseline_us => format!("{name} ({change}, {})", format_signed_percent(unit.change_us, baseline_us)),
    }
}

fn format_name(kind: CauseKind, name: &str, hidden_prefix: &str) -> String {
    if kind == CauseKind::Header {
        format_path(name)
    } else {
        quote_code(&shorten_name(name, MAX_NAME_WIDTH, hidden_prefix))
    }
}

fn format_path(path: &str) -> String {
    quote_code(&shorten_paths(&[path.to_owned()], MAX_NAME_WIDTH).concat())
}
