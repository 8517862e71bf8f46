//! Reads the spans of a trace file, optionally in parallel parts.

use super::collect::Collector;
use super::error::TraceError;
use super::labeler::Labeler;
use super::scan::{CHUNK_BYTES, Scanner};
use super::source::{ReadAt, Source, read_ahead};
use super::spans::Trace;
use rayon::prelude::*;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

/// Reads the spans of the trace at `path`. If `part_count` exceeds 1, an uncompressed file is read in that many
/// parallel parts, and a compressed file is decompressed on a separate thread. `part_count` does not affect the result.
pub fn read_spans<B: Labeler>(path: &Path, labeler: &B, part_count: usize) -> Result<Trace<B::Label>, TraceError> {
    match Source::open(path)? {
        Source::Stream(stream) => {
            let mut stream = if part_count > 1 { read_ahead(stream) } else { stream };
            let mut collector = Collector::with_detail_copies(labeler);
            Scanner::new(&mut stream, 0, CHUNK_BYTES).scan_document(u64::MAX, &mut collector)?;
            collector.finish(None)
        }
        Source::Plain { file, size } => {
            let collector = match read_in_parts(&file, &guess_part_starts(&file, size, part_count), labeler) {
                Some(collector) => collector,
                None => read_part(&file, 0, u64::MAX, labeler)?.0,
            };
            collector.finish(Some(file))
        }
    }
}

fn read_part<'b, B: Labeler>(
    file: &File,
    start: u64,
    stop_offset: u64,
    labeler: &'b B,
) -> Result<(Collector<'b, B>, Option<u64>), TraceError> {
    let mut collector = Collector::new(labeler);
    let end_offset =
        Scanner::new(&mut ReadAt::new(file, start), start, CHUNK_BYTES).scan_document(stop_offset, &mut collector)?;
    Ok((collector, end_offset))
}

/// Reads the parts that begin at `starts` in parallel. The offsets are heuristic, so each part must end exactly at the
/// next offset. Returns `None` if a part does not, or is malformed; the caller then reads the file sequentially.
fn read_in_parts<'b, B: Labeler>(file: &File, starts: &[u64], labeler: &'b B) -> Option<Collector<'b, B>> {
    if starts.len() < 2 {
        return None;
    }
    let collectors: Option<Vec<_>> = (0..starts.len())
        .into_par_iter()
        .map(|index| {
            let next_start = starts.get(index + 1).copied();
            let (part, end_offset) = read_part(file, starts[index], next_start.unwrap_or(u64::MAX), labeler).ok()?;
            (end_offset == next_start).then_some(part)
        })
        .collect();
    collectors?.into_iter().reduce(Collector::append_part)
}

/// Returns up to `part_count` evenly spaced offsets at which an event probably starts. The first offset is 0.
fn guess_part_starts(file: &File, size: u64, part_count: usize) -> Vec<u64> {
    // The pattern cannot match inside a string: the quote would end the string, and a letter cannot follow a string.
    static EVENT_BOUNDARY: LazyLock<regex::bytes::Regex> =
        LazyLock::new(|| regex::bytes::Regex::new(r#"(?-u)\}\s*,\s*(\{)\s*"[a-z]"#).expect("a valid pattern"));
    let mut starts = vec![0];
    for part in 1..part_count as u64 {
        let window_offset = size / part_count as u64 * part;
        let mut window = vec![0; (size - window_offset).min(1 << 20) as usize];
        let length = file.read_at(&mut window, window_offset).unwrap_or(0);
        let brace = EVENT_BOUNDARY.captures(&window[..length]).and_then(|captures| captures.get(1));
        starts.extend(brace.map(|brace| window_offset + brace.start() as u64));
    }
    starts.dedup();
    starts
}
