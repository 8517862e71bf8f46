//! Bounds-checked reads of little-endian fields.

use anyhow::{Context, Result};

pub(super) fn get_range(data: &[u8], offset: u64, byte_count: u64) -> Result<&[u8]> {
    let range = data.get(offset as usize..).and_then(|rest| rest.get(..byte_count as usize));
    range.with_context(|| format!("{byte_count} bytes at offset {offset} exceed the {} bytes present", data.len()))
}

/// Reads an unsigned integer of `BYTE_COUNT` bytes, at most 8.
pub(super) fn read_integer<const BYTE_COUNT: usize>(data: &[u8], offset: u64) -> Result<u64> {
    let mut bytes = [0; 8];
    bytes[..BYTE_COUNT].copy_from_slice(get_range(data, offset, BYTE_COUNT as u64)?);
    Ok(u64::from_le_bytes(bytes))
}

pub(super) fn read_c_string(data: &[u8], offset: u64) -> Result<&str> {
    let rest = data.get(offset as usize..).context("a string starts beyond the end of the data")?;
    Ok(std::ffi::CStr::from_bytes_until_nul(rest)?.to_str()?)
}
