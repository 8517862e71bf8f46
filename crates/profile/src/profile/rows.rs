//! The row types of the tables that each pass has. Rows are stored without field names, so a changed row type needs a
//! new table name.
//!
//! [`CallPath`], [`Instance`], [`Function`] and [`OutlineSpan`] keep only the longest rows, so sums over them are lower
//! bounds. The other tables are complete.

use super::names::NameId;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    pub count: u64,
    /// The time during which one of the row's spans was the innermost open span. Self times can be summed over rows.
    pub self_us: u64,
    /// The time during which at least one of the row's spans was open, so recursion counts once.
    pub total_us: u64,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.self_us += other.self_us;
        self.total_us += other.total_us;
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Family {
    pub name: NameId,
    pub cost: Cost,
    /// The maximum number of nested instantiations of this family; 1 without recursion.
    pub max_depth: u32,
    /// The file and line of the family's first instantiated template, from `-ftime-trace-verbose`.
    pub definition: Option<(NameId, u32)>,
}

/// The instantiations of `callee` that `caller` directly triggered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// `None` for instantiations that no other instantiation encloses.
    pub caller: Option<NameId>,
    pub callee: NameId,
    pub cost: Cost,
}

/// A node of the call tree of families. `total_us` minus `self_us` and the stored children's `total_us` is the time of
/// the omitted children.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallPath {
    /// The index of an earlier row.
    pub parent: Option<u32>,
    pub family: NameId,
    /// For a root, the header that was being parsed. `None` means the unit's source file or the end of the unit, where
    /// the compiler instantiates most function templates.
    pub header: Option<NameId>,
    pub cost: Cost,
}

/// The instantiations of one template. `Template<NameId>` is the stored form, and loads several times faster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Template<Name = String> {
    pub family: NameId,
    /// The name with every template argument list emptied.
    pub name: Name,
    pub cost: Cost,
    pub max_depth: u32,
    pub definition: Option<(NameId, u32)>,
    pub lambdas: LambdaUse,
}

/// A template's instantiations that have a lambda type among their arguments.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct LambdaUse {
    /// The number of distinct full names.
    #[serde(rename = "names")]
    pub name_count: u32,
    /// The number of distinct full names if the lambdas' source locations are ignored.
    #[serde(rename = "shapes")]
    pub shape_count: u32,
    pub self_us: u64,
}

/// The instantiations with one full name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    /// An index into the pass's [`LongName`] rows.
    pub name: u32,
    /// The hash of the full name, which is the same in every pass and profile.
    pub hash: u64,
    pub family: NameId,
    /// An index into the pass's [`Template`] rows.
    pub template: u32,
    pub is_class: bool,
    pub has_lambda: bool,
    /// Whether no other instantiation enclosed the first one with this name.
    pub is_root: bool,
    pub cost: Cost,
    /// The duration of the longest single instantiation.
    pub longest_us: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub path: NameId,
    pub cost: Cost,
}

/// An `#include` that entered a file. A trace has no event for a file that an include guard skipped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Include {
    /// `None` for the unit's source.
    #[serde(rename = "from")]
    pub includer: Option<NameId>,
    pub header: NameId,
    pub total_us: u64,
}

/// The cost of one event name, excluding header spans. The self times of a pass's phases sum to its compile time, with
/// the remainder under [`UNATTRIBUTED`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PhaseTime {
    pub name: NameId,
    pub cost: Cost,
}

pub const UNATTRIBUTED: &str = "(unattributed)";

/// The cost of one LLVM pass or ptxas pass.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BackendPass {
    pub name: NameId,
    pub cost: Cost,
}

/// The run time of one tool that the compiler driver started. Only nvcc's traces name tools.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: NameId,
    pub total_us: u64,
}

/// The back end's work on one function.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// The index of the mangled symbol in the pass's [`LongName`] rows.
    pub symbol: u32,
    /// The hash of the symbol without any `.llvm.123` suffix, which is the same in every pass and profile.
    pub hash: u64,
    pub total_us: u64,
    /// The names and self times of the slowest LLVM passes on this function, slowest first.
    pub slowest_passes: Vec<(NameId, u64)>,
}

/// One of the longest spans of a pass. Rows are in nesting order, but a header span can partly overlap another span.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutlineSpan {
    /// Relative to the start of the first span of the trace.
    pub start_us: u64,
    pub duration_us: u64,
    pub event: NameId,
    pub subject: Subject,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Subject {
    None,
    Family(NameId),
    Header(NameId),
    BackendPass(NameId),
    /// The index of the mangled symbol in the pass's [`LongName`] rows.
    Function(u32),
}

/// A full name, which can be many KB long. Load this table only for rows that are displayed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LongName(pub String);

/// The back end's work on the functions of one family. A pass stores its slowest sets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FunctionSet {
    pub family: NameId,
    pub function_count: u32,
    pub total_us: u64,
}

/// The constant evaluations or constraint checks of one subject. A pass stores its slowest subjects.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// A variable's name without template arguments, or the `file:line` of an expression or a constraint.
    pub name: NameId,
    pub is_variable: bool,
    pub cost: Cost,
}
