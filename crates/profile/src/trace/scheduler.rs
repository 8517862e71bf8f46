//! Distributes trace files over the CPU cores.

use super::memory::keep_freed_memory;
use std::cmp::Reverse;
use std::sync::Mutex;

/// The minimum size of a part. For smaller parts, the overhead exceeds the gain from parallelism.
const MIN_PART_BYTES: u64 = 8 << 20;
/// The limit on the total size of the traces being read. A trace needs about an eighth of its size in memory. At the
/// limit, additional cores read more parts of the same files instead of more files.
const MAX_RUNNING_BYTES: u64 = 3 << 30;

struct Queue<R> {
    /// The index and size of each pending item, in ascending order of size.
    pending: Vec<(usize, u64)>,
    pending_bytes: u64,
    running_count: usize,
    running_bytes: u64,
    results: Vec<Option<R>>,
}

/// Calls `process` for each item on all cores, and returns the results in the order of `items`. Large items start
/// first, so that none runs alone at the end. `process` also receives the part count for [`super::read_spans`], which
/// exceeds 1 if the item is larger than one core's fraction of the pending bytes.
pub fn map_largest_first<T: Sync, R: Send>(
    items: &[T],
    get_size: impl Fn(&T) -> u64,
    process: impl Fn(&T, usize) -> R + Sync,
) -> Vec<R> {
    keep_freed_memory();
    let mut pending: Vec<_> = items.iter().map(|item| get_size(item).min(MAX_RUNNING_BYTES)).enumerate().collect();
    pending.sort_by_key(|&(index, bytes)| (bytes, Reverse(index)));
    let pending_bytes = pending.iter().map(|(_, bytes)| bytes).sum();
    let results = items.iter().map(|_| None).collect();
    let queue = Mutex::new(Queue { pending, pending_bytes, running_count: 0, running_bytes: 0, results });
    let process = |index: usize, part_count| process(&items[index], part_count);
    rayon::scope(|scope| start_pending_items(scope, &queue, &process));
    queue.into_inner().expect("the lock is not poisoned").results.into_iter().flatten().collect()
}

/// Returns the number of parts in which to read a file of `byte_count` bytes with `idle_core_count` cores.
pub fn compute_part_count(byte_count: u64, idle_core_count: usize) -> usize {
    idle_core_count.min((byte_count / MIN_PART_BYTES) as usize).max(1)
}

fn start_pending_items<'s, R: Send>(
    scope: &rayon::Scope<'s>,
    shared_queue: &'s Mutex<Queue<R>>,
    process: &'s (impl Fn(usize, usize) -> R + Sync),
) {
    let lock = || shared_queue.lock().expect("the lock is not poisoned");
    let thread_count = rayon::current_num_threads();
    let queue = &mut *lock();
    while queue.running_count < thread_count
        && let Some((index, bytes)) =
            queue.pending.pop_if(|(_, bytes)| queue.running_bytes + *bytes <= MAX_RUNNING_BYTES)
    {
        let core_count = (bytes * thread_count as u64).div_ceil(queue.pending_bytes.clamp(1, MAX_RUNNING_BYTES));
        let part_count = compute_part_count(bytes, core_count as usize);
        queue.pending_bytes -= bytes;
        queue.running_count += 1;
        queue.running_bytes += bytes;
        scope.spawn(move |scope| {
            let result = process(index, part_count);
            let mut queue = lock();
            queue.results[index] = Some(result);
            queue.running_count -= 1;
            queue.running_bytes -= bytes;
            drop(queue);
            start_pending_items(scope, shared_queue, process);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    #[test]
    fn additional_cores_increase_part_count_not_file_count() {
        let sizes: Vec<u64> = (0..40).map(|index| (1 << 30) + index).collect();
        let running_count = AtomicU64::new(0);
        let process = |&size: &u64, part_count| {
            let concurrent_count = running_count.fetch_add(1, SeqCst) + 1;
            std::thread::sleep(std::time::Duration::from_millis(1));
            running_count.fetch_sub(1, SeqCst);
            assert!(concurrent_count <= 2 && part_count >= 6, "{concurrent_count} files in {part_count} parts");
            size
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(16).build().unwrap();
        assert_eq!(pool.install(|| map_largest_first(&sizes, |&size| size, process)), sizes);
    }
}
