//! Parses arbitrary bytes as a message of `record`'s supervisor, and as the command line of an intercepted program.
#![no_main]

use ck_build_analysis::testing::classify_invocation;
use ck_build_supervisor::protocol::{Instruction, Invocation, Report};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Every response file holds the input, so it can name itself. A short input keeps each run fast.
    let read_response_file = |_: &str| (bytes.len() < 16).then(|| String::from_utf8_lossy(bytes).into_owned());
    let _ = Instruction::read_from(bytes);
    if let Ok(report) = Report::read_from(bytes) {
        let mut encoded = Vec::new();
        report.write_to(&mut encoded).unwrap();
        assert_eq!(Report::read_from(&encoded[..]).unwrap(), report);
        if let Report::Exec(invocation) = report {
            classify_invocation(&invocation, &read_response_file);
        }
    }
    let arguments: Vec<OsString> =
        bytes.split(|&byte| byte == b' ').map(|text| OsStr::from_bytes(text).into()).collect();
    let invocation = Invocation {
        directory: "/project".into(),
        program: arguments[0].clone(),
        driver_arguments: arguments[1..].to_vec(),
        arguments,
        ..Invocation::default()
    };
    classify_invocation(&invocation, &read_response_file);
});
