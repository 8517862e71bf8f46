//! Streams the events of a trace document through a bounded buffer.

use super::error::TraceError;
use super::event::Event;
use super::fast_path::FastPathParser;
use super::json::{Cursor, ParseError, ParseResult};
use super::source::{ReadAt, Source};
use crate::simd::run_with_simd;
use std::io::{ErrorKind, Read};
use std::path::Path;

/// The limit on the size of one event, and therefore of one name. Real names reach a few hundred KB.
const MAX_EVENT_BYTES: usize = 64 << 20;
/// The buffer size, which is small enough to stay in the CPU cache between the read and the scan.
pub(super) const CHUNK_BYTES: usize = 128 << 10;

/// Receives the parts of a document in file order. If reading fails, the caller must discard the visitor's results.
pub trait Visitor {
    fn visit_event(&mut self, event: &Event);
    /// Receives a top-level member other than `traceEvents`. `json` is the text of its value.
    fn visit_member(&mut self, key: &str, json: &[u8]);
}

/// Reads every event of a `.json`, `.json.gz` or `.json.zst` trace.
pub fn read_events(path: &Path, visitor: &mut impl Visitor) -> Result<(), TraceError> {
    match Source::open(path)? {
        Source::Plain { file, .. } => {
            Scanner::new(&mut ReadAt::new(&file, 0), 0, CHUNK_BYTES).scan_document(u64::MAX, visitor)
        }
        Source::Stream(mut stream) => Scanner::new(&mut stream, 0, CHUNK_BYTES).scan_document(u64::MAX, visitor),
    }
    .map(drop)
}

pub(super) struct Scanner<'r> {
    reader: &'r mut dyn Read,
    buffer: Vec<u8>,
    /// `buffer[position..filled_bytes]` has been read but not parsed.
    position: usize,
    filled_bytes: usize,
    /// The offset of the buffer in the document.
    buffer_offset: u64,
    /// Whether a key has identified the document as a trace. Until then, a syntax error gives `NotATrace`.
    is_trace: bool,
}

impl<'r> Scanner<'r> {
    /// `start` is the position of `reader` in the document, and must be 0 or the offset of an event.
    pub fn new(reader: &'r mut dyn Read, start: u64, chunk_bytes: usize) -> Self {
        Self {
            reader,
            buffer: vec![0; chunk_bytes],
            position: 0,
            filled_bytes: 0,
            buffer_offset: start,
            is_trace: start > 0,
        }
    }

    /// Scans up to the first event at or after `stop_offset` and returns that event's offset. Returns `None` if the
    /// document ends first.
    pub fn scan_document(mut self, stop_offset: u64, visitor: &mut impl Visitor) -> Result<Option<u64>, TraceError> {
        let mut in_events = self.buffer_offset > 0;
        let mut had_events = in_events;
        if !in_events {
            // After a crash, a file can have its full size but contain only zero bytes.
            self.is_trace = self.parse_item(|cursor, _| cursor.peek_byte())? == 0
                && self.buffer[..self.filled_bytes].starts_with(&[0; 4]);
            self.parse_item(|cursor, _| cursor.expect_byte(b'{', "starts with zero bytes"))?;
        }
        loop {
            if in_events {
                if let Some(offset) = self.scan_events(stop_offset, visitor)? {
                    return Ok(Some(offset));
                }
                in_events = false;
            } else {
                let key = self.parse_item(|cursor, _| {
                    let key = cursor.parse_string()?.decode().into_owned();
                    cursor.expect_byte(b':', "has invalid JSON: expected a colon after a key")?;
                    Ok(key)
                })?;
                self.is_trace |= matches!(&*key, "traceEvents" | "otherData" | "beginningOfTime");
                if key == "traceEvents" {
                    had_events = true;
                    in_events = self.parse_item(open_event_list)?;
                    if in_events {
                        continue;
                    }
                } else {
                    self.scan_member(&key, visitor)?;
                }
            }
            if !self.parse_item(|cursor, _| cursor.consume_separator(b'}'))? {
                break;
            }
        }
        if !had_events {
            return Err(TraceError::NotATrace);
        }
        self.expect_end().map(|()| None)
    }

    fn scan_events(&mut self, stop_offset: u64, visitor: &mut impl Visitor) -> Result<Option<u64>, TraceError> {
        loop {
            self.scan_fast_path_events(stop_offset, visitor);
            if self.get_offset() >= stop_offset {
                return Ok(Some(self.get_offset()));
            }
            let has_more = self.parse_item(
                #[inline(always)]
                |cursor, buffer_offset| {
                    let event = Event::parse(cursor, buffer_offset)?;
                    let has_more = cursor.consume_separator(b']')?;
                    if has_more {
                        cursor.peek_byte()?;
                    }
                    visitor.visit_event(&event);
                    Ok(has_more)
                },
            )?;
            if !has_more {
                return Ok(None);
            }
        }
    }

    #[inline(always)]
    fn scan_fast_path_events(&mut self, stop_offset: u64, visitor: &mut impl Visitor) {
        let (mut rest, mut offset) = (&self.buffer[self.position..self.filled_bytes], self.get_offset());
        if !rest.starts_with(br#"{"pid":"#) && !rest.starts_with(br#"{"args":{"#) {
            return;
        }
        run_with_simd(
            #[inline(always)]
            |simd| {
                let mut parser = FastPathParser::new(simd);
                while offset < stop_offset
                    && let Some(event) = parser.parse_event(rest, offset)
                {
                    visitor.visit_event(&event);
                    rest = &rest[event.json.len() + 1..];
                    offset += event.json.len() as u64 + 1;
                }
            },
        );
        self.position = (offset - self.buffer_offset) as usize;
    }

    fn scan_member(&mut self, key: &str, visitor: &mut impl Visitor) -> Result<(), TraceError> {
        self.parse_item(|cursor, _| {
            cursor.peek_byte()?;
            let start = cursor.position;
            cursor.skip_value()?;
            let end = cursor.position;
            // A number is complete only if another token follows it.
            cursor.peek_byte()?;
            visitor.visit_member(key, &cursor.bytes[start..end]);
            Ok(())
        })
    }

    fn expect_end(&mut self) -> Result<(), TraceError> {
        loop {
            if let Some(data_offset) =
                self.buffer[self.position..self.filled_bytes].iter().position(|b| !b.is_ascii_whitespace())
            {
                return Err(self.make_error("has more data after its end", self.position + data_offset));
            }
            self.position = self.filled_bytes;
            if !self.refill_buffer()? {
                return Ok(());
            }
        }
    }

    fn get_offset(&self) -> u64 {
        self.buffer_offset + self.position as u64
    }

    /// Calls `parse` for one item, and calls it again after each refill if the item exceeds the buffer.
    #[inline(always)]
    fn parse_item<T>(&mut self, mut parse: impl FnMut(&mut Cursor, u64) -> ParseResult<T>) -> Result<T, TraceError> {
        loop {
            let mut cursor = Cursor { bytes: &self.buffer[..self.filled_bytes], position: self.position };
            match parse(&mut cursor, self.buffer_offset) {
                Ok(value) => {
                    self.position = cursor.position;
                    return Ok(value);
                }
                Err(ParseError::Invalid(message)) => return Err(self.make_error(message, cursor.position)),
                Err(ParseError::Incomplete) if self.refill_buffer()? => {}
                Err(ParseError::Incomplete) => return Err(self.make_truncation_error()),
            }
        }
    }

    /// Moves the unparsed bytes to the front of the buffer and reads more. Returns false at the end of the input.
    #[cold]
    fn refill_buffer(&mut self) -> Result<bool, TraceError> {
        self.buffer.copy_within(self.position..self.filled_bytes, 0);
        self.buffer_offset += self.position as u64;
        self.filled_bytes -= self.position;
        self.position = 0;
        if self.filled_bytes >= MAX_EVENT_BYTES {
            return Err(self.make_error("has an event longer than the limit of 64 MiB", 0));
        }
        if self.filled_bytes * 2 > self.buffer.len() {
            self.buffer.resize((self.buffer.len() * 2).min(MAX_EVENT_BYTES), 0);
        }
        let previous_filled_bytes = self.filled_bytes;
        while self.filled_bytes < self.buffer.len() {
            match self.reader.read(&mut self.buffer[self.filled_bytes..]) {
                Ok(0) => break,
                Ok(count) => self.filled_bytes += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => {
                    let offset = self.buffer_offset + self.filled_bytes as u64;
                    return Err(TraceError::Malformed {
                        problem: format!("cannot be read completely ({error})"),
                        offset,
                    });
                }
            }
        }
        Ok(self.filled_bytes > previous_filled_bytes)
    }

    #[cold]
    fn make_truncation_error(&mut self) -> TraceError {
        // On a full disk, a compiler leaves an empty file or the first few bytes of a trace.
        let rest = &self.buffer[self.position..self.filled_bytes];
        self.is_trace |= self.get_offset() <= 1 && b"\"traceEvents\":".starts_with(rest);
        let is_empty = self.buffer_offset == 0 && self.filled_bytes == 0;
        self.make_error(if is_empty { "is empty" } else { "ends in the middle of an event" }, self.filled_bytes)
    }

    #[cold]
    fn make_error(&self, message: &str, position: usize) -> TraceError {
        if self.is_trace {
            TraceError::Malformed { problem: message.into(), offset: self.buffer_offset + position as u64 }
        } else {
            TraceError::NotATrace
        }
    }
}

/// Consumes the opening bracket of the event list. Returns false if the list is empty.
fn open_event_list(cursor: &mut Cursor, _buffer_offset: u64) -> ParseResult<bool> {
    cursor.expect_byte(b'[', "has no list of events")?;
    Ok(!cursor.consume_if(b']')?)
}
