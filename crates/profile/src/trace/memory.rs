//! Tunes the allocator and the kernel for tables that are filled and freed once per trace.

/// Below this size, rounding up to huge pages would waste too much memory.
const MIN_HUGE_PAGE_BYTES: usize = 4 << 20;

/// Makes glibc retain freed memory. By default it returns each trace's memory to the kernel, and the page faults for
/// the next trace take about a sixth of the run time.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the calls only set two thresholds of the allocator.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 64 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
    }
}

/// Like `Vec::push`, but requests huge pages for a large vector. That saves page faults and TLB misses.
#[inline(always)]
pub(super) fn push_with_huge_pages<T>(items: &mut Vec<T>, item: T) {
    if items.len() == items.capacity() {
        grow_with_huge_pages(items);
    }
    items.push(item);
}

#[cold]
fn grow_with_huge_pages<T>(items: &mut Vec<T>) {
    items.reserve(1);
    let byte_count = items.capacity() * size_of::<T>();
    if byte_count >= MIN_HUGE_PAGE_BYTES {
        #[cfg(target_os = "linux")]
        // SAFETY: the pages contain the vector's allocation, and this advice does not change their contents.
        unsafe {
            let page_offset = items.as_ptr().addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let start = items.as_mut_ptr().wrapping_byte_sub(page_offset);
            libc::madvise(start.cast(), page_offset + byte_count, libc::MADV_HUGEPAGE);
        }
    }
}
