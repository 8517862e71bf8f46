//! Splits a line of IR into tokens, without what depends on the other declarations in the unit.

#[derive(Debug, Clone, Copy, PartialEq, Hash)]
pub enum Token<'a> {
    Word(&'a str),
    /// A value or a label. Value names are discarded, so these are numbers.
    Local(&'a str),
    NamedType(&'a str),
    Global(&'a str),
    AttributeGroup(&'a str),
    /// The text between quotes, with its escapes.
    Text(&'a str),
    Punctuation(u8),
}

use Token::{Punctuation, Word};

pub const POINTER: Token = Word("ptr");

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-' | b'+')
}

/// Returns the quoted or unquoted name at the start of `text`, and the number of bytes that it occupies.
fn read_name(text: &str) -> (&str, usize) {
    if let Some(quoted) = text.strip_prefix('"') {
        let length = memchr::memchr(b'"', quoted.as_bytes()).unwrap_or(quoted.len());
        return (&quoted[..length], length + 2);
    }
    let length = text.bytes().position(|byte| !is_word_byte(byte)).unwrap_or(text.len());
    (&text[..length], length)
}

/// Appends the tokens of `line` to `tokens`, without comments and metadata. Typed pointers become `ptr`.
pub fn append_tokens<'a>(line: &'a str, tokens: &mut Vec<Token<'a>>) {
    let mut offset = 0;
    while let Some(&byte) = line.as_bytes().get(offset) {
        let has_sigil = matches!(byte, b'%' | b'@' | b'#' | b'!');
        if !has_sigil && byte != b'"' && !is_word_byte(byte) {
            offset += 1;
            match byte {
                b';' => return,
                b' ' | b',' => {}
                b'*' => replace_pointee_type(tokens),
                b')' => close_parenthesis(tokens),
                _ => tokens.push(Punctuation(byte)),
            }
            continue;
        }
        let is_quoted = line.as_bytes().get(offset + usize::from(has_sigil)) == Some(&b'"');
        let (name, length) = read_name(&line[offset + usize::from(has_sigil)..]);
        offset += length + usize::from(has_sigil);
        tokens.push(match byte {
            b'%' if name.bytes().all(|byte| byte.is_ascii_digit()) => Token::Local(name),
            b'%' => Token::NamedType(name),
            b'@' => Token::Global(name),
            b'#' => Token::AttributeGroup(name),
            _ if is_quoted => Token::Text(name),
            b'!' => continue,
            // clang derives these attributes from whether a type is complete or a symbol is defined.
            _ if matches!(name, "dso_local" | "noundef" | "nonnull" | "unnamed_addr" | "local_unnamed_addr") => {
                continue;
            }
            _ => Word(name),
        });
    }
}

/// Returns the index of the bracket that the last token of `tokens` closes.
fn find_opening_bracket(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().rposition(|token| {
        match token {
            Punctuation(b')' | b']' | b'}' | b'>') => depth += 1,
            Punctuation(b'(' | b'[' | b'{' | b'<') => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}

/// Replaces the type at the end of `tokens` with `ptr`. The pointee of a clang 14 pointer depends on which types are
/// complete.
fn replace_pointee_type(tokens: &mut Vec<Token>) {
    let mut address_space = Vec::new();
    while let Some(start) = find_opening_bracket(tokens) {
        // A parameter list or an address space follows another type.
        let follows_type = tokens[start] == Punctuation(b'(');
        match start.checked_sub(1).filter(|&index| follows_type && tokens[index] == Word("addrspace")) {
            Some(index) if address_space.is_empty() => address_space = tokens.split_off(index),
            index => tokens.truncate(index.unwrap_or(start)),
        }
        if !follows_type {
            break;
        }
    }
    tokens.push(POINTER);
    tokens.extend(address_space);
}

/// Appends `)`, and removes a `dereferenceable(N)`, a `comdat(NAME)` or a pointer cast that it closes.
fn close_parenthesis(tokens: &mut Vec<Token>) {
    tokens.push(Punctuation(b')'));
    let Some(start) = find_opening_bracket(tokens).and_then(|index| index.checked_sub(1)) else { return };
    match tokens[start..] {
        [Word("dereferenceable" | "dereferenceable_or_null" | "comdat"), ..] => tokens.truncate(start),
        [Word("bitcast"), _, POINTER, .., Word("to"), POINTER, _] => {
            tokens.truncate(tokens.len() - 3);
            tokens.drain(start..start + 3);
        }
        _ => {}
    }
}

pub fn tokenize(line: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    append_tokens(line, &mut tokens);
    tokens
}
