//! One entry of `traceEvents`.

use super::json::{Cursor, JsonString, ParseError, ParseResult, pack_key};

/// Times above this limit (285 years) are treated as corrupt, because they would overflow sums.
const MAX_TIME_US: i64 = 1 << 53;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Phase {
    /// `ph` is `X` or absent.
    #[default]
    Complete,
    Begin,
    End,
    Metadata,
    Other,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Event<'a> {
    pub phase: Phase,
    pub name: JsonString<'a>,
    pub pid: i64,
    pub tid: i64,
    pub ts: Option<i64>,
    pub dur: Option<i64>,
    /// `args.detail`.
    pub detail: JsonString<'a>,
    /// `args.name`: the name of a thread, or of the function that ptxas compiles.
    pub arg_name: JsonString<'a>,
    /// `args.file`, from `-ftime-trace-verbose`. With `line`, it locates the definition of a template.
    pub file: JsonString<'a>,
    pub line: Option<i64>,
    /// Whether the event has `args."avg ms"`, which only clang's sums have.
    pub has_average: bool,
    /// The JSON text of the whole event.
    pub json: &'a [u8],
    /// The offset of `json` in the document.
    pub offset: u64,
}

const PH: u64 = pack_key(b"ph");
const NAME: u64 = pack_key(b"name");
const PID: u64 = pack_key(b"pid");
const TID: u64 = pack_key(b"tid");
const TS: u64 = pack_key(b"ts");
const DUR: u64 = pack_key(b"dur");
const ARGS: u64 = pack_key(b"args");
const DETAIL: u64 = pack_key(b"detail");
const FILE: u64 = pack_key(b"file");
const AVERAGE: u64 = pack_key(b"avg ms");
const LINE: u64 = pack_key(b"line");

impl<'a> Event<'a> {
    /// Parses the event at `cursor`. `buffer_offset` is the offset of the cursor's buffer in the document.
    #[inline(always)]
    pub(super) fn parse(cursor: &mut Cursor<'a>, buffer_offset: u64) -> ParseResult<Self> {
        let start = cursor.position;
        let mut event = Event::default();
        cursor.parse_object(
            #[inline(always)]
            |cursor, key| {
                match key {
                    PID => event.pid = parse_id(cursor)?,
                    TID => event.tid = parse_id(cursor)?,
                    TS => event.ts = parse_time(cursor)?,
                    DUR => event.dur = parse_time(cursor)?,
                    PH => event.phase = parse_phase(cursor)?,
                    NAME => event.name = parse_string_or_skip(cursor)?,
                    ARGS if cursor.peek_byte()? == b'{' => event.parse_args(cursor)?,
                    _ => cursor.skip_value()?,
                }
                Ok(())
            },
        )?;
        event.json = &cursor.bytes[start..cursor.position];
        event.offset = buffer_offset + start as u64;
        Ok(event)
    }

    #[inline(always)]
    fn parse_args(&mut self, cursor: &mut Cursor<'a>) -> ParseResult<()> {
        cursor.parse_object(
            #[inline(always)]
            |cursor, key| {
                match key {
                    DETAIL => self.detail = parse_string_or_skip(cursor)?,
                    NAME => self.arg_name = parse_string_or_skip(cursor)?,
                    FILE => self.file = parse_string_or_skip(cursor)?,
                    LINE if cursor.peek_byte()?.is_ascii_digit() => self.line = cursor.parse_integer()?,
                    _ => {
                        self.has_average |= key == AVERAGE;
                        cursor.skip_value()?;
                    }
                }
                Ok(())
            },
        )
    }

    /// Returns the document offset of `text`, a field of this event. A repeated detail can point into an earlier event.
    #[inline(always)]
    pub(super) fn get_offset(&self, text: JsonString) -> u64 {
        let distance = text.raw.as_ptr().addr().wrapping_sub(self.json.as_ptr().addr()) as isize;
        if text.is_empty() { 0 } else { self.offset.wrapping_add_signed(distance as i64) }
    }
}

/// Parses a string. A value of another type gives an empty string.
#[inline(always)]
fn parse_string_or_skip<'a>(cursor: &mut Cursor<'a>) -> ParseResult<JsonString<'a>> {
    if cursor.peek_byte()? == b'"' {
        cursor.parse_string()
    } else {
        cursor.skip_value().map(|()| JsonString::default())
    }
}

/// Parses a `pid` or `tid`. The format also allows strings, which are hashed.
#[inline(always)]
fn parse_id(cursor: &mut Cursor) -> ParseResult<i64> {
    if cursor.peek_byte()? == b'"' {
        Ok(xxhash_rust::xxh3::xxh3_64(&cursor.parse_string()?.to_bytes()) as i64)
    } else {
        Ok(cursor.parse_integer()?.unwrap_or(0))
    }
}

#[inline(always)]
fn parse_time(cursor: &mut Cursor) -> ParseResult<Option<i64>> {
    match cursor.parse_integer()? {
        Some(time) if !(-MAX_TIME_US..=MAX_TIME_US).contains(&time) => {
            Err(ParseError::Invalid("has a time out of range"))
        }
        time => Ok(time),
    }
}

#[inline(always)]
fn parse_phase(cursor: &mut Cursor) -> ParseResult<Phase> {
    Ok(match u8::try_from(cursor.parse_packed_string()?) {
        Ok(b'X') => Phase::Complete,
        Ok(b'b') => Phase::Begin,
        Ok(b'e') => Phase::End,
        Ok(b'M') => Phase::Metadata,
        _ => Phase::Other,
    })
}
