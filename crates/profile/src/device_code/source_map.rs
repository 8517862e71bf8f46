//! Maps the instructions of one function to source lines and inlined functions.

use super::cubin_lines::map_cubin_range;
use super::debug_sections::{get_symbol_address, is_cubin, load_debug_sections};
use super::images::Elf;
use super::model::{CodeRange, Frame};
use addr2line::gimli::{EndianSlice, LittleEndian};
use anyhow::Result;
use foldhash::HashSet;
use object::{Object, ObjectSymbol};
use std::sync::Arc;

/// Returns the size of the function `symbol` in the ELF file `bytes`, and its ranges that have line information.
/// Returns `None` if the file does not define `symbol`.
pub fn map_function_to_source(bytes: &[u8], symbol: &str) -> Result<Option<(u64, Vec<CodeRange>)>> {
    let file = Elf::parse(bytes)?;
    let Some(function) = file.symbols().find(|candidate| candidate.is_definition() && candidate.name() == Ok(symbol))
    else {
        return Ok(None);
    };
    let start = get_symbol_address(&file, function.index())?;
    let end = start.saturating_add(function.size());
    if is_cubin(&file) {
        return Ok(Some((function.size(), map_cubin_range(&file, symbol, start..end)?)));
    }
    let sections = load_debug_sections(&file)?;
    let context = addr2line::Context::from_dwarf(sections.borrow(|data| EndianSlice::new(data, LittleEndian)))?;
    // A large kernel has 100,000 ranges, each with dozens of frames whose names are kilobytes long.
    let mut strings: HashSet<Arc<str>> = HashSet::default();
    let mut intern_string = |text: &str| {
        strings.get(text).cloned().unwrap_or_else(|| {
            let shared = Arc::<str>::from(text);
            strings.insert(shared.clone());
            shared
        })
    };
    let mut ranges = Vec::new();
    for (address, byte_count, _) in context.find_location_range(start, end)? {
        let (mut frames, mut inlined_frames) = (Vec::new(), context.find_frames(address).skip_all_loads()?);
        while let Some(frame) = inlined_frames.next()? {
            let name = frame.function.as_ref().map(|function| function.raw_name()).transpose()?;
            let location = frame.location.and_then(|location| location.file.zip(location.line));
            frames.push(Frame {
                function: intern_string(name.as_deref().unwrap_or(symbol)),
                location: location.filter(|&(_, line)| line > 0).map(|(file, line)| (intern_string(file), line)),
            });
        }
        let byte_count = address.saturating_add(byte_count).min(end).saturating_sub(address.max(start));
        ranges.push(CodeRange { byte_count, frames });
    }
    Ok(Some((function.size(), ranges)))
}
