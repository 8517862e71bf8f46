//! Loads the DWARF sections of an ELF file, with their relocations applied.

use super::images::Elf;
use addr2line::gimli::{DwarfSections, SectionId};
use anyhow::{Context, Result};
use object::elf::EM_CUDA;
use object::read::elf::FileHeader;
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags, RelocationKind, RelocationTarget};
use object::{SectionKind, SymbolIndex};

const R_CUDA_32: u32 = 1;
const R_CUDA_64: u32 = 2;

pub(super) fn is_cubin(file: &Elf) -> bool {
    file.elf_header().e_machine(file.endian()) == EM_CUDA
}

/// Returns the address that the relocated DWARF uses for a symbol. In a relocatable object or a cubin every code
/// section starts at 0, so each gets its own address range.
pub(super) fn get_symbol_address(file: &Elf, index: SymbolIndex) -> Result<u64> {
    let symbol = file.symbol_by_index(index)?;
    let section = symbol.section_index().map(|index| file.section_by_index(index)).transpose()?;
    let has_overlapping_sections = file.kind() == ObjectKind::Relocatable || is_cubin(file);
    let code_section = section.filter(|section| has_overlapping_sections && section.kind() == SectionKind::Text);
    Ok(symbol.address().wrapping_add(code_section.map_or(0, |section| (section.index().0 as u64) << 32)))
}

pub(super) fn load_debug_sections(file: &Elf) -> Result<DwarfSections<Vec<u8>>> {
    DwarfSections::load(|id: SectionId| load_section(file, id.name()))
}

pub(super) fn load_section(file: &Elf, name: &str) -> Result<Vec<u8>> {
    let Some(section) = file.section_by_name(name) else { return Ok(Vec::new()) };
    let mut data = section.uncompressed_data()?.into_owned();
    for (offset, relocation) in section.relocations() {
        let byte_count = match relocation.flags() {
            RelocationFlags::Elf { r_type } if is_cubin(file) && r_type.0 == R_CUDA_32 => 4,
            RelocationFlags::Elf { r_type } if is_cubin(file) && r_type.0 == R_CUDA_64 => 8,
            _ if relocation.kind() == RelocationKind::Absolute => usize::from(relocation.size() / 8).min(8),
            _ => continue,
        };
        let RelocationTarget::Symbol(target) = relocation.target() else { continue };
        let field = data.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..byte_count));
        let field = field.with_context(|| format!("a relocation lies outside {name}"))?;
        let mut implicit_addend = [0; 8];
        if relocation.has_implicit_addend() {
            implicit_addend[..byte_count].copy_from_slice(field);
        }
        let value = get_symbol_address(file, target)?.wrapping_add_signed(relocation.addend());
        field.copy_from_slice(&value.wrapping_add(u64::from_le_bytes(implicit_addend)).to_le_bytes()[..byte_count]);
    }
    Ok(data)
}
