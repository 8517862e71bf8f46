//! The data of an expanded unit in the HTML page: its slowest template families, and an outline of each pass.

use crate::report::model::{NamedDuration, select_top_by_key};
use anyhow::Result;
use ck_build_profile::profile::{Family, OutlineSpan, Pass, Profile, Subject, Unit};
use rayon::prelude::*;
use serde::Serialize;

/// Only this many units, the slowest, have outlines.
const MAX_OUTLINED_UNITS: usize = 300;

#[derive(Serialize)]
pub(super) struct UnitDetails<'p> {
    name: &'p str,
    /// In order of decreasing self time.
    families: Vec<NamedDuration<'p>>,
    /// One outline per pass, or none if the unit is not among the `MAX_OUTLINED_UNITS` slowest.
    outlines: Vec<Outline<'p>>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum SpanKind {
    Template,
    Header,
    Backend,
    Other,
}

/// Each span's start time, duration, kind and name, in nesting order.
type Outline<'p> = Vec<(u64, u64, SpanKind, &'p str)>;

pub(super) fn build_unit_details<'p>(profile: &'p Profile) -> Result<Vec<UnitDetails<'p>>> {
    let families = profile.list_slowest_unit_families()?;
    let build_details = |(rank, (unit, families)): (usize, (&'p Unit, Vec<Family>))| {
        let families =
            families.iter().map(|row| NamedDuration { name: profile.get_name(row.name), us: row.cost.self_us });
        let outlined_passes = unit.passes.iter().filter(|_| rank < MAX_OUTLINED_UNITS);
        let outlines = outlined_passes.map(|pass| build_outline(profile, pass)).collect::<Result<_>>()?;
        Ok(UnitDetails { name: &unit.name, families: families.collect(), outlines })
    };
    select_top_by_key(profile.units.iter().zip(families), usize::MAX, |(unit, _)| unit.compute_duration_us())
        .into_par_iter()
        .enumerate()
        .map(build_details)
        .collect()
}

fn build_outline<'p>(profile: &'p Profile, pass: &Pass) -> Result<Outline<'p>> {
    let convert_span = |span: OutlineSpan| {
        let (kind, name) = match span.subject {
            Subject::Family(name) => (SpanKind::Template, name),
            Subject::Header(path) => (SpanKind::Header, path),
            Subject::BackendPass(name) => (SpanKind::Backend, name),
            Subject::Function(_) => (SpanKind::Backend, span.event),
            Subject::None => (SpanKind::Other, span.event),
        };
        (span.start_us, span.duration_us, kind, profile.get_name(name))
    };
    Ok(profile.load_rows(pass)?.into_iter().map(convert_span).collect())
}
