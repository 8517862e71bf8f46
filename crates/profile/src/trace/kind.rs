//! Classifies the event names of clang, lld and nvcc.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    /// clang's span around a whole compiler pass.
    Compiler,
    Frontend,
    Backend,
    ClassInstantiation,
    FunctionInstantiation,
    Header,
    /// A run of the LLVM pass that the detail names.
    LlvmPassRun,
    /// Work whose detail is a source location or a source-level name, never a back-end function.
    SourceWork,
    /// One of clang's `Total …` sums. In nvcc's traces, an event with such a name is a real span.
    Sum,
    /// LLVM passes, tools and unknown names.
    Other,
}

impl EventKind {
    pub fn from_name(name: &str) -> Self {
        const SOURCE_WORK: [&str; 7] = ["Parse", "Evaluate", "is", "Check", "Debug", "Scanning ", "Generating "];
        match name {
            "ExecuteCompiler" => Self::Compiler,
            "Frontend" | "CUDA C++ Front-End" => Self::Frontend,
            "Backend" | "LTO" | "LibNVVM" | "Total PTXAS Time" => Self::Backend,
            "InstantiateClass" | "Instantiating Template Class" => Self::ClassInstantiation,
            "InstantiateFunction" | "Instantiating Template Function" => Self::FunctionInstantiation,
            "Source" | "Processing Header File" => Self::Header,
            "RunPass" | "RunLoopPass" => Self::LlvmPassRun,
            "CodeGen Function" | "OptModule" => Self::SourceWork,
            // The detail of these events of LLVM's Attributor is an attribute name.
            "updateAA" | "initialize" => Self::SourceWork,
            _ if name.starts_with("Total ") => Self::Sum,
            _ if SOURCE_WORK.iter().any(|prefix| name.starts_with(prefix)) => Self::SourceWork,
            _ => Self::Other,
        }
    }

    pub fn is_instantiation(self) -> bool {
        matches!(self, Self::ClassInstantiation | Self::FunctionInstantiation)
    }
}
