//! The derived tables of a large saved profile, which must change no result.

use super::remove_provenance;
use crate::support::{Sandbox, create_clang_trace, create_span};
use base64::prelude::{BASE64_STANDARD, Engine};
use ck_build_profile::profile::subsets::{MAJOR_HOST_TEMPLATES, NESTED_FAMILIES};
use ck_build_profile::profile::{Family, HOST, Profile};
use serde_json::Value;
use std::os::unix::fs::FileExt;

const UNIT_COUNT: u64 = 50;

/// Writes a host trace and a device trace for each unit, and saves them as `a.ckprofile`. `lib::Sort` is recursive
/// in all but the first unit.
fn save_large_profile() -> Sandbox {
    let sandbox = Sandbox::new();
    for index in 0..UNIT_COUNT {
        for (suffix, extra_us) in [("", 0), ("-hip-amdgcn-amd-amdhsa-gfx90a", 70)] {
            let depths = (0..=index.min(12)).rev();
            let nested_spans = depths.map(|depth| {
                create_span("InstantiateClass", &format!("lib::Sort<{depth}>"), 3000 + depth, 90_000 - 2000 * depth)
            });
            let other_spans = [
                create_span("InstantiateFunction", &format!("app::run_{}<int>", index % 7), 2000, 95_000 + index),
                create_span("InstantiateClass", "app::Small<int>", 98_000, 1),
                create_span("Source", "/src/inner.h", 150, 200 + extra_us),
                create_span("Source", &format!("/src/outer_{}.h", index % 3), 100, 900),
                create_span("Frontend", "", 50, 99_000),
                create_span("OptFunction", "_Z3runv", 100_500, 1500 + extra_us),
                create_span("Backend", "", 100_000, 3000),
            ];
            let trace = create_clang_trace(110_000, nested_spans.chain(other_spans));
            sandbox.write_file(&format!("traces/unit_{index}.cpp{suffix}.json"), trace);
        }
    }
    sandbox.run_cli(&["analyze", "traces", "--save", "a.ckprofile"]).assert_success();
    sandbox
}

/// Returns the data of the HTML report, which includes the JSON report.
fn read_page_data(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    sandbox.run_cli(&[&["analyze", "--html", "r.html"], arguments].concat()).assert_success();
    let page = std::fs::read_to_string(sandbox.get_path("r.html")).unwrap();
    let gzip_base64 = regex::Regex::new("H4sI[A-Za-z0-9+/=]+").unwrap().find(&page).unwrap().as_str();
    let compressed = BASE64_STANDARD.decode(gzip_base64).unwrap();
    let mut data: Value = serde_json::from_reader(flate2::read::GzDecoder::new(&compressed[..])).unwrap();
    data["report"] = remove_provenance(data["report"].take());
    data
}

#[test]
fn derived_tables_give_the_report_of_the_traces() {
    let sandbox = save_large_profile();
    sandbox.run_cli(&["analyze", "a.ckprofile", "--save", "copy.ckprofile"]).assert_success();
    for flags in [&[][..], &["--arch", "gfx90a"]] {
        let expected = read_page_data(&sandbox, &[&["traces"], flags].concat());
        assert!(!expected["report"]["advice"].as_array().unwrap().is_empty());
        for profile in ["a.ckprofile", "copy.ckprofile"] {
            assert_eq!(read_page_data(&sandbox, &[&[profile], flags].concat()), expected, "{profile} {flags:?}");
        }
    }
}

#[test]
fn subsets_have_the_selected_rows_of_each_remaining_pass() {
    let sandbox = save_large_profile();
    let mut profile = Profile::open_verified(&sandbox.get_path("a.ckprofile")).unwrap();
    profile.units.remove(1);
    let (families, templates) =
        (profile.open_subset(NESTED_FAMILIES).unwrap(), profile.open_subset(MAJOR_HOST_TEMPLATES).unwrap());
    for (_, pass) in profile.iter_passes() {
        let mut expected: Vec<Family> = profile.load_rows(pass).unwrap();
        expected.retain(|row| profile.get_name(row.name) == "lib::Sort");
        assert_eq!(families.load_rows(pass).unwrap(), expected);
        assert_eq!(templates.load_rows(pass).unwrap().len(), if pass.arch == HOST { 2 } else { 0 });
    }
    let sums = profile.sum_family_costs().unwrap();
    assert_eq!(u64::from(sums[0].pass_count), 2 * (UNIT_COUNT - 1));
}

#[test]
fn damaged_derived_table_is_detected() {
    let sandbox = save_large_profile();
    let path = sandbox.get_path("a.ckprofile");
    let bytes = std::fs::read(&path).unwrap();
    // The last derived table ends where the names start.
    let offset = u64::from_le_bytes(*bytes[bytes.len() - 32..].first_chunk().unwrap()) - 1;
    let file = std::fs::File::options().write(true).open(&path).unwrap();
    file.write_all_at(&[!bytes[offset as usize]], offset).unwrap();
    let error = Profile::open_verified(&path).err().unwrap();
    assert!(error.to_string().contains("a.ckprofile is damaged"), "{error:#}");
}
