//! The flags of GCC, clang and nvcc that name a compile's outputs, or request a file besides the object.

/// The value of each is the next argument, or follows `=`.
const VALUE_FLAGS: &str = "-o --output-file -MF -MT -MQ -MJ --dependency-output -dumpdir -dumpbase -dumpbase-ext \
    --serialize-diagnostics -serialize-diagnostics --keep-dir -keep-dir --fdevice-time-trace -fdevice-time-trace";
/// Some of these accept a value after `=`.
const SWITCHES: &str = "-MD -MMD -MP --generate-dependencies-with-compile \
    --generate-nonsystem-dependencies-with-compile -save-temps --save-temps -keep --keep -save-stats -ftime-trace \
    -ftime-trace-granularity -ftime-trace-verbose -fmodule-output -foptimization-record-file";
const JOINED_PREFIXES: &str = "-MF -MT -MQ -MJ -Wp,-MD, -Wp,-MMD, -fdeps-";

/// Returns the number of following arguments that belong to `flag`, or `None` if `flag` is no output flag.
pub fn count_output_values(flag: &str) -> Option<usize> {
    let name = flag.split('=').next().filter(|name| name.starts_with('-'))?;
    // Most arguments are definitions and include directories.
    if matches!(name.as_bytes().get(1), Some(b'D' | b'I')) {
        return None;
    }
    let is_listed = |list: &str| list.split_ascii_whitespace().any(|known| known == name);
    if is_listed(VALUE_FLAGS) {
        return Some(usize::from(name == flag));
    }
    let has_prefix = || JOINED_PREFIXES.split_ascii_whitespace().any(|prefix| flag.starts_with(prefix));
    (is_listed(SWITCHES) || has_prefix()).then_some(0)
}

/// Returns true if the argument after `flag` names an output.
pub fn precedes_output(flag: &str) -> bool {
    count_output_values(flag) == Some(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_separate_values_only() {
        let flags = ["-MQ", "-MFa.d", "--keep-dir", "--keep-dir=a", "-save-temps=obj", "-MM", "-opt-info", "-DA=-o"];
        assert_eq!(flags.map(count_output_values), [Some(1), Some(0), Some(1), Some(0), Some(0), None, None, None]);
    }
}
