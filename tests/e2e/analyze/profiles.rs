//! Saved profiles: both file formats, and the detection of damage.

use super::{analyze_path, create_sample_trace, get_costs, get_totals, remove_provenance};
use crate::support::{Sandbox, save_profile};
use ck_build_profile::profile::{Profile, Tables};
use serde_json::json;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const HEADER_BYTES: usize = 16;

fn save_sample_profile(sandbox: &Sandbox) -> Vec<u8> {
    sandbox
        .write_file("traces/a.json", create_sample_trace())
        .write_file("traces/cut.json", &create_sample_trace()[..90]);
    sandbox.run_cli(&["analyze", "traces", "--save", "a.ckprofile"]).assert_success();
    std::fs::read(sandbox.get_path("a.ckprofile")).unwrap()
}

#[test]
fn saved_profile_gives_the_same_report_as_its_traces() {
    let sandbox = Sandbox::new();
    save_sample_profile(&sandbox);
    let expected = remove_provenance(analyze_path(&sandbox, "traces"));
    std::fs::remove_dir_all(sandbox.get_path("traces")).unwrap();
    assert_eq!(remove_provenance(analyze_path(&sandbox, "a.ckprofile")), expected);
    sandbox.run_cli(&["analyze", "a.ckprofile", "--save", "any name"]).assert_success();
    assert_eq!(remove_provenance(analyze_path(&sandbox, "any name")), expected);
}

#[test]
fn newer_format_is_rejected() {
    let sandbox = Sandbox::new();
    let mut bytes = save_sample_profile(&sandbox);
    bytes[12] = 99;
    sandbox
        .write_file("a.ckprofile", bytes)
        .run_cli(&["analyze", "a.ckprofile"])
        .assert_exit_code(1)
        .assert_stderr_contains("format 99")
        .assert_stderr_contains("upgrade");
}

/// Calls `check` with each byte offset of the file `path`, while one bit at that offset is flipped.
fn flip_each_byte(path: &Path, mut check: impl FnMut(usize)) {
    let file = File::options().write(true).open(path).unwrap();
    for (offset, byte) in std::fs::read(path).unwrap().into_iter().enumerate() {
        file.write_all_at(&[byte ^ (1 << (offset % 8))], offset as u64).unwrap();
        check(offset);
        file.write_all_at(&[byte], offset as u64).unwrap();
    }
}

#[track_caller]
fn assert_error_names_file<T>(result: anyhow::Result<T>, path: &Path, offset: usize) {
    let error = result.err().unwrap_or_else(|| panic!("the damage at byte {offset} was not detected"));
    assert!(error.to_string().contains(path.to_str().unwrap()), "byte {offset}: {error:#}");
}

fn load_all_tables(profile: &Profile) -> anyhow::Result<Vec<Tables>> {
    profile.iter_passes().map(|(_, pass)| Tables::load(profile, pass)).collect()
}

#[test]
fn every_flipped_byte_is_detected_on_load_and_on_save() {
    let sandbox = Sandbox::new();
    save_sample_profile(&sandbox);
    let path = sandbox.get_path("a.ckprofile");
    flip_each_byte(&path, |offset| {
        assert_error_names_file(Profile::open_verified(&path), &path, offset);
        assert_error_names_file(Profile::open(&path).and_then(|profile| load_all_tables(&profile)), &path, offset);
        let save_result = Profile::open(&path).and_then(|profile| profile.write_to(&mut std::io::sink()));
        assert_error_names_file(save_result, &path, offset);
    });
}

#[test]
fn every_flipped_byte_of_format_1_is_detected_on_open() {
    let sandbox = Sandbox::new();
    let bytes = std::fs::read(format!("{FIXTURES}/profile-format-1/baseline.ckprofile")).unwrap();
    let path = sandbox.write_file("a.ckprofile", bytes).get_path("a.ckprofile");
    flip_each_byte(&path, |offset| assert_error_names_file(Profile::open(&path), &path, offset));
}

#[test]
fn every_truncation_is_detected_on_open() {
    let sandbox = Sandbox::new();
    let bytes = save_sample_profile(&sandbox);
    let path = sandbox.get_path("b.ckprofile");
    for length in 0..bytes.len() {
        sandbox.write_file("b.ckprofile", &bytes[..length]);
        assert_error_names_file(Profile::open(&path), &path, length);
    }
    sandbox.run_cli(&["analyze", "b.ckprofile"]).assert_exit_code(1).assert_stderr_contains("b.ckprofile is damaged");
}

#[test]
fn corrupt_table_fails_only_the_commands_that_read_it() {
    let sandbox = Sandbox::new();
    let mut bytes = save_sample_profile(&sandbox);
    // The first table is `families`.
    bytes[HEADER_BYTES] ^= 1;
    sandbox.write_file("b.ckprofile", bytes);
    let export_headers = |path| sandbox.run_cli(&["export", "csv", path, "--table", "headers", "-o", "-"]);
    assert_eq!(export_headers("b.ckprofile").assert_success().stdout, export_headers("a.ckprofile").stdout);
    for arguments in [
        &["analyze", "b.ckprofile"][..],
        &["analyze", "b.ckprofile", "--save", "copy"],
        &["merge", "b.ckprofile", "--save", "copy"],
    ] {
        sandbox.run_cli(arguments).assert_exit_code(1).assert_stderr_contains("b.ckprofile is damaged");
        assert!(!sandbox.get_path("copy").exists());
    }
}

/// A table's name, row count and zstd frame.
type StoredTable = (String, u32, Vec<u8>);

/// Returns the format 2 file `bytes`, which has one pass, after `edit` has changed its tables.
/// The layout follows `docs/file-formats.md`, and shares no code with the program.
fn edit_tables(bytes: &[u8], edit: impl FnOnce(&mut Vec<StoredTable>)) -> Vec<u8> {
    type TableDirectory = (Vec<String>, Vec<Option<(u32, usize, [u8; 8])>>);
    let (body, trailer) = bytes.split_at(bytes.len() - 32);
    let [names_offset, directory_offset, index_offset] =
        std::array::from_fn(|index| u64::from_le_bytes(trailer.as_chunks().0[index]) as usize);
    let (names, entries): TableDirectory =
        postcard::from_bytes(&zstd::decode_all(&body[directory_offset..index_offset]).unwrap()).unwrap();
    let mut frames = &body[HEADER_BYTES..];
    let read_table = |(name, entry): (String, Option<(u32, usize, _)>)| {
        entry.map(|(row_count, byte_count, _)| (name, row_count, frames.split_off(..byte_count).unwrap().to_vec()))
    };
    let mut tables = names.into_iter().zip(entries).filter_map(read_table).collect();
    edit(&mut tables);

    let (mut file, mut directory) = (body[..HEADER_BYTES].to_vec(), TableDirectory::default());
    for (name, row_count, frame) in tables {
        directory.0.push(name);
        directory.1.push(Some((row_count, frame.len(), xxh3_64(&frame).to_le_bytes())));
        file.extend(frame);
    }
    let directory = zstd::bulk::compress(&postcard::to_vec(&directory).unwrap(), 1).unwrap();
    let offsets = [&body[names_offset..directory_offset], &directory, &body[index_offset..]].map(|section| {
        file.extend(section);
        file.len() - section.len()
    });
    file.extend(offsets.iter().flat_map(|&offset| (offset as u64).to_le_bytes()));
    file.extend(xxh3_64(&[&file[..HEADER_BYTES], &file[offsets[0]..]].concat()).to_le_bytes());
    file
}

#[test]
fn tables_are_identified_by_name() {
    let sandbox = Sandbox::new();
    let bytes = save_sample_profile(&sandbox);
    let load_file = |bytes: &[u8]| {
        let path = sandbox.write_file("b.ckprofile", bytes).get_path("b.ckprofile");
        Profile::open_verified(&path).and_then(|profile| load_all_tables(&profile))
    };
    let mut expected = load_file(&bytes).unwrap();
    let with_extra_table = edit_tables(&bytes, |tables| {
        tables.reverse();
        tables.insert(1, ("future_table".into(), 3, b"rows of a later release".into()));
    });
    assert_eq!(load_file(&with_extra_table).unwrap(), expected);
    sandbox.run_cli(&["analyze", "b.ckprofile", "--save", "copy"]).assert_success();
    assert_eq!(
        remove_provenance(analyze_path(&sandbox, "copy")),
        remove_provenance(analyze_path(&sandbox, "a.ckprofile"))
    );

    let without_includes = edit_tables(&bytes, |tables| tables.retain(|(name, ..)| name != "includes"));
    assert!(!std::mem::take(&mut expected[0].includes).is_empty());
    assert_eq!(load_file(&without_includes).unwrap(), expected);

    let with_duplicate = edit_tables(&bytes, |tables| tables.push(tables[0].clone()));
    assert!(format!("{:#}", load_file(&with_duplicate).unwrap_err()).contains("`families` twice"));
}

#[test]
fn converting_format_1_preserves_every_table() {
    let sandbox = Sandbox::new();
    for name in ["baseline", "current", "demo"] {
        let original = Profile::open(format!("{FIXTURES}/profile-format-1/{name}.ckprofile").as_ref()).unwrap();
        save_profile(&original, &sandbox.get_path(name));
        let converted = Profile::open_verified(&sandbox.get_path(name)).unwrap();
        assert_eq!(load_all_tables(&converted).unwrap(), load_all_tables(&original).unwrap());
        assert_eq!(serde_json::to_value(&converted).unwrap(), serde_json::to_value(&original).unwrap());
        assert!(converted.names().iter().eq(original.names().iter()));
    }
}

/// Never regenerate the fixture: it represents the files that users have stored.
#[test]
fn format_2_still_opens() {
    let sandbox = Sandbox::new();
    let path = format!("{FIXTURES}/profile-format-2/clang-19.ckprofile");
    let stored = analyze_path(&sandbox, &path);
    let expected = analyze_path(&sandbox, &format!("{FIXTURES}/traces/compilers/clang-19.json.zst"));
    assert_eq!(get_totals(&stored), get_totals(&expected));
    for table in ["families", "headers", "phases"] {
        assert_eq!(get_costs(&stored[table]), get_costs(&expected[table]), "{table}");
    }
    let tables = load_all_tables(&Profile::open(path.as_ref()).unwrap()).unwrap();
    assert!(!tables[0].instances.is_empty() && !tables[0].functions.is_empty());
}

/// The fixture is a run of `examples/demo`. Never regenerate it: it represents the files that users have stored.
#[test]
fn format_1_still_opens() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/profile-format-1/demo.ckprofile");
    let report = analyze_path(&Sandbox::new(), path);
    assert_eq!(get_totals(&report), [3, 7_625_065, 7_226_437, 253_243, 5_765_923, 7350]);
    assert_eq!(get_costs(&report["families"])["tile::Insert"], json!([5913, 4_169_582, 4_929_638]));
    let profile = Profile::open(path.as_ref()).unwrap();
    assert_eq!(profile.provenance.granularity_us, Some(100));
    assert_eq!(profile.timeline.as_ref().unwrap().steps.len(), 5);
    for (unit, pass) in profile.iter_passes() {
        assert!(unit.wall_us.is_some() && unit.command.contains(&"-c".to_owned()));
        let tables = Tables::load(&profile, pass).unwrap();
        assert_eq!(tables.templates.iter().map(|row| row.cost.self_us).sum::<u64>(), pass.metrics.template_us);
        assert_eq!(tables.phases.iter().map(|row| row.cost.self_us).sum::<u64>(), pass.metrics.compile_us);
    }
}
