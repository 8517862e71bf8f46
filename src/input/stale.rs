//! Detects traces that an earlier compile of the same object left behind.

use super::candidate::Candidate;
use crate::build_system::ninja::{Log, LogRow};
use crate::system::files::read_modification_time;
use crate::toolchain::compiler::CompileCommand;
use ck_build_profile::profile::UntracedReason;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// Allows for the resolution of file times.
const FILE_TIME_TOLERANCE: Duration = Duration::from_millis(100);
/// Allows for the time between the end of a traced pass and the last write to its trace or object.
const WRITE_DELAY_TOLERANCE: Duration = Duration::from_secs(1);

/// Removes the trace files that predate the command in `row`. Removes none in a copied build directory,
/// whose file times do not match the log.
pub(super) fn remove_files_before_command(candidate: &mut Candidate, object: &Path, log: &Log, row: &LogRow) {
    // The log decides, so `discard_passes_before_object` must not judge this unit by file times.
    candidate.object = None;
    let Some(object_time) = read_modification_time(object).filter(|&time| log.matches_mtime(row, time)) else { return };
    let max_age = Duration::from_micros(row.compute_duration_us()) + FILE_TIME_TOLERANCE;
    candidate
        .files
        .retain(|(_, file)| read_modification_time(&file.path).is_none_or(|time| time + max_age >= object_time));
}

/// Removes the device traces of architectures that the unit's command no longer names.
pub(super) fn remove_files_of_other_architectures(candidate: &mut Candidate) {
    let command = CompileCommand::from(&candidate.unit);
    let values = command.list_offload_architectures();
    if values.is_empty() {
        return;
    }
    candidate.files.retain(|(arch, _)| {
        let processor = arch.split(|character: char| !character.is_alphanumeric() && character != '_').next();
        let processor = processor.filter(|name| name.starts_with("gfx") || name.starts_with("sm_"));
        processor.is_none_or(|processor| values.iter().any(|value| value.contains(processor)))
    });
}

/// Discards the unit's passes if its object was rebuilt after they ended. This is for builds without a Ninja log.
///
/// Copying changes file times, so they are used only if the newest trace's modification time matches the end time that
/// the traces record.
pub(super) fn discard_passes_before_object(candidate: &mut Candidate) {
    let unit = &mut candidate.unit;
    let end_times_us =
        unit.passes.iter().filter_map(|pass| pass.metrics.start_epoch_us?.checked_add(pass.metrics.compile_us));
    let Some(end_time) = end_times_us.max().map(|end_us| SystemTime::UNIX_EPOCH + Duration::from_micros(end_us)) else {
        return;
    };
    let Some(object_time) = candidate.object.as_deref().and_then(read_modification_time) else { return };
    let Some(trace_time) = candidate.files.iter().filter_map(|(_, file)| read_modification_time(&file.path)).max()
    else {
        return;
    };
    // An external assembler or an offload bundler writes the object after the last trace.
    let max_delay = WRITE_DELAY_TOLERANCE + Duration::from_micros(unit.compute_traced_us());
    let is_original = trace_time + FILE_TIME_TOLERANCE >= end_time && trace_time <= end_time + max_delay;
    if is_original
        && object_time > trace_time + if candidate.lacks_trace_flag { FILE_TIME_TOLERANCE } else { max_delay }
    {
        unit.passes.clear();
        unit.untraced_reason = Some(UntracedReason::StaleTrace);
    }
}
