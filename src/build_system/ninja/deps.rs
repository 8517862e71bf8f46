//! Reads `.ninja_deps`, in which Ninja stores the files that each compile read.
//!
//! After the header, each record is a little-endian `u32` size and a body. If the size's top bit is clear, the body is
//! a NUL-padded path and a checksum, and the path takes the next id. Otherwise it is an output's id, a 64-bit
//! modification time and the ids of the inputs. The last record of an output is the current one.

use anyhow::{Context, Result};
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::path::Path;

/// Format 4 is that of Ninja 1.9 and later.
const HEADER: &[u8] = b"# ninjadeps\n\x04\0\0\0";
const DEPENDENCY_RECORD_BIT: u32 = 1 << 31;

#[derive(Default)]
pub struct DependencyLog {
    /// Indexed by path id.
    paths: Vec<String>,
    inputs_by_output: HashMap<String, Vec<u32>>,
}

impl DependencyLog {
    /// Returns an empty log if `build_directory` has no `.ninja_deps`.
    pub fn read(build_directory: &Path) -> Result<Self> {
        let path = build_directory.join(".ninja_deps");
        if !path.exists() {
            return Ok(Self::default());
        }
        let content = fs_err::read(&path)?;
        let mut remainder = content
            .strip_prefix(HEADER)
            .with_context(|| format!("{} is not a dependency log of Ninja 1.9 or later", path.display()))?;
        let mut paths = Vec::new();
        let mut inputs_by_output: HashMap<u32, &[[u8; 4]]> = HashMap::default();
        // Like Ninja, this ignores a truncated last record.
        while let Some((size, tail)) =
            remainder.split_first_chunk().map(|(size, tail)| (u32::from_le_bytes(*size), tail))
            && let Some((body, tail)) = tail.split_at_checked((size & !DEPENDENCY_RECORD_BIT) as usize)
        {
            remainder = tail;
            match (size & DEPENDENCY_RECORD_BIT != 0, body.as_chunks().0) {
                (true, [output, _, _, inputs @ ..]) => {
                    inputs_by_output.insert(u32::from_le_bytes(*output), inputs);
                }
                (false, [path @ .., _checksum]) => {
                    paths.push(String::from_utf8_lossy(path.as_flattened()).trim_end_matches('\0').to_owned());
                }
                _ => break,
            }
        }
        let decode_record = |(output, ids): (u32, &[[u8; 4]])| {
            Some((paths.get(output as usize)?.clone(), ids.iter().copied().map(u32::from_le_bytes).collect()))
        };
        let inputs_by_output = inputs_by_output.into_iter().filter_map(decode_record).collect();
        Ok(Self { paths, inputs_by_output })
    }

    /// Iterates over the files that the compile of `output` read, as the compiler spelled them.
    pub fn iter_inputs(&self, output: &str) -> impl Iterator<Item = &str> {
        let ids = self.inputs_by_output.get(output).into_iter().flatten();
        ids.filter_map(|&id| self.paths.get(id as usize)).map(String::as_str)
    }
}

/// Returns the inputs of the outputs that `is_selected` accepts.
pub fn read_dependencies(build_directory: &Path, is_selected: impl Fn(&str) -> bool) -> Result<BTreeSet<String>> {
    let log = DependencyLog::read(build_directory)?;
    let selected = log.inputs_by_output.iter().filter(|(output, _)| is_selected(output));
    let ids: BTreeSet<u32> = selected.flat_map(|(_, ids)| ids).copied().collect();
    Ok(ids.into_iter().filter_map(|id| log.paths.get(id as usize).cloned()).collect())
}
