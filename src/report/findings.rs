//! The sentences that summarize a report's metrics.

use super::model::{Build, Memory, Report, SlowArchitecture, select_top_by_key};
use super::tables::format_named_durations;
use crate::document::{
    RichText, format_bytes, format_count, format_duration, format_percent, format_quantity, quote_code,
};
use ck_build_profile::profile::HOST;
use ck_build_profile::symbol::shorten_name;

const MAX_NAME_WIDTH: usize = 70;
/// A cost is significant from this fraction (1/N) of the traced time.
const SIGNIFICANT_COST_DIVISOR: u64 = 50;
/// The idle tail is reported from this fraction (1/N) of the wall time.
const IDLE_TAIL_DIVISOR: u64 = 10;
const TOP_FAMILY_COUNT: usize = 10;

pub(super) fn collect_findings(report: &Report) -> Vec<RichText> {
    let build = report.build.as_ref();
    let sentences = [
        describe_template_time(report),
        describe_top_families(report),
        describe_device_time(report),
        describe_nvcc_stages(report),
        report.slow_architectures.first().map(describe_slow_architecture),
        describe_top_header(report),
        describe_slowest_function(report),
        super::links::describe_slowest_link(report),
        build.and_then(describe_critical_path),
        build.and_then(describe_idle_tail),
        report.memory.as_ref().map(describe_peak_memory),
    ];
    sentences.into_iter().flatten().map(RichText::from).collect()
}

fn quote_name(report: &Report, name: &str) -> String {
    quote_code(&shorten_name(name, MAX_NAME_WIDTH, report.hidden_prefix))
}

pub(super) fn is_significant(report: &Report, cost_us: u64) -> bool {
    cost_us * SIGNIFICANT_COST_DIVISOR >= report.totals.compile_us
}

fn describe_template_time(report: &Report) -> Option<String> {
    let totals = &report.totals;
    let mut sentence =
        format!("Templates take {} of the traced time.", format_percent(totals.template_us, totals.compile_us));
    if report.families.len() > TOP_FAMILY_COUNT {
        let top_us = report.families[..TOP_FAMILY_COUNT].iter().map(|family| family.cost.self_us).sum();
        sentence += &format!(
            " The top {TOP_FAMILY_COUNT} of {} template families by self time account for {} of the template time.",
            format_count(report.families.len() as u64),
            format_percent(top_us, totals.template_us)
        );
    }
    (totals.template_us > 0).then_some(sentence)
}

fn describe_top_families(report: &Report) -> Option<String> {
    let descriptions = report.families.iter().take(2).map(|family| {
        let instantiations = format_quantity(family.cost.count as usize, "instantiation");
        format!("{} ({} in {instantiations})", quote_name(report, family.name), format_duration(family.cost.self_us))
    });
    match &descriptions.collect::<Vec<_>>()[..] {
        [first, second] => Some(format!("The template families with the most self time are {first} and {second}.")),
        [only] => Some(format!("The only template family is {only}.")),
        _ => None,
    }
}

fn describe_device_time(report: &Report) -> Option<String> {
    let (hosts, devices): (Vec<_>, Vec<_>) = report.architectures.iter().partition(|row| row.arch == HOST);
    let host_us = hosts.first()?.metrics.compile_us;
    let device_us: u64 = devices.iter().map(|row| row.metrics.compile_us).sum();
    let backend_us = devices.iter().map(|row| row.metrics.backend_us).sum();
    (device_us > 0).then(|| {
        format!(
            "Device passes take {} of the traced time, and spend {} of their time in the back end.",
            format_percent(device_us, device_us + host_us),
            format_percent(backend_us, device_us)
        )
    })
}

fn describe_nvcc_stages(report: &Report) -> Option<String> {
    let stages = format_named_durations(&report.nvcc_stages, usize::MAX);
    (!stages.is_empty()).then(|| format!("The time of nvcc divides into {stages}."))
}

pub(super) fn describe_slow_architecture(slow: &SlowArchitecture) -> String {
    format!(
        "{} takes {} for {} and {} for {}; {} of the difference is in {}.",
        quote_code(slow.unit),
        format_duration(slow.compile_us),
        quote_code(slow.arch),
        format_duration(slow.reference_us),
        quote_code(slow.reference_arch),
        format_duration(slow.cause_us),
        quote_code(slow.cause)
    )
}

fn describe_top_header(report: &Report) -> Option<String> {
    let header = select_top_by_key(&report.headers, 1, |header| header.cost.total_us).pop()?;
    is_significant(report, header.cost.total_us).then(|| {
        format!(
            "The most expensive header is {}: with the headers that it includes, it takes {}{} in {}.",
            quote_code(report.get_path_mapper().to_source_relative(header.path)),
            if report.has_estimated_headers { "an estimated " } else { "" },
            format_duration(header.cost.total_us),
            format_quantity(header.pass_count as usize, "compiler pass")
        )
    })
}

fn describe_slowest_function(report: &Report) -> Option<String> {
    let function = report.functions.first().filter(|function| is_significant(report, function.total_us))?;
    let llvm_pass = function.slowest_llvm_passes.first()?;
    Some(format!(
        "The back end spends {} on one function, {}, for {}. Its slowest LLVM pass is {} ({}).",
        format_duration(function.total_us),
        quote_name(report, &function.family),
        quote_code(function.arch),
        quote_code(llvm_pass.name),
        format_duration(llvm_pass.us)
    ))
}

pub(super) fn describe_critical_path(build: &Build) -> Option<String> {
    let longest_step = build.critical_path.iter().max_by_key(|step| step.duration_us)?;
    Some(format!(
        "The critical path takes {} ({} of the wall time), and no `-j` makes the build shorter than that. Its longest step is {} ({}).",
        format_duration(build.critical_path_us),
        format_percent(build.critical_path_us, build.wall_us),
        quote_code(longest_step.name),
        format_duration(longest_step.duration_us)
    ))
}

pub(super) fn describe_idle_tail(build: &Build) -> Option<String> {
    let tail = build.idle_tail.as_ref().filter(|tail| tail.duration_us * IDLE_TAIL_DIVISOR >= build.wall_us)?;
    let period = match tail.start_us {
        0 => "the whole build".to_owned(),
        _ => format!(
            "the last {} ({} of the wall time)",
            format_duration(tail.duration_us),
            format_percent(tail.duration_us, build.wall_us)
        ),
    };
    let mean_idle_slots = tail.idle_us as f64 / tail.duration_us as f64;
    Some(format!(
        "During {period}, {mean_idle_slots:.1} of the {} job slots are idle on average. The longest step in that period is {}.",
        build.slot_count,
        quote_code(tail.steps.first()?.name)
    ))
}

pub(super) fn describe_peak_memory(memory: &Memory) -> String {
    let top_unit = &memory.top_units[0];
    let sentence = format!(
        "{} has the highest peak memory, {}.",
        quote_code(top_unit.unit),
        format_bytes(top_unit.peak_memory_bytes)
    );
    match memory.safe_jobs.zip(memory.machine_bytes) {
        Some((jobs, machine_bytes)) => {
            format!("{sentence} With {} of memory, the largest safe `-j` is {jobs}.", format_bytes(machine_bytes))
        }
        None => sentence,
    }
}
