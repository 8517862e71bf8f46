//! Finds the GPU images of an object file.

use super::containers::{is_container, unpack_containers};
use super::model::Image;
use anyhow::Result;
use object::elf::{EM_AMDGPU, EM_CUDA};
use object::read::elf::{ElfFile64, FileHeader};
use object::{Endianness, Object, ObjectSection, ReadCache, ReadRef};
use std::path::Path;

const CONTAINER_SECTIONS: [&str; 4] = [".hip_fatbin", ".nv_fatbin", "__nv_relfatbin", ".llvm.offloading"];
/// With `-fgpu-rdc`, clang's old offload driver stores bitcode in sections with this prefix.
const BITCODE_SECTION_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__hip-";
/// Longer than the magic number of any container.
const HEADER_BYTES: u64 = 32;

pub(super) type Elf<'data, R = &'data [u8]> = ElfFile64<'data, Endianness, R>;

/// Returns the GPU images of the object at `path`. Reads only the headers of an object without GPU code. A
/// missing file has no images.
pub fn read_images(path: &Path) -> Result<Vec<Image>> {
    match fs_err::File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        file => list_images(&ReadCache::new(file?.into_parts().0)),
    }
}

/// Returns the GPU images of `data`: an ELF object, a container, or a GPU's ELF file. Any other format has none.
pub fn list_images<'data>(data: impl ReadRef<'data>) -> Result<Vec<Image>> {
    let read_whole = || data.len().and_then(|byte_count| data.read_bytes_at(0, byte_count)).unwrap_or_default();
    let header = data.read_bytes_at(0, HEADER_BYTES).unwrap_or_default();
    if is_container(header) {
        return unpack_containers(read_whole());
    }
    if !header.starts_with(b"\x7FELF\x02") {
        return Ok(Vec::new());
    }
    let file = Elf::parse(data)?;
    if [EM_AMDGPU, EM_CUDA].contains(&file.elf_header().e_machine(file.endian())) {
        return Ok(vec![Image { arch: String::new(), bytes: read_whole().to_vec() }]);
    }
    let mut images = Vec::new();
    for section in file.sections() {
        // Through a `ReadCache`, a name of more than 4 KiB is an error. No container's section has such a name.
        let name = section.name().unwrap_or_default();
        if CONTAINER_SECTIONS.contains(&name) {
            images.extend(unpack_containers(section.data()?)?);
        } else if let Some(triple) = name.strip_prefix(BITCODE_SECTION_PREFIX) {
            let arch = triple.splitn(4, '-').last().unwrap_or_default().trim_start_matches('-');
            images.push(Image { arch: arch.to_owned(), bytes: section.data()?.to_vec() });
        }
    }
    Ok(images)
}
