//! Relates the name that a compiler prints for an instantiation to the instantiation's mangled symbol.

use super::lists::{find_next_list, measure_list, split_arguments};
use crate::simd::run_with_simd;
use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Deeper template arguments are not compared.
const MAX_ARGUMENT_DEPTH: usize = 32;
const TYPICAL_FAMILY_BYTES: usize = 64;

/// Returns `name` up to the end of its first list, if that is a template argument list: `Gemm<1>` for
/// `Gemm<1>::run<2>(int)`.
pub fn extract_first_instance(name: &str) -> Option<&str> {
    let start = find_next_list(name, 0);
    let list = &name.as_bytes()[start..];
    list.starts_with(b"<").then(|| &name[..start + run_with_simd(|simd| measure_list(simd, list))])
}

/// Returns the family of the mangled `symbol`, or `None` unless `symbol` is a template or a member of one. It is far
/// faster than demangling.
pub fn parse_mangled_family(symbol: &str) -> Option<String> {
    let mut rest = symbol.strip_prefix("_Z")?.trim_start_matches('Z');
    let is_nested = rest.starts_with('N');
    if is_nested {
        rest = rest[1..].trim_start_matches(['K', 'O', 'V', 'R']);
    }
    let mut family = String::with_capacity(TYPICAL_FAMILY_BYTES);
    let mut add_scope = |name: &str| family.extend([if family.is_empty() { "" } else { "::" }, name]);
    for (abbreviation, name) in [("St", "std"), ("Sa", "std::allocator"), ("Sb", "std::basic_string")] {
        if let Some(after) = rest.strip_prefix(abbreviation) {
            add_scope(name);
            rest = after;
        }
    }
    let mut name_count = 0;
    while !rest.starts_with('I') {
        let is_abi_tag = rest.starts_with('B');
        rest = rest.trim_start_matches(['B', 'L']);
        let (digits, after_digits) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let (name, after_name) = after_digits.split_at_checked(digits.parse().ok()?)?;
        rest = after_name;
        name_count += usize::from(!is_abi_tag);
        if name_count > 1 && !is_nested {
            return None;
        }
        match name {
            _ if is_abi_tag => {}
            "__cxx11" | "__1" => {}
            _ if name.starts_with("_GLOBAL__N") => add_scope("(anonymous namespace)"),
            _ => add_scope(name),
        }
    }
    (!family.is_empty()).then_some(family)
}

/// The template arguments of a name at every depth, in a form that is independent of who printed the name.
///
/// A compiler omits default arguments and names enumerators, where a demangler prints every argument and casts numbers.
/// Two trees are therefore compared only at the positions where both have the same kind of argument.
pub struct ArgumentTree(HashMap<u64, u64>);

impl ArgumentTree {
    pub fn parse(name: &str) -> Self {
        let mut tree = Self(HashMap::default());
        tree.add_arguments(name, 0, 0);
        tree
    }

    pub fn count_mismatches(&self, other: &Self) -> usize {
        self.0.iter().filter(|&(position, value)| other.0.get(position).is_some_and(|other| other != value)).count()
    }

    fn add_arguments(&mut self, name: &str, parent_position: u64, depth: usize) {
        let Some(list) = name[find_next_list(name, 0)..].strip_prefix('<').filter(|_| depth < MAX_ARGUMENT_DEPTH)
        else {
            return;
        };
        for (index, argument) in split_arguments(list).0.into_iter().enumerate() {
            let position = xxh3_64_with_seed(&index.to_le_bytes(), parent_position);
            if let Some(number) = parse_number(argument) {
                self.0.insert(!position, number as u64);
            } else if !argument.contains("lambda") || argument.contains('<') {
                self.0.insert(position, hash_type_name(&argument[..find_next_list(argument, 0)]));
                self.add_arguments(argument, position, depth + 1);
            }
        }
    }
}

/// Parses `3`, `3UL`, `(Mode)3` or `true`.
fn parse_number(argument: &str) -> Option<i128> {
    match argument.rsplit_once(')').filter(|_| argument.starts_with('(')).map_or(argument, |(_, literal)| literal) {
        "true" => Some(1),
        "false" => Some(0),
        literal => literal.trim_end_matches(['u', 'l', 'U', 'L']).parse().ok(),
    }
}

/// Ignores scopes and word order, so that `const std::size_t *` equals `size_t const*`.
fn hash_type_name(name: &str) -> u64 {
    let words = name.split([' ', '*', '&']).filter_map(|word| word.rsplit("::").next()).filter(|word| !word.is_empty());
    words.fold(name.matches(['*', '&']).count() as u64, |hash, word| hash.wrapping_add(xxh3_64(word.as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_the_family_of_a_mangled_template() {
        for (symbol, expected) in [
            ("_ZN3lib4fillINS_4TileIjLi40EEEEEvPi", Some("lib::fill")),
            ("_ZNKSt7__cxx1112basic_stringIcE4sizeEv", Some("std::basic_string")),
            ("_ZNSt3__16__sortB8ne190107IPiEEvT_S2_", Some("std::__sort")),
            ("_ZSt4swapIiEvRT_S1_", Some("std::swap")),
            ("_ZN12_GLOBAL__N_14scanILi1EEEvv", Some("(anonymous namespace)::scan")),
            ("_Z3run3BoxIiE", None),
            ("main", None),
        ] {
            assert_eq!(parse_mangled_family(symbol).as_deref(), expected, "{symbol}");
        }
    }

    #[test]
    fn printed_and_demangled_names_differ_only_in_their_arguments() {
        let printed = ArgumentTree::parse("fill<lib::Tile<const half *, 4>, Mode::B, true, 3UL>");
        let count_mismatches = |demangled| printed.count_mismatches(&ArgumentTree::parse(demangled));
        assert_eq!(count_mismatches("fill<lib::Tile<half const*, 4, (Mode)0>, (Mode)1, true, 3ul>(int*)"), 0);
        assert_eq!(count_mismatches("fill<lib::Tile<half const*, 5, (Mode)0>, (Mode)1, false, 3ul>(int*)"), 2);
    }
}
