//! One row for each link.

use super::selection::select_top_by_key;
use ck_build_profile::profile::{Link, LinkJob, NamedTime, Profile};
use ck_build_profile::symbol::demangle;
use serde::Serialize;

#[derive(Serialize)]
pub struct LinkRow<'p> {
    pub name: &'p str,
    pub wall_us: u64,
    pub cpu_us: Option<u64>,
    /// The sum over `jobs`.
    pub backend_us: u64,
    pub peak_memory_bytes: Option<u64>,
    /// The names of the functions are demangled.
    pub jobs: Vec<LinkJob>,
}

/// A phase, module or function of one job of a link.
pub struct LinkItem<'r> {
    pub link: &'r str,
    pub arch: &'r str,
    pub time: &'r NamedTime,
}

/// Returns the links by descending wall time. Only the first `detail_limit` links keep the lists of their jobs.
pub(super) fn list_links(profile: &Profile, detail_limit: usize) -> Vec<LinkRow<'_>> {
    let links = select_top_by_key(&profile.links, usize::MAX, |link| link.wall_us);
    links.into_iter().enumerate().map(|(index, link)| create_row(link, index < detail_limit)).collect()
}

fn create_row(link: &Link, has_details: bool) -> LinkRow<'_> {
    let mut jobs = link.jobs.clone();
    for job in &mut jobs {
        if !has_details {
            (job.phases, job.modules, job.functions) = Default::default();
        }
        job.functions.iter_mut().for_each(|function| function.name = demangle(&function.name));
    }
    LinkRow {
        name: &link.output,
        wall_us: link.wall_us,
        cpu_us: link.usage.map(|usage| usage.cpu_us),
        backend_us: link.compute_backend_us(),
        peak_memory_bytes: link.usage.map(|usage| usage.peak_memory_bytes).filter(|&bytes| bytes > 0),
        jobs,
    }
}

/// Returns the `limit` longest items of the list that `get_list` selects in each job of `links`.
pub fn find_longest_link_items<'r>(
    links: &'r [LinkRow],
    limit: usize,
    get_list: fn(&LinkJob) -> &[NamedTime],
) -> Vec<LinkItem<'r>> {
    let jobs = links.iter().flat_map(|link| link.jobs.iter().map(|job| (link.name, job)));
    let items =
        jobs.flat_map(|(link, job)| get_list(job).iter().map(move |time| LinkItem { link, arch: &job.arch, time }));
    select_top_by_key(items, limit, |item| item.time.us)
}
