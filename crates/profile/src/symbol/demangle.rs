//! Demangles back-end function names. Demangling long names is slow, so callers demangle only the names they display.

use super::large_stack::run_with_large_stack;
use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use msvc_demangler::DemangleFlags;
use std::fmt::Write;

/// The recursion limit. Kernels of GPU libraries nest far deeper than cpp_demangle's default of about 100.
const MAX_DEPTH: u32 = 4096;
/// The limit on a demangled name. Substitutions let a short symbol expand to gigabytes.
const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// The limit on the bytes that a mangled name has but a printed name lacks: the prefix and inline namespaces.
const MAX_UNPRINTED_BYTES: usize = 24;
/// MSVC replaces a longer symbol by its hash. The limit also bounds the demangler's recursion.
const MAX_MSVC_SYMBOL_BYTES: usize = 4096;

/// Returns the demangled name, or `symbol` unchanged if it has no Itanium or MSVC mangling or exceeds the limits.
pub fn demangle(symbol: &str) -> String {
    let name = if symbol.starts_with('?') { demangle_msvc(symbol) } else { demangle_itanium(symbol) };
    name.unwrap_or_else(|| symbol.to_owned())
}

/// If `symbol` belongs to the template `family`, returns the prefix that all symbols of that family share.
pub fn find_mangled_family_prefix<'s>(family: &str, symbol: &'s str) -> Option<&'s str> {
    let unqualified_name = family.rsplit([':', ' ']).next()?;
    let mangled_name = format!("{}{unqualified_name}", unqualified_name.len());
    // A match at a later offset would be the name of a template argument.
    let prefix = &symbol.as_bytes()[..symbol.len().min(family.len() + MAX_UNPRINTED_BYTES)];
    let mut ends = memchr::memmem::find_iter(prefix, &mangled_name).map(|start| start + mangled_name.len());
    // `I` starts the template arguments, and `B` starts an ABI tag before them.
    ends.find(|&end| matches!(prefix.get(end), Some(b'I' | b'B'))).map(|end| &symbol[..=end])
}

/// Returns the nested scopes of a mangled `symbol`, such as `a::` and `a::f::` for `_ZN1a1fEv`. For a local name
/// (`_ZZ`), returns the scopes of the enclosing function.
pub fn list_mangled_scopes(symbol: &str) -> Vec<String> {
    const MAX_SCOPES: usize = 256;
    let nested_name = symbol.strip_prefix("_Z").and_then(|rest| rest.trim_start_matches('Z').strip_prefix('N'));
    let mut rest = nested_name.unwrap_or_default().trim_start_matches(['K', 'O', 'V', 'R']);
    let mut scope = String::new();
    let parse_scope = || {
        let (digits, after_digits) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let (name, after_name) = after_digits.split_at_checked(digits.parse().ok()?)?;
        rest = after_name;
        scope.extend([name, "::"]);
        Some(scope.clone())
    };
    std::iter::from_fn(parse_scope).take(MAX_SCOPES).collect()
}

/// Prints the name as [`demangle_itanium`] does: without return type, access specifier and calling convention.
fn demangle_msvc(symbol: &str) -> Option<String> {
    let flags = DemangleFlags::NO_FUNCTION_RETURNS
        | DemangleFlags::NO_ACCESS_SPECIFIERS
        | DemangleFlags::NO_MEMBER_TYPE
        | DemangleFlags::NO_MS_KEYWORDS
        | DemangleFlags::NO_CLASS_TYPE
        | DemangleFlags::SPACE_AFTER_COMMA
        | DemangleFlags::HUG_TYPE;
    let symbol = Some(symbol).filter(|symbol| symbol.len() <= MAX_MSVC_SYMBOL_BYTES)?.to_owned();
    run_with_large_stack(move || msvc_demangler::demangle(&symbol, flags).ok())?
}

fn demangle_itanium(symbol: &str) -> Option<String> {
    let options = DemangleOptions::new().no_return_type();
    // LLVM appends suffixes such as `.llvm.123` and `.cold` to the clones of a function.
    let mangled = symbol.split('.').next().filter(|mangled| mangled.starts_with("_Z"))?.to_owned();
    run_with_large_stack(move || {
        let parsed = Symbol::new_with_options(&mangled, &ParseOptions::default().recursion_limit(MAX_DEPTH)).ok()?;
        let mut text = BoundedString(String::new());
        parsed.structured_demangle(&mut text, &options.recursion_limit(MAX_DEPTH)).ok()?;
        Some(text.0)
    })?
}

/// A string that rejects writes beyond `MAX_OUTPUT_BYTES`.
struct BoundedString(String);

impl Write for BoundedString {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        if self.0.len() + text.len() > MAX_OUTPUT_BYTES {
            return Err(std::fmt::Error);
        }
        self.0.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn demangles_or_keeps_the_symbol() {
        assert_eq!(demangle("_Z5firstPi.llvm.123"), "first(int*)");
        assert_eq!(crate::symbol::extract_family(&demangle("_Z3sumIiLi512EEvPKT_PS0_")), "sum");
        assert_eq!(demangle("main"), "main");
        assert_eq!(demangle("_Zbroken"), "_Zbroken");
    }

    #[test]
    fn finds_the_family_prefix_of_a_symbol() {
        for (family, symbol, start) in [
            ("std::__sort", "_ZSt6__sortIPiEvT_S1_", Some("_ZSt6__sortI")),
            ("std::__sort", "_ZNSt3__16__sortB8ne190107IPiEEvT_S2_", Some("_ZNSt3__16__sortB")),
            ("std::basic_string", "_ZNKSt7__cxx1112basic_stringIcE4sizeEv", Some("_ZNKSt7__cxx1112basic_stringI")),
            ("sort", "_Z4sortPi", None),
            ("Box", "_Z3runI26AnArgumentThatHasALongName3BoxIiEEvv", None),
        ] {
            assert_eq!(find_mangled_family_prefix(family, symbol), start, "{symbol}");
        }
    }

    #[test]
    fn demangles_deep_nesting() {
        let symbol = format!("_Z1fI{}i{}Evv", "1BI".repeat(300), "E".repeat(300));
        assert_eq!(demangle(&symbol).matches("B<").count(), 300);
    }
}
