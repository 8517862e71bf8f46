//! Unpacks the formats that hold one image per architecture: clang's offload bundles and offload binaries, and
//! NVIDIA's fat binaries.

use super::bytes::{get_range, read_c_string, read_integer};
use super::model::Image;
use anyhow::{Context, Result, bail, ensure};
use std::io::Read;

const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";
const OFFLOAD_BINARY_MAGIC: &[u8] = b"\x10\xFF\x10\xAD";
const FATBIN_MAGIC: &[u8] = b"\x50\xED\x55\xBA";
/// Limits the allocations that corrupt size fields can cause in one section.
const MAX_UNPACKED_BYTES: u64 = 1 << 30;

const FATBIN_ENTRY_BYTES: u64 = 64;
const FATBIN_FLAG_LZ4: u64 = 0x2000;
const FATBIN_FLAG_ZSTD: u64 = 0x8000;
const FATBIN_FLAG_ARCH_SPECIFIC: u64 = 0x10_0000;
const FATBIN_FLAG_FAMILY_SPECIFIC: u64 = 0x20_0000;

pub(super) fn is_container(data: &[u8]) -> bool {
    [BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC, OFFLOAD_BINARY_MAGIC, FATBIN_MAGIC]
        .iter()
        .any(|magic| data.starts_with(magic))
}

/// Returns the images of the containers in `data`. A partial link concatenates containers, with zero padding.
pub(super) fn unpack_containers(mut data: &[u8]) -> Result<Vec<Image>> {
    let mut unpacker = Unpacker::default();
    while let Some(start) = data.iter().position(|&byte| byte != 0) {
        data = &data[start..];
        let byte_count = match data {
            _ if data.starts_with(BUNDLE_MAGIC) => unpacker.unpack_bundle(data)?,
            _ if data.starts_with(COMPRESSED_BUNDLE_MAGIC) => unpacker.unpack_compressed_bundle(data)?,
            _ if data.starts_with(OFFLOAD_BINARY_MAGIC) => unpacker.unpack_offload_binary(data)?,
            _ if data.starts_with(FATBIN_MAGIC) => unpacker.unpack_fatbin(data)?,
            _ => bail!("unknown GPU code format that starts with \"{}\"", data[..data.len().min(8)].escape_ascii()),
        };
        data = data.get(byte_count.max(1) as usize..).context("a container is longer than its section")?;
    }
    Ok(unpacker.images)
}

/// Each `unpack_*` method adds the images of the container at the start of `data`, and returns the container's size.
#[derive(Default)]
struct Unpacker {
    images: Vec<Image>,
    unpacked_bytes: u64,
}

impl Unpacker {
    fn reserve_bytes(&mut self, byte_count: u64) -> Result<()> {
        self.unpacked_bytes = self.unpacked_bytes.saturating_add(byte_count);
        ensure!(self.unpacked_bytes <= MAX_UNPACKED_BYTES, "the GPU code exceeds {} MiB", MAX_UNPACKED_BYTES >> 20);
        Ok(())
    }

    fn copy_image(&mut self, arch: &str, bytes: &[u8]) -> Result<()> {
        self.reserve_bytes((arch.len() + bytes.len()) as u64)?;
        self.images.push(Image { arch: arch.to_owned(), bytes: bytes.to_vec() });
        Ok(())
    }

    fn decompress_stream(&mut self, decoder: impl Read, byte_count: u64) -> Result<Vec<u8>> {
        self.reserve_bytes(byte_count)?;
        let mut bytes = Vec::new();
        decoder.take(byte_count).read_to_end(&mut bytes).context("cannot decompress the GPU code")?;
        Ok(bytes)
    }

    fn unpack_bundle(&mut self, data: &[u8]) -> Result<u64> {
        let (mut offset, mut end) = (BUNDLE_MAGIC.len() as u64 + 8, 0);
        for _ in 0..read_integer::<8>(data, offset - 8)? {
            let (start, byte_count) = (read_integer::<8>(data, offset)?, read_integer::<8>(data, offset + 8)?);
            let id = str::from_utf8(get_range(data, offset + 24, read_integer::<8>(data, offset + 16)?)?)?;
            let bytes = get_range(data, start, byte_count)?;
            offset += 24 + id.len() as u64;
            end = end.max(start + byte_count);
            if !id.starts_with("host-") {
                self.copy_image(parse_bundle_arch(id), bytes)?;
            }
        }
        Ok(end.max(offset))
    }

    fn unpack_compressed_bundle(&mut self, data: &[u8]) -> Result<u64> {
        let (header_bytes, total_bytes, bundle_bytes) = match read_integer::<2>(data, 4)? {
            1 => (20, data.len() as u64, read_integer::<4>(data, 8)?),
            2 => (24, read_integer::<4>(data, 8)?, read_integer::<4>(data, 12)?),
            3 => (32, read_integer::<8>(data, 8)?, read_integer::<8>(data, 16)?),
            version => bail!("compressed offload bundles of version {version} are not supported"),
        };
        let payload = get_range(data, header_bytes, total_bytes.saturating_sub(header_bytes))?;
        let bundle = match read_integer::<2>(data, 6)? {
            0 => self.decompress_stream(flate2::read::ZlibDecoder::new(payload), bundle_bytes)?,
            1 => self.decompress_stream(create_zstd_decoder(payload)?, bundle_bytes)?,
            method => bail!("the compression method {method} of an offload bundle is not supported"),
        };
        ensure!(bundle.starts_with(BUNDLE_MAGIC), "a compressed offload bundle holds no offload bundle");
        self.unpack_bundle(&bundle)?;
        Ok(total_bytes)
    }

    fn unpack_offload_binary(&mut self, data: &[u8]) -> Result<u64> {
        let total_bytes = read_integer::<8>(data, 8)?;
        let entry = get_range(data, read_integer::<8>(data, 16)?, 40)?;
        let pair_bytes = read_integer::<8>(entry, 16)?.saturating_mul(16);
        let mut arch = "";
        for pair in get_range(data, read_integer::<8>(entry, 8)?, pair_bytes)?.as_chunks::<16>().0 {
            if get_range(data, read_integer::<8>(pair, 0)?, 5).is_ok_and(|key| key == b"arch\0") {
                arch = read_c_string(data, read_integer::<8>(pair, 8)?)?;
                break;
            }
        }
        self.copy_image(arch, get_range(data, read_integer::<8>(entry, 24)?, read_integer::<8>(entry, 32)?)?)?;
        Ok(total_bytes)
    }

    /// NVIDIA does not document this format. The offsets hold from CUDA 11 to 13.
    fn unpack_fatbin(&mut self, data: &[u8]) -> Result<u64> {
        let (header_bytes, entry_bytes) = (read_integer::<2>(data, 6)?, read_integer::<8>(data, 8)?);
        let mut entry = get_range(data, header_bytes, entry_bytes)?;
        while !entry.is_empty() {
            let payload_offset = read_integer::<4>(entry, 4)?;
            ensure!(
                payload_offset >= FATBIN_ENTRY_BYTES,
                "a fat binary's entry has a header of {payload_offset} bytes"
            );
            let payload = get_range(entry, payload_offset, read_integer::<8>(entry, 8)?)?;
            let (flags, image_bytes) = (read_integer::<8>(entry, 40)?, read_integer::<8>(entry, 56)?);
            let suffix = match () {
                () if flags & FATBIN_FLAG_ARCH_SPECIFIC != 0 => "a",
                () if flags & FATBIN_FLAG_FAMILY_SPECIFIC != 0 => "f",
                () => "",
            };
            let arch = format!("sm_{}{suffix}", read_integer::<4>(entry, 28)?);
            let get_compressed = || get_range(payload, 0, read_integer::<4>(entry, 16)?);
            const PTX_OR_CUBIN: std::ops::RangeInclusive<u64> = 1..=2;
            if !PTX_OR_CUBIN.contains(&read_integer::<2>(entry, 0)?) {
                // NVVM IR for link-time optimization is encoded, and names no kernel in a readable form.
            } else if flags & FATBIN_FLAG_ZSTD != 0 {
                let bytes = self.decompress_stream(create_zstd_decoder(get_compressed()?)?, image_bytes)?;
                self.images.push(Image { arch, bytes });
            } else if flags & FATBIN_FLAG_LZ4 != 0 {
                self.reserve_bytes(image_bytes)?;
                let bytes = lz4_flex::block::decompress(get_compressed()?, image_bytes as usize);
                self.images.push(Image { arch, bytes: bytes.context("cannot decompress the GPU code")? });
            } else {
                self.copy_image(&arch, payload)?;
            }
            entry = &entry[payload_offset as usize + payload.len()..];
        }
        Ok(header_bytes + entry_bytes)
    }
}

fn create_zstd_decoder(payload: &[u8]) -> Result<impl Read> {
    let mut decoder = zstd::Decoder::with_buffer(payload)?.single_frame();
    // clang enables long-distance matching, whose window can exceed the decoder's default limit.
    decoder.window_log_max(MAX_UNPACKED_BYTES.ilog2())?;
    Ok(decoder)
}

/// Returns `gfx90a:xnack-` for `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. Old bundlers omit the empty component.
fn parse_bundle_arch(id: &str) -> &str {
    id.splitn(5, '-').nth(4).unwrap_or(id).trim_start_matches('-')
}
