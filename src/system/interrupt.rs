//! Handles SIGINT, SIGTERM and SIGHUP. Each ends the process immediately with exit code 130, unless an `InterruptGuard`
//! exists.

use crate::system::error::Interrupted;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, RwLock};
use std::time::Instant;

pub const EXIT_CODE: u8 = 130;

static EXITS_IMMEDIATELY: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
static IS_SIGNAL_RECEIVED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static DEADLINE: RwLock<Option<Instant>> = RwLock::new(None);

pub fn install_signal_handlers() -> std::io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        if signal == SIGHUP && is_hangup_ignored() {
            continue;
        }
        signal_hook::flag::register_conditional_shutdown(signal, EXIT_CODE.into(), EXITS_IMMEDIATELY.clone())?;
        signal_hook::flag::register(signal, IS_SIGNAL_RECEIVED.clone())?;
    }
    Ok(())
}

fn is_hangup_ignored() -> bool {
    // SAFETY: with no new action given, `sigaction` only fills in `current_action`, which is plain data.
    unsafe {
        let mut current_action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut current_action) == 0
            && current_action.sa_sigaction == libc::SIG_IGN
    }
}

/// While a guard exists, a signal only makes `check_interrupt` fail, so that destructors run.
#[must_use]
pub struct InterruptGuard(());

static GUARD_COUNT: Mutex<isize> = Mutex::new(0);

fn adjust_guard_count(delta: isize) {
    let mut guard_count = GUARD_COUNT.lock().expect("counting does not panic");
    *guard_count += delta;
    EXITS_IMMEDIATELY.store(*guard_count == 0, SeqCst);
}

pub fn defer_interrupts() -> InterruptGuard {
    adjust_guard_count(1);
    InterruptGuard(())
}

impl Drop for InterruptGuard {
    fn drop(&mut self) {
        adjust_guard_count(-1);
    }
}

pub fn check_interrupt() -> Result<(), Interrupted> {
    let is_past_deadline = DEADLINE.read().is_ok_and(|deadline| deadline.is_some_and(|time| Instant::now() >= time));
    if IS_SIGNAL_RECEIVED.load(SeqCst) || is_past_deadline { Err(Interrupted) } else { Ok(()) }
}

/// Why [`run_until`] stopped its work.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StopCause {
    Signal,
    Deadline,
}

/// Calls `work`, in which `check_interrupt` fails after a signal and from `deadline` on. Afterwards it succeeds again,
/// so that the caller can save partial results. The cause is `None` if `work` was not stopped.
pub fn run_until<T>(deadline: Option<Instant>, work: impl FnOnce() -> T) -> (T, Option<StopCause>) {
    let _deferred_interrupt = defer_interrupts();
    let set_deadline = |deadline| *DEADLINE.write().expect("an assignment does not panic") = deadline;
    set_deadline(deadline);
    let result = work();
    let cause = check_interrupt().err().map(|_| StopCause::Deadline);
    set_deadline(None);
    (result, if IS_SIGNAL_RECEIVED.swap(false, SeqCst) { Some(StopCause::Signal) } else { cause })
}
