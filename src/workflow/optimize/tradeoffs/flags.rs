//! Lists the changes to try on a compile command, with the likeliest saving first.

use super::model::TradeoffKind;
use crate::toolchain::compiler::count_flag_arguments;

/// Parts of the names of flags that enable extra work on every function.
const EXPENSIVE_WORDS: [&str; 10] =
    ["inline", "unroll", "sanitize", "analyzer", "vectorize", "coverage", "profile", "ipa", "polly", "graphite"];
/// Parts of the names of flags that the build needs, or that cost no time.
const SKIPPED_WORDS: &str = "pic PIC pie PIE visibility diagnostics color prefix-map pch module openmp rdc sycl lto \
    use-ld no-exceptions no-rtti message-length random-seed include time-trace no-builtin";

#[derive(Debug, Clone, PartialEq)]
pub struct FlagChange {
    pub kind: TradeoffKind,
    /// Each entry is one flag, which is one or two arguments.
    pub removed: Vec<Vec<String>>,
    pub added: Vec<String>,
}

/// Splits `arguments` into flags, so that `-mllvm` stays with its value.
fn split_flags(arguments: &[String]) -> Vec<&[String]> {
    let (mut flags, mut remainder) = (Vec::new(), arguments);
    while !remainder.is_empty() {
        flags.extend(remainder.split_off(..count_flag_arguments(remainder)));
    }
    flags
}

impl FlagChange {
    pub fn add_flag(kind: TradeoffKind, flag: String) -> Self {
        Self { kind, removed: Vec::new(), added: vec![flag] }
    }

    fn remove_flags(flags: &[&[String]]) -> Self {
        Self { kind: TradeoffKind::Flag, removed: flags.iter().map(|flag| flag.to_vec()).collect(), added: Vec::new() }
    }

    pub fn apply(&self, arguments: &[String]) -> Vec<String> {
        let kept_flags =
            split_flags(arguments).into_iter().filter(|flag| !self.removed.iter().any(|removed| removed == flag));
        kept_flags.flatten().chain(&self.added).cloned().collect()
    }

    pub fn is_applicable(&self, arguments: &[String]) -> bool {
        let flags = split_flags(arguments);
        self.removed.is_empty() || self.removed.iter().any(|removed| flags.contains(&&removed[..]))
    }

    /// Whether this change removes a group of flags that includes all flags of `part`.
    pub fn contains_change(&self, part: &Self) -> bool {
        [self.kind, part.kind] == [TradeoffKind::Flag; 2] && part.removed.iter().all(|flag| self.removed.contains(flag))
    }

    /// Splits a group of flags in two, to find the expensive one.
    pub fn split_group(&self) -> Option<[Self; 2]> {
        let (left, right) = self.removed.split_at(self.removed.len() / 2);
        let is_group = self.kind == TradeoffKind::Flag && !left.is_empty();
        is_group.then(|| [left, right].map(|removed| Self { removed: removed.to_vec(), ..self.clone() }))
    }
}

/// Flags whose names suggest a cost are tried one at a time. All others are tried as one group.
pub fn list_flag_changes(arguments: &[String], is_nvcc: bool) -> Vec<FlagChange> {
    let mut flags = split_flags(arguments.get(1..).unwrap_or_default());
    let mut seen_flags = foldhash::HashSet::default();
    let last_level = flags.iter().copied().rfind(|flag| flag[0].starts_with("-O"));
    flags.retain(|&flag| seen_flags.insert(flag));
    let select_flags = |predicate: &dyn Fn(&str) -> bool| -> Vec<&[String]> {
        flags.iter().copied().filter(|flag| predicate(&flag.join(" "))).collect()
    };
    let is_expensive = |flag: &str| {
        flag == "-G" || (!flag.starts_with("-W") && EXPENSIVE_WORDS.iter().any(|word| flag.contains(word)))
    };
    let is_optional = |flag: &str| {
        let value = flag.rsplit(' ').next().unwrap_or(flag);
        let is_warning = flag.starts_with("-W") && !flag.contains(',') && !flag.starts_with("-Wno-");
        let is_forwarded = value != flag && value.starts_with('-');
        (flag.starts_with("-f") || is_warning || is_forwarded || matches!(flag, "-G" | "-lineinfo" | "--coverage"))
            && !flag.starts_with("-forward")
            && !SKIPPED_WORDS.split(' ').any(|word| value.contains(word))
    };
    let expensive_flags = select_flags(&|flag| is_optional(flag) && is_expensive(flag));
    let mut changes: Vec<_> = expensive_flags.iter().map(|&flag| FlagChange::remove_flags(&[flag])).collect();
    let replace_flags = |kind, flags: &[&[String]], added: &str| FlagChange {
        kind,
        added: vec![added.to_owned()],
        ..FlagChange::remove_flags(flags)
    };
    let is_debug_level = |flag: &str| matches!(flag, "-g" | "-g2" | "-g3" | "-ggdb" | "-ggdb2" | "-ggdb3");
    let debug_flags = select_flags(&is_debug_level);
    if !debug_flags.is_empty() {
        changes.push(replace_flags(
            TradeoffKind::DebugInfo,
            &debug_flags,
            if is_nvcc { "-Xcompiler=-g1" } else { "-g1" },
        ));
    }
    let other_flags = select_flags(&|flag| is_optional(flag) && !is_expensive(flag));
    changes.extend((!other_flags.is_empty()).then(|| FlagChange::remove_flags(&other_flags)));
    // nvcc's -O applies only to host code.
    if let Some(level) = last_level.filter(|level| level[0] == "-O3" && !is_nvcc) {
        changes.push(replace_flags(TradeoffKind::OptimizationLevel, &[level], "-O2"));
    }
    changes
}

/// Returns `arguments` with the flags that make clang run only the pass for `arch`.
pub fn select_pass(arguments: &[String], arch: &str) -> Vec<String> {
    let mut arguments = arguments.to_vec();
    if arch == ck_build_profile::profile::HOST {
        arguments.push("--cuda-host-only".into());
    } else {
        let prefixes = ["--offload-arch=", "--cuda-gpu-arch=", "--amdgpu-target="];
        arguments.retain(|argument| !prefixes.iter().any(|prefix| argument.starts_with(prefix)));
        arguments.extend(["--cuda-device-only".into(), format!("--offload-arch={arch}")]);
    }
    arguments.push("-Wno-unused-command-line-argument".into());
    arguments
}
