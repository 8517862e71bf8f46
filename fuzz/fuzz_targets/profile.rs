//! Opens a profile with valid checksums and compression around arbitrary contents.
//!
//! The input is the first table's index, then the JSON index, the names and the tables, separated by `SEPARATOR`.
//! Each input is assembled in both formats. In the JSON index, `TABLES` stands for format 1's table locations.
#![no_main]

use ck_build_profile::profile::{Profile, Tables};
use xxhash_rust::xxh3::xxh3_64;

const SEPARATOR: u8 = 0xfe;
const HEADER_BYTES: usize = 16;
const TABLE_COUNT: usize = 13;
const TABLE_NAMES: &str = "families calls call_paths templates instances headers includes phases \
    backend_passes tools functions outline long_names";

/// Appends `contents` to `file` as a zstd frame, and returns the frame's offset.
fn append_frame(file: &mut Vec<u8>, contents: &[u8]) -> usize {
    let offset = file.len();
    file.extend(zstd::bulk::compress(contents, -5).unwrap());
    offset
}

fn assemble_profile(input: &[u8], version: u32) -> Option<Vec<u8>> {
    let (&first_table_index, remainder) = input.split_first()?;
    let mut sections = remainder.split(|&byte| byte == SEPARATOR);
    let (index, names) = (String::from_utf8_lossy(sections.next()?), sections.next()?);
    let mut file = [&b"CK-PROFILE\r\n"[..], &version.to_le_bytes()].concat();
    let (mut blocks, mut row_counts) = ([[0; 2]; TABLE_COUNT], [0; TABLE_COUNT]);
    let (mut table_names, mut entries) = (Vec::new(), Vec::new());
    for (table_index, rows) in (usize::from(first_table_index)..).zip(sections).take(TABLE_COUNT) {
        let (table_index, offset) = (table_index % TABLE_COUNT, append_frame(&mut file, rows));
        let (frame, row_count) = (&file[offset..], u32::from(rows.first().copied().unwrap_or(0)));
        (blocks[table_index], row_counts[table_index]) = ([offset, frame.len()], row_count);
        table_names.push(TABLE_NAMES.split(' ').nth(table_index)?);
        entries.push(Some((row_count, frame.len() as u64, xxh3_64(frame).to_le_bytes())));
    }
    let mut offsets = vec![append_frame(&mut file, names)];
    let (locations, checksum_start) = if version == 1 {
        (format!(r#""tables":{blocks:?},"lengths":{row_counts:?}"#), HEADER_BYTES)
    } else {
        offsets.push(append_frame(&mut file, &postcard::to_vec(&(table_names, entries)).unwrap()));
        (r#""usage":null"#.to_owned(), offsets[0])
    };
    offsets.push(append_frame(&mut file, index.replace("TABLES", &locations).as_bytes()));
    file.extend(offsets.into_iter().flat_map(|offset| (offset as u64).to_le_bytes()));
    file.extend(xxh3_64(&[&file[..HEADER_BYTES], &file[checksum_start..]].concat()).to_le_bytes());
    Some(file)
}

fn follow_every_index(profile: &Profile) {
    profile.compute_totals();
    let _ = (
        profile.sum_family_costs(),
        profile.sum_header_costs(),
        profile.sum_phase_costs(),
        profile.sum_backend_pass_costs(),
    );
    for (unit, pass) in profile.iter_passes() {
        unit.compute_traced_us();
        let Ok(tables) = Tables::load(profile, pass) else { continue };
        for row in &tables.instances {
            let _ = (&tables.long_names[row.name as usize], &tables.templates[row.template as usize]);
            profile.get_name(row.family);
        }
        for row in &tables.functions {
            let _ = &tables.long_names[row.symbol as usize];
        }
        assert!(tables.call_paths.iter().zip(0..).all(|(row, row_index)| row.parent < Some(row_index)));
    }
    if let Some(timeline) = &profile.timeline {
        let _ = (
            timeline.compute_wall_us(),
            timeline.assign_job_slots(),
            timeline.find_critical_path(),
            timeline.find_idle_tail(),
        );
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    for version in [1, 2] {
        std::fs::write(&file, assemble_profile(input, version).as_deref().unwrap_or(input)).unwrap();
        if let Ok(profile) = Profile::open(file.path()) {
            follow_every_index(&profile);
        }
    }
});
