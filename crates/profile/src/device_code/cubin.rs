//! Reads the kernels of an NVIDIA cubin. NVIDIA does not document the format; the tests compare the results with the
//! output of `ptxas -v` and `nvlink -v`.

use super::bytes::{get_range, read_integer};
use super::images::Elf;
use super::model::KernelCode;
use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SymbolKind};
use xxhash_rust::xxh3::Xxh3;

/// The bit of `st_other` that marks a kernel.
const STO_CUDA_ENTRY: u8 = 0x10;
/// The bits of `st_other` that give a variable's memory space, and their value for shared memory.
const STO_CUDA_SPACE_MASK: u8 = 0xE0;
const STO_CUDA_SHARED: u8 = 0x40;
/// The attribute format whose value is a size, followed by that many bytes.
const EIFMT_SVAL: u64 = 4;
const EIATTR_FRAME_SIZE: u64 = 0x11;
const EIATTR_REGCOUNT: u64 = 0x2F;
/// From sm_90, a kernel's shared memory section in a linked cubin starts with memory that the system reserves.
const RESERVED_SHARED_BYTES: u64 = 1024;

/// Returns the symbol and code of each kernel, in the order of the source. ptxas emits the kernels in reverse.
pub(super) fn parse_kernels<'data>(file: &Elf<'data>) -> Result<Vec<(&'data str, KernelCode)>> {
    let sections: HashMap<&str, _> =
        file.sections().filter_map(|section| Some((section.name().ok()?, section))).collect();
    let attributes = parse_attributes(sections.get(".nv.info").map_or(Ok(&[][..]), |section| section.data())?)?;
    let has_reserved_memory = file.kind() != ObjectKind::Relocatable
        && file.symbols().any(|symbol| symbol.name().is_ok_and(|name| name.starts_with(".nv.reservedSmem")));
    let reserved_bytes = if has_reserved_memory { RESERVED_SHARED_BYTES } else { 0 };
    let mut kernels = Vec::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
        let is_kernel = symbol.elf_symbol().st_other.0 & STO_CUDA_ENTRY != 0;
        let Some(section_index) = symbol.section_index().filter(|_| is_kernel) else { continue };
        let (name, section) = (symbol.name()?, file.section_by_index(section_index)?);
        let mut hasher = Xxh3::new();
        hasher.update(section.data_range(symbol.address(), symbol.size())?.context("a kernel exceeds its section")?);
        // This bank holds the kernel's literal constants and jump tables.
        if let Some(constants) = sections.get(&*format!(".nv.constant2.{name}")) {
            hasher.update(constants.data()?);
        }
        for (_, relocation) in section.relocations() {
            if let RelocationTarget::Symbol(target) = relocation.target()
                && target != symbol.index()
            {
                hasher.update(file.symbol_by_index(target)?.name_bytes()?);
            }
        }
        let get_attribute = |attribute| attributes.get(&(attribute, symbol.index().0)).copied().unwrap_or(0);
        let shared_memory = sections.get(&*format!(".nv.shared.{name}"));
        let own_bytes = shared_memory.map_or(0, |section| section.size().saturating_sub(reserved_bytes));
        let unallocated_bytes = match file.kind() {
            ObjectKind::Relocatable => {
                sum_unallocated_shared_bytes(file, section_index, shared_memory.map(|section| section.index()))?
            }
            _ => 0,
        };
        let code = KernelCode {
            code_bytes: symbol.size(),
            code_hash: hasher.digest(),
            register_count: get_attribute(EIATTR_REGCOUNT),
            scratch_bytes: get_attribute(EIATTR_FRAME_SIZE),
            shared_memory_bytes: own_bytes.saturating_add(unallocated_bytes) as u32,
            ..KernelCode::default()
        };
        kernels.push((name, code));
    }
    kernels.reverse();
    Ok(kernels)
}

/// With `-rdc`, the device linker allocates the shared variables of templates, of device functions and at namespace
/// scope. Returns the size of those that the code in `text_section` or its callees refer to, without padding.
/// `own_section` holds the variables that are already allocated.
fn sum_unallocated_shared_bytes(
    file: &Elf,
    text_section: SectionIndex,
    own_section: Option<SectionIndex>,
) -> Result<u64> {
    let (mut pending_sections, mut visited_symbols, mut byte_count) = (vec![text_section], HashSet::default(), 0u64);
    while let Some(section_index) = pending_sections.pop() {
        for (_, relocation) in file.section_by_index(section_index)?.relocations() {
            let RelocationTarget::Symbol(symbol_index) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(symbol_index)?;
            if !visited_symbols.insert(symbol_index) || symbol.section_index() == own_section {
                continue;
            }
            if symbol.kind() == SymbolKind::Text {
                // A kernel that this code launches has shared memory of its own.
                let is_kernel = symbol.elf_symbol().st_other.0 & STO_CUDA_ENTRY != 0;
                pending_sections.extend(symbol.section_index().filter(|_| !is_kernel));
            } else if symbol.elf_symbol().st_other.0 & STO_CUDA_SPACE_MASK == STO_CUDA_SHARED {
                byte_count = byte_count.saturating_add(symbol.size());
            }
        }
    }
    Ok(byte_count)
}

/// Returns the values in the `.nv.info` section by attribute and symbol index.
fn parse_attributes(data: &[u8]) -> Result<HashMap<(u64, usize), u32>> {
    let (mut attributes, mut offset) = (HashMap::default(), 0);
    while offset < data.len() as u64 {
        let has_payload = read_integer::<1>(data, offset)? == EIFMT_SVAL;
        let payload = get_range(data, offset + 4, if has_payload { read_integer::<2>(data, offset + 2)? } else { 0 })?;
        if payload.len() == 8 {
            let key = (read_integer::<1>(data, offset + 1)?, read_integer::<4>(payload, 0)? as usize);
            attributes.insert(key, read_integer::<4>(payload, 4)? as u32);
        }
        offset += 4 + payload.len() as u64;
    }
    Ok(attributes)
}
