//! The exported tables: their columns, and the functions that produce their rows from a profile.

use super::cell::{Cell, RowSink, cells};
use super::kernels::emit_kernels;
use crate::includes::rebuild::{DependencyIndex, TimeModel};
use anyhow::Result;
use ck_build_profile::profile::{
    BackendPass, Call, Cost, Evaluation, Family, Function, FunctionSet, Header, Include, Instance, LongName, NameId,
    Pass, PhaseTime, Profile, ResourceUsage, Row, Template, Tool, Unit,
};

/// Incremented when a column changes its meaning or is removed, but not when a column is added.
pub(super) const SCHEMA_VERSION: u64 = 1;

pub(super) struct Table {
    pub name: &'static str,
    /// The names of the text columns, separated by spaces.
    text_columns: &'static str,
    /// The names of the integer columns, which follow the text columns.
    number_columns: &'static str,
    /// Passes each row to the sink, with its cells in column order.
    pub emit_rows: fn(&Profile, RowSink) -> Result<()>,
}

impl Table {
    /// Iterates over each column's name and whether it holds integers.
    pub fn iter_columns(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let text_columns = self.text_columns.split(' ').map(|name| (name, false));
        text_columns.chain(self.number_columns.split_whitespace().map(|name| (name, true)))
    }
}

pub(super) static TABLES: [Table; 21] = [
    Table {
        name: "build",
        text_columns: "target created commit compilers",
        number_columns: "granularity_us schema_version",
        emit_rows: emit_build,
    },
    Table {
        name: "units",
        text_columns: "unit name source target state untraced",
        number_columns: "traced_us wall_us cpu_us peak_memory_bytes",
        emit_rows: emit_units,
    },
    Table {
        name: "passes",
        text_columns: "unit arch",
        number_columns: "compile_us overlap_us frontend_us backend_us template_us header_us instantiations cpu_us peak_memory_bytes debug_info_us headers_estimated",
        emit_rows: emit_passes,
    },
    Table { name: "steps", text_columns: "output kind", number_columns: "start_us end_us lane", emit_rows: emit_steps },
    Table {
        name: "links",
        text_columns: "output",
        number_columns: "wall_us cpu_us backend_us peak_memory_bytes",
        emit_rows: emit_links,
    },
    Table {
        name: "scaling",
        text_columns: "target",
        number_columns: "jobs wall_us peak_memory_bytes",
        emit_rows: emit_scaling,
    },
    Table {
        name: "families",
        text_columns: "unit arch family",
        number_columns: COST_COLUMNS,
        emit_rows: |profile, sink| {
            emit_cost_rows(profile, sink, |row: &Family| (cells![profile.get_name(row.name)], row.cost))
        },
    },
    Table {
        name: "templates",
        text_columns: "unit arch family template",
        number_columns: COST_COLUMNS,
        emit_rows: emit_templates,
    },
    Table {
        name: "instantiations",
        text_columns: "unit arch family name",
        number_columns: COST_COLUMNS,
        emit_rows: emit_instantiations,
    },
    Table {
        name: "calls",
        text_columns: "unit arch caller callee",
        number_columns: COST_COLUMNS,
        emit_rows: |profile, sink| {
            let get_caller = |row: &Call| row.caller.map(|name| profile.get_name(name));
            emit_cost_rows(profile, sink, |row: &Call| {
                (cells![get_caller(row), profile.get_name(row.callee)], row.cost)
            })
        },
    },
    Table {
        name: "headers",
        text_columns: "unit arch header",
        number_columns: COST_COLUMNS,
        emit_rows: |profile, sink| {
            emit_cost_rows(profile, sink, |row: &Header| (cells![profile.get_name(row.path)], row.cost))
        },
    },
    Table {
        name: "includes",
        text_columns: "unit arch includer header",
        number_columns: "total_us",
        emit_rows: |profile, sink| {
            for_each_row(profile, |unit, pass, row: Include| {
                let includer = row.includer.map(|name| profile.get_name(name));
                sink(&cells![&unit.key, &pass.arch, includer, profile.get_name(row.header), row.total_us])
            })
        },
    },
    Table {
        name: "phases",
        text_columns: "unit arch phase",
        number_columns: COST_COLUMNS,
        emit_rows: |profile, sink| {
            emit_cost_rows(profile, sink, |row: &PhaseTime| (cells![profile.get_name(row.name)], row.cost))
        },
    },
    Table {
        name: "backend_passes",
        text_columns: "unit arch pass",
        number_columns: COST_COLUMNS,
        emit_rows: |profile, sink| {
            emit_cost_rows(profile, sink, |row: &BackendPass| (cells![profile.get_name(row.name)], row.cost))
        },
    },
    Table {
        name: "functions",
        text_columns: "unit arch symbol",
        number_columns: "total_us",
        emit_rows: emit_functions,
    },
    Table {
        name: "tools",
        text_columns: "unit arch tool",
        number_columns: "total_us",
        emit_rows: |profile, sink| {
            for_each_row(profile, |unit, pass, row: Tool| {
                sink(&cells![&unit.key, &pass.arch, profile.get_name(row.name), row.total_us])
            })
        },
    },
    Table {
        name: "rebuild_costs",
        text_columns: "header",
        number_columns: "unit_count rebuild_us link_us wall_us",
        emit_rows: emit_rebuild_costs,
    },
    Table {
        name: "function_sets",
        text_columns: "unit arch family",
        number_columns: "function_count total_us",
        emit_rows: |profile, sink| {
            for_each_row(profile, |unit, pass, row: FunctionSet| {
                sink(&cells![&unit.key, &pass.arch, profile.get_name(row.family), row.function_count, row.total_us])
            })
        },
    },
    Table {
        name: "evaluations",
        text_columns: "unit arch name",
        number_columns: COST_COLUMNS,
        emit_rows: |profile, sink| {
            emit_cost_rows(profile, sink, |row: &Evaluation| (cells![profile.get_name(row.name)], row.cost))
        },
    },
    Table {
        name: "kernels",
        text_columns: "unit arch family name symbol launcher code_hash",
        number_columns: "frontend_us backend_us launcher_us shared_us code_bytes register_count scalar_register_count \
                         accumulator_register_count spill_count scalar_spill_count scratch_bytes shared_memory_bytes",
        emit_rows: emit_kernels,
    },
    Table { name: "warnings", text_columns: "kind message", number_columns: "", emit_rows: emit_warnings },
];

const COST_COLUMNS: &str = "count self_us total_us";

fn for_each_row<R: Row>(profile: &Profile, mut visit: impl FnMut(&Unit, &Pass, R) -> Result<()>) -> Result<()> {
    profile
        .iter_passes()
        .try_for_each(|(unit, pass)| profile.load_rows(pass)?.into_iter().try_for_each(|row| visit(unit, pass, row)))
}

fn emit_cost_row(sink: RowSink, unit: &Unit, pass: &Pass, names: &[Cell], cost: Cost) -> Result<()> {
    sink(&[&cells![&unit.key, &pass.arch], names, &cells![cost.count, cost.self_us, cost.total_us]].concat())
}

/// Emits a row for each `R` of each pass. `get_cells` returns the row's name cells and its cost.
fn emit_cost_rows<'p, R: Row, const N: usize>(
    profile: &Profile,
    sink: RowSink,
    get_cells: impl Fn(&R) -> ([Cell<'p>; N], Cost),
) -> Result<()> {
    for_each_row(profile, |unit, pass, row| {
        let (names, cost) = get_cells(&row);
        emit_cost_row(sink, unit, pass, &names, cost)
    })
}

fn emit_build(profile: &Profile, sink: RowSink) -> Result<()> {
    let provenance = &profile.provenance;
    let (created, compilers) = (provenance.created.to_string(), provenance.compilers.join(", "));
    sink(&cells![
        &provenance.target,
        &created,
        provenance.commit.as_ref(),
        &compilers,
        provenance.granularity_us,
        SCHEMA_VERSION
    ])
}

fn emit_warnings(profile: &Profile, sink: RowSink) -> Result<()> {
    crate::report::detect_warnings(profile).iter().try_for_each(|warning| {
        sink(&cells![serde_json::to_value(warning)?["kind"].as_str(), warning.format_message().as_str()])
    })
}

fn emit_rebuild_costs(profile: &Profile, sink: RowSink) -> Result<()> {
    let index = DependencyIndex::new(profile, None)?;
    let model = TimeModel::new(profile, &index, None);
    let mut headers: Vec<_> = index.headers.iter().map(|(path, units)| (path, model.predict_time(units))).collect();
    headers.retain(|(_, time)| time.unit_count > 0);
    headers.sort_unstable_by_key(|&(path, _)| path);
    headers.into_iter().try_for_each(|(path, time)| {
        sink(&cells![path, time.unit_count as u64, time.rebuild_us, time.link_us, time.wall_us])
    })
}

fn emit_units(profile: &Profile, sink: RowSink) -> Result<()> {
    profile.units.iter().try_for_each(|unit| {
        let state = serde_plain::to_string(&unit.state)?;
        let untraced = unit.untraced_reason.as_ref().map(serde_plain::to_string).transpose()?;
        let text_cells =
            cells![&unit.key, &unit.name, unit.source.as_ref(), unit.target.as_ref(), &state, untraced.as_ref()];
        sink(&[&text_cells[..], &cells![unit.compute_traced_us(), unit.wall_us], &to_usage_cells(unit.usage)].concat())
    })
}

fn to_usage_cells(usage: Option<ResourceUsage>) -> [Cell<'static>; 2] {
    cells![usage.map(|usage| usage.cpu_us), usage.map(|usage| usage.peak_memory_bytes)]
}

fn emit_passes(profile: &Profile, sink: RowSink) -> Result<()> {
    profile.iter_passes().try_for_each(|(unit, pass)| {
        let metrics = &pass.metrics;
        // `compile_us` excludes `overlap_us`, so that the column adds up to the report's compile time.
        let leading_cells =
            cells![&unit.key, &pass.arch, metrics.compile_us.saturating_sub(metrics.overlap_us), metrics.overlap_us];
        let phase_cells = cells![metrics.frontend_us, metrics.backend_us, metrics.template_us, metrics.header_us];
        let (count_cells, usage_cells) = (cells![metrics.instantiation_count], to_usage_cells(pass.usage));
        let gcc_cells = cells![metrics.debug_info_us, u64::from(metrics.has_estimated_headers)];
        sink(&[&leading_cells[..], &phase_cells, &count_cells, &usage_cells, &gcc_cells].concat())
    })
}

fn emit_steps(profile: &Profile, sink: RowSink) -> Result<()> {
    let mut steps = profile.timeline.iter().flat_map(|timeline| timeline.steps.iter().zip(timeline.assign_job_slots()));
    steps.try_for_each(|(step, job_slot)| {
        sink(&cells![&step.output, &serde_plain::to_string(&step.kind)?, step.start_us, step.end_us, job_slot])
    })
}

fn emit_links(profile: &Profile, sink: RowSink) -> Result<()> {
    profile.links.iter().try_for_each(|link| {
        let peak_memory_bytes = link.usage.map(|usage| usage.peak_memory_bytes).filter(|&bytes| bytes > 0);
        let cpu_us = link.usage.map(|usage| usage.cpu_us);
        sink(&cells![&link.output, link.wall_us, cpu_us, link.compute_backend_us(), peak_memory_bytes])
    })
}

fn emit_scaling(profile: &Profile, sink: RowSink) -> Result<()> {
    let curve = crate::advice::Prediction::from_profile(profile, std::num::NonZeroU32::MIN).curve;
    let target = &profile.provenance.target;
    curve.iter().try_for_each(|point| sink(&cells![target, point.jobs, point.wall_us, point.peak_memory_bytes]))
}

fn emit_templates(profile: &Profile, sink: RowSink) -> Result<()> {
    for_each_row(profile, |unit, pass, row: Template<NameId>| {
        emit_cost_row(sink, unit, pass, &cells![profile.get_name(row.family), profile.get_name(row.name)], row.cost)
    })
}

fn get_long_name(names: &[LongName], index: u32) -> Option<&String> {
    names.get(index as usize).map(|name| &name.0)
}

fn emit_instantiations(profile: &Profile, sink: RowSink) -> Result<()> {
    profile.iter_passes().try_for_each(|(unit, pass)| {
        let names = profile.load_rows(pass)?;
        profile.load_rows::<Instance>(pass)?.iter().try_for_each(|row| {
            emit_cost_row(
                sink,
                unit,
                pass,
                &cells![profile.get_name(row.family), get_long_name(&names, row.name)],
                row.cost,
            )
        })
    })
}

fn emit_functions(profile: &Profile, sink: RowSink) -> Result<()> {
    profile.iter_passes().try_for_each(|(unit, pass)| {
        let (names, rows) = (profile.load_rows(pass)?, profile.load_rows::<Function>(pass)?);
        rows.iter()
            .try_for_each(|row| sink(&cells![&unit.key, &pass.arch, get_long_name(&names, row.symbol), row.total_us]))
    })
}
