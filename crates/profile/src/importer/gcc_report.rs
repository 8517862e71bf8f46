//! Parses the table that GCC's `-ftime-report` prints.
//!
//! GCC 8 to 14 print user, system and wall time, and GCC 15 only wall time. In every version, wall time is the last
//! column that has a decimal separator.

use crate::trace::MAX_TRACE_US;

/// The timers that measure the front end as a whole. They are disjoint.
const FRONTEND_PHASES: [&str; 4] =
    ["phase setup", "phase parsing", "phase lang. deferred", "phase late parsing cleanups"];
/// Timers that overlap others, although their names have neither `phase ` nor `|` as a prefix.
const OVERLAPPING_TIMERS: [&str; 3] = ["TOTAL", "callgraph functions expansion", "callgraph ipa passes"];
/// GCC has about 350 timers.
const MAX_TIMERS: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Activity {
    Preprocessing,
    Parsing,
    TemplateInstantiation,
    ConstantEvaluation,
    DebugInfo,
    GarbageCollection,
    CodeGeneration,
}

impl Activity {
    pub const ALL: [Self; 7] = [
        Self::Preprocessing,
        Self::Parsing,
        Self::TemplateInstantiation,
        Self::ConstantEvaluation,
        Self::DebugInfo,
        Self::GarbageCollection,
        Self::CodeGeneration,
    ];

    pub fn get_name(self) -> &'static str {
        match self {
            Self::Preprocessing => "Preprocessing",
            Self::Parsing => "Parsing",
            Self::TemplateInstantiation => "Template instantiation",
            Self::ConstantEvaluation => "Constant evaluation",
            Self::DebugInfo => "Debug info",
            Self::GarbageCollection => "Garbage collection",
            Self::CodeGeneration => "Optimization and code generation",
        }
    }

    /// Returns `None` for a timer that overlaps other timers.
    fn from_timer(name: &str) -> Option<Self> {
        let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        Some(match () {
            () if has_prefix(&["phase ", "|"]) || OVERLAPPING_TIMERS.contains(&name) => return None,
            () if has_prefix(&["preprocessing", "lexical analysis", "PCH "]) => Self::Preprocessing,
            () if has_prefix(&["parser", "module ", "name lookup", "overload resolution"]) => Self::Parsing,
            () if has_prefix(&["template instantiation", "constraint "]) => Self::TemplateInstantiation,
            () if has_prefix(&["constant expression"]) => Self::ConstantEvaluation,
            () if has_prefix(&["symout", "variable tracking", "var-tracking"]) => Self::DebugInfo,
            () if has_prefix(&["garbage collection"]) => Self::GarbageCollection,
            () => Self::CodeGeneration,
        })
    }
}

/// The name and the wall time of each timer.
#[derive(Debug, Default)]
pub(super) struct TimeReport(Vec<(String, u64)>);

impl TimeReport {
    /// Ignores the lines of `text` that are not timers. `-ftime-report-details` starts its extra rows with `` ` ``.
    pub fn parse(text: &str) -> Self {
        let parse_timer = |line: &str| {
            let (name, columns) = line.strip_prefix(' ')?.rsplit_once(':').filter(|_| !line.starts_with(" `"))?;
            let wall_time = columns.split_whitespace().rfind(|column| column.contains(['.', ',']))?;
            let wall_us = (wall_time.replace(',', ".").parse::<f64>().ok()? * 1e6).round() as u64;
            Some((name.trim_end().to_owned(), wall_us.min(MAX_TRACE_US)))
        };
        Self(text.lines().filter_map(parse_timer).take(MAX_TIMERS).collect())
    }

    fn sum_timers(&self, is_selected: impl Fn(&str) -> bool) -> u64 {
        self.0.iter().filter(|(name, _)| is_selected(name)).map(|&(_, wall_us)| wall_us).sum()
    }

    pub fn sum_frontend_us(&self) -> u64 {
        self.sum_timers(|name| FRONTEND_PHASES.contains(&name))
    }

    pub fn sum_backend_us(&self) -> u64 {
        self.sum_timers(|name| name.starts_with("phase ") && !FRONTEND_PHASES.contains(&name))
    }

    /// Returns the time until the end of the source, which excludes the deferred instantiation of functions.
    pub fn sum_parsing_phase_us(&self) -> u64 {
        self.sum_timers(|name| name == "phase parsing")
    }

    pub fn sum_activity_us(&self, activity: Activity) -> u64 {
        self.sum_timers(|name| Activity::from_timer(name) == Some(activity))
    }

    pub fn iter_backend_timers(&self) -> impl Iterator<Item = (&str, u64)> {
        let timers = self.0.iter().map(|(name, wall_us)| (&**name, *wall_us));
        timers.filter(|&(name, wall_us)| wall_us > 0 && Activity::from_timer(name) == Some(Activity::CodeGeneration))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_wall_times_in_the_formats_of_gcc_8_12_and_15() {
        let timers = [
            ("phase parsing", "0.60"),
            ("phase lang. deferred", "0.10"),
            ("phase opt and generate", "0.30"),
            ("|name lookup", "0.20"),
            ("callgraph ipa passes", "0.10"),
            ("template instantiation", "0.25"),
            ("symout", "0.04"),
            ("var-tracking emit", "0.01"),
            ("integrated RA", "0.07"),
            ("`- df scan insns", "0.02"),
            ("TOTAL", "1.00"),
        ];
        for columns in [
            "  0.35 ( 61%)   0.09 (100%)   WALL ( 66%)   48133 kB ( 70%)",
            "  0.35 ( 61%)   0.09 (100%)   WALL (100%)    73M ( 77%)",
            "  WALL ( 69%)     0  (  0%)",
        ] {
            let rows = timers.map(|(name, wall_time)| format!(" {name:35}: {}\n", columns.replace("WALL", wall_time)));
            let report = TimeReport::parse(&format!("\nTime variable   wall   GGC\n{}", rows.concat()));
            assert_eq!([report.sum_frontend_us(), report.sum_backend_us()], [700_000, 300_000]);
            let activities = [Activity::TemplateInstantiation, Activity::DebugInfo, Activity::CodeGeneration];
            assert_eq!(activities.map(|activity| report.sum_activity_us(activity)), [250_000, 50_000, 70_000]);
        }
    }
}
