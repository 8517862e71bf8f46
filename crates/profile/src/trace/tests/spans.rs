//! Tests the span reader against serde_json and the standard sort.

use super::Random;
use super::documents::generate_document;
use crate::trace::order::sort_for_nesting;
use crate::trace::{Event, EventId, EventKind, EventName, Labeler, Span, read_spans};
use serde_json::Value;
use std::cmp::Reverse;

struct FullTextLabeler;

impl Labeler for FullTextLabeler {
    type Label = String;

    fn get_group(&self, name: &str, _: EventKind) -> Option<u64> {
        Some(name.len() as u64 % 2)
    }

    fn compute_label(&self, _: &EventName, detail: &str, _: &Event) -> String {
        detail.into()
    }
}

type SpanTuple = ((i64, i64), i64, Reverse<i64>, String, String);

fn parse_with_serde(document: &Value) -> Vec<SpanTuple> {
    let span = |event: &Value| {
        let number = |key: &str| event[key].as_f64().map(|number| number as i64);
        let (start, length) = (number("ts")?, number("dur").filter(|length| *length >= 0)?);
        let name =
            event["name"].as_str().filter(|name| !name.is_empty() && event["ph"].as_str().unwrap_or("X") == "X")?;
        let thread = (number("pid").unwrap_or(0), number("tid").unwrap_or(0));
        Some((
            thread,
            start,
            Reverse(start + length),
            name.into(),
            event["args"]["detail"].as_str().unwrap_or("").into(),
        ))
    };
    let mut spans: Vec<SpanTuple> = document["traceEvents"].as_array().unwrap().iter().rev().filter_map(span).collect();
    spans.sort_by_key(|span| (span.0, span.1, span.2));
    spans
}

#[test]
fn spans_are_independent_of_part_count_and_compression() {
    let long_numbers = regex::Regex::new(r"([:\s]-?[1-9]\d{5})\d+").unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    for seed in 0..120 {
        let document = long_numbers.replace_all(&generate_document(seed), "$1").into_owned();
        let expected = parse_with_serde(&serde_json::from_str(&document).unwrap());
        let compressed = zstd::bulk::compress(document.as_bytes(), 1).unwrap();
        for (bytes, part_count) in [1, 2, 3 + seed as usize % 20]
            .map(|part_count| (document.as_bytes(), part_count))
            .into_iter()
            .chain([(&*compressed, 1), (&*compressed, 2)])
        {
            std::fs::write(&file, bytes).unwrap();
            let trace = read_spans(file.path(), &FullTextLabeler, part_count).unwrap();
            let mut spans = Vec::new();
            for thread in &trace.threads {
                for span in &thread.spans {
                    let detail = trace.read_detail(span.detail.unwrap()).unwrap();
                    assert_eq!(*trace.get_label(span.detail.unwrap()), detail);
                    spans.push((
                        (thread.pid, thread.tid),
                        span.start,
                        Reverse(span.end),
                        trace.get_name(span).text.clone(),
                        detail,
                    ));
                }
            }
            assert_eq!(spans, expected, "seed {seed}, {part_count} parts");
        }
    }
}

#[test]
fn nesting_order_matches_standard_sort() {
    for seed in 0..600 {
        let mut random = Random::new(seed);
        let range = *random.pick_item(&[3, 20, 1000]);
        let mut spans: Vec<Span> = (0..random.generate_integer_below(200) as u32)
            .map(|number| {
                let start = random.generate_integer_below(range) as i64;
                Span {
                    start,
                    end: start + random.generate_integer_below(range / 3 + 1) as i64,
                    name: EventId(number),
                    detail: None,
                }
            })
            .collect();
        match seed % 4 {
            0 => spans.sort_by_key(|span| (span.end, Reverse(span.start))),
            1 => spans.sort_by_key(|span| span.end),
            2 => spans.sort_by_key(|span| span.start),
            _ => {}
        }
        let mut expected: Vec<Span> = spans.iter().rev().copied().collect();
        expected.sort_by_key(|span| (span.start, Reverse(span.end)));
        sort_for_nesting(&mut spans);
        assert_eq!(spans, expected, "seed {seed}");
    }
}
