//! Processes arbitrary text as a C++ name, a mangled symbol and a path, and shortens its lines as a list of names.
#![no_main]

use ck_build_profile::symbol;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (short, full) = symbol::split_nvcc_detail(text);
    assert!(short.contains(symbol::extract_family(short)));
    let mut template = String::new();
    symbol::append_template_name(full, &mut template);
    assert!(template.len() <= full.len() + 1);
    symbol::hash_without_lambda_locations(text);
    let path = symbol::normalize_path(text);
    assert_eq!(symbol::normalize_path(&path), path);
    let names: Vec<&str> = text.lines().collect();
    let width = 10 + text.len() % 80;
    assert_eq!(symbol::shorten_names(&names, width, "std::").len(), names.len());
    assert_eq!(symbol::shorten_paths(&names, width).len(), names.len());
    symbol::demangle(text);
});
