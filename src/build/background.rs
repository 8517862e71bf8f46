//! The threads that process traces while compilers run.

use crate::system::interrupt::check_interrupt;
use anyhow::Result;
use ck_build_profile::trace::keep_freed_memory;
use rayon::prelude::*;
use std::sync::Mutex;
use std::sync::mpsc::channel;

/// Low enough not to slow the compilers, but high enough not to starve on a busy machine.
const NICENESS: i32 = 10;
/// One background thread keeps up with the traces of this many compilers.
const JOBS_PER_THREAD: u32 = 16;

/// On Linux, `nice` affects only the calling thread.
pub(super) fn lower_thread_priority() {
    rustix::process::nice(NICENESS).ok();
}

pub(super) fn compute_background_thread_count(jobs: u32) -> u32 {
    jobs.div_ceil(JOBS_PER_THREAD)
}

pub(super) enum Priority {
    Low,
    /// No compile is still running, and the report waits for this task.
    High,
}

/// Calls `run_build`, and `run_task` for each task that it submits: on background threads while `run_build` runs, then
/// on all cores. `run_task` also gets the number of cores that it may use. Returns the result of `run_build`, and each
/// task with its result.
pub(super) fn run_tasks_during_build<Task: Send, TaskResult: Send, BuildResult>(
    jobs: u32,
    run_task: impl Fn(&Task, usize) -> TaskResult + Sync,
    run_build: impl FnOnce(&(dyn Fn(Task, Priority) + Sync)) -> Result<BuildResult>,
) -> Result<(BuildResult, Vec<(Task, TaskResult)>)> {
    keep_freed_memory();
    let (sender, receiver) = channel();
    let (queue, results) = (Mutex::new(receiver), Mutex::new(Vec::new()));
    let receive_task = || queue.lock().ok()?.recv().ok().filter(|_| check_interrupt().is_ok());
    let process_task = |task: Task, core_count: usize| {
        let result = run_task(&task, core_count);
        results.lock().expect("pushing does not panic").push((task, result));
    };
    let build_result = std::thread::scope(|scope| {
        for _ in 0..compute_background_thread_count(jobs) {
            scope.spawn(|| {
                lower_thread_priority();
                std::iter::from_fn(receive_task).for_each(|task| process_task(task, 1));
            });
        }
        let build_result = run_build(&|task, priority| match priority {
            Priority::Low => drop(sender.send(task)),
            Priority::High => drop(scope.spawn(move || process_task(task, rayon::current_num_threads()))),
        });
        drop(sender);
        std::iter::from_fn(receive_task).par_bridge().for_each(|task| process_task(task, 1));
        build_result
    })?;
    check_interrupt()?;
    Ok((build_result, results.into_inner().expect("pushing does not panic")))
}
