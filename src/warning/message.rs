//! The message of each [`Warning`]: the condition, its effect on the results, and the next step.

use super::model::{MissingTimeCause, NVCC_LTO_FLAG, Warning};
use crate::document::{
    RichText, format_count, format_list, format_percent, format_quantity, quote_code, replace_backticks,
};
use ck_build_profile::profile::{InputWarning, TimelineWarning, UntracedReason};
use serde::{Serialize, Serializer};

const MAX_LISTED_NAMES: usize = 3;
const MAX_LISTED_VALUES: usize = 5;
const MAX_LISTED_FLAGS: usize = 6;
const TRACE_EVERY_JOB: &str = "Build with `ck-build-analysis TARGET`, which traces every job.";

impl Warning {
    pub fn format_message(&self) -> RichText {
        RichText::from(match self {
            Self::BuildFailed { failed_units, not_built_count } => {
                let failure = match failed_units[..] {
                    [] => "the build failed".to_owned(),
                    _ => format!("{} failed to compile", format_names(failed_units)),
                };
                let not_built = match *not_built_count {
                    0 => String::new(),
                    unit_count => format!(", with {} not built", format_quantity(unit_count, "unit")),
                };
                format!("This report is partial: {failure}{not_built}. It covers only the translation units that finished.")
            }
            Self::SkippedTraces { traces } => {
                let items = traces.iter().map(|trace| format!("{} ({})", quote_code(&trace.path), replace_backticks(&trace.reason)));
                format!(
                    "This report is partial: it skips {}: {}. Rebuild the affected units to include them.",
                    format_quantity(traces.len(), "malformed trace"),
                    format_list(items, MAX_LISTED_NAMES)
                )
            }
            Self::ShardsMissing { missing_shards, shard_count } => format!(
                "This profile covers only some shards of the target, without {}. Join all {shard_count} shards with `merge`.",
                format_list(missing_shards.iter().map(|shard| format!("{shard}/{shard_count}")), MAX_LISTED_NAMES)
            ),
            Self::OneArchitecture { arch } => format!(
                "Only the {} passes are counted. The wall time and the build steps still cover every architecture.",
                quote_code(arch)
            ),
            Self::Untraced { cause, units } => format_untraced_message(*cause, &format_units(units)),
            Self::MissingTime { cause, units } => format_missing_time_message(*cause, &format_units(units)),
            Self::BackendInLink { flag, unit_count } if flag == NVCC_LTO_FLAG => format!(
                "`{NVCC_LTO_FLAG}` is set for {}, so much of the back end runs in the link step, of which nvcc reports only the total time. The back-end times of units and functions are too low. Profile without that flag to see them.",
                format_quantity(*unit_count, "unit")
            ),
            Self::BackendInLink { flag, unit_count } => format!(
                "{} is set for {}, so much of the back end runs in the link step, and this profile has no trace of a link. Back-end times are too low. Profile a target that lld or nvcc links, with `ck-build-analysis TARGET`.",
                quote_code(flag),
                format_quantity(*unit_count, "unit")
            ),
            Self::Reused { reused_count, unit_count } => format!(
                "The measurements of {} of {} come from an earlier run and are not in the wall time. `--rebuild-all` measures them again.",
                format_count(*reused_count as u64),
                format_quantity(*unit_count, "unit")
            ),
            Self::CoarseGranularity { granularity_us, is_managed_build } => format!(
                "Events under {granularity_us} µs were not recorded: counts are too low, and the time of small templates is attributed to their callers. {}",
                match is_managed_build {
                    true => "`--granularity=1` gives exact counts.",
                    false => "Compile with `-ftime-trace-granularity=1` for exact counts.",
                }
            ),
            Self::UnknownGranularity => {
                "These traces do not record their granularity (the shortest recorded event), so counts may be too low. If you know it, pass `--granularity N`.".into()
            }
            Self::HighLoad { load_average, core_count } => format!(
                "The machine was already busy before the build (load {load_average:.1} on {}), so times may be too long.",
                format_quantity(*core_count as usize, "core")
            ),
            Self::CpuContention { cpu_us, wall_us } => format!(
                "The compilers' CPU time is only {} of their wall time, so wall times and traced times are too long. Lower `-j`, or use an idle machine.",
                format_percent(*cpu_us, *wall_us)
            ),
            Self::Timeline { reason } => format_timeline_message(reason),
            Self::EstimatedHeaders { unit_count } => format!(
                "GCC compiled {}, so header times are estimates from each header's lines of code, and no template or function is timed. To time those, profile the build with clang (`-D CMAKE_CXX_COMPILER=clang++`).",
                format_quantity(*unit_count, "unit")
            ),
            Self::IncompleteDependencies { unit_count } => format!(
                "The dependencies of {} are known only from traces, which omit short headers, so the costs are too low. Profile the build with `run` or `record`.",
                format_quantity(*unit_count, "unit")
            ),
            Self::UnitsExcluded { unit_count } => format!(
                "The profile excludes {} of its target, so the costs are too low. Profile the whole target.",
                format_quantity(*unit_count, "unit")
            ),
            Self::BuildFilesChanged { files } => format!(
                "A change of {} can add units, or change commands and configured headers, which this result omits. `--baseline-ref REF --affected` detects those.",
                format_names(files)
            ),
            Self::TestsUnknown { reason } => format!("The affected tests are not listed: {}.", replace_backticks(reason.trim())),
            Self::PartialSide { side } => format!(
                "The {side} side is partial: a compile failed, a trace is malformed, or only part of the target was built. Profile that side again."
            ),
            Self::GranularityMismatch { baseline, current } => format!(
                "{}. Granularity affects both counts and times, so no changes are reported. Build both sides with the same `--granularity`.",
                describe_mismatch("granularities", baseline, current)
            ),
            Self::CompilerMismatch { baseline, current } => format!(
                "{}, so counts and causes are not compared, and times are not corrected for machine speed. Build both sides with the same compiler.",
                describe_mismatch("compilers", baseline, current)
            ),
            Self::ImageMismatch { baseline, current } => format!(
                "{}, so a change may come from the headers in the images.",
                describe_mismatch("container images", baseline, current)
            ),
            Self::ProcessorMismatch { baseline, current } => format!(
                "{}, so changes in instantiation counts are more reliable than changes in time.",
                describe_mismatch("processors", baseline, current)
            ),
            Self::FlagMismatch { unit_count, removed, added } => {
                let changes = [describe_flags("removed", removed), describe_flags("added", added)];
                format!(
                    "The compiler flags of {} differ ({}) and may cause a change. Those units are not used to estimate the machine's speed.",
                    format_quantity(*unit_count, "unit"),
                    changes.into_iter().flatten().collect::<Vec<_>>().join("; ")
                )
            }
            Self::InexactCounts { granularity_us } => format!(
                "At granularity {granularity_us} µs, instantiation counts vary with the machine's speed, so small changes can be missed. Build both sides at granularity 1 for exact counts."
            ),
            Self::NotMeasured { unit_count } => format!(
                "Units that were reused from an earlier run or came from a compiler cache are not compared: {}. Pass `--rebuild-all` to compile them again.",
                format_quantity(*unit_count, "unit")
            ),
            Self::ComparedWithoutTraces { unit_count } => format!(
                "A side has no traces for {}, so only the total time is compared, without causes.",
                format_quantity(*unit_count, "unit")
            ),
            Self::SideInput { side, warning } => format!("The {side} side: {}", format_input_message(warning)),
            // These four messages are part of CCCL's `summary.json`, which has no capitals or full stops.
            Self::NoMatchingEvents { side: None, filter } => format!("current report matched no events for filter '{filter}'"),
            Self::NoMatchingEvents { side: Some(side), filter } => {
                format!("{side} report matched no events for this slice (filter '{filter}')")
            }
            Self::NoMatchingTraceFiles => {
                "no matching trace files: traces are paired by their relative path in each directory".into()
            }
            Self::NoComparableEvents => "no comparable event keys: no pair of traces shares an event of this slice".into(),
            Self::Input(warning) => format_input_message(warning),
        })
    }

    /// Serializes each of `warnings` with a `message` key beside its fields.
    pub fn serialize_all<S: Serializer>(warnings: &[Self], serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct WarningWithMessage<'a> {
            #[serde(flatten)]
            warning: &'a Warning,
            message: RichText,
        }
        serializer.collect_seq(
            warnings.iter().map(|warning| WarningWithMessage { warning, message: warning.format_message() }),
        )
    }
}

impl MissingTimeCause {
    pub fn get_description(self) -> &'static str {
        match self {
            Self::NoTrace => "no trace was found",
            Self::Frontend => "the compiler recorded no front-end span",
            Self::Headers => "the compiler parsed preprocessed source",
            Self::SavedSteps => "the command saves temporary files, and only one of its jobs has a trace",
            Self::ExternalAssembler => "the external assembler writes no trace",
            Self::DeviceTools => "assembling, linking and bundling the device code, or writing the traces",
            Self::OutsideCompiler => {
                "work outside the traced passes, such as writing the trace, assembling or device linking"
            }
        }
    }
}

/// `units` is the text that lists the affected units.
fn format_missing_time_message(cause: MissingTimeCause, units: &str) -> String {
    let description = cause.get_description();
    match cause {
        MissingTimeCause::NoTrace => format!(
            "No trace was found for {units}. The traces were deleted, or clang wrote them to a temporary directory, as it does with `-fno-integrated-as`. {TRACE_EVERY_JOB}"
        ),
        MissingTimeCause::Frontend => format!(
            "Front-end time is missing for {units}: {description}, so front-end totals are too low. Use a current clang. {TRACE_EVERY_JOB}"
        ),
        MissingTimeCause::Headers => format!(
            "Header times are missing for {units}: with `-save-temps`, {description}. Remove `-save-temps` to measure headers."
        ),
        MissingTimeCause::SavedSteps => {
            format!("At least a third of the time of {units} has no trace: {description}. {TRACE_EVERY_JOB}")
        }
        MissingTimeCause::ExternalAssembler | MissingTimeCause::DeviceTools | MissingTimeCause::OutsideCompiler => {
            format!("At least a third of the time of {units} has no trace. Likely cause: {description}.")
        }
    }
}

/// `units` is the text that lists the affected units.
fn format_untraced_message(cause: UntracedReason, units: &str) -> String {
    match cause {
        UntracedReason::CompilerCannotTrace => format!(
            "The compiler of {units} writes no traces, or is a GCC that cannot load the tracing library, so the report has times per unit but no templates, headers or functions. To get those, build with clang (`-D CMAKE_CXX_COMPILER=clang++`, and for C `-D CMAKE_C_COMPILER=clang`) or nvcc 12.8 or later."
        ),
        UntracedReason::NoTraceFlag => format!(
            "There is no trace flag in the commands of {units}. Add `-ftime-trace`, or build with `ck-build-analysis TARGET`."
        ),
        UntracedReason::CacheHit => format!(
            "A compiler cache seems to have supplied the objects of {units}, so their times are not compile times. Build again without the cache, for example with `CCACHE_DISABLE=1`."
        ),
        UntracedReason::StaleTrace => format!(
            "The traces of {units} are older than the objects and were ignored. Build again with `-ftime-trace`."
        ),
        UntracedReason::OverwrittenTrace => format!(
            "The traces of {units} were overwritten by other units that write to the same path. Use `-ftime-trace` without a path, which writes each trace beside its object."
        ),
        UntracedReason::MalformedTrace => {
            format!("The traces of {units} are malformed and were ignored. Rebuild those units.")
        }
        UntracedReason::NotWritten => format!(
            "The compiler of {units} wrote no trace, so there are only times per unit. Check that no wrapper clears the environment or compiles remotely, and that the build directory's file system supports named pipes."
        ),
        UntracedReason::TraceFlagRejected => format!(
            "The compiler wrapper of {units} failed a test compile with `--fdevice-time-trace`, so there are only times per unit. Make the wrapper pass that flag to nvcc, or build with nvcc directly."
        ),
        UntracedReason::LauncherReturnedNoTrace => format!(
            "The compiler launcher of {units} returned no trace, which is typical of remote execution and of caches, so the times are the launcher's. Build without it, for example with `-D CMAKE_CXX_COMPILER_LAUNCHER=`."
        ),
        UntracedReason::SharedCommand => format!(
            "The times of {units} are counted under the first source of the same command. Compile each source with its own command to separate them."
        ),
        UntracedReason::JobTraceMissing => format!(
            "Some compiler jobs of {units} have no trace, so the totals are too low. Check that no wrapper or launcher runs jobs remotely or with a cleared environment."
        ),
        UntracedReason::DeviceBackendInLinker => format!(
            "clang's new offload driver runs the device back end of {units} in a linker, which wrote no trace, so back-end times are too low. An lld that `-B` or `--ld-path` selects is not traced: remove that flag, or add `--no-offload-new-driver` to the compiler's flags."
        ),
        UntracedReason::DevicePassesMissing => format!(
            "Device time is missing for {units}: plain `-ftime-trace` traces only the host pass, often less than half of the work. Build with `ck-build-analysis TARGET`, which traces every pass."
        ),
    }
}

fn format_timeline_message(reason: &TimelineWarning) -> String {
    match reason {
        TimelineWarning::SeveralRuns { earlier_steps } => format!(
            "Ninja's log holds several runs. The wall time and the timeline show the last run, without {} from earlier runs.",
            format_quantity(*earlier_steps as usize, "step")
        ),
        TimelineWarning::Recompacted => {
            "Ninja has rewritten its log, so the wall time and the timeline are unreliable. The duration of each step is still correct. Run a clean build for a reliable timeline.".into()
        }
        TimelineWarning::NoGraph => "There is no `build.ninja` beside Ninja's log, so the critical path is unknown.".into(),
    }
}

fn format_input_message(warning: &InputWarning) -> String {
    match warning {
        InputWarning::UnreadableBuildFile { error } => format!(
            "A file in the build directory was ignored, so units or their wall times may be missing: {}.",
            replace_backticks(error)
        ),
        InputWarning::IncompleteNinjaLog { malformed_rows, unlogged_outputs } => format!(
            "`.ninja_log` is truncated or incomplete ({}, {} without a row), so the wall time may be too short and the timeline may lack steps. Build in a new directory for a complete log.",
            format_quantity(*malformed_rows, "malformed row"),
            format_quantity(*unlogged_outputs, "built output")
        ),
        InputWarning::MissingNinjaLog => "The build directory has no `.ninja_log`, so the report has no wall time, timeline or trace coverage, and stale traces may be counted. Keep that file with the build directory, or build again.".into(),
        InputWarning::MixedGranularity { granularities_us } => format!(
            "The units were traced at different granularities ({} µs), so their counts are not comparable. Compile all units with the same `-ftime-trace-granularity`.",
            format_list(granularities_us.iter().map(u32::to_string), MAX_LISTED_VALUES)
        ),
        InputWarning::UnitsOfOtherGranularity { unit_count } => format!(
            "This report excludes {} traced at a different granularity than the last run. Profile their targets again to include them.",
            format_quantity(*unit_count, "unit")
        ),
        InputWarning::SeveralConfigurations { configurations } => format!(
            "This report adds up the units of several configurations ({}). `analyze --config NAME` selects one.",
            format_list(configurations.iter().map(|name| quote_code(name)), MAX_LISTED_VALUES)
        ),
        InputWarning::JobPoolLimit { pool_depth, jobs } => format!(
            "The project's Ninja job pool runs only {} at once, although `-j` is {jobs}, so the wall time is longer than `-j` suggests. Raise the pool's depth (`JOB_POOLS`) to use more jobs.",
            format_quantity(*pool_depth as usize, "compile")
        ),
        InputWarning::GpuTargetOverridden { requested, built } => format!(
            "The project's own settings built for {}, although the requested GPU target was {}. Set the project's own CMake variable with `-D VAR=VALUE`.",
            replace_backticks(built),
            replace_backticks(requested)
        ),
        InputWarning::RecordedWithWrappers { reason } => format!(
            "The command was recorded with wrappers in `PATH` ({}). They miss a clang, hipcc or nvcc that is named by its path, the links of a GCC named by its path, and any compiler whose environment is reset. Name compilers without a directory.",
            replace_backticks(reason)
        ),
        InputWarning::SetuidDisabled { programs } => format!(
            "{} ran without setuid or setgid privileges, which a recording's seccomp filter disables. Run that step separately, or use `record --wrappers`.",
            format_names(programs)
        ),
        InputWarning::CompilersUnreachable { programs } => format!(
            "{} ran in a sandbox, as another user or under a debugger, so those steps are missing. Turn the sandbox off, or export a compilation database and use `run --compile-commands FILE`.",
            format_names(programs)
        ),
        InputWarning::RemoteExecutors { programs } => format!(
            "The command ran {}, and whatever that compiles in a daemon, in a container or on another machine is missing. Build locally (Bazel: `--batch --spawn_strategy=local`; Gradle: `--no-daemon`), use `record --image IMAGE` for a container, or export a compilation database and use `run --compile-commands FILE`.",
            format_names(programs)
        ),
        InputWarning::StepsNotRecorded { step_count, error } => format!(
            "This report lacks {} that ran without being measured: {}. Correct that, and record again.",
            format_quantity(*step_count, "step"),
            replace_backticks(error)
        ),
        InputWarning::ReplaySourcesMissing { source_count, example } => format!(
            "The replay skipped {} whose source or working directory does not exist, such as {}. Build the project once to generate its sources, or use `record`.",
            format_quantity(*source_count, "command"),
            quote_code(example)
        ),
        InputWarning::ReplayedWithOtherCompiler { original, replacement, dropped_flags } => format!(
            "These are the times of {}, on commands that the project runs with {}{}. Use them to find costly templates, and not as the project's build time.",
            replace_backticks(replacement),
            replace_backticks(original),
            if dropped_flags.is_empty() { String::new() } else { format!(", without {}", format_names(dropped_flags)) }
        ),
        InputWarning::EarlierSettingsKept => {
            "`--no-reconfigure` kept the build directory's earlier settings, which differ from the requested ones. Run without it to apply them.".into()
        }
    }
}

fn describe_mismatch(subject: &str, baseline: &str, current: &str) -> String {
    format!("The {subject} differ ({} and {})", quote_code(baseline), quote_code(current))
}

fn describe_flags(verb: &str, flags: &[String]) -> Option<String> {
    let ellipsis = if flags.len() > MAX_LISTED_FLAGS { " …" } else { "" };
    let visible_flags = flags[..flags.len().min(MAX_LISTED_FLAGS)].join(" ");
    (!flags.is_empty()).then(|| format!("{verb} {}{ellipsis}", quote_code(&visible_flags)))
}

fn format_units(units: &[String]) -> String {
    format!("{} ({})", format_quantity(units.len(), "unit"), format_names(units))
}

fn format_names(names: &[String]) -> String {
    format_list(names.iter().map(|name| quote_code(name)), MAX_LISTED_NAMES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::warning::Side;
    use serde_json::json;

    #[test]
    fn json_keeps_the_released_kinds_and_keys() {
        let (baseline, current) = (String::from("a"), String::from("b"));
        let mixed_granularity = InputWarning::MixedGranularity { granularities_us: vec![1, 500] };
        let mixed_granularity_json = json!({"kind": "mixed-granularity", "granularities_us": [1, 500]});
        let cases = [
            (
                Warning::BuildFailed { failed_units: vec!["a.cpp".into()], not_built_count: 2 },
                json!({"kind": "partial", "failed": ["a.cpp"], "not_built": 2}),
            ),
            (
                Warning::ShardsMissing { missing_shards: vec![2], shard_count: 3 },
                json!({"kind": "shards-missing", "missing": [2], "of": 3}),
            ),
            (Warning::Reused { reused_count: 1, unit_count: 2 }, json!({"kind": "reused", "units": 1, "of": 2})),
            (
                Warning::HighLoad { load_average: 2.5, core_count: 4 },
                json!({"kind": "loaded-machine", "load": 2.5, "cores": 4}),
            ),
            (Warning::CpuContention { cpu_us: 1, wall_us: 2 }, json!({"kind": "starved", "cpu_us": 1, "wall_us": 2})),
            (TimelineWarning::NoGraph.into(), json!({"kind": "timeline", "doubt": {"kind": "no-graph"}})),
            (Warning::PartialSide { side: Side::Baseline }, json!({"kind": "partial", "side": "baseline"})),
            (
                Warning::CompilerMismatch { baseline, current },
                json!({"kind": "unlike-compilers", "baseline": "a", "current": "b"}),
            ),
            (Warning::InexactCounts { granularity_us: 2 }, json!({"kind": "coarse-granularity", "granularity_us": 2})),
            (Warning::ComparedWithoutTraces { unit_count: 3 }, json!({"kind": "untraced", "units": 3})),
            (
                Warning::SideInput { side: Side::Current, warning: mixed_granularity.clone() },
                json!({"kind": "input", "side": "current", "warning": mixed_granularity_json}),
            ),
            (mixed_granularity.into(), mixed_granularity_json),
        ];
        for (warning, expected) in cases {
            assert_eq!(serde_json::to_value(&warning).unwrap(), expected);
        }
    }
}
