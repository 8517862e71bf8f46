//! Splits the operands of an instruction or a data directive into tokens.

#[derive(Debug, Clone, Copy, PartialEq, Hash)]
pub enum Token<'a> {
    Symbol(&'a str),
    /// A label that is local to its function.
    Label(&'a str),
    /// A register, a shift or a relocation name.
    Keyword(&'a str),
    Number(&'a str),
    Punctuation(u8),
}

/// Returns the mnemonic or directive of `line`, and its operands.
pub fn split_mnemonic(line: &str) -> (&str, &str) {
    let line = line.trim_ascii();
    line.split_once(['\t', ' ']).map_or((line, ""), |(mnemonic, operands)| (mnemonic, operands.trim_ascii_start()))
}

/// Returns true for a `.L` label, except for the `.LC` label of a constant, which functions share.
pub fn is_local_label(name: &str) -> bool {
    let is_constant =
        name.strip_prefix(".LC").is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()));
    name.starts_with(".L") && !is_constant && !name.starts_with(".L.") && !name.starts_with(".LCPI")
}

fn is_aarch64_keyword(word: &str) -> bool {
    let is_register = word.strip_prefix(['w', 'x', 'v', 'q', 'd', 's', 'b', 'h']).is_some_and(|rest| {
        rest.split('.').next().is_some_and(|number| number.parse::<u8>().is_ok() || number == "zr")
    });
    is_register || matches!(word, "sp" | "lsl" | "lsr" | "asr" | "sxtw" | "uxtw" | "eq" | "ne" | "lo12")
}

/// `has_register_prefix` is true for x86, where `%` starts each register.
pub fn tokenize(operands: &str, has_register_prefix: bool) -> Vec<Token<'_>> {
    let is_word_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.') || !byte.is_ascii();
    let (bytes, mut offset, mut tokens) = (operands.as_bytes(), 0, Vec::new());
    while let Some(&byte) = bytes.get(offset) {
        let has_sigil = matches!(byte, b'%' | b'@');
        if !has_sigil && !is_word_byte(byte) {
            tokens.extend((!byte.is_ascii_whitespace()).then_some(Token::Punctuation(byte)));
            offset += 1;
            continue;
        }
        let length = 1 + bytes[offset + 1..].iter().take_while(|&&byte| is_word_byte(byte) || byte == b'$').count();
        let word = &operands[offset..offset + length];
        offset += length;
        tokens.push(match () {
            () if has_sigil || word == "." || (!has_register_prefix && is_aarch64_keyword(word)) => {
                Token::Keyword(word)
            }
            () if byte.is_ascii_digit() => Token::Number(word),
            () if is_local_label(word) => Token::Label(word),
            () => Token::Symbol(word),
        });
    }
    tokens
}
