//! Reads the line table of a cubin. With `-lineinfo` a cubin has no `.debug_info`; an extended opcode of the line
//! program describes inlining instead.

use super::bytes::read_c_string;
use super::debug_sections::load_section;
use super::images::Elf;
use super::model::{CodeRange, Frame};
use addr2line::gimli::{
    AttributeValue, DebugLine, DebugLineOffset, EndianSlice, LineInstruction, LineProgramHeader, LineRow, LittleEndian,
    Reader,
};
use anyhow::Result;
use foldhash::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// Its operands are the 1-based index of the caller's row in the sequence, or 0, and the callee's offset in
/// `.debug_str`.
const DW_LNE_NVIDIA_INLINED_CALL: u8 = 0x90;
const ADDRESS_BYTES: u8 = 8;

type Slice<'data> = EndianSlice<'data, LittleEndian>;

struct SequenceRow {
    address: u64,
    frame: Frame,
    caller_index: Option<usize>,
}

/// Returns the ranges of the function `symbol`, which occupies `addresses`.
pub(super) fn map_cubin_range(file: &Elf, symbol: &str, addresses: Range<u64>) -> Result<Vec<CodeRange>> {
    let (line_data, strings) = (load_section(file, ".debug_line")?, load_section(file, ".debug_str")?);
    let (mut ranges, mut offset) = (Vec::new(), 0);
    let outermost_function = Arc::<str>::from(symbol);
    while offset < line_data.len() {
        let section = DebugLine::new(&line_data, LittleEndian);
        let mut program = section.program(DebugLineOffset(offset), ADDRESS_BYTES, None, None)?;
        let header = program.header().clone();
        offset += header.unit_length() + usize::from(header.format().initial_length_size());
        let (mut instructions, mut state) = (header.instructions(), LineRow::new(&header));
        let (mut rows, mut caller_index, mut function) = (Vec::new(), None, outermost_function.clone());
        let mut paths = HashMap::default();
        while let Some(instruction) = instructions.next_instruction(&header)? {
            if let LineInstruction::UnknownExtended(opcode, mut operands) = instruction
                && opcode.0 == DW_LNE_NVIDIA_INLINED_CALL
            {
                caller_index = (operands.read_uleb128()? as usize).checked_sub(1).filter(|&index| index < rows.len());
                function = match caller_index {
                    Some(_) => read_c_string(&strings, operands.read_uleb128()?)?.into(),
                    None => outermost_function.clone(),
                };
            }
            if !state.execute(instruction, &mut program)? {
                continue;
            }
            let path = paths.entry(state.file_index()).or_insert_with(|| get_path(&header, state.file_index()));
            let location = path.clone().zip(state.line().map(|line| line.get() as u32));
            let frame = Frame { function: function.clone(), location };
            rows.push(SequenceRow { address: state.address(), frame, caller_index });
            if state.end_sequence() {
                append_ranges(&std::mem::take(&mut rows), &addresses, &mut ranges);
                (caller_index, function) = (None, outermost_function.clone());
            }
            state.reset(&header);
        }
    }
    Ok(ranges)
}

fn get_path(header: &LineProgramHeader<Slice>, file_index: u64) -> Option<Arc<str>> {
    let to_text = |value: AttributeValue<Slice>| match value {
        AttributeValue::String(text) => Some(text.to_string_lossy().into_owned()),
        _ => None,
    };
    let file = header.file(file_index)?;
    let directory = file.directory(header).and_then(to_text).unwrap_or_default();
    Some(std::path::Path::new(&directory).join(to_text(file.path_name())?).to_string_lossy().into())
}

fn append_ranges(rows: &[SequenceRow], addresses: &Range<u64>, ranges: &mut Vec<CodeRange>) {
    for [row, next_row] in rows.array_windows() {
        let byte_count = next_row.address.min(addresses.end).saturating_sub(row.address.max(addresses.start));
        if byte_count > 0 {
            let callers = std::iter::successors(Some(row), |row| rows.get(row.caller_index?));
            ranges.push(CodeRange { byte_count, frames: callers.map(|row| row.frame.clone()).collect() });
        }
    }
}
