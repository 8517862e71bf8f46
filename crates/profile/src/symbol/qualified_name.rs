//! Extracts the qualified name from a printed C++ declaration.

use super::lists::{is_identifier_char, measure_list};
use crate::simd::run_with_simd;

/// The parentheses after these keywords are part of a return type, not a parameter list.
const TYPE_SPECIFIERS: [&str; 4] = ["decltype", "typeof", "__typeof__", "__attribute__"];

/// Returns `declaration` without its return type, template arguments and parameters. Returns all of `declaration` if
/// it starts with a list.
pub fn extract_qualified_name(declaration: &str) -> String {
    let mut name = String::new();
    // The offsets in `name` of the spaces outside parentheses.
    let mut space_offsets = Vec::new();
    run_with_simd(
        #[inline(always)]
        |simd| {
            let mut rest = declaration;
            loop {
                let (text, list) = rest.split_at(memchr::memchr2(b'<', b'(', rest.as_bytes()).unwrap_or(rest.len()));
                let spaces = text.bytes().enumerate().filter(|(_, byte)| byte.is_ascii_whitespace());
                space_offsets.extend(spaces.map(|(offset, _)| name.len() + offset));
                name.push_str(text);
                if list.is_empty() || is_parameter_list(&name, list) {
                    break;
                }
                let list_length = measure_list(simd, list.as_bytes());
                if list.starts_with('(') {
                    name.push_str(&list[..list_length]);
                }
                rest = &list[list_length..];
            }
        },
    );
    let name = name.trim_end();
    if name.is_empty() {
        return declaration.to_owned();
    }
    // The spaces in `operator unsigned int` do not end a return type.
    let search_end = name.rfind("::operator").unwrap_or(name.len());
    name[space_offsets.iter().rfind(|&&offset| offset < search_end).map_or(0, |offset| offset + 1)..].to_owned()
}

fn is_parameter_list(preceding_text: &str, list: &str) -> bool {
    let last_word = || preceding_text.trim_end().rsplit(|character| !is_identifier_char(character)).next();
    list.starts_with('(')
        && !list.starts_with("(anonymous namespace)")
        && last_word().is_none_or(|word| !TYPE_SPECIFIERS.contains(&word))
}
