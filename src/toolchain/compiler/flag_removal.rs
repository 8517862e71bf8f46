//! Removes flags with their values from a command line.

/// Flags whose value is the next argument, and is itself a flag of another tool.
const FORWARDING_FLAGS: [&str; 5] = ["-mllvm", "-Xclang", "-Xptxas", "-Xcompiler", "-Xcicc"];

/// Returns 2 if `arguments` starts with a forwarding flag and the flag that it forwards, and otherwise 1.
pub fn count_flag_arguments(arguments: &[String]) -> usize {
    1 + usize::from(matches!(arguments, [first, _, ..] if FORWARDING_FLAGS.contains(&&**first)))
}

/// Returns `arguments` without each flag for which `count_values` returns the number of its separate values. A flag
/// that `-Xclang` or a similar flag forwards is removed together with the forwarding flags.
pub fn remove_flags(arguments: &[String], count_values: impl Fn(&str) -> Option<usize>) -> Vec<&str> {
    let (mut kept_arguments, mut remainder) = (Vec::new(), arguments);
    while !remainder.is_empty() {
        let flag_length = count_flag_arguments(remainder);
        let value_count = count_values(&remainder[flag_length - 1]);
        if value_count.is_none() {
            kept_arguments.extend(remainder[..flag_length].iter().map(String::as_str));
        }
        remainder = remainder.get(flag_length * (1 + value_count.unwrap_or(0))..).unwrap_or_default();
    }
    kept_arguments
}
