//! Compares the metrics of seeded random traces with a reference that counts each microsecond.

use super::analyze_trace;
use crate::profile::{Cost, NameId, Profile, Provenance, Recorder, Tables, UNATTRIBUTED, Unit};
use crate::trace::tests::Random;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const COMPILE_US: usize = 1500;

/// A span with the family and member that the importer should derive from its detail.
struct SyntheticSpan {
    event: &'static str,
    family: &'static str,
    member: &'static str,
    time: Range<usize>,
}

impl SyntheticSpan {
    fn is_instantiation(&self) -> bool {
        self.event.starts_with("Instantiate")
    }

    fn create_events(&self, random: &mut Random) -> Vec<Value> {
        let (start, end) = (self.time.start, self.time.end);
        if self.event == "Source" {
            let path = format!("{}{}", random.pick_item(&["", "x/../", "./"]), self.family);
            let begin = json!({"ph": "b", "ts": start, "name": "Source", "args": {"detail": path}});
            return vec![begin, json!({"ph": "e", "ts": end, "name": "Source"})];
        }
        let detail = format!("{}<{}>{}", self.family, random.generate_integer_below(3), self.member);
        vec![json!({"ph": "X", "ts": start, "dur": end - start, "name": self.event, "args": {"detail": detail}})]
    }
}

/// Appends a random tree of spans within `time` to `spans`, children first as clang writes them. Start times are
/// distinct.
fn generate_spans(random: &mut Random, events: &[&'static str], time: Range<usize>, spans: &mut Vec<SyntheticSpan>) {
    let mut start = time.start + 1 + random.generate_integer_below(5);
    while start + 1 < time.end {
        let end = start + 1 + random.generate_integer_below(time.end - start);
        generate_spans(random, events, start..end, spans);
        let (family, member) = (*random.pick_item(&["a", "b::c", "d"]), *random.pick_item(&["", "::get"]));
        spans.push(SyntheticSpan { event: random.pick_item::<&str>(events), family, member, time: start..end });
        start = end + random.generate_integer_below(3) * random.generate_integer_below(40);
    }
}

/// Adds each microsecond to the self time of the innermost span's key, and to the total time of every open key.
/// `get_key` receives the stack of open spans.
fn count_microseconds<'m, K: Ord + Clone>(
    spans: impl Iterator<Item = &'m SyntheticSpan>,
    get_key: impl Fn(&[&SyntheticSpan]) -> K,
) -> BTreeMap<K, Cost> {
    let mut spans: Vec<&SyntheticSpan> = spans.collect();
    spans.sort_by_key(|span| span.time.start);
    let mut costs: BTreeMap<K, Cost> = BTreeMap::new();
    for time_us in 0..COMPILE_US {
        let open: Vec<&SyntheticSpan> = spans.iter().copied().filter(|span| span.time.contains(&time_us)).collect();
        let Some(innermost) = open.last() else { continue };
        *costs.entry(get_key(&open)).or_default() +=
            Cost { count: u64::from(innermost.time.start == time_us), self_us: 1, total_us: 0 };
        for key in (1..=open.len()).map(|depth| get_key(&open[..depth])).collect::<BTreeSet<K>>() {
            costs.entry(key).or_default().total_us += 1;
        }
    }
    costs
}

fn analyze_events(mut events: Vec<Value>, chunk_count: usize) -> (Profile, Tables) {
    events.push(json!({"ph": "X", "ts": 0, "dur": COMPILE_US, "name": "ExecuteCompiler"}));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({ "traceEvents": events }).to_string()).unwrap();
    let recorder = Recorder::new().unwrap();
    let passes = analyze_trace(file.path(), "host", chunk_count, &recorder, &Default::default()).unwrap().unwrap();
    let profile = recorder.finish(Provenance::default(), vec![Unit { passes, ..Unit::default() }], None, Vec::new());
    let tables = Tables::load(&profile, &profile.units[0].passes[0]).unwrap();
    (profile, tables)
}

#[test]
fn metrics_equal_a_count_of_microseconds() {
    for seed in 0..24 {
        let mut random = Random::new(seed);
        let mut spans = Vec::new();
        // Headers form their own tree, because they can partly overlap other spans.
        generate_spans(&mut random, &["Source"], 0..COMPILE_US, &mut spans);
        generate_spans(
            &mut random,
            &["InstantiateClass", "InstantiateFunction", "ParseClass", "Unheard of"],
            0..COMPILE_US,
            &mut spans,
        );
        spans.sort_by_key(|span| span.time.end);
        let mut events: Vec<Value> = spans.iter().flat_map(|span| span.create_events(&mut random)).collect();
        if seed % 2 == 1 {
            random.shuffle(&mut events);
        }
        let (profile, tables) = analyze_events(events, 1 + seed as usize % 5);
        let get_name = |id: NameId| profile.get_name(id).to_owned();
        let iter_instantiations = || spans.iter().filter(|span| span.is_instantiation());
        let iter_headers = || spans.iter().filter(|span| span.event == "Source");
        let get_family = |open: &[&SyntheticSpan]| open[open.len() - 1].family.to_owned();
        let get_edge = |open: &[&SyntheticSpan]| {
            (open.len().checked_sub(2).map(|caller| open[caller].family.to_owned()), get_family(open))
        };

        let families = count_microseconds(iter_instantiations(), get_family);
        assert_eq!(families, tables.families.iter().map(|row| (get_name(row.name), row.cost)).collect(), "seed {seed}");
        assert_eq!(profile.compute_totals().template_us, families.values().map(|cost| cost.self_us).sum::<u64>());
        let templates = count_microseconds(iter_instantiations(), |open| {
            format!("{}<>{}", get_family(open), open[open.len() - 1].member)
        });
        assert_eq!(templates, tables.templates.iter().map(|row| (get_name(row.name), row.cost)).collect());
        let calls = tables.calls.iter().map(|row| ((row.caller.map(get_name), get_name(row.callee)), row.cost));
        assert_eq!(count_microseconds(iter_instantiations(), get_edge), calls.collect());
        assert_eq!(
            count_microseconds(iter_headers(), get_family),
            tables.headers.iter().map(|row| (get_name(row.path), row.cost)).collect()
        );
        let includes: BTreeMap<_, _> = tables
            .includes
            .iter()
            .map(|row| ((row.includer.map(get_name), get_name(row.header)), row.total_us))
            .collect();
        assert_eq!(
            includes,
            count_microseconds(iter_headers(), get_edge)
                .into_iter()
                .map(|(edge, cost)| (edge, cost.total_us))
                .collect()
        );

        let phases = count_microseconds(spans.iter().filter(|span| span.event != "Source"), |open| {
            open[open.len() - 1].event.to_owned()
        });
        let attributed_phases = tables.phases.iter().filter(|row| profile.get_name(row.name) != UNATTRIBUTED);
        assert_eq!(phases, attributed_phases.map(|row| (get_name(row.name), row.cost)).collect());
        assert_eq!(tables.phases.iter().map(|row| row.cost.self_us).sum::<u64>(), COMPILE_US as u64);

        let mut expected = count_microseconds(iter_instantiations(), |open| {
            open.iter().map(|span| span.family.to_owned()).collect::<Vec<_>>()
        });
        expected.retain(|_, cost| cost.total_us >= 200);
        let mut paths: Vec<Vec<String>> = Vec::new();
        for row in &tables.call_paths {
            let parent_path = row.parent.map_or(Vec::new(), |parent| paths[parent as usize].clone());
            paths.push([parent_path, vec![get_name(row.family)]].concat());
        }
        // Rows are also split by the header of their root, so a row can be less than `expected`.
        assert!(paths.iter().zip(&tables.call_paths).all(|(path, row)| row.cost.total_us <= expected[path].total_us));
    }
}

#[test]
fn backend_time_is_attributed_to_the_outermost_function() {
    let create_span =
        |name, detail, ts, dur| json!({"ph": "X", "ts": ts, "dur": dur, "name": name, "args": {"detail": detail}});
    let events = vec![
        create_span("DominatorTreeAnalysis", "_Z1gv", 110, 30),
        create_span("InlinerPass", "(_Z1fv, _Z1gv)", 100, 100),
        create_span("RunPass", "Greedy", 210, 60),
        create_span("OptFunction", "_Z1fv.llvm.12", 200, 80),
        // Ends 20 µs after the `Backend` span.
        create_span("OptFunction", "_Z1gv", 450, 70),
        create_span("Backend", "", 100, 400),
    ];
    let (profile, tables) = analyze_events(events, 1);
    let functions: Vec<_> =
        tables.functions.iter().map(|row| (&*tables.long_names[row.symbol as usize].0, row.total_us)).collect();
    assert_eq!(functions, [("_Z1fv", 180), ("_Z1gv", 50)]);
    let passes: Vec<_> =
        tables.functions[0].slowest_passes.iter().map(|&(name, us)| (profile.get_name(name), us)).collect();
    assert_eq!(passes, [("InlinerPass", 70), ("Greedy", 60), ("DominatorTreeAnalysis", 30), ("OptFunction", 20)]);
}

#[test]
fn longest_instances_and_paths_are_stored() {
    let name = "InstantiateClass";
    let create_span =
        |detail: String, ts, dur| json!({"ph": "X", "ts": ts, "dur": dur, "name": name, "args": {"detail": detail}});
    let mut events: Vec<Value> = (1..=50).map(|us| create_span(format!("short<{us}>"), 1000 + us * us, us)).collect();
    events.extend((0..5000).map(|depth| create_span(format!("deep<{depth}>"), 0, 4000)));
    let (_, tables) = analyze_events(events, 1);
    assert_eq!(tables.call_paths.len(), 4000);
    let names = tables.instances.iter().map(|row| &*tables.long_names[row.name as usize].0);
    // The longest 1% of all instances come first, then 4 samples of the family `short`.
    assert_eq!(names.skip(50).collect::<Vec<_>>(), ["short<50>", "short<49>", "short<48>", "short<47>"]);
}
