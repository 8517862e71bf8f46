//! The result of the equivalence check.

use serde::Serialize;

/// Ordered from the strongest evidence to none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Equivalence {
    /// Every object is byte-identical.
    Identical,
    /// The unoptimized code, the data and the initializers match.
    Equivalent,
    Different,
}

serde_plain::derive_display_from_serialize!(Equivalence);

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    /// The absolute path of the baseline's source, or of the patched side's source if the unit is new. For a
    /// difference between link commands, the output's file name.
    pub source: String,
    /// The object of `source`, as its `Compile` names it.
    pub object: String,
    /// The demangled name of the first symbol that differs. Empty if the difference concerns the whole unit.
    pub symbol: String,
    /// A clause that names `symbol`, such as "the code of `f()` differs".
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ArchitectureVerdict {
    pub name: String,
    pub is_changed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Verdict {
    pub equivalence: Equivalence,
    /// One entry per differing object, sorted by source.
    pub differences: Vec<Difference>,
    /// The GPU architectures of the summarized units. Empty if no unit with device code was summarized.
    pub architectures: Vec<ArchitectureVerdict>,
}
