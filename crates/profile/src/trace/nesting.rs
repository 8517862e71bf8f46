//! Nests spans and computes their self times.

use super::spans::Span;

/// How [`Nesting`] treats a span that starts inside an open span and ends after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OverlapPolicy {
    /// The later span is a child, and is clipped to the end of its parent. Profiles use this policy.
    ClipChild,
    /// The earlier span is closed, and both spans keep the overlap. CCCL's scripts use this policy.
    CloseParent,
    /// The later span is a child and keeps its end. Each instant is self time of the latest span that contains it.
    KeepChildEnd,
}

/// A stack of the spans that enclose the current time, each with a `T`. Spans must arrive in nesting order.
pub struct Nesting<T> {
    policy: OverlapPolicy,
    stack: Vec<OpenSpan<T>>,
}

struct OpenSpan<T> {
    end: i64,
    /// The end of the last interval that was subtracted from the self time.
    subtracted_until: i64,
    result: ClosedSpan<T>,
}

/// The times of a span that has ended.
pub struct ClosedSpan<T> {
    pub item: T,
    /// The duration after any clipping.
    pub total_us: u64,
    pub self_us: u64,
}

impl<T> OpenSpan<T> {
    /// Subtracts from the self time the part of `start..end` that is inside the span and not yet subtracted.
    #[inline]
    fn subtract_interval(&mut self, start: i64, end: i64) {
        let (new_start, new_end) = (start.max(self.subtracted_until), end.min(self.end));
        if new_start < new_end {
            self.result.self_us -= new_end.abs_diff(new_start);
        }
        self.subtracted_until = self.subtracted_until.max(end);
    }
}

impl<T> Default for Nesting<T> {
    fn default() -> Self {
        Self::new(OverlapPolicy::ClipChild)
    }
}

impl<T> Nesting<T> {
    pub fn new(policy: OverlapPolicy) -> Self {
        Self { policy, stack: Vec::new() }
    }

    /// Closes the spans that have ended by `time`, innermost first. `i64::MAX` closes all spans.
    #[inline(always)]
    pub fn close_until(&mut self, time: i64, mut on_close: impl FnMut(ClosedSpan<T>)) {
        while let Some(span) = self.stack.pop_if(|span| span.end <= time) {
            // Under `KeepChildEnd`, a descendant that ends after `span` also covers a part of the parent.
            if span.subtracted_until > span.end
                && let Some(parent) = self.stack.last_mut()
            {
                parent.subtract_interval(span.end, span.subtracted_until);
            }
            on_close(span.result);
        }
    }

    /// Closes the spans that, under the policy, cannot be the parent of the span `start..end`.
    #[inline]
    pub fn close_non_ancestors(&mut self, start: i64, end: i64, on_close: impl FnMut(ClosedSpan<T>)) {
        let time = if self.policy == OverlapPolicy::CloseParent { start.max(end - 1) } else { start };
        self.close_until(time, on_close);
    }

    /// Returns the end of `span`, limited to the end of the innermost open span.
    #[inline]
    pub fn clip_end(&self, span: &Span) -> i64 {
        self.stack.last().map_or(span.end, |parent| span.end.min(parent.end))
    }

    /// Opens `span` and subtracts it from its parent. The spans that are not its ancestors must be closed first.
    #[inline]
    pub fn open_span(&mut self, span: &Span, item: T) {
        self.open_interval(span.start, span.end, true, item);
    }

    /// Opens the span `start..end`. Unless `is_subtracted`, its time stays in the self time of its parent.
    #[inline]
    pub fn open_interval(&mut self, start: i64, mut end: i64, is_subtracted: bool, item: T) {
        if let Some(parent) = self.stack.last_mut() {
            if self.policy == OverlapPolicy::ClipChild {
                end = end.min(parent.end);
                // Clipped siblings are disjoint, so no union is needed.
                parent.result.self_us -= if is_subtracted { end.abs_diff(start) } else { 0 };
            } else if is_subtracted {
                parent.subtract_interval(start, end);
            }
        }
        let total_us = end.abs_diff(start);
        self.stack.push(OpenSpan {
            end,
            subtracted_until: start,
            result: ClosedSpan { item, total_us, self_us: total_us },
        });
    }

    /// Removes everything before `time` from the self time of the span that was just opened.
    #[inline]
    pub fn exclude_time_before(&mut self, time: i64) {
        debug_assert_ne!(self.policy, OverlapPolicy::ClipChild);
        if let Some(span) = self.stack.last_mut() {
            span.subtract_interval(i64::MIN, time);
        }
    }

    pub fn get_innermost(&self) -> Option<&T> {
        self.stack.last().map(|span| &span.result.item)
    }

    pub fn get_depth(&self) -> usize {
        self.stack.len()
    }
}

/// The length of the union of intervals, which must be added in order of their starts.
pub struct IntervalUnion {
    pub length: u64,
    max_end: i64,
}

impl Default for IntervalUnion {
    fn default() -> Self {
        Self { length: 0, max_end: i64::MIN }
    }
}

impl IntervalUnion {
    #[inline]
    pub fn add_interval(&mut self, start: i64, end: i64) {
        if end > self.max_end {
            self.length += end.abs_diff(start.max(self.max_end));
            self.max_end = end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::tests::Random;

    fn compute_self_times(policy: OverlapPolicy, spans: &[(i64, i64)]) -> Vec<u64> {
        let mut self_times = vec![0; spans.len()];
        let mut on_close = |span: ClosedSpan<usize>| self_times[span.item] = span.self_us;
        let mut nesting = Nesting::new(policy);
        for (index, &(start, end)) in spans.iter().enumerate() {
            nesting.close_non_ancestors(start, end, &mut on_close);
            nesting.open_interval(start, end, true, index);
        }
        nesting.close_until(i64::MAX, on_close);
        self_times
    }

    #[test]
    fn policy_assigns_the_overlap() {
        let spans = [(0, 100), (10, 40), (30, 55)];
        assert_eq!(compute_self_times(OverlapPolicy::ClipChild, &spans), [70, 20, 10]);
        assert_eq!(compute_self_times(OverlapPolicy::CloseParent, &spans), [55, 30, 25]);
        assert_eq!(compute_self_times(OverlapPolicy::KeepChildEnd, &spans), [55, 20, 25]);
    }

    #[test]
    fn keep_child_end_assigns_each_instant_to_the_latest_span() {
        let mut random = Random::new(3);
        for _ in 0..500 {
            let generate_span = |_| {
                let start = random.generate_integer_below(60) as i64;
                (start, start + random.generate_integer_below(30) as i64)
            };
            let mut spans: Vec<_> = (0..12).map(generate_span).collect();
            spans.sort_by_key(|&(start, end)| (start, -end));
            let mut expected = vec![0; spans.len()];
            for index in (0..90).filter_map(|time| spans.iter().rposition(|&(start, end)| start <= time && time < end))
            {
                expected[index] += 1;
            }
            assert_eq!(compute_self_times(OverlapPolicy::KeepChildEnd, &spans), expected, "{spans:?}");
        }
    }
}
