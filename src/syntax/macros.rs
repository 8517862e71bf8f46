//! Hides the preprocessor from tree-sitter, whose grammar has no rule for a directive or a macro inside a declaration.

use super::directives::{Directive, DirectiveKind};
use super::mask::{blank_bytes, compile_pattern, is_identifier_byte};
use regex::bytes::Regex;
use std::ops::Range;
use std::sync::LazyLock;

/// An argument list that is longer is not searched for its end, which keeps the time linear in malformed code.
const MAX_ARGUMENT_BYTES: usize = 2000;

/// Blanks `directives` in `code`. All branches of a conditional are kept, except `#if 0` and the alternatives to a
/// branch with unbalanced brackets.
pub(super) fn blank_directives(code: &mut [u8], directives: &[Directive]) {
    struct Branch {
        start: usize,
        bracket_depth: i64,
        is_dropped: bool,
        follows_unbalanced: bool,
    }
    let (mut branches, mut bracket_depth, mut offset) = (Vec::<Branch>::new(), 0, 0);
    for directive in directives {
        let count_bracket = |byte: &u8| i64::from(b"({".contains(byte)) - i64::from(b")}".contains(byte));
        bracket_depth += code[offset..directive.range.start].iter().map(count_bracket).sum::<i64>();
        offset = directive.range.end;
        blank_bytes(&mut code[directive.range.clone()]);
        let mut follows_unbalanced = false;
        if let Some(branch) = branches.pop_if(|_| directive.ends_branch()) {
            if branch.is_dropped {
                blank_bytes(&mut code[branch.start..offset]);
                bracket_depth = branch.bracket_depth;
            }
            follows_unbalanced = branch.follows_unbalanced || bracket_depth != branch.bracket_depth;
        }
        if directive.opens_conditional() || matches!(directive.kind, DirectiveKind::Elif | DirectiveKind::Else) {
            let is_dropped = follows_unbalanced || directive.argument == "0";
            branches.push(Branch { start: offset, bracket_depth, is_dropped, follows_unbalanced });
        }
    }
}

/// Blanks the attributes in `code`, and the macros whose position shows that they expand to attributes, specifiers or
/// whole declarations: `class EXPORT Table`, `HOST_DEVICE int get()`, `int count GUARDED_BY(mutex)`. Returns their
/// ranges.
pub(super) fn blank_annotations(code: &mut [u8]) -> Vec<Range<usize>> {
    static CANDIDATE: LazyLock<Regex> =
        LazyLock::new(|| compile_pattern(r"\b(?:_*[A-Z][A-Z0-9_]{2,}|__[a-z]\w*|_Pragma|alignas)\b"));
    let (mut ranges, mut offset) = (Vec::new(), 0);
    // The end of the code before `offset` that is not blank.
    let mut previous_end = 0;
    while let Some(name) = CANDIDATE.find_at(code, offset).map(|name| name.range()) {
        let gap_length = code[offset..name.start].trim_ascii_end().len();
        previous_end = if gap_length > 0 { offset + gap_length } else { previous_end };
        let end = find_arguments_end(code, name.end).unwrap_or(name.end);
        if is_annotation(&code[..previous_end], &code[name.clone()], end > name.end, &code[end..]) {
            blank_bytes(&mut code[name.start..end]);
            ranges.push(name.start..end);
            offset = end;
        } else {
            (offset, previous_end) = (name.end, name.end);
        }
    }
    ranges
}

/// Returns the end of the parenthesized list that follows `offset`, if there is one.
fn find_arguments_end(code: &[u8], offset: usize) -> Option<usize> {
    let rest = code[offset..].trim_ascii_start().strip_prefix(b"(")?;
    let mut depth = 1;
    let length = rest.iter().take(MAX_ARGUMENT_BYTES).position(|&byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    })?;
    Some(code.len() - rest.len() + length + 1)
}

/// `before` and `after` are the code on each side of `name` and its arguments. `before` has no trailing spaces.
fn is_annotation(before: &[u8], name: &[u8], has_arguments: bool, after: &[u8]) -> bool {
    const ATTRIBUTES: &str = "__attribute__ __declspec __launch_bounds__ __global__ __device__ __host__ \
        __forceinline__ __noinline__ __shared__ __constant__ __managed__ __grid_constant__ __align__ __extension__ \
        __restrict__ __restrict __inline__ __inline __wur __nonnull _Pragma alignas";
    const TYPE_PREFIXES: &str = "class struct union enum namespace";
    let is_listed = |list: &str, word: &[u8]| list.split(' ').any(|entry| entry.as_bytes() == word);
    if name.iter().any(u8::is_ascii_lowercase) {
        return is_listed(ATTRIBUTES, name) || name.starts_with(b"__attribute_");
    }
    let (previous, (next, rest)) = (get_last_token(before), split_first_token(after));
    let second_next = split_first_token(rest).0;
    let is_word = |token: &[u8]| token.first().is_some_and(|&byte| is_identifier_byte(byte));
    if is_listed(TYPE_PREFIXES, previous) {
        return is_word(next) && next != b"final";
    }
    let is_line_end = after.iter().take_while(|byte| byte.is_ascii_whitespace()).any(|&byte| byte == b'\n');
    let starts_declaration = matches!(previous, b"" | b";" | b"{" | b"}" | b">" | b":" | b"]");
    let precedes_declaration = is_word(next) || matches!(next, b"~" | b"" | b"}" | b"[");
    if starts_declaration && precedes_declaration && (has_arguments || (is_line_end && name.contains(&b'_'))) {
        return next != b"}" || matches!(previous, b";" | b"}");
    }
    // `TYPE name;` and `TYPE name(...)` declare `name`, but `SPECIFIER Type name` has one more word.
    if is_word(next) && (is_word(second_next) || matches!(second_next, b"*" | b"&" | b"<" | b":")) {
        return starts_declaration || is_word(previous) || previous == b")";
    }
    let before_previous = get_last_token(before[..before.len() - previous.len()].trim_ascii_end());
    let follows_parameters =
        previous == b")" || (before_previous == b")" && matches!(previous, b"const" | b"noexcept" | b"override"));
    let follows_name = is_word(previous) && before_previous == b"namespace" && previous != b"namespace";
    let follows_variable = has_arguments && previous.ends_with(b"_") && matches!(next, b";" | b"=");
    (follows_parameters && (is_word(next) || matches!(next, b";" | b"{" | b":" | b"=" | b"-")))
        || follows_name
        || follows_variable
}

/// Returns the identifier or the single byte at the end of `code`.
fn get_last_token(code: &[u8]) -> &[u8] {
    let length = code.iter().rev().take_while(|&&byte| is_identifier_byte(byte)).count();
    &code[code.len().saturating_sub(length.max(1))..]
}

/// Splits `code` after its first identifier or other byte that is not a space.
fn split_first_token(code: &[u8]) -> (&[u8], &[u8]) {
    let code = code.trim_ascii_start();
    let length = code.iter().take_while(|&&byte| is_identifier_byte(byte)).count();
    code.split_at(length.max(1).min(code.len()))
}
