//! Compares the times of random span trees with a per-microsecond count.

use super::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const KEYS: [&str; 4] = ["a", "b", "c", "d"];

/// Each of `moves` takes one microsecond: an index into `KEYS` opens a span, and any other value closes the innermost
/// span. Returns the spans, and the open keys at each microsecond.
fn generate_spans(moves: &[usize]) -> (Vec<Value>, Vec<Vec<&'static str>>) {
    let (mut spans, mut ticks, mut open) = (Vec::new(), Vec::new(), Vec::new());
    for (now, &step) in (0..).zip(moves.iter().chain(&vec![KEYS.len(); moves.len()])) {
        match KEYS.get(step) {
            Some(&key) => open.push((key, now)),
            None => spans.extend(open.pop().map(|(key, start)| create_span(CLASS_EVENT, key, start, now - start))),
        }
        ticks.push(open.iter().map(|&(key, _)| key).collect());
    }
    (spans, ticks)
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_microsecond_counts_twice(traces in prop::collection::vec(prop::collection::vec(0..8usize, 20..60), 1..4)) {
        let sandbox = Sandbox::new();
        let mut ticks = Vec::new();
        for (index, moves) in traces.iter().enumerate() {
            let (spans, open) = generate_spans(moves);
            sandbox.write_file(&format!("t/{index}.json"), json!({"traceEvents": spans}).to_string());
            ticks.extend(open);
        }
        let count_self_us = |key: &str| ticks.iter().filter(|open| open.last() == Some(&key)).count();
        let count_total_us = |key: &str| ticks.iter().filter(|open| open.contains(&key)).count();
        let present = || KEYS.into_iter().filter(|key| count_total_us(key) > 0);
        let mut actual = select_cells(&run_summarize(&sandbox, "-f all"), "event_key total_inclusive_s total_exclusive_s");
        actual.sort();
        prop_assert_eq!(actual, present().map(|key| format!("{key} {} {}", count_total_us(key), count_self_us(key))).collect::<Vec<_>>());

        run_command_line(&sandbox, "stats t --self --csv stats").assert_success();
        let mut actual = select_cells(&read_csv(sandbox.get_path("stats/instantiate_stats.csv")), "Name TotalDurationNs");
        actual.sort();
        prop_assert_eq!(actual, present().map(|key| format!("{key} {}000", count_self_us(key))).collect::<Vec<_>>());
    }
}
