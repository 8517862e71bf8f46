//! Extracts the family of a template: its name up to the first argument or parameter list.

use super::lists::find_next_list;
use memchr::memmem::Finder;
use std::sync::LazyLock;

/// Splits an nvcc detail of the form `name [full name]`. Returns `detail` twice if it has another form.
pub fn split_nvcc_detail(detail: &str) -> (&str, &str) {
    static SEPARATOR: LazyLock<Finder> = LazyLock::new(|| Finder::new(" ["));
    match SEPARATOR.find(detail.as_bytes()).map(|offset| (&detail[..offset], &detail[offset + 2..])) {
        Some((name, full_name)) => (name, full_name.strip_suffix(']').unwrap_or(full_name)),
        None => (detail, detail),
    }
}

/// Returns `name` up to its first argument or parameter list, or all of `name` if it starts with a list.
pub fn extract_family(name: &str) -> &str {
    let family = name[..find_next_list(name, 0)].trim();
    if family.is_empty() { name } else { family }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_and_unnamed_scopes_belong_to_the_name() {
        for (detail, expected) in [
            ("std::operator<<<std::char_traits<char>>", "std::operator<<"),
            ("std::operator<<char, int>", "std::operator<"),
            ("std::operator<<(lambda at a.cpp:1:2)>", "std::operator<"),
            ("std::operator<=><int>", "std::operator<=>"),
            ("less::operator()<int>", "less::operator()"),
            ("my_operator<int>", "my_operator"),
            ("(anonymous namespace)::Box<int>", "(anonymous namespace)::Box"),
            ("run(const X<int> &)::(lambda)::operator()<int>", "run"),
            ("enable_if<(2u) < (sizeof(int)), int>", "enable_if"),
            ("<deduction guide for Box><int>", "<deduction guide for Box><int>"),
        ] {
            assert_eq!(extract_family(detail), expected, "{detail}");
        }
    }

    #[test]
    fn nvcc_detail_splits_into_two_names() {
        assert_eq!(split_nvcc_detail("cub::load [cub::load<int[2]>()]"), ("cub::load", "cub::load<int[2]>()"));
    }
}
