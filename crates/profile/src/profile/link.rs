//! A link step: its measurements, and what its linkers' traces record.

use super::pass::ResourceUsage;
use super::timeline::{StepKind, Timeline};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// The path of the linked file, as in [`super::Step::output`].
    pub output: String,
    pub wall_us: u64,
    pub usage: Option<ResourceUsage>,
    /// Empty if no linker wrote a trace.
    pub jobs: Vec<LinkJob>,
}

/// One traced run of a linker. A link of GPU code has one for each architecture, and one for the host.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LinkJob {
    /// [`super::HOST`] or a GPU architecture.
    pub arch: String,
    pub traced_us: u64,
    /// The wall time of link-time optimization and code generation. Parallel threads count once.
    pub backend_us: u64,
    /// The linker's outermost phases. Like the other lists, it has the longest items in descending order.
    pub phases: Vec<NamedTime>,
    /// The back-end time of each ThinLTO module. Modules can run in parallel, so their sum can exceed `backend_us`.
    pub modules: Vec<NamedTime>,
    /// The back-end time of each function symbol, summed over threads.
    pub functions: Vec<NamedTime>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedTime {
    pub name: String,
    pub us: u64,
}

impl Link {
    pub fn compute_backend_us(&self) -> u64 {
        self.jobs.iter().map(|job| job.backend_us).sum()
    }

    pub(super) fn iter_times(&self) -> impl Iterator<Item = u64> {
        let job_times = self.jobs.iter().flat_map(|job| {
            let items = job.phases.iter().chain(&job.modules).chain(&job.functions);
            items.map(|item| item.us).chain([job.traced_us, job.backend_us])
        });
        job_times.chain([self.wall_us, self.usage.map_or(0, |usage| usage.cpu_us)])
    }
}

impl Timeline {
    /// Returns a link without traces and without peak memory for each link step.
    pub fn list_links(&self) -> Vec<Link> {
        let steps = self.steps.iter().filter(|step| step.kind == StepKind::Link);
        let links = steps.map(|step| Link {
            output: step.output.clone(),
            wall_us: step.compute_duration_us(),
            usage: step.cpu_us.map(|cpu_us| ResourceUsage { cpu_us, peak_memory_bytes: 0 }),
            jobs: Vec::new(),
        });
        links.collect()
    }
}
