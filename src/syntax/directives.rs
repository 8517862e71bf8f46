//! Preprocessor directives. tree-sitter recognizes a directive only between declarations or statements, so they are
//! taken from the masked text instead.

use super::mask::{MaskedText, is_identifier_byte, iter_identifiers};
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DirectiveKind {
    Include,
    Define,
    Undef,
    If,
    Ifdef,
    Ifndef,
    /// Also `#elifdef` and `#elifndef`.
    Elif,
    Else,
    Endif,
    Pragma,
    Other,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Directive {
    pub kind: DirectiveKind,
    /// The text after the keyword, with spaces in place of comments and line continuations.
    pub argument: String,
    /// The range of `argument` in the file.
    pub argument_range: Range<usize>,
    /// From the `#` to the end of the directive's last line, without the line ending.
    pub range: Range<usize>,
    pub line: u32,
    /// The number of conditionals that enclose the directive. An include guard does not count.
    pub depth: u32,
}

impl Directive {
    /// Returns the name between the quotes or angle brackets of an `#include`.
    pub fn get_included_name(&self) -> Option<&str> {
        let name = self.argument.strip_prefix(['<', '"']).filter(|_| self.kind == DirectiveKind::Include)?;
        Some(name.split_once(['>', '"'])?.0)
    }

    pub fn is_angled(&self) -> bool {
        self.argument.starts_with('<')
    }

    /// Returns the macro that a `#define`, `#undef`, `#ifdef` or `#ifndef` names.
    pub fn get_macro_name(&self) -> Option<&str> {
        use DirectiveKind::{Define, Ifdef, Ifndef, Undef};
        self.iter_identifiers().next().filter(|_| matches!(self.kind, Define | Undef | Ifdef | Ifndef))
    }

    /// Yields the identifiers in `argument`.
    pub fn iter_identifiers(&self) -> impl Iterator<Item = &str> {
        iter_identifiers(self.argument.as_bytes())
    }

    pub fn opens_conditional(&self) -> bool {
        matches!(self.kind, DirectiveKind::If | DirectiveKind::Ifdef | DirectiveKind::Ifndef)
    }

    /// Whether the directive is an `#elif`, an `#else` or an `#endif`.
    pub fn ends_branch(&self) -> bool {
        matches!(self.kind, DirectiveKind::Elif | DirectiveKind::Else | DirectiveKind::Endif)
    }
}

/// Returns the directives of `text` in order, from all branches of its conditionals.
pub fn list_directives(text: &[u8]) -> Vec<Directive> {
    parse_directives(&MaskedText::new(text))
}

/// Whether `text` has `#pragma once`, or an `#ifndef` that encloses the whole file.
pub fn has_include_guard(text: &[u8]) -> bool {
    let masked = MaskedText::new(text);
    let directives = parse_directives(&masked);
    is_enclosed_by_guard(&directives, &masked.code)
        || directives.iter().any(|directive| directive.kind == DirectiveKind::Pragma && directive.argument == "once")
}

pub(super) fn parse_directives(masked: &MaskedText) -> Vec<Directive> {
    let (mut line, mut line_offset, mut depth) = (1, 0, 0u32);
    let parse_next = |range: &Range<usize>| {
        line += memchr::memchr_iter(b'\n', &masked.code[line_offset..range.start]).count() as u32;
        line_offset = range.start;
        let mut directive = parse_directive(&masked.code, range.clone(), line);
        directive.depth = depth.saturating_sub(directive.ends_branch().into());
        depth = (depth + u32::from(directive.opens_conditional()))
            .saturating_sub((directive.kind == DirectiveKind::Endif).into());
        directive
    };
    let mut directives: Vec<_> = masked.directive_ranges.iter().map(parse_next).collect();
    if is_enclosed_by_guard(&directives, &masked.code) {
        directives.iter_mut().for_each(|directive| directive.depth = directive.depth.saturating_sub(1));
    }
    directives
}

fn parse_directive(code: &[u8], range: Range<usize>, line: u32) -> Directive {
    let content = code[range.start + 1..range.end].trim_ascii_start();
    let (keyword, rest) = content.split_at(content.iter().take_while(|&&byte| is_identifier_byte(byte)).count());
    let kind = match keyword {
        b"include" | b"include_next" | b"import" => DirectiveKind::Include,
        b"define" => DirectiveKind::Define,
        b"undef" => DirectiveKind::Undef,
        b"if" => DirectiveKind::If,
        b"ifdef" => DirectiveKind::Ifdef,
        b"ifndef" => DirectiveKind::Ifndef,
        b"elif" | b"elifdef" | b"elifndef" => DirectiveKind::Elif,
        b"else" => DirectiveKind::Else,
        b"endif" => DirectiveKind::Endif,
        b"pragma" => DirectiveKind::Pragma,
        _ => DirectiveKind::Other,
    };
    let (start, argument) = (range.end - rest.trim_ascii_start().len(), rest.trim_ascii());
    let argument_range = start..start + argument.len();
    let argument = String::from_utf8_lossy(argument).replace('\n', " ");
    Directive { kind, argument, argument_range, range, line, depth: 0 }
}

fn is_enclosed_by_guard(directives: &[Directive], code: &[u8]) -> bool {
    let is_pragma = |directive: &&Directive| directive.kind == DirectiveKind::Pragma;
    let (pragmas, directives) = directives.split_at(directives.iter().take_while(is_pragma).count());
    let [opening, definition, inner @ .., closing] = directives else { return false };
    let is_negated = opening.kind == DirectiveKind::Ifndef
        || (opening.kind == DirectiveKind::If && opening.argument.starts_with('!'));
    let mut depth = 1;
    let stays_open = inner.iter().all(|directive| {
        let is_inside = depth > 1 || !directive.ends_branch();
        depth += i32::from(directive.opens_conditional()) - i32::from(directive.kind == DirectiveKind::Endif);
        is_inside
    });
    let preamble = pragmas.last().map_or(0, |pragma| pragma.range.end)..opening.range.start;
    is_negated
        && definition.kind == DirectiveKind::Define
        && opening.iter_identifiers().filter(|&name| name != "defined").eq(definition.get_macro_name())
        && stays_open
        && closing.kind == DirectiveKind::Endif
        && [&code[preamble], &code[closing.range.end..]].iter().all(|outside| outside.trim_ascii().is_empty())
}
