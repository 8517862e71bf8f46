//! `export timeline`: writes the whole build as one trace, with each unit's longest spans inside its step.

use crate::warning::Warning;
use anyhow::Result;
use ck_build_profile::profile::{LongName, OutlineSpan, Pass, Profile, Step, StepKind, Subject, Timeline, Unit};
use ck_build_profile::symbol;
use ck_build_profile::trace::TIMELINE_PROCESS_PREFIX;
use foldhash::HashMap;
use rayon::prelude::*;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::Write;

/// About 60 MB of JSON, which Perfetto opens in seconds. The passes share this limit equally.
const MAX_SPANS: usize = 400_000;
const MAX_NAME_WIDTH: usize = 160;
/// Each job slot has one thread id for its steps, followed by ids for spans that overlap without nesting.
const THREADS_PER_JOB_SLOT: u32 = 100;
const STEPS_PER_BATCH: usize = 256;

struct TimelineSpan<'p> {
    start_us: u64,
    end_us: u64,
    name: String,
    category: &'p str,
    arch: &'p str,
}

pub fn write_timeline(profile: &Profile, writer: &mut dyn Write) -> Result<()> {
    let timeline = profile.timeline.clone().unwrap_or_else(|| infer_timeline(profile));
    let units: HashMap<&str, &Unit> = profile.units.iter().map(|unit| (&*unit.key, unit)).collect();
    let spans_per_pass = MAX_SPANS / profile.iter_passes().count().max(1);
    let create_metadata =
        |kind: &str, tid: u32, args: Value| json!({"ph": "M", "pid": 1, "tid": tid, "name": kind, "args": args});
    let process = json!({"name": format!("{TIMELINE_PROCESS_PREFIX}: {}", profile.provenance.target)});
    write!(writer, r#"{{"displayTimeUnit":"ms","traceEvents":[{}"#, create_metadata("process_name", 0, process))?;
    let mut thread_ids = BTreeSet::new();
    let scheduled_steps: Vec<_> = timeline.steps.iter().zip(timeline.assign_job_slots()).collect();
    for steps in scheduled_steps.chunks(STEPS_PER_BATCH) {
        let format_step = |&(step, job_slot): &(&Step, u32)| {
            let unit = units.get(&*step.output).copied();
            let timeline_spans =
                unit.map_or(Ok(Vec::new()), |unit| collect_unit_spans(profile, unit, step, spans_per_pass))?;
            Ok(format_step_events(step, unit, (job_slot + 1) * THREADS_PER_JOB_SLOT, timeline_spans))
        };
        for (tid, event) in steps.par_iter().map(format_step).collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            thread_ids.insert(tid);
            write!(writer, ",\n{event}")?;
        }
    }
    for tid in thread_ids {
        let name = format!(
            "job {}{}",
            tid / THREADS_PER_JOB_SLOT,
            if tid % THREADS_PER_JOB_SLOT == 0 { "" } else { ", overlapping spans" }
        );
        write!(writer, ",\n{}", create_metadata("thread_name", tid, json!({"name": name})))?;
        write!(writer, ",\n{}", create_metadata("thread_sort_index", tid, json!({"sort_index": tid})))?;
    }
    let warnings = crate::report::detect_warnings(profile);
    if warnings.is_empty() {
        return Ok(writeln!(writer, "]}}")?);
    }
    // Trace viewers show `metadata` beside the timeline.
    let warnings = Warning::serialize_all(&warnings, serde_json::value::Serializer)?;
    Ok(writeln!(writer, r#"],"metadata":{}}}"#, json!({"warnings": warnings}))?)
}

/// Replaces Ninja's log. Each unit starts at the start time in its traces, or at 0 if they record none.
fn infer_timeline(profile: &Profile) -> Timeline {
    let first_us = profile.units.iter().filter_map(find_start_us).min().unwrap_or(0);
    let create_step = |unit: &Unit| {
        let start_us = find_start_us(unit).map_or(0, |start_us| start_us - first_us);
        let ends = iter_pass_offsets(unit).map(|(pass, start)| start + pass.metrics.compile_us);
        let end_us = start_us + ends.max().unwrap_or(0).max(unit.compute_traced_us());
        Step {
            output: unit.key.clone(),
            kind: StepKind::Compile,
            start_us,
            end_us,
            dependencies: Vec::new(),
            cpu_us: None,
        }
    };
    let mut steps: Vec<Step> = profile.units.iter().filter(|unit| !unit.passes.is_empty()).map(create_step).collect();
    steps.sort_by_key(|step| step.start_us);
    Timeline { steps, ..Timeline::default() }
}

fn find_start_us(unit: &Unit) -> Option<u64> {
    unit.passes.iter().filter_map(|pass| pass.metrics.start_epoch_us).min()
}

/// Iterates over the passes of `unit`, each with its start time relative to the earliest pass.
fn iter_pass_offsets(unit: &Unit) -> impl Iterator<Item = (&Pass, u64)> {
    let first_us = find_start_us(unit).unwrap_or(0);
    unit.passes.iter().map(move |pass| (pass, pass.metrics.start_epoch_us.map_or(0, |start_us| start_us - first_us)))
}

fn collect_unit_spans<'p>(
    profile: &'p Profile,
    unit: &'p Unit,
    step: &Step,
    spans_per_pass: usize,
) -> Result<Vec<TimelineSpan<'p>>> {
    let mut timeline_spans = Vec::new();
    for (pass, pass_start_us) in iter_pass_offsets(unit) {
        let mut spans: Vec<OutlineSpan> = profile.load_rows(pass)?;
        spans.sort_by_key(|span| Reverse(span.duration_us));
        spans.truncate(spans_per_pass);
        let has_functions = spans.iter().any(|span| matches!(span.subject, Subject::Function(_)));
        let symbols: Vec<LongName> = if has_functions { profile.load_rows(pass)? } else { Vec::new() };
        let mut function_names: HashMap<u32, String> = HashMap::default();
        for span in spans {
            let event = profile.get_name(span.event);
            let subject = match span.subject {
                Subject::None if event == "ExecuteCompiler" => &pass.arch,
                Subject::None => "",
                Subject::Family(name) | Subject::Header(name) | Subject::BackendPass(name) => profile.get_name(name),
                Subject::Function(index) => function_names.entry(index).or_insert_with(|| {
                    let mangled = symbols.get(index as usize).map_or("", |name| &name.0);
                    symbol::shorten_name(&symbol::demangle(mangled), MAX_NAME_WIDTH, "")
                }),
            };
            let name = if subject.is_empty() { event.to_owned() } else { format!("{event}: {subject}") };
            // Ninja records whole milliseconds, so a pass can appear to end after its step.
            let start_us = step.start_us + pass_start_us + span.start_us;
            let end_us = (start_us + span.duration_us).min(step.end_us);
            if start_us < end_us {
                timeline_spans.push(TimelineSpan { start_us, end_us, name, category: event, arch: &pass.arch });
            }
        }
    }
    timeline_spans.sort_by_key(|span| (span.start_us, Reverse(span.end_us)));
    Ok(timeline_spans)
}

/// Returns the thread id and JSON of the events for `step` and its `timeline_spans`. Perfetto drops a span that
/// overlaps another in the same thread without nesting, so such a span moves to a later thread.
fn format_step_events(
    step: &Step,
    unit: Option<&Unit>,
    first_tid: u32,
    timeline_spans: Vec<TimelineSpan>,
) -> Vec<(u32, String)> {
    let format_event = |tid: u32, name: &str, category: Value, (start, end): (u64, u64), args: Value| {
        let duration = end.saturating_sub(start);
        let event = json!({"ph": "X", "pid": 1, "tid": tid, "ts": start, "dur": duration, "name": name, "cat": category, "args": args});
        (tid, event.to_string())
    };
    let mut args = json!({"output": step.output});
    if let Some(usage) = unit.and_then(|unit| unit.usage) {
        args["peak_memory_bytes"] = usage.peak_memory_bytes.into();
    }
    let name = unit.map(|unit| &unit.name).filter(|name| !name.is_empty()).unwrap_or(&step.output);
    let mut events = vec![format_event(first_tid, name, json!(step.kind), (step.start_us, step.end_us), args)];
    let mut stacks: Vec<Vec<&TimelineSpan>> = vec![Vec::new(); THREADS_PER_JOB_SLOT as usize];
    for span in &timeline_spans {
        let can_nest = |(_, stack): &mut (u32, &mut Vec<&TimelineSpan>)| {
            while stack.pop_if(|parent| parent.end_us <= span.start_us).is_some() {}
            stack.last().is_none_or(|parent| parent.arch == span.arch && span.end_us <= parent.end_us)
        };
        if let Some((tid, stack)) =
            (first_tid..).zip(&mut stacks).find_map(|mut thread| can_nest(&mut thread).then_some(thread))
        {
            stack.push(span);
            events.push(format_event(
                tid,
                &span.name,
                span.category.into(),
                (span.start_us, span.end_us),
                json!({"arch": span.arch}),
            ));
        }
    }
    events
}
