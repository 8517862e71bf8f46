//! A part of each compile: its front end, one architecture's passes, or both.

use super::model::Profile;
use super::pass::{Pass, PassMetrics, ResourceUsage, is_same_architecture};
use super::recorder::Recorder;
use super::tables::Tables;
use super::unit::{Unit, UnitState};
use crate::trace::EventKind;
use anyhow::Result;
use rayon::prelude::*;

/// clang generates LLVM IR inside its `Frontend` span, but not under `-fsyntax-only`.
const IR_GENERATION_EVENT: &str = "CodeGen Function";

#[derive(Debug, Clone, PartialEq)]
pub struct CompilePart {
    pub is_frontend_only: bool,
    /// [`super::HOST`] or a GPU architecture. `None` selects every pass.
    pub arch: Option<String>,
}

impl std::fmt::Display for CompilePart {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let names: Vec<&str> =
            self.is_frontend_only.then_some("front end").into_iter().chain(self.arch.as_deref()).collect();
        formatter.write_str(&names.join(", "))
    }
}

impl Profile {
    /// Returns the measurements of `part` in the units that `is_selected` accepts. The result is comparable whether
    /// `self` measured whole compiles or only `part`: each unit's time is the traced time of `part` without process
    /// start-up, scaled to CPU time, and no unit has a command. Units without a trace of `part` are omitted.
    pub fn extract_part(&self, part: &CompilePart, is_selected: impl Fn(&Unit) -> bool + Sync) -> Result<Self> {
        let recorder = Recorder::new()?;
        let extract_unit = |unit: &Unit| {
            let is_in_part =
                |pass: &&Pass| part.arch.as_ref().is_none_or(|arch| is_same_architecture(&pass.arch, arch));
            let passes = unit.passes.iter().filter(is_in_part).map(|pass| self.extract_pass(pass, part, &recorder));
            let mut passes = passes.collect::<Result<Vec<_>>>()?;
            passes.retain(|pass| pass.metrics.compile_us > 0);
            let wall_us: u64 = passes.iter().map(|pass| pass.metrics.compile_us).sum();
            let cpu_us = (wall_us as f64 * unit.compute_cpu_scale()) as u64;
            let Unit { key, source, target, .. } = unit.clone();
            let usage = unit.usage.map(|_| ResourceUsage { cpu_us, peak_memory_bytes: 0 });
            let state = UnitState::Built;
            Ok(Unit { key, source, target, state, wall_us: Some(wall_us), usage, passes, ..Unit::default() })
        };
        let mut units =
            self.units.par_iter().filter(|unit| is_selected(unit)).map(extract_unit).collect::<Result<Vec<_>>>()?;
        units.retain(|unit| !unit.passes.is_empty());
        let provenance = super::Provenance { build_failed: false, ..self.provenance.clone() };
        Ok(recorder.finish(provenance, units, None, Vec::new()))
    }

    fn extract_pass(&self, pass: &Pass, part: &CompilePart, recorder: &Recorder) -> Result<Pass> {
        let mut tables = Tables::load(self, pass)?;
        let mut metrics = PassMetrics { overlap_us: 0, start_epoch_us: None, ..pass.metrics };
        if part.is_frontend_only {
            let ir_phase = tables.phases.iter().find(|phase| self.get_name(phase.name) == IR_GENERATION_EVENT);
            let frontend_us = metrics.frontend_us.saturating_sub(ir_phase.map_or(0, |phase| phase.cost.total_us));
            metrics = PassMetrics {
                compile_us: frontend_us,
                frontend_us,
                backend_us: 0,
                function_us: 0,
                function_count: 0,
                ..metrics
            };
            tables.phases.retain(|phase| is_semantic_phase(self.get_name(phase.name)));
            (tables.backend_passes, tables.functions) = Default::default();
        }
        recorder.record_pass(pass.arch.clone(), metrics, tables, self.names())
    }

    /// Returns `self` plus the units of `other` that `self` lacks or did not finish. Both must have the same roots.
    pub fn add_missing_units(&self, other: &Self) -> Result<Self> {
        let is_finished = |unit: &&Unit| matches!(unit.state, UnitState::Built | UnitState::Reused);
        let mut units = std::collections::BTreeMap::new();
        for profile in [other, self] {
            units.extend(profile.units.iter().filter(is_finished).map(|unit| (&unit.key, (profile, unit))));
        }
        let recorder = Recorder::new()?;
        let units = units
            .into_par_iter()
            .map(|(_, (profile, unit))| recorder.copy_unit(profile, unit))
            .collect::<Result<_>>()?;
        let provenance = super::Provenance { build_failed: false, ..self.provenance.clone() };
        Ok(recorder.finish(provenance, units, None, Vec::new()))
    }
}

fn is_semantic_phase(name: &str) -> bool {
    let kind = EventKind::from_name(name);
    let generates_code =
        matches!(name, IR_GENERATION_EVENT | "OptModule" | "updateAA" | "initialize") || name.starts_with("Debug");
    kind.is_instantiation() || (kind == EventKind::SourceWork && !generates_code)
}
