//! Compressed, checksummed blocks in a file, which many threads write and read concurrently.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use xxhash_rust::xxh3::xxh3_64;
use zstd::bulk::{Compressor, Decompressor};

/// Limits the allocation that a corrupt frame header can cause. Real blocks are far smaller.
const MAX_BLOCK_BYTES: u64 = 2 << 30;
/// Negative zstd levels build no Huffman tables, which take most of the compression time of a small block.
const COMPRESSION_LEVEL: i32 = -1;

thread_local! {
    // Creating a zstd context takes longer than compressing a small block.
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::new(COMPRESSION_LEVEL).expect("COMPRESSION_LEVEL is valid"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// The location of one zstd frame. It deserializes from format 1's `[offset, byte_count]`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) struct Block {
    pub offset: u64,
    /// 0 for an empty table.
    pub byte_count: u64,
    /// The XXH3 hash of the frame. `None` if the checksum in the file's trailer covers the frame.
    #[serde(skip)]
    pub checksum: Option<u64>,
}

pub(super) struct Store {
    file: File,
    /// The profile's path, for error messages. `None` for a temporary file.
    path: Option<PathBuf>,
    byte_count: AtomicU64,
    pub derived: DerivedBlocks,
}

/// The derived tables of a file, and the units and passes that they were computed from.
#[derive(Default)]
pub(super) struct DerivedBlocks {
    pub blocks: Vec<(String, Block)>,
    pub unit_count: usize,
    /// The offset of each pass's first table.
    pub pass_offsets: Vec<u64>,
}

impl DerivedBlocks {
    /// Returns the index in the file of the pass that has a non-empty table at `offset`.
    pub fn find_pass(&self, offset: u64) -> Option<usize> {
        self.pass_offsets.partition_point(|&pass_offset| pass_offset <= offset).checked_sub(1)
    }
}

pub(super) fn compress_block(bytes: &[u8]) -> Result<Vec<u8>> {
    Ok(COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(bytes))?)
}

/// Returns the frame of a table, which is empty for an empty table.
pub(super) fn compress_rows<T: Serialize>(rows: &[T]) -> Result<Vec<u8>> {
    if rows.is_empty() { Ok(Vec::new()) } else { compress_block(&postcard::to_vec(rows)?) }
}

impl Store {
    pub fn from_temporary_file(file: File) -> Self {
        Self { file, path: None, byte_count: 0.into(), derived: DerivedBlocks::default() }
    }

    pub fn from_file(file: File, path: &Path) -> Result<Self> {
        let byte_count = file.metadata()?.len().into();
        Ok(Self { file, path: Some(path.to_owned()), byte_count, derived: DerivedBlocks::default() })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn get_byte_count(&self) -> u64 {
        self.byte_count.load(Ordering::Relaxed)
    }

    /// Returns the context for an error in the file's contents, which names the file.
    pub fn describe_corruption(&self) -> String {
        match &self.path {
            Some(path) => {
                format!("the profile {} is damaged; restore it from a copy, or profile the build again", path.display())
            }
            None => "cannot read back the profile's temporary file; set TMPDIR to another directory".to_owned(),
        }
    }

    /// Appends `frames` in one write, because the kernel serializes the writes to a file.
    pub fn append_frames<const N: usize>(&self, frames: [Vec<u8>; N]) -> Result<[Block; N]> {
        let bytes = frames.concat();
        let mut offset = self.byte_count.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        (self.file.write_all_at(&bytes, offset))
            .context("cannot write the profile's temporary file; free some disk space, or set TMPDIR")?;
        Ok(frames.map(|frame| match frame.len() as u64 {
            0 => Block::default(),
            byte_count => {
                offset += byte_count;
                Block { offset: offset - byte_count, byte_count, checksum: Some(xxh3_64(&frame)) }
            }
        }))
    }

    /// Returns the frame at `block`. Fails if the frame does not match `block.checksum`.
    pub fn read_compressed(&self, block: Block) -> Result<Vec<u8>> {
        let Block { offset, byte_count, checksum } = block;
        ensure!(offset.saturating_add(byte_count) <= self.get_byte_count(), "a block lies outside the file");
        let mut frame = vec![0; byte_count as usize];
        self.file.read_exact_at(&mut frame, offset)?;
        ensure!(
            checksum.is_none_or(|expected| xxh3_64(&frame) == expected),
            "the table at byte {offset} does not match its checksum"
        );
        Ok(frame)
    }

    /// Returns the contents of the derived table `name`, or `None` if the file lacks it.
    pub fn read_derived(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let block = self.derived.blocks.iter().find(|(stored_name, _)| stored_name == name);
        block.map(|&(_, block)| self.read_decompressed(block)).transpose().with_context(|| self.describe_corruption())
    }

    /// Asks the kernel to read `block` in the background.
    pub fn prefetch_block(&self, Block { offset, byte_count, .. }: Block) {
        if byte_count > 0 && self.path.is_some() {
            // SAFETY: the call is only a hint about an open file.
            unsafe {
                libc::posix_fadvise(self.file.as_raw_fd(), offset as _, byte_count as _, libc::POSIX_FADV_WILLNEED)
            };
        }
    }

    pub fn read_decompressed(&self, block: Block) -> Result<Vec<u8>> {
        let frame = self.read_compressed(block)?;
        let size = zstd::zstd_safe::get_frame_content_size(&frame).ok().flatten();
        let size = size.filter(|&size| size <= MAX_BLOCK_BYTES).context("a block has no valid size")?;
        Ok(DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(&frame, size as usize))?)
    }
}
