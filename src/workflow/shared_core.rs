//! Runs two builds at the same time on one core.
//!
//! The scheduler alternates them every few milliseconds, so both have the same clock speed, cache pressure and
//! background load. On a loaded virtual machine, the CPU times of identical compiles then differ by 1%, against 10% or
//! more for consecutive compiles.

use crate::compare::Sides;
use anyhow::{Context, Result};
use ck_build_profile::profile::Profile;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use std::sync::Barrier;

/// Whether this process may set its CPU affinity, which a sandbox can forbid.
pub(super) fn is_available() -> bool {
    sched_getaffinity(None).and_then(|cores| sched_setaffinity(None, &cores)).is_ok()
}

/// Whether the largest unit of each of `runs` fits into memory beside the others.
pub(super) fn has_enough_memory(runs: &[&Profile]) -> bool {
    let get_peak_bytes = |run: &&Profile| run.units.iter().filter_map(|unit| Some(unit.usage?.peak_memory_bytes)).max();
    let required_bytes: u64 = runs.iter().filter_map(get_peak_bytes).sum();
    runs.iter().all(|run| {
        run.provenance.machine.as_ref().is_some_and(|machine| required_bytes <= machine.memory_bytes / 4 * 3)
    })
}

fn pin_thread(core: usize) -> Result<()> {
    let mut cores = CpuSet::new();
    cores.set(core);
    sched_setaffinity(None, &cores).with_context(|| format!("cannot restrict the build to core {core}"))
}

/// Calls `run` on one core. Processes that it starts on the host inherit the CPU affinity.
pub(super) fn run_pinned<R>(run: impl FnOnce() -> Result<R>) -> Result<R> {
    let allowed_cores = sched_getaffinity(None)?;
    pin_thread(sched_getcpu())?;
    let result = run();
    sched_setaffinity(None, &allowed_cores)?;
    result
}

/// Calls `prepare` for both `sides`, then `run` for both on one core. Processes that `run` starts on the host inherit
/// the CPU affinity.
pub(super) fn run_pair<T: Send, P, R: Send>(
    sides: Sides<T>,
    prepare: impl Fn(T) -> Result<P> + Sync,
    run: impl Fn(P) -> Result<R> + Sync,
) -> Sides<Result<R>> {
    let (core, start_barrier) = (sched_getcpu(), Barrier::new(2));
    let run_side = |side: T| {
        let prepared = prepare(side);
        start_barrier.wait();
        pin_thread(core)?;
        run(prepared?)
    };
    std::thread::scope(|scope| {
        let threads = sides.map(|side| scope.spawn(|| run_side(side)));
        threads.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
