//! Checks that `format.js` and the Rust code format numbers identically.

use super::browser::Browser;
use crate::support::synthetic_build;
use ck_build_analysis::testing::{format_bytes, format_count, format_duration};

const FORMAT_SCRIPT: &str = include_str!("../../../src/report/html/page/format.js");
const MIB: u64 = 1 << 20;

/// The values on both sides of each threshold, and exact ties, which round to an even digit.
const DURATION_CASES: &[(u64, &str)] = &[
    (0, "0 µs"),
    (999, "999 µs"),
    (1_000, "1.0 ms"),
    (1_150, "1.1 ms"),
    (1_250, "1.2 ms"),
    (1_750, "1.8 ms"),
    (999_949, "999.9 ms"),
    (999_950, "1.00 s"),
    (1_125_000, "1.12 s"),
    (9_994_999, "9.99 s"),
    (9_995_000, "10.0 s"),
    (12_250_000, "12.2 s"),
    (179_999_999, "180.0 s"),
    (180_000_000, "3 min 00 s"),
    (180_500_000, "3 min 01 s"),
    (3_599_499_999, "59 min 59 s"),
    (3_599_500_000, "1 h 00 min"),
    (12_059_000_000, "3 h 20 min"),
];
const BYTE_CASES: &[(u64, &str)] = &[
    (0, "0 KiB"),
    (1, "1 KiB"),
    (MIB - 1, "1024 KiB"),
    (MIB, "1 MiB"),
    (5 * MIB / 2, "2 MiB"),
    (7 * MIB / 2, "4 MiB"),
    (1024 * MIB - 1, "1024 MiB"),
    (1024 * MIB, "1.0 GiB"),
    (1280 * MIB, "1.2 GiB"),
];
const COUNT_CASES: &[(u64, &str)] = &[(0, "0"), (999, "999"), (1_000, "1,000"), (1_234_567, "1,234,567")];

#[test]
fn script_and_rust_format_numbers_identically() {
    let sandbox = synthetic_build::create_traces();
    sandbox.run_cli(&["analyze", "traces", "--html", "r.html"]).assert_success();
    let Some(mut page) = Browser::open(&sandbox.get_path("r.html")) else { return };
    page.evaluate_script(&FORMAT_SCRIPT.replace("export ", ""));
    for (script_function, rust_function, cases) in [
        ("formatDuration", format_duration as fn(u64) -> String, DURATION_CASES),
        ("formatBytes", format_bytes, BYTE_CASES),
        ("formatCount", format_count, COUNT_CASES),
    ] {
        for &(value, expected) in cases {
            assert_eq!(rust_function(value), expected, "Rust's equivalent of {script_function}({value})");
            let call = format!("{script_function}({value})");
            assert_eq!(page.evaluate_script(&call), expected, "{call}");
        }
    }
}
