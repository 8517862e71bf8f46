//! `--affected`: selects the units whose command or inputs differ between the two sides of a comparison.

use crate::build::{PreparedBuild, Request};
use crate::compare::{Sides, normalize_unit_key};
use crate::config::BuildSettings;
use crate::document::format_quantity;
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};

pub struct AffectedUnits {
    /// The keys of the affected units of both sides.
    pub keys: BTreeSet<String>,
    pub unaffected_count: usize,
}

/// Configures both sides, and compares the digests of their units. A unit without a digest counts as affected.
pub fn find_affected_units(settings: Sides<&BuildSettings>, request: &Request) -> Result<AffectedUnits> {
    let scan_side = |settings, label: &str| {
        log_info!("Scanning the dependencies of {label}");
        let (units, provenance) = PreparedBuild::new(settings, request)
            .and_then(|build| build.scan_units())
            .with_context(|| format!("cannot build {label}"))?;
        let units = units.into_iter().map(|unit| (normalize_unit_key(&unit.key, &provenance), unit));
        anyhow::Ok(units.collect::<Vec<_>>())
    };
    let current = scan_side(settings.current, "the checkout")?;
    let baseline = scan_side(settings.baseline, "the baseline")?;
    let baseline_digests: BTreeMap<_, _> = baseline.iter().map(|(key, unit)| (key, unit.input_digest)).collect();
    let unaffected: BTreeSet<&String> = (current.iter())
        .filter(|(key, unit)| unit.input_digest.is_some() && baseline_digests.get(key) == Some(&unit.input_digest))
        .map(|(key, _)| key)
        .collect();
    let affected = baseline.iter().chain(&current).filter(|(key, _)| !unaffected.contains(key));
    let unit_count = format_quantity(current.len(), "translation unit");
    log_info!("The change affects {} of {unit_count}", current.len() - unaffected.len());
    Ok(AffectedUnits { keys: affected.map(|(_, unit)| unit.key.clone()).collect(), unaffected_count: unaffected.len() })
}
