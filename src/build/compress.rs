//! Compresses or deletes analyzed traces, so that they do not fill the disk.

use super::background::{compute_background_thread_count, lower_thread_priority};
use super::managed_directory::ManagedBuildDirectory;
use crate::config::KeepTraces;
use crate::system::files::remove_path;
use crate::system::{interrupt, output};
use anyhow::Result;
use std::cell::RefCell;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use zstd::bulk::Compressor;

/// Traces are so repetitive that higher levels cost more time than the space is worth.
const COMPRESSION_LEVEL: i32 = 1;
const FRAME_BYTES: usize = 2 << 20;

/// Compresses or deletes traces in the background, so that the report does not wait. The build directory stays locked
/// until this value is dropped.
pub struct TraceCleanup {
    queue: Arc<TraceQueue>,
    threads: Vec<JoinHandle<()>>,
    _deferred_interrupt: interrupt::InterruptGuard,
    pub(super) build_directory: Option<ManagedBuildDirectory>,
}

struct TraceQueue {
    traces: Mutex<Receiver<PathBuf>>,
    keep_traces: KeepTraces,
}

impl TraceQueue {
    /// Returns once every sender is dropped and the queue is empty.
    fn drain_queue(&self) {
        let receive_trace = || self.traces.lock().ok()?.recv().ok().filter(|_| interrupt::check_interrupt().is_ok());
        for trace in std::iter::from_fn(receive_trace) {
            if let Err(error) = compress_or_delete_trace(&trace, self.keep_traces)
                && interrupt::check_interrupt().is_ok()
            {
                log_warning!("cannot compress or delete the trace {}: {error:#}", trace.display());
            }
        }
    }
}

impl TraceCleanup {
    pub(super) fn start(keep_traces: KeepTraces, traces: Receiver<PathBuf>, jobs: u32) -> Self {
        let queue = Arc::new(TraceQueue { traces: Mutex::new(traces), keep_traces });
        let spawn_worker = |_| {
            let queue = queue.clone();
            std::thread::spawn(move || {
                lower_thread_priority();
                queue.drain_queue();
            })
        };
        let threads = (0..compute_background_thread_count(jobs)).map(spawn_worker).collect();
        Self { queue, threads, _deferred_interrupt: interrupt::defer_interrupts(), build_directory: None }
    }
}

impl Drop for TraceCleanup {
    /// The build has ended, so the remaining traces are processed on all cores.
    fn drop(&mut self) {
        rayon::broadcast(|_| self.queue.drain_queue());
        for thread in self.threads.drain(..) {
            thread.join().ok();
        }
    }
}

fn compress_or_delete_trace(trace: &Path, keep_traces: KeepTraces) -> Result<()> {
    match keep_traces {
        KeepTraces::Raw => return Ok(()),
        KeepTraces::None => {}
        KeepTraces::Zstd => {
            output::write_file(&trace.with_extension("json.zst"), |writer| compress_trace(File::open(trace)?, writer))?
        }
    }
    remove_path(trace)
}

/// Compresses `trace` to `writer` as a series of zstd frames. zstd's streaming mode would copy the input once more, and
/// uses a slower match search.
pub fn compress_trace(mut trace: impl Read, writer: &mut dyn Write) -> Result<()> {
    thread_local!(static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(COMPRESSION_LEVEL).expect("a valid level")));
    let mut frame = Vec::with_capacity(FRAME_BYTES);
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.include_checksum(true)?;
        while (&mut trace).take(FRAME_BYTES as u64).read_to_end(&mut frame)? > 0 {
            writer.write_all(&compressor.compress(&frame)?)?;
            frame.clear();
        }
        Ok(())
    })
}
