//! The files that `job_traces.sh` reads and writes in a unit's work directory.

use super::{link_traces, resource_usage};
use crate::build_system::ninja::quote_shell_argument;
use crate::system::files::read_modification_time;
use crate::toolchain::compiler::{ClangFeatures, FrontendJob};
use anyhow::Result;
use ck_build_profile::profile::ResourceUsage;
use fs_err as fs;
use std::path::{Path, PathBuf};

pub(super) const SCRIPT: &str = include_str!("job_traces.sh");
const STATISTICS_FILE: &str = "jobs.csv";

/// A cc1 job that ran for a unit.
pub(super) struct RecordedJob {
    pub job: FrontendJob,
    /// Does not exist if the job wrote no trace.
    pub trace_path: PathBuf,
    /// The path, without an extension, of the job's include edges. `None` if an earlier job preprocessed its input.
    pub includes_stem: Option<PathBuf>,
    pub usage: Option<ResourceUsage>,
}

/// Writes the script's inputs. `runner_work_directory` is the absolute path of `work_directory` on the runner.
pub(super) fn write_inputs(
    work_directory: &Path,
    runner_work_directory: &str,
    features: ClangFeatures,
    granularity_us: u32,
    records_job_usage: bool,
    lists_system_headers: bool,
) -> Result<()> {
    let quoted_work = format!("\"{}\"", runner_work_directory.replace('\\', "\\\\").replace('"', "\\\""));
    // The first argument is the value of -diagnostic-log-file.
    let options = format!("/dev/null @{quoted_work}/gate @{quoted_work}/gate @{quoted_work}/job-list\n");
    fs::write(work_directory.join("options"), options)?;
    fs::write(work_directory.join("job-list"), "")?;
    let mut trace_flags = features.get_detail_flags(granularity_us);
    trace_flags.extend(lists_system_headers.then(|| "-sys-header-deps".into()));
    let mut variables = format!(
        "quoted_work={}\ntrace_flags={}\naccepts_trace_path={}\n",
        quote_shell_argument(&quoted_work),
        quote_shell_argument(&trace_flags.join(" ")),
        if features.accepts_trace_path { "yes" } else { "" },
    );
    if records_job_usage {
        let path = format!("{runner_work_directory}/{STATISTICS_FILE}");
        variables += &format!("export CC_PRINT_PROC_STAT=1 CC_PRINT_PROC_STAT_FILE={}\n", quote_shell_argument(&path));
    }
    Ok(fs::write(work_directory.join("variables"), variables)?)
}

/// Returns the jobs in order of completion.
pub(super) fn read_jobs(work_directory: &Path) -> Vec<RecordedJob> {
    let mut jobs = Vec::new();
    let mut program_path = String::new();
    for number in 1.. {
        let Ok(bytes) = fs::read(work_directory.join(format!("job-{number}.arguments"))) else { break };
        let text = String::from_utf8_lossy(&bytes);
        let arguments: Vec<&str> = text.lines().collect();
        program_path = arguments.first().copied().unwrap_or_default().to_owned();
        let trace_path = work_directory.join(format!("job-{number}.json"));
        let is_preprocessed = (arguments.array_windows()).any(|&[flag, language]| {
            flag == "-x" && (language.ends_with("cpp-output") || matches!(language, "ir" | "pcm"))
        });
        let includes_stem = (!is_preprocessed).then(|| trace_path.with_extension(""));
        jobs.push(RecordedJob { job: FrontendJob::parse(&arguments), trace_path, includes_stem, usage: None });
    }
    jobs.sort_by_cached_key(|job| read_modification_time(&job.trace_path));
    // A row of the statistics names only its program, so its position identifies its job. The rows
    // outnumber the jobs if clang also ran as an assembler.
    let mut rows = resource_usage::read_job_statistics(&work_directory.join(STATISTICS_FILE));
    rows.retain(|(program_name, _)| Path::new(&program_path).ends_with(program_name));
    if rows.len() == jobs.len() {
        jobs.iter_mut().zip(rows).for_each(|(job, (_, usage))| job.usage = Some(usage));
    }
    // A linker that generates a job's code is one more job of that architecture.
    for (arch, trace_path) in link_traces::list_traces(work_directory) {
        if let Some(RecordedJob { job, .. }) = jobs.iter().rfind(|recorded| recorded.job.arch == arch)
            && job.defers_backend_to_linker
        {
            let job = FrontendJob { defers_backend_to_linker: false, ..job.clone() };
            jobs.push(RecordedJob { job, trace_path, usage: None, includes_stem: None });
        }
    }
    jobs
}
