//! Predicts which units a build would compile, without removing or building anything.

use super::ninja_run;
use super::plan::Plan;
use super::session::Session;
use crate::build_system::ninja::{EdgeId, Graph};
use anyhow::Result;
use ck_build_profile::profile::Unit;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prediction {
    Compiled,
    /// The unit is a module interface, and the sources have not been scanned for imports yet.
    IfImported,
    /// Ninja's dry run failed.
    IfOutOfDate,
}

pub(super) fn predict_compiles<'p>(session: &Session, plan: &'p Plan) -> Result<Vec<(&'p Unit, Prediction)>> {
    let graph = &session.graph;
    let (dirty_indexes, dependents) = match plan.units.iter().all(|planned| planned.is_forced) {
        true => (Some(BTreeSet::new()), BTreeSet::new()),
        false => (ninja_run::predict_dirty_compiles(session, plan)?, find_dependents_of_forced_units(graph, plan)?),
    };
    let unimported_keys = plan.list_unimported_keys(graph);
    let is_scanned =
        graph.list_dyndep_files(&plan.dependencies).iter().all(|file| session.build_directory.path.join(file).exists());
    let predictions = plan.units.iter().enumerate().filter_map(|(index, planned)| {
        let prediction = match &dirty_indexes {
            _ if unimported_keys.contains(&*planned.unit.key) => (!is_scanned).then_some(Prediction::IfImported)?,
            _ if planned.is_forced || dependents.contains(&planned.edge) => Prediction::Compiled,
            Some(indexes) => indexes.contains(&index).then_some(Prediction::Compiled)?,
            None => Prediction::IfOutOfDate,
        };
        Some((&planned.unit, prediction))
    });
    Ok(predictions.collect())
}

/// Returns the edges that transitively read the output of a forced unit, such as the users of a precompiled header. The
/// build removes that output, which Ninja's dry run cannot foresee. Order-only inputs do not make an edge dirty.
fn find_dependents_of_forced_units(graph: &Graph, plan: &Plan) -> Result<BTreeSet<EdgeId>> {
    let mut readers: BTreeMap<EdgeId, Vec<EdgeId>> = BTreeMap::new();
    for &id in plan.dependencies.keys() {
        let edge = graph.parse_edge(id)?;
        for producer in edge.inputs.iter().chain(&edge.implicit_inputs).filter_map(|input| graph.find_producer(input)) {
            readers.entry(producer).or_default().push(id);
        }
    }
    let forced_units = plan.units.iter().filter(|planned| planned.is_forced && !planned.is_on_demand);
    Ok(crate::build_system::ninja::find_reachable_nodes(&readers, forced_units.map(|planned| planned.edge)))
}
