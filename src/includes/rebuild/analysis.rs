//! The cost of editing each file of a profiled build.

use super::dependencies::{DependencyIndex, join_path};
use super::edge_ranking::rank_edges;
use super::index_set::IndexSet;
use super::time_model::{RebuildTime, TimeModel};
use crate::attribution::{Ownership, Role};
use crate::config::Project;
use crate::system::git;
use anyhow::Result;
use ck_build_profile::profile::{PathMapper, Profile};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;
use std::cmp::Reverse;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

pub const HISTORY_DAYS: u32 = 90;
const MAX_EDGES: usize = 100;

#[derive(Debug, Clone, Serialize)]
pub struct HeaderCost {
    /// Relative to the project root, if that contains the file.
    pub path: String,
    #[serde(flatten)]
    pub time: RebuildTime,
    /// The commits of the last [`HISTORY_DAYS`] days that changed the file.
    pub commit_count: usize,
    /// `rebuild_us` times `commit_count`.
    pub weighted_us: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct EdgeCost {
    pub includer: String,
    pub header: String,
    /// The number of units that would no longer read `header`.
    pub unit_count: usize,
    /// The reduction of the headers' summed `weighted_us`. If no header has a commit, each counts as edited once.
    pub saving_us: u64,
    /// `includer` and `header` as the profile names them.
    #[serde(skip)]
    pub profile_paths: (String, String),
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct RankedEdges {
    /// Sorted by descending saving.
    pub edges: Vec<EdgeCost>,
    #[serde(rename = "edges_sampled")]
    pub is_sampled: bool,
    /// False if no header has a commit.
    #[serde(rename = "edges_weighted")]
    pub is_weighted: bool,
}

pub struct RebuildAnalysis<'p> {
    pub profile: &'p Profile,
    pub project: &'p Project,
    pub index: DependencyIndex,
    pub model: TimeModel,
    /// The profile's Ninja build directory, if it exists on this host.
    pub build_directory: Option<PathBuf>,
    /// For each of `index.headers`: its path relative to the project root, or `None` for a system header.
    display_paths: Vec<Option<String>>,
    commit_counts: HashMap<String, usize>,
}

impl<'p> RebuildAnalysis<'p> {
    /// `job_count` defaults to that of the profiled build.
    pub fn new(profile: &'p Profile, project: &'p Project, job_count: Option<NonZeroU32>) -> Result<Self> {
        let source_root = get_source_root(profile, project);
        let mapper = PathMapper::new(Some(source_root), None);
        let build_directory = profile.provenance.build_root.as_deref().and_then(|root| {
            let candidates = [project.root.join(mapper.to_source_relative(root)), PathBuf::from(root)];
            candidates.into_iter().find(|directory| directory.join(crate::build_system::ninja::MANIFEST).is_file())
        });
        let (index, commit_counts) = rayon::join(
            || DependencyIndex::new(profile, build_directory.as_deref()),
            || count_recent_commits(&project.root),
        );
        let (index, ownership) = (index?, Ownership::new(profile, &project.settings.code, [])?);
        let get_display_path = |(path, _): &(String, IndexSet)| {
            let relative_path = mapper.to_source_relative(path);
            (ownership.classify_file(path) != Role::System || commit_counts.contains_key(relative_path))
                .then(|| resolve_links(&project.root, relative_path))
        };
        let display_paths = index.headers.par_iter().map(get_display_path).collect();
        let model = TimeModel::new(profile, &index, job_count);
        Ok(Self { profile, project, index, model, build_directory, display_paths, commit_counts })
    }

    /// Returns the path at which the compiler saw `path`, which is absolute or relative to the project root.
    pub fn to_profile_path(&self, path: &str) -> String {
        join_path(get_source_root(self.profile, self.project), path)
    }

    /// Iterates over the headers that the project can edit.
    fn iter_project_headers(&self) -> impl Iterator<Item = (&str, &IndexSet)> {
        let headers = self.display_paths.iter().zip(&self.index.headers);
        headers.filter_map(|(path, (_, units))| Some((path.as_deref()?, units)))
    }

    /// Iterates over every header and every source. A path can occur several times.
    pub fn iter_paths(&self) -> impl Iterator<Item = &str> {
        let headers = self.display_paths.iter().zip(&self.index.headers);
        let sources = self.profile.units.iter().filter_map(|unit| unit.source.as_deref());
        headers.map(|(display_path, (path, _))| display_path.as_deref().unwrap_or(path)).chain(sources)
    }

    /// Returns, for each of `paths`, the units that an edit recompiles. Each path is a header, a source or a directory,
    /// and is absolute or relative to the project root.
    pub fn find_units(&self, paths: &[String]) -> Vec<IndexSet> {
        let positions: HashMap<&Path, usize> = paths.iter().map(Path::new).zip(0..).collect();
        let find_positions = |path| Path::new(path).ancestors().filter_map(|ancestor| positions.get(ancestor).copied());
        let find_header = |path: &String| self.index.find_header(&self.to_profile_path(path)).cloned();
        let mut sets: Vec<IndexSet> = paths.iter().map(|path| find_header(path).unwrap_or_default()).collect();
        for (path, units) in self.iter_project_headers() {
            find_positions(path).for_each(|position| sets[position].insert_all(units));
        }
        for (unit_index, unit) in self.profile.units.iter().enumerate() {
            let source = unit.source.as_deref().unwrap_or(&unit.key);
            find_positions(source).for_each(|position| sets[position].insert(unit_index));
        }
        sets.iter_mut().for_each(|units| self.index.add_dependent_units(units));
        sets
    }

    /// Returns the cost of each of `files`, highest weighted cost first.
    pub fn compute_costs(&self, files: &[(&str, &IndexSet)]) -> Vec<HeaderCost> {
        let compute_cost = |&(path, units): &(&str, &IndexSet)| {
            let (time, commit_count) = (self.model.predict_time(units), self.count_commits(path));
            let weighted_us = time.rebuild_us.saturating_mul(commit_count as u64);
            HeaderCost { path: path.to_owned(), time, commit_count, weighted_us }
        };
        let mut costs: Vec<HeaderCost> = files.par_iter().map(compute_cost).collect();
        let get_rank = |cost: &HeaderCost| Reverse((cost.weighted_us, cost.time.rebuild_us));
        costs.sort_by(|left, right| (get_rank(left), &left.path).cmp(&(get_rank(right), &right.path)));
        costs
    }

    /// Returns the cost of each header that the project can edit.
    pub fn compute_header_costs(&self) -> Vec<HeaderCost> {
        let mut costs = self.compute_costs(&self.iter_project_headers().collect::<Vec<_>>());
        costs.retain(|cost| cost.time.unit_count > 0);
        costs
    }

    fn count_commits(&self, path: &str) -> usize {
        self.commit_counts.get(path).copied().unwrap_or(0)
    }

    /// Ranks the edges by the edits of `selected_paths`, or of all headers if `selected_paths` is empty.
    pub fn rank_edges(&self, selected_paths: &[String]) -> Result<RankedEdges> {
        let is_selected = |path: &str| selected_paths.is_empty() || selected_paths.iter().any(|other| other == path);
        let is_weighted =
            self.iter_project_headers().any(|(path, _)| is_selected(path) && self.count_commits(path) > 0);
        let get_weight = |path: &str| match is_selected(path) {
            true if is_weighted => self.count_commits(path) as u64,
            is_selected => u64::from(is_selected),
        };
        let headers = self.index.headers.iter().zip(&self.display_paths);
        let display_paths: HashMap<&str, &str> =
            headers.filter_map(|((path, _), display_path)| Some((&**path, display_path.as_deref()?))).collect();
        let weights: Vec<Option<u64>> =
            self.profile.names().iter().map(|(_, name)| display_paths.get(name).copied().map(get_weight)).collect();
        let ranking = rank_edges(self.profile, &self.model, |name| weights[name.index()])?;
        let get_paths = |(includer, header)| (self.profile.get_name(includer), self.profile.get_name(header));
        let mut savings: Vec<_> = ranking.savings.into_iter().map(|(edge, saving)| (get_paths(edge), saving)).collect();
        savings.sort_unstable_by_key(|&(paths, saving)| (Reverse(saving.saving_us), paths));
        let edges = savings.into_iter().take(MAX_EDGES).map(|((includer, header), saving)| EdgeCost {
            includer: display_paths[includer].to_owned(),
            header: display_paths[header].to_owned(),
            unit_count: saving.unit_count.min(self.profile.units.len()),
            saving_us: saving.saving_us,
            profile_paths: (includer.to_owned(), header.to_owned()),
        });
        Ok(RankedEdges { edges: edges.collect(), is_sampled: ranking.is_sampled, is_weighted })
    }
}

/// Returns the number of commits of the last [`HISTORY_DAYS`] days for each file, by path relative to `project_root`.
pub fn count_recent_commits(project_root: &Path) -> HashMap<String, usize> {
    git::count_commits_by_file(project_root, &[&format!("--since={HISTORY_DAYS}.days")])
}

fn get_source_root<'p>(profile: &'p Profile, project: &'p Project) -> &'p str {
    profile.provenance.source_root.as_deref().or(project.root.to_str()).unwrap_or_default()
}

/// A build can include a header through a symbolic link, but git names the link's target.
fn resolve_links(project_root: &Path, path: &str) -> String {
    let real_path = project_root.join(path).canonicalize().unwrap_or_default();
    real_path.strip_prefix(project_root).ok().and_then(Path::to_str).unwrap_or(path).to_owned()
}
