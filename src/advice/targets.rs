//! Runs the detectors that change how CMake builds the targets, and marks the fixes that exclude each other.

use super::cmake::{CmakeProject, Target, list_targets};
use super::context::Context;
use super::edit_frequency::EditFrequency;
use super::item::{Advice, MAX_ITEMS_PER_KIND};
use super::{build_setting, duplicate, precompile, unity};
use anyhow::Result;
use rayon::prelude::*;

/// `advise` examines only this many of the longest targets.
const MAX_ADVISED_TARGETS: usize = 3 * MAX_ITEMS_PER_KIND;
/// A precompiled header is combined with a unity build if it then still saves this percentage of the target's time.
const MIN_COMBINED_PERCENT: u64 = 3;

pub(super) fn generate_advice(context: &Context) -> Result<Vec<Advice>> {
    let (cmake, targets) = (CmakeProject::new(context), list_targets(context));
    let edit_frequency = EditFrequency::read(&context.project.root);
    let limit = if context.is_exhaustive { usize::MAX } else { MAX_ADVISED_TARGETS };
    let candidates: Vec<&Target> = targets.iter().filter(|target| target.unit_indexes.len() > 1).take(limit).collect();
    let results = candidates.par_iter().map(|target| advise_target(context, &cmake, &edit_frequency, target));
    let mut items = results.collect::<Result<Vec<_>>>()?.concat();
    for group in precompile::group_targets(context, &targets).iter().take(limit) {
        let conflict_groups = group.iter().filter_map(|target| Some(format!("header of {}", target.name?))).collect();
        let advice = precompile::generate_advice(context, &cmake, group)?;
        items.extend(advice.map(|advice| set_conflict_groups(advice.item, conflict_groups)));
    }
    for advice in duplicate::generate_advice(context, &cmake, &targets)? {
        let names = advice.reduced_targets.iter();
        let mut conflict_groups =
            Vec::from_iter(names.flat_map(|name| [format!("batches of {name}"), format!("sources of {name}")]));
        conflict_groups.extend(advice.new_library.as_ref().map(|library| format!("objects of {}", library.name)));
        // Without this alternative, one object library could prevent unity builds that together save more.
        if let Some(library) = advice.new_library.filter(|_| context.is_exhaustive) {
            let fix = unity::batch_new_library(context, &cmake, &edit_frequency, library)?;
            items.push(set_conflict_groups(Advice { fix, ..advice.item.clone() }, conflict_groups.clone()));
        }
        items.push(set_conflict_groups(advice.item, conflict_groups));
    }
    items.extend(build_setting::generate_advice(context, &cmake, &targets));
    Ok(items)
}

/// Returns the unity build and the precompiled header of `target`.
fn advise_target<'c>(
    context: &'c Context<'c>,
    cmake: &CmakeProject<'c>,
    edit_frequency: &EditFrequency,
    target: &Target<'c>,
) -> Result<Vec<Advice>> {
    let name = target.name.unwrap_or_default();
    let unity = unity::generate_advice(context, cmake, edit_frequency, target)?;
    let header = precompile::generate_advice(context, cmake, &[target])?.map(|header| {
        let is_alternative = unity.as_ref().is_some_and(|unity| {
            header.estimate_saving_us(context, &unity.remaining_units) * 100 < target.duration_us * MIN_COMBINED_PERCENT
        });
        let mut conflict_groups = vec![format!("header of {name}"), format!("sources of {name}")];
        conflict_groups.extend(is_alternative.then(|| format!("batches of {name}")));
        set_conflict_groups(header.item, conflict_groups)
    });
    let unity = unity.map(|unity| set_conflict_groups(unity.item, vec![format!("batches of {name}")]));
    Ok(unity.into_iter().chain(header).collect())
}

fn set_conflict_groups(mut item: Advice, conflict_groups: Vec<String>) -> Advice {
    if let Some(fix) = &mut item.fix {
        fix.conflict_groups = conflict_groups;
    }
    item
}
