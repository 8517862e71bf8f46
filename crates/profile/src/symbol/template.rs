//! Derives the template of an instantiation: its name with every list emptied.

use super::lists::{find_next_list, measure_list};
use crate::simd::run_with_simd;
use memchr::memmem::Finder;
use std::sync::LazyLock;
use xxhash_rust::xxh3::xxh3_64;

/// Appends the template of `name` to `output`. Parameter lists are emptied too, because they repeat the template
/// arguments.
pub fn append_template_name(name: &str, output: &mut String) {
    run_with_simd(
        #[inline(always)]
        |simd| {
            let mut offset = 0;
            while offset < name.len() {
                let list_start = find_next_list(name, offset);
                output.push_str(&name[offset..list_start]);
                let rest = &name.as_bytes()[list_start..];
                let Some(&bracket) = rest.first() else { break };
                output.push_str(if bracket == b'<' { "<>" } else { "()" });
                offset = list_start + measure_list(simd, rest);
            }
        },
    );
}

/// Returns a hash of `name` that ignores the source locations of lambdas, or `None` if `name` has no lambda type. clang
/// prints a lambda type as `(lambda at FILE:LINE)`, and nvcc as `lambda [](int)->int`.
pub fn hash_without_lambda_locations(name: &str) -> Option<u64> {
    static LAMBDA: LazyLock<Finder> = LazyLock::new(|| Finder::new("lambda "));
    let mut rest = name.as_bytes();
    let mut hash = None;
    while let Some(start) = LAMBDA.find(rest) {
        let (before, after) = (&rest[..start], &rest[start + LAMBDA.needle().len()..]);
        let location_length = match after {
            [b'a', b't', b' ', ..] => memchr::memchr(b')', after).unwrap_or(after.len()),
            [b'[', ..] => 0,
            _ if hash.is_none() => {
                rest = after;
                continue;
            }
            _ => 0,
        };
        hash = Some(hash.unwrap_or(0u64).rotate_left(7) ^ xxh3_64(before));
        rest = &after[location_length..];
    }
    hash.map(|hash| hash.rotate_left(7) ^ xxh3_64(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_template_name(name: &str) -> String {
        let mut output = String::new();
        append_template_name(name, &mut output);
        output
    }

    #[test]
    fn empties_every_list() {
        for (name, expected) in [
            ("ck::Descriptor<Tuple<A<1>, B>>::GetLength<0>", "ck::Descriptor<>::GetLength<>"),
            ("map<int, vector<set<int> > >::find", "map<>::find"),
            ("enable_if<(2u) < (sizeof(int)), int>::type", "enable_if<>::type"),
            ("enable_if<(2u) > (1u), int>::type", "enable_if<>::type"),
            ("call<auto (int) -> int>::operator()", "call<>::operator()"),
            ("run(const X<int> &)::(lambda)::operator()<int>", "run()::(lambda)::operator()<>"),
            ("std::operator<<<char>", "std::operator<<<>"),
            ("cut<short", "cut<>"),
        ] {
            assert_eq!(get_template_name(name), expected, "{name}");
        }
    }

    #[test]
    fn result_is_independent_of_block_boundaries() {
        for padding in 0..70 {
            for closing_bracket in [">", " >"] {
                let name =
                    format!("a<{}, {}int>{}::b<c>", "x".repeat(padding), "v<".repeat(40), closing_bracket.repeat(40));
                assert_eq!(get_template_name(&name), "a<>::b<>", "{name}");
            }
        }
    }

    #[test]
    fn hash_ignores_lambda_locations() {
        let hash = |location, rest| hash_without_lambda_locations(&format!("each<(lambda at {location}), {rest}>"));
        assert_eq!(hash("a.cpp:1:2", 4), hash("b.cpp:30:4", 4));
        assert_ne!(hash("a.cpp:1:2", 4), hash("a.cpp:1:2", 5));
        assert_eq!(hash_without_lambda_locations("each<int>"), None);
    }
}
