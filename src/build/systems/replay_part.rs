//! Restricts replayed commands to the part that `--frontend-only` and `--only-pass` select.

use crate::document::{format_list, format_quantity};
use crate::system::error::UsageError;
use crate::toolchain::compiler::{CompileCommand, PartMismatch};
use anyhow::Result;
use ck_build_profile::profile::{CompilePart, HOST};
use std::collections::BTreeSet;

const MAX_LISTED_ARCHITECTURES: usize = 20;

/// Rewrites each of `compiles` for `part`, and removes those without that part. `get_command` returns a compile's output
/// path and its command.
pub(super) fn restrict_compiles<C>(
    compiles: &mut Vec<C>,
    part: &CompilePart,
    get_command: impl Fn(&mut C) -> (&str, &mut CompileCommand),
) -> Result<()> {
    let (mut architectures, mut restricted_count, mut nvcc_count) = (BTreeSet::from([HOST.to_owned()]), 0, 0);
    compiles.retain_mut(|compile| {
        let (output, command) = get_command(compile);
        // Other compiles read a precompiled header or a module, so its compile must be complete.
        if [".pch", ".gch", ".pcm"].iter().any(|extension| output.ends_with(extension)) {
            return true;
        }
        architectures.extend(command.list_offload_architectures().into_iter().map(str::to_owned));
        let result = command.restrict_to_part(part);
        restricted_count += usize::from(result.is_ok());
        nvcc_count += usize::from(result == Err(PartMismatch::UnsupportedByNvcc));
        result.is_ok()
    });
    let nvcc_message = format!(
        "nvcc cannot run only its front end or only its host pass, so {} cannot be measured in this way; use \
         `--only-pass sm_NN` without --frontend-only",
        format_quantity(nvcc_count, "unit")
    );
    match (restricted_count, nvcc_count) {
        (0, 0) => Err(UsageError(format!(
            "--only-pass {}: no unit is compiled for that architecture; the commands name {}",
            part.arch.as_deref().unwrap_or_default(),
            format_list(architectures, MAX_LISTED_ARCHITECTURES)
        ))
        .into()),
        (0, _) => Err(UsageError(nvcc_message).into()),
        (_, 0) => Ok(()),
        _ => {
            log_warning!("{nvcc_message}");
            Ok(())
        }
    }
}
