//! The interface between the importer and the programs that write traces.

use super::gcc_trace::GccTrace;
use super::label::LabeledTrace;
use super::pass_includes::PassIncludes;
use crate::profile::{Names, PassMetrics, Tables};
use crate::trace::TraceError;

pub(super) enum ParsedTrace {
    /// Chrome's trace event format, which clang, nvcc and lld write.
    Events(Box<LabeledTrace>),
    Gcc(GccTrace),
}

impl ParsedTrace {
    /// Returns the names that the tables of the trace's passes refer to.
    pub fn get_names(&self) -> &Names {
        match self {
            Self::Events(trace) => &trace.names,
            Self::Gcc(trace) => &trace.includes.names,
        }
    }

    /// Returns the include edges of the trace's only pass, if the trace has them.
    pub fn get_includes(&self) -> Option<&PassIncludes> {
        match self {
            Self::Events(_) => None,
            Self::Gcc(trace) => Some(&trace.includes),
        }
    }
}

/// The architecture, metrics and tables of one pass.
pub(super) type ImportedPass = (String, PassMetrics, Tables);

/// The traces of one program.
pub(super) trait TraceFormat {
    /// Returns no pass if another program wrote `trace`. May add to the names of `trace`.
    /// `arch` applies if the trace does not name its architectures.
    fn import_passes(&self, trace: &mut ParsedTrace, arch: &str) -> Result<Vec<ImportedPass>, TraceError>;
}
