//! View models: all the data of the HTML pages. The renderer only serializes them.

mod comparison;
mod flame;
mod kernels;
mod template_details;
mod timeline;
mod units;

pub use comparison::ComparisonView;
pub use kernels::KernelsView;

use super::model::Report;
use crate::attribution::kernels::KernelQuery;
use crate::config::Project;
use crate::includes::rebuild::{RebuildAnalysis, RebuildReport};
use anyhow::Result;
use ck_build_profile::profile::Profile;
use serde::Serialize;

/// A report with the details that only its HTML page shows.
#[derive(Serialize)]
pub struct ReportView<'a> {
    report: &'a Report<'a>,
    hidden_prefix: &'a str,
    source_root: Option<&'a str>,
    /// The formatted saving of each element of `report.advice`.
    savings: Vec<String>,
    /// The shortened name of each element of `report.functions`.
    short_functions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prediction_note: Option<String>,
    flames: Vec<flame::FlameGraph<'a>>,
    includes: Vec<flame::Frame<'a>>,
    templates: Vec<template_details::TemplateNode<'a>>,
    timeline: Option<timeline::TimelineChart<'a>>,
    units: Vec<units::UnitDetails<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<KernelsView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rebuild: Option<RebuildReport>,
}

impl<'a> ReportView<'a> {
    /// `report` must have been computed from `profile`.
    pub fn new(report: &'a Report<'a>, profile: &'a Profile, project: &Project) -> Result<Self> {
        let has_edges = !profile.include_edges().is_empty();
        let analysis = has_edges.then(|| RebuildAnalysis::new(profile, project, None)).transpose()?;
        let functions: Vec<&str> = report.functions.iter().map(|function| &*function.name).collect();
        let kernel_query = KernelQuery { max_kernels: Some(kernels::MAX_REPORT_KERNELS), ..KernelQuery::default() };
        Ok(Self {
            report,
            hidden_prefix: report.hidden_prefix,
            source_root: report.source_root,
            savings: report.advice.iter().map(|advice| advice.describe_saving()).collect(),
            short_functions: ck_build_profile::symbol::shorten_names(
                &functions,
                template_details::SHORT_NAME_WIDTH,
                report.hidden_prefix,
            ),
            prediction_note: super::prediction::describe_prediction(report),
            flames: flame::build_flame_graphs(profile)?,
            includes: flame::build_include_frames(profile)?,
            templates: template_details::build_template_nodes(profile, report.hidden_prefix)?,
            timeline: profile.timeline.as_ref().map(|timeline| timeline::TimelineChart::new(profile, timeline)),
            units: units::build_unit_details(profile)?,
            kernels: Some(KernelsView::new(profile, kernel_query, report.hidden_prefix)?)
                .filter(KernelsView::has_kernels),
            rebuild: analysis.as_ref().map(RebuildReport::from_all_headers).transpose()?,
        })
    }
}
