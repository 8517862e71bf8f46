//! Reads the kernels of an AMD code object. LLVM's "User Guide for AMDGPU Backend" specifies its metadata.

use super::images::Elf;
use super::model::KernelCode;
use anyhow::{Context, Result};
use foldhash::HashMap;
use object::read::elf::SectionHeader;
use object::{Object, ObjectSection, ObjectSymbol};
use serde::Deserialize;
use xxhash_rust::xxh3::Xxh3;

const NT_AMDGPU_METADATA: u32 = 32;
/// `s_getpc_b64` up to GFX9, on GFX10, and from GFX11, with the destination register masked out.
const GET_PC_INSTRUCTIONS: [u32; 3] = [0xBE80_1C00, 0xBE80_1F00, 0xBE80_4700];
const GET_PC_MASK: u32 = 0xFF80_FF00;
/// `s_add_u32` with a literal as its second operand, with the registers masked out.
const ADD_LITERAL_INSTRUCTION: u32 = 0x8000_FF00;
const ADD_LITERAL_MASK: u32 = 0xFF80_FF00;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelMetadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KernelMetadata {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".vgpr_count")]
    vgpr_count: u32,
    #[serde(rename = ".sgpr_count")]
    sgpr_count: u32,
    #[serde(rename = ".agpr_count")]
    agpr_count: Option<u32>,
    #[serde(rename = ".vgpr_spill_count")]
    vgpr_spill_count: u32,
    #[serde(rename = ".sgpr_spill_count")]
    sgpr_spill_count: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    private_segment_bytes: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    group_segment_bytes: u32,
}

/// Returns the symbol and code of each kernel, in the order of the metadata.
pub(super) fn parse_kernels<'data>(file: &Elf<'data>) -> Result<Vec<(&'data str, KernelCode)>> {
    let symbols = file.symbols().chain(file.dynamic_symbols()).filter(|symbol| symbol.is_definition());
    let symbols: HashMap<&str, _> = symbols.filter_map(|symbol| Some((symbol.name().ok()?, symbol))).collect();
    let read_kernel = |kernel: KernelMetadata| {
        let symbol = symbols.get(&*kernel.name).with_context(|| format!("the kernel {} has no symbol", kernel.name))?;
        let section = file.section_by_index(symbol.section_index().context("a kernel is in no section")?)?;
        let instructions = section.data_range(symbol.address(), symbol.size())?;
        let code = KernelCode {
            code_bytes: symbol.size(),
            code_hash: hash_instructions(instructions.context("a kernel exceeds its section")?, symbol.address()),
            register_count: kernel.vgpr_count,
            scalar_register_count: Some(kernel.sgpr_count),
            accumulator_register_count: kernel.agpr_count,
            spill_count: Some(kernel.vgpr_spill_count),
            scalar_spill_count: Some(kernel.sgpr_spill_count),
            scratch_bytes: kernel.private_segment_bytes,
            shared_memory_bytes: kernel.group_segment_bytes,
        };
        Ok((symbol.name()?, code))
    };
    parse_metadata(file)?.into_iter().map(read_kernel).collect()
}

/// A code object that was linked from several partitions has one note for each.
fn parse_metadata(file: &Elf) -> Result<Vec<KernelMetadata>> {
    let mut kernels = Vec::new();
    for section in file.elf_section_table().iter() {
        let Some(mut notes) = section.notes(file.endian(), file.data())? else { continue };
        while let Some(note) = notes.next()? {
            if note.name() == b"AMDGPU" && note.n_type(file.endian()).0 == NT_AMDGPU_METADATA {
                kernels.extend(rmp_serde::from_slice::<Metadata>(note.desc()).context("malformed metadata")?.kernels);
            }
        }
    }
    Ok(kernels)
}

/// Hashes the `instructions` at `address`. A PC-relative reference to another function or to data is hashed as its
/// target, because equal displacements in two kernels refer to different things.
fn hash_instructions(instructions: &[u8], address: u64) -> u64 {
    let words = instructions.as_chunks::<4>().0;
    let get_word = |index: usize| words.get(index).map_or(0, |word| u32::from_le_bytes(*word));
    let (mut hasher, mut hashed_bytes) = (Xxh3::new(), 0);
    for index in (0..words.len()).filter(|&index| GET_PC_INSTRUCTIONS.contains(&(get_word(index) & GET_PC_MASK))) {
        // From GFX12, a sign extension precedes the addition.
        let add_index =
            (index + 1..=index + 2).find(|&add| get_word(add) & ADD_LITERAL_MASK == ADD_LITERAL_INSTRUCTION);
        let literal_index = add_index.map(|add_index| add_index + 1);
        let Some(literal_index) = literal_index.filter(|&literal| (hashed_bytes / 4..words.len()).contains(&literal))
        else {
            hasher.update(&address.to_le_bytes());
            continue;
        };
        let target_offset = 4 * (index as i64 + 1) + i64::from(get_word(literal_index) as i32);
        if !(0..instructions.len() as i64).contains(&target_offset) {
            hasher.update(&instructions[hashed_bytes..4 * literal_index]);
            hasher.update(&address.wrapping_add_signed(target_offset).to_le_bytes());
            hashed_bytes = 4 * (literal_index + 1);
        }
    }
    hasher.update(&instructions[hashed_bytes..]);
    hasher.digest()
}
