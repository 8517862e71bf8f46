//! Runs deeply recursive functions on a thread with a large stack. Starting such a thread takes longer than demangling
//! a typical name, so each calling thread keeps one.

use std::sync::mpsc::{Sender, channel};

const STACK_BYTES: usize = 256 << 20;

type Task = Box<dyn FnOnce() + Send>;

/// Returns `None` if the thread cannot start, or if `function` panics.
pub(super) fn run_with_large_stack<R: Send + 'static>(function: impl FnOnce() -> R + Send + 'static) -> Option<R> {
    thread_local!(static WORKER: Option<Sender<Task>> = start_worker());
    let (sender, result) = channel();
    let task = Box::new(move || drop(sender.send(function())));
    WORKER.with(|worker| worker.as_ref()?.send(task).ok())?;
    result.recv().ok()
}

/// The thread ends when the returned sender is dropped.
fn start_worker() -> Option<Sender<Task>> {
    let (sender, tasks) = channel::<Task>();
    let run_task = |task| drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(task)));
    let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
    builder.spawn(move || tasks.into_iter().for_each(run_task)).ok().map(|_| sender)
}
