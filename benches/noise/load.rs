//! Generates uneven CPU load with threads that alternate randomly between spinning and sleeping.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

const BUSY_PERCENT: u64 = 60;
const INTERVAL_MS: std::ops::Range<u64> = 50..800;

/// The threads stop when this value is dropped.
pub struct CpuLoad(Arc<AtomicBool>);

impl CpuLoad {
    /// Starts 1.5 threads per core, so that the compiler sometimes waits for a core.
    pub fn spawn_threads(seed: u64) -> Self {
        let is_running = Arc::new(AtomicBool::new(true));
        let core_count = std::thread::available_parallelism().map_or(1, usize::from) as u64;
        for thread_index in 0..(core_count * 3).div_ceil(2) {
            let is_running = is_running.clone();
            std::thread::spawn(move || {
                for interval_index in (0u64..).take_while(|_| is_running.load(Relaxed)) {
                    let random =
                        xxhash_rust::xxh3::xxh3_64_with_seed(&interval_index.to_le_bytes(), seed << 16 | thread_index);
                    let duration = Duration::from_millis(
                        INTERVAL_MS.start + (random >> 8) % (INTERVAL_MS.end - INTERVAL_MS.start),
                    );
                    if random % 100 < BUSY_PERCENT {
                        let start = Instant::now();
                        while start.elapsed() < duration && is_running.load(Relaxed) {}
                    } else {
                        std::thread::sleep(duration);
                    }
                }
            });
        }
        Self(is_running)
    }
}

impl Drop for CpuLoad {
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}
