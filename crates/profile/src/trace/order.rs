//! Sorts a thread's spans into nesting order: by start, then by descending duration, then by descending file position.

use super::spans::Span;
use std::cmp::Reverse;

fn get_nesting_key(span: &Span) -> (i64, Reverse<i64>) {
    (span.start, Reverse(span.end))
}

pub(super) fn sort_for_nesting(spans: &mut [Span]) {
    if sort_if_nearly_sorted(spans, |span| (span.end, Reverse(span.start))) {
        reorder_parents_first(spans);
    } else {
        spans.reverse();
    }
    if !sort_if_nearly_sorted(spans, get_nesting_key) {
        spans.sort_by_key(get_nesting_key);
    }
}

/// A stable insertion sort that returns false once the move count exceeds a linear bound. Each header leaves one or two
/// spans out of order, and the standard sort does not exploit that many short runs.
fn sort_if_nearly_sorted<K: Ord>(spans: &mut [Span], get_key: impl Fn(&Span) -> K) -> bool {
    let mut move_count = 0;
    for index in 1..spans.len() {
        let current_key = get_key(&spans[index]);
        if current_key < get_key(&spans[index - 1]) {
            let insertion_index = spans[..index]
                .iter()
                .rposition(|span| get_key(span) <= current_key)
                .map_or(0, |previous_index| previous_index + 1);
            spans[insertion_index..=index].rotate_right(1);
            move_count += index - insertion_index;
            if move_count > 4 * spans.len() {
                return false;
            }
        }
    }
    true
}

/// Converts end order, in which clang writes spans, to nesting order in one backward pass. Partly overlapping spans can
/// remain out of order.
fn reorder_parents_first(spans: &mut [Span]) {
    let mut stack: Vec<Span> = Vec::new();
    let mut write_index = spans.len();
    for index in (0..spans.len()).rev() {
        let span = spans[index];
        while let Some(closed) = stack.pop_if(|top| get_nesting_key(top) > get_nesting_key(&span)) {
            write_index -= 1;
            spans[write_index] = closed;
        }
        stack.push(span);
    }
    spans[..write_index].copy_from_slice(&stack);
}
