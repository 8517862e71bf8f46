//! A function or class that several units instantiate with the same arguments.

use crate::attribution::sample::SampledPass;
use crate::syntax::FunctionDefinition;
use ck_build_profile::profile::{HOST, Instance, NameId};

/// An instantiation in one pass.
pub(super) type Occurrence<'p> = (SampledPass<'p>, Instance);

/// Where a function runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExecutionSpace {
    Host,
    Kernel,
    Device,
    /// The function is in a GPU unit, and its declaration is unreadable or ambiguous. The traces cannot decide, because
    /// every pass instantiates both host and device functions.
    Unknown,
}

pub(super) struct Definition {
    /// An index into the files of the include graph.
    pub file_index: usize,
    pub function: FunctionDefinition,
}

/// The instantiations that one `extern template` declaration covers: a function, or the members of a class.
pub(super) struct Candidate<'a, 'p> {
    pub name: String,
    pub is_class: bool,
    pub execution_space: ExecutionSpace,
    /// For a class, the definition of its slowest member. `None` if the definition is not readable on this host.
    pub definition: Option<Definition>,
    /// Never empty.
    pub occurrences: Vec<&'a Occurrence<'p>>,
}

impl Candidate<'_, '_> {
    pub fn get_family(&self) -> NameId {
        self.occurrences[0].1.family
    }

    pub fn is_gpu_code(&self) -> bool {
        self.occurrences.iter().any(|(sampled, _)| sampled.pass.arch != HOST)
    }
}
