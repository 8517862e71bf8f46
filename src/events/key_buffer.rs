//! Append-only storage for the text of keys, in memory up to a limit and in a temporary file beyond it.

use anyhow::{Context, Result};
use ck_build_profile::trace::{MAX_STORED_NAME_BYTES, truncate_name};
use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

/// The usual limit on the keys in memory. One compiler pass can contain 150 MB of keys.
pub(super) const MAX_MEMORY_BYTES: usize = 16 << 20;
/// Rows with equal times are ordered by key. If their keys exceed this in total, only prefixes are compared.
const MAX_SORTED_BYTES: usize = 128 << 20;
/// The keys in memory are in chunks, because growing one buffer would leave each smaller buffer resident.
const CHUNK_BYTES: usize = 256 << 10;
const WRITE_BYTES: usize = 256 << 10;
/// Set in the offset of a key that is not in `KeyBuffer::chunks`.
const SPILLED_FLAG: u64 = 1 << 63;

/// The location of a key in a [`KeyBuffer`]. It is packed, because there can be millions.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(4))]
pub(super) struct KeyLocation {
    offset: u64,
    length: u32,
}

impl KeyLocation {
    pub fn get_byte_count(self) -> usize {
        self.length as usize
    }
}

#[derive(Default)]
pub(super) struct KeyBuffer {
    /// The offset of a key in memory has the index of its chunk in the upper 32 bits.
    chunks: Vec<Vec<u8>>,
    memory_bytes: usize,
    /// The offsets of spilled keys refer to the concatenation of this file, which has `file_bytes`, and `unwritten`.
    file: Option<File>,
    file_bytes: u64,
    unwritten: Vec<u8>,
}

impl KeyBuffer {
    /// Stores `key`, truncated to [`MAX_STORED_NAME_BYTES`]. See [`Self::append_bytes`].
    pub fn append_key(&mut self, key: &str, max_memory_bytes: usize) -> Result<KeyLocation> {
        self.append_bytes(truncate_name(key, MAX_STORED_NAME_BYTES).as_bytes(), max_memory_bytes)
    }

    /// Stores `key` in memory if the keys there then have at most `max_memory_bytes`.
    pub fn append_bytes(&mut self, key: &[u8], max_memory_bytes: usize) -> Result<KeyLocation> {
        if self.unwritten.len() > WRITE_BYTES {
            let file = self.file.take().map_or_else(tempfile::tempfile, Ok);
            file.and_then(|file| self.file.insert(file).write_all(&self.unwritten))
                .context("cannot write a temporary file; free some disk space, or set TMPDIR")?;
            self.file_bytes += self.unwritten.len() as u64;
            self.unwritten.clear();
        }
        let (buffer, buffer_offset) = if self.memory_bytes + key.len() <= max_memory_bytes {
            self.memory_bytes += key.len();
            if self.chunks.last().is_none_or(|chunk| chunk.len() + key.len() > CHUNK_BYTES) {
                self.chunks.push(Vec::with_capacity(CHUNK_BYTES.max(key.len())));
            }
            let chunk_index = self.chunks.len() - 1;
            (&mut self.chunks[chunk_index], (chunk_index as u64) << 32)
        } else {
            (&mut self.unwritten, SPILLED_FLAG | self.file_bytes)
        };
        let offset = buffer_offset + buffer.len() as u64;
        buffer.extend_from_slice(key);
        Ok(KeyLocation { offset, length: key.len() as u32 })
    }

    /// Returns at most `max_bytes` of the key at `location`.
    #[inline]
    pub fn read_prefix(&self, location: KeyLocation, max_bytes: usize) -> Result<Cow<'_, [u8]>> {
        let (offset, length) = (location.offset & !SPILLED_FLAG, location.get_byte_count().min(max_bytes));
        Ok(match &self.file {
            _ if length == 0 => Cow::Borrowed(&[]),
            _ if location.offset == offset => {
                self.chunks[(offset >> 32) as usize][offset as u32 as usize..][..length].into()
            }
            Some(file) if offset < self.file_bytes => {
                let mut key = vec![0; length];
                file.read_exact_at(&mut key, offset).context("cannot read back a temporary file")?;
                key.into()
            }
            _ => self.unwritten[(offset - self.file_bytes) as usize..][..length].into(),
        })
    }

    #[inline]
    pub fn read_key(&self, location: KeyLocation) -> Result<Cow<'_, [u8]>> {
        self.read_prefix(location, usize::MAX)
    }
}

/// Returns the `max_bytes` for [`KeyBuffer::read_prefix`] with which keys of `byte_counts` fit in `MAX_SORTED_BYTES`.
pub(super) fn compute_prefix_limit(byte_counts: impl ExactSizeIterator<Item = usize>) -> usize {
    let key_count = byte_counts.len();
    if byte_counts.sum::<usize>() <= MAX_SORTED_BYTES { usize::MAX } else { MAX_SORTED_BYTES / key_count }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_back_from_memory_and_from_the_file() {
        let keys: Vec<String> = (0..300).map(|index| index.to_string().repeat(index * 7)).collect();
        let mut buffer = KeyBuffer::default();
        let append_key = |(index, key): (usize, &String)| buffer.append_key(key, index * 1500).unwrap();
        let locations: Vec<_> = keys.iter().enumerate().map(append_key).collect();
        assert!(buffer.chunks.len() > 1 && buffer.file_bytes > 0 && !buffer.unwritten.is_empty());
        for (key, location) in keys.iter().zip(locations) {
            assert_eq!(buffer.read_key(location).unwrap(), key.as_bytes());
            assert_eq!(buffer.read_prefix(location, 2).unwrap(), &key.as_bytes()[..key.len().min(2)]);
        }
    }
}
