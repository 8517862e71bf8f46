//! Shortens C++ names and paths to a width, and keeps the entries of one table distinct.

use super::disambiguate::{ShorteningStrategy, shorten_to_unique_names};
use super::lists::{find_next_list, split_arguments};

const MIN_WIDTH: usize = 12;
/// A list with one argument of at most this many bytes, as in `_BitInt(8)`, is never elided.
const MAX_UNELIDED_ARGUMENT_BYTES: usize = 3;

/// Shortens each of `names` to at most `width` characters. Inner argument lists are elided first, and `hidden_prefix`
/// is removed from every qualified name. Different names give different results.
pub fn shorten_names<S: AsRef<str>>(names: &[S], width: usize, hidden_prefix: &str) -> Vec<String> {
    shorten_to_unique_names(
        names,
        width.max(MIN_WIDTH),
        ShorteningStrategy {
            simplify: &|name| simplify_name(name, hidden_prefix),
            fit_to_width: fit_name,
            split: split_components,
        },
    )
}

/// Shortens a single `name` to at most `width` characters, without disambiguation.
pub fn shorten_name(name: &str, width: usize, hidden_prefix: &str) -> String {
    fit_name(&simplify_name(name, hidden_prefix), width.max(MIN_WIDTH))
}

/// Shortens each of `paths` to at most `width` characters by eliding leading directories. Different paths give
/// different results.
pub fn shorten_paths<S: AsRef<str>>(paths: &[S], width: usize) -> Vec<String> {
    let strategy = ShorteningStrategy {
        simplify: &str::to_owned,
        fit_to_width: fit_path,
        split: |path| path.split('/').collect(),
    };
    shorten_to_unique_names(paths, width.max(MIN_WIDTH), strategy)
}

/// Returns the arguments of each outermost template argument list of `name`, in order.
pub fn parse_argument_lists(name: &str) -> Vec<Vec<&str>> {
    split_segments(name)
        .into_iter()
        .filter(|segment| segment.text.ends_with('<'))
        .map(|segment| segment.arguments)
        .collect()
}

/// Removes `hidden_prefix` and the directories of lambda locations from `name`, and abbreviates unnamed scopes.
fn simplify_name(name: &str, hidden_prefix: &str) -> String {
    let name = strip_lambda_directories(name)
        .replace("(anonymous namespace)", "(anonymous)")
        .replace("(anonymous class)", "(unnamed)");
    if hidden_prefix.is_empty() {
        return name;
    }
    let mut simplified = String::with_capacity(name.len());
    let mut copied_bytes = 0;
    for offset in memchr::memmem::find_iter(name.as_bytes(), hidden_prefix) {
        if !name[..offset].ends_with(|character: char| character.is_alphanumeric() || "_:".contains(character)) {
            simplified.push_str(&name[copied_bytes..offset]);
            copied_bytes = offset + hidden_prefix.len();
        }
    }
    simplified + &name[copied_bytes..]
}

fn strip_lambda_directories(name: &str) -> String {
    const LAMBDA: &str = "(lambda at ";
    let mut parts = name.split(LAMBDA);
    let mut stripped = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let location = &part[..part.find(')').unwrap_or(0)];
        stripped.extend([LAMBDA, &part[location.rfind(['/', '\\']).map_or(0, |slash| slash + 1)..]]);
    }
    stripped
}

fn count_chars(text: &str) -> usize {
    text.chars().count()
}

fn take_first_chars(text: &str, count: usize) -> &str {
    &text[..text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset)]
}

fn take_last_chars(text: &str, count: usize) -> &str {
    &text[text.char_indices().rev().take(count).last().map_or(text.len(), |(offset, _)| offset)..]
}

fn is_within_width(text: &str, width: usize) -> bool {
    take_first_chars(text, width).len() == text.len()
}

fn fit_path(path: &str, width: usize) -> String {
    if is_within_width(path, width) {
        return path.to_owned();
    }
    let tail = take_last_chars(path, width.saturating_sub(1));
    format!("…{}", &tail[tail.find('/').unwrap_or(0)..])
}

/// Elides list arguments until `name` fits in `width` characters.
fn fit_name(name: &str, width: usize) -> String {
    if is_within_width(name, width) {
        return name.to_owned();
    }
    let segments = split_segments(name);
    let elided = join_elided(&segments);
    let Some(mut spare_width) = width.checked_sub(count_chars(&elided)) else {
        return fit_elided_name(&elided, width);
    };
    // The shortest lists are fitted first, so that the longer lists receive their unused width.
    let mut order: Vec<usize> = (0..segments.len()).filter(|&index| segments[index].get_elided_list() == "…").collect();
    order.sort_by_key(|&index| segments[index].arguments.iter().map(|argument| argument.len()).sum::<usize>());
    let mut lists = segments.iter().map(|segment| segment.get_elided_list().to_owned()).collect::<Vec<_>>();
    for (fitted_count, &index) in order.iter().enumerate() {
        lists[index] = fit_list(&segments[index].arguments, 1 + spare_width / (order.len() - fitted_count));
        spare_width = spare_width + 1 - count_chars(&lists[index]);
    }
    segments.iter().zip(&lists).flat_map(|(segment, list)| [segment.text, list, segment.closing_bracket]).collect()
}

/// Shortens a name whose lists are already elided. Outer scopes are elided first, up to the scope that has the first
/// list. If the name is still wider than `width`, its middle is elided.
fn fit_elided_name(elided: &str, width: usize) -> String {
    let scopes = &elided[..find_next_list(elided, 0)];
    let mut candidates = scopes.match_indices("::").map(|(offset, _)| format!("…{}", &elided[offset..]));
    let rest = candidates
        .clone()
        .find(|rest| is_within_width(rest, width))
        .or_else(|| candidates.by_ref().last())
        .unwrap_or_else(|| elided.to_owned());
    if is_within_width(&rest, width) {
        return rest;
    }
    let prefix_width = width * 2 / 3;
    let (start, end) =
        (take_first_chars(&rest, prefix_width), take_last_chars(&rest, width.saturating_sub(prefix_width + 1)));
    let scope_end =
        start.rfind("::").filter(|&offset| offset > start.len() / 2).map_or(start.len(), |offset| offset + "::".len());
    format!("{}…{}", &start[..scope_end], &end[end.find("::").unwrap_or(0)..])
}

/// Joins as many `arguments` as fit in `width` with their own lists elided. If all fit, the remaining width is used to
/// expand those lists.
fn fit_list(arguments: &[&str], width: usize) -> String {
    let mut visible_arguments: Vec<String> = Vec::new();
    let mut used_width = 0;
    for (index, argument) in arguments.iter().enumerate() {
        let elided = join_elided(&split_segments(argument));
        let after = if index + 1 == arguments.len() { 0 } else { ", ".len() + 1 };
        if used_width + count_chars(&elided) + after > width {
            visible_arguments.push("…".into());
            return visible_arguments.join(", ");
        }
        used_width += count_chars(&elided) + after.min(2);
        visible_arguments.push(elided);
    }
    let mut spare_width = width - used_width;
    for (elided, argument) in visible_arguments.iter_mut().zip(arguments) {
        let available_width = count_chars(elided) + spare_width;
        *elided = fit_name(argument, available_width);
        spare_width = available_width - count_chars(elided);
    }
    visible_arguments.join(", ")
}

/// A part of a name: the text up to and including an opening bracket, the arguments, and the closing bracket.
struct Segment<'a> {
    text: &'a str,
    arguments: Vec<&'a str>,
    closing_bracket: &'a str,
}

impl<'a> Segment<'a> {
    fn get_elided_list(&self) -> &'a str {
        match self.arguments[..] {
            [] => "",
            [only] if only.len() <= MAX_UNELIDED_ARGUMENT_BYTES => only,
            _ => "…",
        }
    }
}

fn join_elided(segments: &[Segment]) -> String {
    segments.iter().flat_map(|segment| [segment.text, segment.get_elided_list(), segment.closing_bracket]).collect()
}

/// Splits `name` into its scopes and outermost arguments.
fn split_components(name: &str) -> Vec<&str> {
    let parts = split_segments(name).into_iter().flat_map(|segment| segment.text.split("::").chain(segment.arguments));
    parts.map(|part| part.trim_end_matches(['<', '('])).collect()
}

fn split_segments(mut name: &str) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    while !name.is_empty() {
        let (text, rest) = name.split_at((find_next_list(name, 0) + 1).min(name.len()));
        let (arguments, end) = split_arguments(rest);
        let after = (end + 1).min(rest.len());
        segments.push(Segment { text, arguments, closing_bracket: &rest[end..after] });
        name = &rest[after..];
    }
    segments
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn inner_lists_are_elided_first() {
        let name = "lib::Gemm<lib::Tuple<lib::Seq<1, 2, 3>, mylib::Pad>, float, 256>::Run<true>";
        let shorten_to = |width| shorten_name(name, width, "lib::");
        assert_eq!(shorten_to(80), "Gemm<Tuple<Seq<1, 2, 3>, mylib::Pad>, float, 256>::Run<true>");
        assert_eq!(shorten_to(56), "Gemm<Tuple<Seq<…>, mylib::Pad>, float, 256>::Run<true>");
        assert_eq!(shorten_to(38), "Gemm<Tuple<…>, float, 256>::Run<true>");
        assert_eq!(shorten_to(15), "Gemm<…>::Run<…>");
    }

    #[test]
    fn outer_scopes_are_elided_before_the_name() {
        assert_eq!(
            shorten_name("outer::(anonymous namespace)::kernel<_BitInt(8), int>(int)", 31, ""),
            "…::(anonymous)::kernel<…>(int)"
        );
    }

    #[test]
    fn inner_scopes_are_elided_completely() {
        assert_eq!(shorten_name("Curve<>::Index()::first()::second()::call<>", 33, ""), "Curve<>::Index()::…::call<>");
    }

    #[test]
    fn lambda_directories_are_removed() {
        assert_eq!(shorten_name("each<(lambda at /src/a/b.hpp:3:9)>", 80, ""), "each<(lambda at b.hpp:3:9)>");
    }

    #[test]
    fn collision_gets_a_tag_with_the_difference() {
        let name = |tile: u32| format!("Gemm<{}Tile<{tile}>, {}int>", "Row, ".repeat(20), "Col, ".repeat(20));
        let short = shorten_names(&[name(128), name(256), name(128)], 60, "");
        assert!(short[0].ends_with("…> [128]") && short[1].ends_with("…> [256]"), "{short:?}");
        assert_eq!(short[0], short[2]);
    }

    #[test]
    fn paths_keep_their_suffixes() {
        assert_eq!(
            shorten_paths(&["/usr/include/c++/12/bits/stl_vector.h", "a.h"], 22),
            ["…/12/bits/stl_vector.h", "a.h"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn short_names_fit_and_stay_distinct(
            start in "(lib::|[<>(), aé/]){0,40}",
            ends in prop::collection::vec("(lib::|[<>(), aé/]){0,30}", 1..8),
            width in 12..60usize,
        ) {
            let names: Vec<String> = ends.iter().map(|end| format!("{start}{end}")).collect();
            for short in [shorten_names(&names, width, "lib::"), shorten_paths(&names, width)] {
                for (a, short_a) in names.iter().zip(&short) {
                    prop_assert!(count_chars(short_a) <= width, "{short_a}");
                    for (b, short_b) in names.iter().zip(&short) {
                        prop_assert_eq!(a == b, short_a == short_b);
                    }
                }
            }
        }
    }
}
