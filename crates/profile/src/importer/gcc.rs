//! Computes the metrics and tables of a GCC pass.
//!
//! GCC does not time headers. Each header gets the fraction of the parsing phase that equals its fraction of the
//! unit's lines of code.

use super::cost_accumulator::{CostAccumulator, intern_key};
use super::format::{ImportedPass, ParsedTrace, TraceFormat};
use super::gcc_report::Activity;
use super::gcc_trace::{FileEvent, GccTrace};
use crate::profile::{
    BackendPass, Cost, Header, Include, IncludeEdge, NameId, Names, PassMetrics, PhaseTime, Tables, UNATTRIBUTED,
};
use crate::trace::{ClosedSpan, TraceError};

pub(super) struct Gcc;

impl TraceFormat for Gcc {
    fn import_passes(&self, trace: &mut ParsedTrace, arch: &str) -> Result<Vec<ImportedPass>, TraceError> {
        let ParsedTrace::Gcc(trace) = trace else { return Ok(Vec::new()) };
        let mut names = std::mem::take(&mut trace.includes.names);
        let (metrics, tables) = analyze_pass(trace, &mut names);
        trace.includes.names = names;
        Ok(vec![(arch.to_owned(), metrics, tables)])
    }
}

fn scale_time(time_us: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(time_us) * u128::from(numerator) / u128::from(denominator.max(1))) as u64
}

/// Adds the names of phases and timers to `names`, which holds the paths of `trace`.
fn analyze_pass(trace: &GccTrace, names: &mut Names) -> (PassMetrics, Tables) {
    let report = &trace.time_report;
    // The report rounds to 10 ms, so its sums can exceed the measured duration.
    let activity_sum_us = Activity::ALL.iter().map(|&activity| report.sum_activity_us(activity)).sum();
    let reported_us = trace.duration_us.max(report.sum_frontend_us() + report.sum_backend_us()).max(activity_sum_us);
    let fit_time = |time_us: u64| scale_time(time_us, trace.duration_us, reported_us);
    let mut metrics = PassMetrics {
        compile_us: trace.duration_us,
        frontend_us: fit_time(report.sum_frontend_us()),
        backend_us: fit_time(report.sum_backend_us()),
        template_us: fit_time(report.sum_activity_us(Activity::TemplateInstantiation)),
        debug_info_us: Some(fit_time(report.sum_activity_us(Activity::DebugInfo))),
        start_epoch_us: Some(trace.start_epoch_us),
        has_estimated_headers: true,
        ..PassMetrics::default()
    };
    let mut create_row =
        |name: &str, time_us: u64| (names.intern(name), Cost { count: 1, self_us: time_us, total_us: time_us });
    let mut phases =
        Activity::ALL.map(|activity| (activity.get_name(), fit_time(report.sum_activity_us(activity)))).to_vec();
    phases.push((UNATTRIBUTED, trace.duration_us - phases.iter().map(|&(_, time_us)| time_us).sum::<u64>()));
    let phases =
        phases.into_iter().filter(|&(_, time_us)| time_us > 0).map(|(name, time_us)| create_row(name, time_us));
    let mut tables =
        Tables { phases: phases.map(|(name, cost)| PhaseTime { name, cost }).collect(), ..Tables::default() };
    let timers = report.iter_backend_timers().map(|(name, time_us)| create_row(name, fit_time(time_us)));
    tables.backend_passes = timers.map(|(name, cost)| BackendPass { name, cost }).collect();
    estimate_header_costs(&trace.events, fit_time(report.sum_parsing_phase_us()), &mut metrics, &mut tables);
    (metrics, tables)
}

struct OpenHeader {
    header_row: u32,
    include_row: u32,
    start_us: u64,
    self_us: u64,
}

fn estimate_header_costs(events: &[FileEvent], parsing_us: u64, metrics: &mut PassMetrics, tables: &mut Tables) {
    let get_line_count = |event: &FileEvent| if let FileEvent::Lines(count) = event { u64::from(*count) } else { 0 };
    let total_line_count: u64 = events.iter().map(get_line_count).sum();
    let mut headers = CostAccumulator::<NameId>::default();
    let mut includes = CostAccumulator::<IncludeEdge>::default();
    let mut edge_ids = foldhash::HashMap::default();
    let (mut open_headers, mut line_count, mut time_us) = (Vec::<OpenHeader>::new(), 0, 0);
    for event in events {
        match *event {
            FileEvent::Enter(edge) => {
                metrics.header_count += 1;
                open_headers.push(OpenHeader {
                    header_row: headers.open_span(edge.header.index(), || edge.header),
                    include_row: includes.open_span(intern_key(&mut edge_ids, edge), || edge),
                    start_us: time_us,
                    self_us: 0,
                });
            }
            FileEvent::Lines(count) => {
                line_count += u64::from(count);
                let start_us = std::mem::replace(&mut time_us, scale_time(parsing_us, line_count, total_line_count));
                if let Some(open) = open_headers.last_mut() {
                    open.self_us += time_us - start_us;
                    metrics.header_us += time_us - start_us;
                }
            }
            FileEvent::Leave => {
                let Some(open) = open_headers.pop() else { continue };
                let span = ClosedSpan { item: (), total_us: time_us - open.start_us, self_us: open.self_us };
                headers.close_span(open.header_row, &span);
                includes.close_span(open.include_row, &span);
            }
        }
    }
    tables.headers = headers.rows.iter().map(|row| Header { path: row.data, cost: row.cost }).collect();
    tables.includes = (includes.rows.iter())
        .map(|row| Include { includer: row.data.includer, header: row.data.header, total_us: row.cost.total_us })
        .collect();
}
