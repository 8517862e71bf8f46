//! The scope filter, which tests the namespace of an event's symbol and ignores the symbol's arguments.

use super::pattern::Pattern;
use ck_build_profile::symbol::{extract_qualified_name, list_mangled_scopes, split_nvcc_detail};
use std::cell::OnceCell;

/// The events whose detail is a qualified name.
const SCOPED_EVENTS: [&str; 8] = [
    "Scanning Function Body",
    "Instantiating Template Class",
    "Instantiating Template Function",
    "Generating Function IR",
    "InstantiateClass",
    "InstantiateFunction",
    "CodeGen Function",
    "OptFunction",
];

/// Whether the scope filter applies to the events called `name`.
pub(super) fn is_scoped_event(name: &str) -> bool {
    SCOPED_EVENTS.contains(&name)
}

/// An event to test against several selections. Its scope names are computed at most once.
pub(super) struct EventCandidate<'a> {
    pub name: &'a str,
    pub detail: &'a str,
    scope_names: OnceCell<Vec<String>>,
}

impl<'a> EventCandidate<'a> {
    pub fn new(name: &'a str, detail: &'a str) -> Self {
        Self { name, detail, scope_names: OnceCell::new() }
    }

    pub fn is_in_scope(&self, scope: &Pattern) -> Result<bool, String> {
        if !is_scoped_event(self.name) {
            return Ok(true);
        }
        for scope_name in self.scope_names.get_or_init(|| list_scope_names(self.detail)) {
            if scope.is_match(scope_name)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Returns the names that the scope regex is tested against for `detail`.
fn list_scope_names(detail: &str) -> Vec<String> {
    if detail.is_empty() {
        return Vec::new();
    }
    let (short_name, full_name) = split_nvcc_detail(detail);
    let full_name = (short_name.len() < detail.len()).then(|| full_name.trim_end_matches(']'));
    let mut names: Vec<String> = [detail].into_iter().chain(full_name).map(extract_qualified_name).collect();
    let mangled_scopes: Vec<String> = names.iter().flat_map(|name| list_mangled_scopes(name)).collect();
    names.extend(mangled_scopes);
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scope_names_exclude_arguments_and_return_types() {
        let cases: [(&str, &[&str]); 11] = [
            ("", &[]),
            ("void lib::f<other::A>(other::B)", &["lib::f"]),
            ("lib::A std::get<0>(lib::B)", &["std::get"]),
            ("decltype(auto) lib::f()", &["lib::f"]),
            ("decltype(lib::g(1, 2)) std::f()", &["std::f"]),
            ("bool lib::A<int>::operator unsigned int() const", &["lib::A::operator unsigned int"]),
            ("(anonymous namespace)::f<lib::A>", &["(anonymous namespace)::f"]),
            ("f(int) [lib::A<int>::f(int)]", &["f", "lib::A::f"]),
            ("_ZNK3lib3fooEv", &["_ZNK3lib3fooEv", "lib::", "lib::foo::"]),
            ("_ZZN3lib1fEvE1x", &["_ZZN3lib1fEvE1x", "lib::", "lib::f::"]),
            ("_ZSt4moveIN3lib1AEEvv", &["_ZSt4moveIN3lib1AEEvv"]),
        ];
        for (detail, expected) in cases {
            assert_eq!(list_scope_names(detail), expected, "{detail}");
        }
    }
}
