//! Tests the event scanner against serde_json.

use super::Random;
use super::documents::generate_document;
use crate::trace::scan::Scanner;
use crate::trace::{Event, JsonString, Phase, TraceError, Visitor};
use serde_json::{Value, json};

struct RecordingVisitor<'d> {
    document: &'d [u8],
    events: Vec<Value>,
    members: serde_json::Map<String, Value>,
}

impl Visitor for RecordingVisitor<'_> {
    fn visit_event(&mut self, event: &Event) {
        assert!(self.document[event.offset as usize..].starts_with(event.json));
        assert!(self.document[event.get_offset(event.detail) as usize..].starts_with(event.detail.raw));
        let texts = [event.name, event.detail, event.arg_name, event.file].map(JsonString::decode);
        let kind = [Phase::Complete, Phase::Metadata].map(|phase| event.phase == phase);
        let original: Option<Value> = serde_json::from_slice(event.json).ok();
        self.events.push(json!([texts, kind, event.pid, event.tid, event.ts, event.dur, event.line, original]));
    }

    fn visit_member(&mut self, key: &str, json: &[u8]) {
        self.members.insert(key.into(), serde_json::from_slice(json).unwrap_or_default());
    }
}

fn scan_with_chunk_size(document: &[u8], chunk_bytes: usize) -> Result<(Vec<Value>, Value), TraceError> {
    let mut visitor = RecordingVisitor { document, events: Vec::new(), members: Default::default() };
    Scanner::new(&mut &document[..], 0, chunk_bytes).scan_document(u64::MAX, &mut visitor)?;
    Ok((visitor.events, visitor.members.into()))
}

fn parse_with_serde(document: &str) -> (Vec<Value>, Value) {
    let mut members: serde_json::Map<_, Value> = serde_json::from_str(document).unwrap();
    let event = |event: &Value| {
        let args = &event["args"];
        let texts =
            [&event["name"], &args["detail"], &args["name"], &args["file"]].map(|text| text.as_str().unwrap_or(""));
        let kind = ["X", "M"].map(|phase| event["ph"].as_str().unwrap_or("X") == phase);
        let [pid, tid, ts, dur] =
            ["pid", "tid", "ts", "dur"].map(|key| event[key].as_f64().map(|number| number as i64));
        json!([texts, kind, pid.unwrap_or(0), tid.unwrap_or(0), ts, dur, args["line"], event])
    };
    (members.remove("traceEvents").unwrap().as_array().unwrap().iter().map(event).collect(), members.into())
}

#[test]
fn events_match_serde_json() {
    for seed in 0..300 {
        let document = generate_document(seed);
        let expected = parse_with_serde(&document);
        for chunk_bytes in [1 + seed as usize, 700 + seed as usize, 1 << 20] {
            assert_eq!(scan_with_chunk_size(document.as_bytes(), chunk_bytes).unwrap(), expected, "seed {seed}");
        }
    }
}

#[test]
fn chunk_can_end_at_any_byte() {
    for document in (0..).map(generate_document).filter(|document| (600..1200).contains(&document.len())).take(6) {
        let expected = parse_with_serde(&document);
        for chunk_bytes in 1..=document.len() {
            assert_eq!(
                scan_with_chunk_size(document.as_bytes(), chunk_bytes).unwrap(),
                expected,
                "{chunk_bytes} of {document}"
            );
        }
    }
}

#[test]
fn truncation_error_has_the_end_offset() {
    let documents = (0..).map(generate_document).filter(|document| document.starts_with(r#"{"traceEvents":"#));
    for document in documents.filter(|document| (600..1200).contains(&document.len())).take(6) {
        for length in 0..document.trim_end().len() {
            let result = scan_with_chunk_size(&document.as_bytes()[..length], 256);
            assert!(
                matches!(result, Err(TraceError::Malformed { offset, .. }) if offset == length as u64),
                "{length} of {document}: {result:?}"
            );
        }
    }
}

/// The scanner accepts leading zeros and raw control characters in strings, which cannot change a result.
#[test]
fn json_that_serde_json_rejects_is_rejected() {
    let mut random = Random::new(0);
    for seed in 0..200 {
        let original = generate_document(seed).into_bytes();
        for _ in 0..10 {
            let mut document = original.clone();
            document[random.generate_integer_below(original.len())] = *random.pick_item(b"\"\\{}[],:x\0");
            if serde_json::from_slice::<serde::de::IgnoredAny>(&document).is_err() {
                assert!(scan_with_chunk_size(&document, 4096).is_err(), "{}", String::from_utf8_lossy(&document));
            }
        }
    }
}

#[test]
fn invalid_unicode_is_replaced() {
    let document = b"{\"traceEvents\":[{\"name\":\"caf\xe9\",\"args\":{\"detail\":\"a\\ud800b\"}}]}";
    let texts = &scan_with_chunk_size(document, 64).unwrap().0[0][0];
    assert_eq!(texts[0], "caf\u{fffd}");
    assert_eq!(texts[1].as_str().unwrap().replace('\u{fffd}', ""), "ab");
}
