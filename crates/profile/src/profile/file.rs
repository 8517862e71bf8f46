//! Reads and writes profile files. `docs/file-formats.md` specifies the layout.
//!
//! A file is a header, the tables of every pass, the derived tables, the names, the table directory, the index and a trailer. The
//! trailer's checksum covers everything but the tables, whose checksums are in the table directory.
//! Format 1 has no table directory, and its one checksum covers the whole file.

use super::derived::encode_derived_tables;
use super::link::Link;
use super::model::Profile;
use super::names::Names;
use super::store::{Block, Store, compress_block};
use super::table_directory::{TableEntry, assign_blocks, encode_directory};
use super::tables::TABLE_COUNT;
use crate::trace::MAX_TRACE_US;
use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::{Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

pub const EXTENSION: &str = "ckprofile";
const MAGIC: &[u8; 12] = b"CK-PROFILE\r\n";
const FORMAT_VERSION: u32 = 2;
const HEADER_BYTES: u64 = 16;
const CHECKSUM_BYTES: u64 = 8;
const CHECKSUM_BUFFER_BYTES: usize = 128 << 10;

/// Whether `path` is a file with a profile's extension or magic bytes. The file may be damaged.
pub fn is_profile(path: &Path) -> bool {
    let mut magic = [0; MAGIC.len()];
    let mut has_magic = || File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *MAGIC;
    path.is_file() && (path.extension().is_some_and(|extension| extension == EXTENSION) || has_magic())
}

/// The byte ranges of a file's sections, and the checksum, as the trailer gives them.
struct Layout {
    names: Range<u64>,
    /// `None` in format 1.
    table_directory: Option<Range<u64>>,
    index: Range<u64>,
    /// The byte ranges that `checksum` covers.
    checksum_ranges: [Range<u64>; 2],
    checksum: u64,
}

impl Layout {
    fn read(store: &Store, version: u32) -> Result<Self> {
        ensure!(version > 0, "the header has format version 0");
        let has_directory = version > 1;
        let mut fields = vec![[0; 8]; if has_directory { 4 } else { 3 }];
        let (file_bytes, trailer_bytes) = (store.get_byte_count(), fields.as_flattened().len() as u64);
        ensure!(file_bytes >= HEADER_BYTES + trailer_bytes, "the file is truncated");
        let trailer_offset = file_bytes - trailer_bytes;
        store.file().read_exact_at(fields.as_flattened_mut(), trailer_offset)?;
        let fields: Vec<u64> = fields.into_iter().map(u64::from_le_bytes).collect();
        let (&checksum, offsets) = fields.split_last().expect("the trailer has fields");
        ensure!(
            [&[HEADER_BYTES], offsets, &[trailer_offset]].concat().is_sorted(),
            "the file is truncated, or its trailer has invalid offsets"
        );
        let checksum_start = if has_directory { offsets[0] } else { HEADER_BYTES };
        Ok(Self {
            names: offsets[0]..offsets[1],
            table_directory: has_directory.then(|| offsets[1]..offsets[2]),
            index: offsets[offsets.len() - 1]..trailer_offset,
            checksum_ranges: [0..HEADER_BYTES, checksum_start..file_bytes - CHECKSUM_BYTES],
            checksum,
        })
    }

    fn verify_checksum(&self, file: &File) -> Result<()> {
        let mut hasher = Xxh3Default::new();
        let mut buffer = vec![0; CHECKSUM_BUFFER_BYTES];
        for range in &self.checksum_ranges {
            for offset in range.clone().step_by(CHECKSUM_BUFFER_BYTES) {
                let chunk = &mut buffer[..(range.end - offset).min(CHECKSUM_BUFFER_BYTES as u64) as usize];
                file.read_exact_at(chunk, offset)?;
                hasher.update(chunk);
            }
        }
        ensure!(hasher.digest() == self.checksum, "the file does not match its checksum");
        Ok(())
    }
}

impl Profile {
    /// Writes the profile in the current format. Fails if a table is damaged, so that damaged data never gets a new
    /// checksum.
    pub fn write_to(&self, output: &mut dyn Write) -> Result<()> {
        let header = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat();
        output.write_all(&header)?;
        let (mut entries, mut offset) = (vec![[None; TABLE_COUNT]; self.iter_passes().count()], HEADER_BYTES);
        for ((_, pass), entries) in self.iter_passes().zip(&mut entries) {
            for ((&block, &row_count), entry) in pass.blocks.iter().zip(&pass.row_counts).zip(entries) {
                let Some(store) = self.store.as_ref().filter(|_| block.byte_count > 0) else {
                    ensure!(row_count == 0, "cannot save a profile that has a table of {row_count} rows without data");
                    continue;
                };
                let frame = store.read_compressed(block).with_context(|| store.describe_corruption())?;
                output.write_all(&frame)?;
                offset += block.byte_count;
                let checksum = block.checksum.unwrap_or_else(|| xxh3_64(&frame)).to_le_bytes();
                *entry = Some(TableEntry { row_count, byte_count: block.byte_count, checksum });
            }
        }
        let mut derived_entries = Vec::new();
        encode_derived_tables(self, |name, bytes| {
            let frame = compress_block(bytes)?;
            output.write_all(&frame)?;
            let (byte_count, checksum) = (frame.len() as u64, xxh3_64(&frame).to_le_bytes());
            offset += byte_count;
            derived_entries.push((name, TableEntry { row_count: 1, byte_count, checksum }));
            Ok(())
        })?;
        let mut hasher = Xxh3Default::new();
        hasher.update(&header);
        let mut write_hashed = |bytes: &[u8]| {
            hasher.update(bytes);
            output.write_all(bytes)
        };
        let sections = [
            compress_block(&postcard::to_vec(&self.names.to_stored())?)?,
            compress_block(&encode_directory(&entries, &derived_entries)?)?,
            compress_block(&serde_json::to_vec(self)?)?,
        ];
        let mut trailer = Vec::new();
        for section in sections {
            write_hashed(&section)?;
            trailer.extend(offset.to_le_bytes());
            offset += section.len() as u64;
        }
        write_hashed(&trailer)?;
        Ok(output.write_all(&hasher.digest().to_le_bytes())?)
    }

    /// Opens the profile at `path` and verifies everything but its tables. Each table is verified when it is loaded.
    pub fn open(path: &Path) -> Result<Self> {
        let display_path = path.display();
        let mut file = fs_err::File::open(path)?.into_file();
        let mut header = [0; HEADER_BYTES as usize];
        if file.read_exact(&mut header).is_err() || !header.starts_with(MAGIC) {
            bail!("{display_path} is not a profile, or its header is damaged; name a file that --save wrote");
        }
        let version = u32::from_le_bytes(*header.last_chunk().expect("the header ends with the version"));
        if version > FORMAT_VERSION {
            bail!(
                "{display_path} is a profile of format {version}, and this release reads up to format \
                 {FORMAT_VERSION}; upgrade ck-build-analysis"
            );
        }
        let mut store = Store::from_file(file, path)?;
        let profile = Self::read_metadata(&mut store, version).with_context(|| store.describe_corruption())?;
        Ok(Self { store: Some(Arc::new(store)), ..profile })
    }

    /// Like [`Self::open`], but also verifies every table. Use it where a damaged file is skipped or regenerated.
    pub fn open_verified(path: &Path) -> Result<Self> {
        let profile = Self::open(path)?;
        let store = profile.store.as_ref().expect("`open` sets the store");
        let derived_blocks = store.derived.blocks.iter().map(|&(_, block)| block);
        let blocks = profile.iter_passes().flat_map(|(_, pass)| pass.blocks).chain(derived_blocks);
        for block in blocks.filter(|block| block.checksum.is_some()) {
            store.read_compressed(block).with_context(|| store.describe_corruption())?;
        }
        Ok(profile)
    }

    /// Reads the names, the table directory and the index.
    fn read_metadata(store: &mut Store, version: u32) -> Result<Self> {
        let layout = Layout::read(store, version)?;
        let read_section = |range: &Range<u64>| {
            store.read_decompressed(Block { offset: range.start, byte_count: range.end - range.start, checksum: None })
        };
        let verify_and_read_binary_sections = || {
            layout.verify_checksum(store.file())?;
            let names = Names::from_stored(postcard::from_bytes(&read_section(&layout.names)?)?);
            let directory = layout.table_directory.as_ref().map(read_section).transpose()?;
            anyhow::Ok((names.context("the name table is malformed")?, directory))
        };
        let read_index = || anyhow::Ok(serde_json::from_slice::<Self>(&read_section(&layout.index)?)?);
        let (binary_sections, index) = rayon::join(verify_and_read_binary_sections, read_index);
        let (names, directory) = binary_sections?;
        let mut profile = Self { names: Arc::new(names), ..index? };
        if let Some(directory) = directory {
            store.derived = assign_blocks(&directory, &mut profile.units, HEADER_BYTES..layout.names.start)?;
        }
        if let Some(timeline) = profile.timeline.as_ref().filter(|_| profile.links.is_empty()) {
            profile.links = timeline.list_links();
        }
        ensure!(profile.is_index_valid(), "the index has values that are out of range");
        Ok(profile)
    }

    /// Whether the metrics can be summed without overflow and each step's dependencies exist. A matching checksum does
    /// not imply this, because another program may have written the file.
    fn is_index_valid(&self) -> bool {
        let steps = self.timeline.as_ref().map_or(&[][..], |timeline| &timeline.steps);
        let pass_values = self.iter_passes().flat_map(|(_, pass)| {
            let metrics = &pass.metrics;
            [
                metrics.compile_us,
                metrics.frontend_us,
                metrics.backend_us,
                metrics.template_us,
                metrics.header_us,
                metrics.overlap_us,
                metrics.function_us,
                metrics.debug_info_us.unwrap_or(0),
                metrics.span_count,
                metrics.instantiation_count,
                metrics.header_count,
                metrics.function_count,
            ]
        });
        let unit_values = self.units.iter().filter_map(|unit| unit.wall_us);
        pass_values
            .chain(unit_values)
            .chain(self.links.iter().flat_map(Link::iter_times))
            .all(|value| value <= MAX_TRACE_US)
            && (self.include_edges.iter().flat_map(|edge| edge.includer.into_iter().chain([edge.header])))
                .all(|name| name.index() < self.names.len())
            && steps.iter().flat_map(|step| &step.dependencies).all(|&dependency| (dependency as usize) < steps.len())
    }
}
