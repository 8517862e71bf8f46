//! A JSON tokenizer for a buffer that can end at any byte. It parses the value types that every event contains, and
//! delegates rarer ones to serde_json.

use serde::Deserializer as _;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::borrow::Cow;

/// The reason that parsing stopped.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum ParseError {
    /// The buffer ended. The caller refills it and parses the item again.
    Incomplete,
    /// The input is invalid. The string becomes part of the error message.
    Invalid(&'static str),
}

pub(super) type ParseResult<T> = Result<T, ParseError>;

/// A JSON string with its escapes unresolved. Most strings are only hashed, so they are decoded on demand.
#[derive(Debug, Clone, Copy, Default)]
pub struct JsonString<'a> {
    pub(super) raw: &'a [u8],
    pub(super) has_escapes: bool,
}

impl<'a> JsonString<'a> {
    pub fn is_empty(self) -> bool {
        self.raw.is_empty()
    }

    /// Returns the string with escapes resolved and invalid UTF-8 replaced.
    pub fn decode(self) -> Cow<'a, str> {
        match self.to_bytes() {
            Cow::Borrowed(bytes) => match simdutf8::basic::from_utf8(bytes) {
                Ok(text) => Cow::Borrowed(text),
                Err(_) => String::from_utf8_lossy(bytes),
            },
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// Returns the bytes with escapes resolved.
    #[inline]
    pub fn to_bytes(self) -> Cow<'a, [u8]> {
        if self.has_escapes { Cow::Owned(unescape(self.raw)) } else { Cow::Borrowed(self.raw) }
    }
}

#[cold]
fn unescape(raw: &[u8]) -> Vec<u8> {
    // Deserializing bytes accepts a lone surrogate, which deserializing a `String` rejects.
    struct BytesVisitor;
    impl serde::de::Visitor<'_> for BytesVisitor {
        type Value = Vec<u8>;
        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a string")
        }
        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    let quoted = [b"\"", raw, b"\""].concat();
    serde_json::Deserializer::from_slice(&quoted).deserialize_bytes(BytesVisitor).unwrap_or_else(|_| raw.to_vec())
}

/// Packs a key of up to eight bytes into an integer, so that matching it takes one comparison. All longer keys give
/// `u64::MAX`.
pub(super) const fn pack_key(key: &[u8]) -> u64 {
    if key.len() > 8 {
        return u64::MAX;
    }
    let (mut word, mut i) = (0, 0);
    while i < key.len() {
        word |= (key[i] as u64) << (8 * i);
        i += 1;
    }
    word
}

/// Returns a mask whose lowest set bit is the top bit of the first byte of `word` that equals `byte`.
#[inline(always)]
fn find_first_byte(word: u64, byte: u8) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    let difference = word ^ (ONES * u64::from(byte));
    difference.wrapping_sub(ONES) & !difference & (ONES << 7)
}

pub(super) struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Cursor<'a> {
    /// Skips whitespace and returns the next byte without consuming it.
    #[inline(always)]
    pub fn peek_byte(&mut self) -> ParseResult<u8> {
        loop {
            let &byte = self.bytes.get(self.position).ok_or(ParseError::Incomplete)?;
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return Ok(byte);
            }
            self.position += 1;
        }
    }

    /// Consumes the next token and returns true if it is `byte`.
    #[inline(always)]
    pub fn consume_if(&mut self, byte: u8) -> ParseResult<bool> {
        let is_match = self.peek_byte()? == byte;
        if is_match {
            self.position += 1;
        }
        Ok(is_match)
    }

    #[inline(always)]
    pub fn expect_byte(&mut self, byte: u8, message: &'static str) -> ParseResult<()> {
        if self.consume_if(byte)? { Ok(()) } else { Err(ParseError::Invalid(message)) }
    }

    /// Consumes a comma and returns true, or consumes `closing_bracket` and returns false.
    #[inline(always)]
    pub fn consume_separator(&mut self, closing_bracket: u8) -> ParseResult<bool> {
        if self.consume_if(b',')? {
            return Ok(true);
        }
        self.expect_byte(closing_bracket, "has invalid JSON: expected a comma or a closing bracket")?;
        Ok(false)
    }

    #[inline(always)]
    pub fn parse_string(&mut self) -> ParseResult<JsonString<'a>> {
        self.expect_byte(b'"', "has invalid JSON: expected a string")?;
        let start = self.position;
        let mut has_escapes = false;
        loop {
            // A crash or a full disk can leave zero bytes in the middle of a file.
            self.position +=
                memchr::memchr3(b'"', b'\\', 0, &self.bytes[self.position..]).ok_or(ParseError::Incomplete)?;
            if self.bytes[self.position] == b'"' {
                let raw = &self.bytes[start..self.position];
                self.position += 1;
                return Ok(JsonString { raw, has_escapes });
            }
            self.position += measure_escape(&self.bytes[self.position..])?;
            has_escapes = true;
        }
    }

    /// Parses a string and returns it in the form of [`pack_key`].
    #[inline(always)]
    pub fn parse_packed_string(&mut self) -> ParseResult<u64> {
        if let Some([b'"', after @ ..]) = self.bytes[self.position..].first_chunk::<9>() {
            let word = u64::from_le_bytes(*after);
            let delimiter_mask = find_first_byte(word, b'"') | find_first_byte(word, b'\\') | find_first_byte(word, 0);
            let length = delimiter_mask.trailing_zeros() as usize / 8;
            if after.get(length) == Some(&b'"') {
                self.position += length + 2;
                return Ok(word & ((1 << (8 * length)) - 1));
            }
        }
        Ok(pack_key(&self.parse_string()?.to_bytes()))
    }

    /// Parses an object. Calls `parse_member` with each packed key and with the cursor at the key's value.
    #[inline(always)]
    pub fn parse_object(&mut self, mut parse_member: impl FnMut(&mut Self, u64) -> ParseResult<()>) -> ParseResult<()> {
        self.expect_byte(b'{', "has invalid JSON: expected an object")?;
        if self.consume_if(b'}')? {
            return Ok(());
        }
        loop {
            self.peek_byte()?;
            let key = self.parse_packed_string()?;
            self.expect_byte(b':', "has invalid JSON: expected a colon after a key")?;
            self.peek_byte()?;
            parse_member(self, key)?;
            if !self.consume_separator(b'}')? {
                return Ok(());
            }
        }
    }

    /// Parses a number and truncates it toward zero. Returns `None` for `null`.
    #[inline(always)]
    pub fn parse_integer(&mut self) -> ParseResult<Option<i64>> {
        let mut value = 0i64;
        for (length, &byte) in self.bytes[self.position..].iter().take(18).enumerate() {
            match byte {
                b'0'..=b'9' => value = value * 10 + i64::from(byte - b'0'),
                b',' | b'}' | b' ' if length > 0 => {
                    self.position += length;
                    return Ok(Some(value));
                }
                _ => break,
            }
        }
        let number: Option<f64> = self.parse_with_serde("has invalid JSON: expected a number")?;
        Ok(number.map(|number| number as i64))
    }

    #[inline(always)]
    pub fn skip_value(&mut self) -> ParseResult<()> {
        match self.peek_byte()? {
            b'"' => self.parse_string().map(drop),
            b'0'..=b'9' => self.parse_integer().map(drop),
            _ => self.parse_with_serde::<IgnoredAny>("has a malformed value").map(drop),
        }
    }

    #[cold]
    fn parse_with_serde<T: DeserializeOwned>(&mut self, message: &'static str) -> ParseResult<T> {
        let rest = &self.bytes[self.position..];
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
        match values.next() {
            Some(Ok(value)) => {
                self.position += values.byte_offset();
                Ok(value)
            }
            // serde_json reports a number that ends after its sign, point or exponent as invalid instead of incomplete.
            Some(Err(error)) if !error.is_eof() && !is_truncated_number(rest, &error) => {
                Err(ParseError::Invalid(message))
            }
            _ => Err(ParseError::Incomplete),
        }
    }
}

fn is_truncated_number(rest: &[u8], error: &serde_json::Error) -> bool {
    let last_line = rest.rsplit(|&byte| byte == b'\n').next().unwrap_or(rest);
    error.column() == last_line.len() && matches!(rest.last(), Some(b'-' | b'+' | b'.' | b'e' | b'E'))
}

/// Returns the byte count of the escape sequence at the start of `rest`.
#[cold]
fn measure_escape(rest: &[u8]) -> ParseResult<usize> {
    match rest {
        [0, ..] => Err(ParseError::Invalid("has a zero byte in a string")),
        [_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(2),
        [_] => Err(ParseError::Incomplete),
        [_, b'u', digits @ ..] => match digits.get(..4) {
            None => Err(ParseError::Incomplete),
            Some(digits) if digits.iter().all(u8::is_ascii_hexdigit) => Ok(6),
            Some(_) => Err(ParseError::Invalid("has a malformed escape")),
        },
        _ => Err(ParseError::Invalid("has a malformed escape")),
    }
}
