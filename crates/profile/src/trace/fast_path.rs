//! A fast path for complete events in the exact layout of clang or nvcc, which make up nearly all of a large trace. It
//! reports no errors: any other input goes to [`Event::parse`].

use super::event::Event;
use super::json::JsonString;
use crate::simd::{BLOCK_BYTES, Simd};

/// The parser state that consecutive events of one buffer share.
pub(super) struct FastPathParser<'a> {
    simd: Simd,
    prefix: EventPrefix,
    /// The back end repeats a function's name, often many KB, for each LLVM pass, alternately as `f` and `(f)`.
    /// Comparing with the last two names is faster than scanning and hashing the name again.
    recent_details: [&'a [u8]; 2],
}

struct Fields<'a> {
    name: &'a [u8],
    detail: &'a [u8],
    file: &'a [u8],
    line: Option<i64>,
    pid: i64,
    tid: i64,
    ts: i64,
    dur: i64,
}

/// The start of a clang event, such as `{"pid":1,"tid":2,`, as masked 64-bit words.
struct EventPrefix {
    words: [u64; 4],
    masks: [u64; 4],
    length: usize,
    pid: i64,
    tid: i64,
}

impl<'a> FastPathParser<'a> {
    pub fn new(simd: Simd) -> Self {
        let unmatchable_prefix = EventPrefix { words: [1; 4], masks: [0; 4], length: 0, pid: 0, tid: 0 };
        Self { simd, prefix: unmatchable_prefix, recent_details: [&[]; 2] }
    }

    /// Parses the event at the start of `bytes`. Returns `None` unless `,{` follows the event directly.
    #[inline(always)]
    pub fn parse_event(&mut self, bytes: &'a [u8], offset: u64) -> Option<Event<'a>> {
        let (Fields { name, detail, file, line, pid, tid, ts, dur }, rest) =
            match bytes.strip_prefix(br#"{"args":{"detail":""#) {
                Some(rest) => self.parse_nvcc_fields(rest)?,
                None => self.parse_clang_fields(bytes)?,
            };
        Some(Event {
            name: JsonString { raw: name, has_escapes: false },
            pid,
            tid,
            ts: Some(ts),
            dur: Some(dur),
            detail: JsonString { raw: detail, has_escapes: false },
            file: JsonString { raw: file, has_escapes: false },
            line,
            json: &bytes[..bytes.len() - rest.strip_prefix(b"},{")?.len() - ",{".len()],
            offset,
            ..Event::default()
        })
    }

    #[inline(always)]
    fn parse_nvcc_fields(&mut self, bytes: &'a [u8]) -> Option<(Fields<'a>, &'a [u8])> {
        let (detail, rest) = self.split_detail(bytes)?;
        let (dur, rest) = parse_integer(rest.strip_prefix(br#""},"dur":"#)?)?;
        let (name, rest) = self.split_string(rest.strip_prefix(br#","name":""#)?)?;
        let (pid, rest) = parse_integer(rest.strip_prefix(br#"","ph":"X","pid":"#)?)?;
        let (tid, rest) = parse_integer(rest.strip_prefix(br#","tid":"#)?)?;
        let (ts, rest) = parse_integer(rest.strip_prefix(br#","ts":"#)?)?;
        Some((Fields { name, detail, file: &[], line: None, pid, tid, ts, dur }, rest))
    }

    #[inline(always)]
    fn parse_clang_fields(&mut self, bytes: &'a [u8]) -> Option<(Fields<'a>, &'a [u8])> {
        let words = load_words(bytes.first_chunk()?);
        if (0..4).fold(0, |differences, i| differences | ((words[i] & self.prefix.masks[i]) ^ self.prefix.words[i]))
            != 0
        {
            self.prefix = EventPrefix::parse(bytes)?;
        }
        let rest = &bytes[self.prefix.length..];
        let (ts, rest) = match rest.strip_prefix(br#""ts":"#) {
            Some(rest) => {
                let (ts, rest) = parse_integer(rest)?;
                (ts, rest.strip_prefix(br#","ph":"X""#)?)
            }
            // Older clang releases write `ph` before `ts`.
            None => parse_integer(rest.strip_prefix(br#""ph":"X","ts":"#)?)?,
        };
        let (dur, rest) = parse_integer(rest.strip_prefix(br#","dur":"#)?)?;
        let (name, rest) = self.split_string(rest.strip_prefix(br#","name":""#)?)?;
        let fields =
            Fields { name, detail: &[], file: &[], line: None, pid: self.prefix.pid, tid: self.prefix.tid, ts, dur };
        let Some(rest) = rest.strip_prefix(br#"","args":{"detail":""#) else {
            return Some((fields, rest.strip_prefix(b"\"")?));
        };
        let (detail, rest) = self.split_detail(rest)?;
        if let Some(rest) = rest.strip_prefix(br#""}"#) {
            return Some((Fields { detail, ..fields }, rest));
        }
        // `-ftime-trace-verbose` adds `file` and `line`.
        let (file, rest) = self.split_string(rest.strip_prefix(br#"","file":""#)?)?;
        let (line, rest) = parse_integer(rest.strip_prefix(br#"","line":"#)?)?;
        Some((Fields { detail, file, line: Some(line), ..fields }, rest.strip_prefix(b"}")?))
    }

    /// Splits off the detail. For a repeated detail, returns the earlier slice, whose offset is the collector's cache
    /// key.
    #[inline(always)]
    fn split_detail(&mut self, bytes: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        for recent in self.recent_details {
            if recent.len() >= BLOCK_BYTES && bytes.get(recent.len()) == Some(&b'"') && bytes.starts_with(recent) {
                return Some((recent, &bytes[recent.len()..]));
            }
        }
        let (detail, rest) = self.split_string(bytes)?;
        if detail.len() >= BLOCK_BYTES && matches!(detail[0], b'_' | b'(') {
            self.recent_details = [detail, self.recent_details[0]];
        }
        Some((detail, rest))
    }

    /// Splits `bytes` before the first quote, backslash or zero byte.
    #[inline(always)]
    fn split_string(&self, bytes: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let mut length = 0;
        loop {
            let delimiter_mask = self.simd.compute_match_mask(bytes[length..].first_chunk()?, [b'"', b'\\', 0]);
            if delimiter_mask != 0 {
                return Some(bytes.split_at(length + delimiter_mask.trailing_zeros() as usize));
            }
            length += BLOCK_BYTES;
        }
    }
}

impl EventPrefix {
    #[cold]
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (pid, rest) = parse_integer(bytes.strip_prefix(br#"{"pid":"#)?)?;
        let (tid, rest) = parse_integer(rest.strip_prefix(br#","tid":"#)?)?;
        let length = bytes.len() - rest.strip_prefix(b",")?.len();
        let mut mask = [0; 32];
        mask.get_mut(..length)?.fill(0xff);
        let (words, masks) = (load_words(bytes.first_chunk()?), load_words(&mask));
        Some(Self { words: std::array::from_fn(|i| words[i] & masks[i]), masks, length, pid, tid })
    }
}

#[inline(always)]
fn load_words(bytes: &[u8; 32]) -> [u64; 4] {
    let words = bytes.as_chunks().0;
    [0, 1, 2, 3].map(|i| u64::from_le_bytes(words[i]))
}

/// Parses up to 15 digits. The first eight are converted without branches, because the digit count is unpredictable.
#[inline(always)]
fn parse_integer(bytes: &[u8]) -> Option<(i64, &[u8])> {
    const ONES: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(*bytes.first_chunk()?) ^ (ONES * u64::from(b'0'));
    let non_digit_mask = (digits | digits.wrapping_add(ONES * 0x76)) & (ONES << 7);
    let mut length = non_digit_mask.trailing_zeros() as usize / 8;
    let digits = digits.checked_shl(64 - 8 * length as u32)?;
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    let mut value = (quads.wrapping_mul(10_000 << 32 | 1) >> 32) as i64;
    while (8..15).contains(&length) && bytes.get(length)?.is_ascii_digit() {
        value = value * 10 + i64::from(bytes[length] - b'0');
        length += 1;
    }
    Some((value, &bytes[length..]))
}
