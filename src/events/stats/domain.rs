//! Assigns events to the domains by which statistics are grouped.

use crate::events::filter::is_host_compiler;
use Domain::*;
use ck_build_profile::trace::EventKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Domain {
    Include,
    Parse,
    Instantiate,
    Constexpr,
    Codegen,
    Optimize,
    MachineCode,
    HostTool,
    Link,
    Other,
}

impl Domain {
    pub const ALL: [Self; 10] =
        [Include, Parse, Instantiate, Constexpr, Codegen, Optimize, MachineCode, HostTool, Link, Other];

    pub fn as_str(self) -> &'static str {
        match self {
            Include => "INCLUDE",
            Parse => "PARSE",
            Instantiate => "INSTANTIATE",
            Constexpr => "CONSTEXPR",
            Codegen => "CODEGEN",
            Optimize => "OPTIMIZE",
            MachineCode => "MACHINE_CODE",
            HostTool => "HOST_TOOL",
            Link => "LINK",
            Other => "OTHER",
        }
    }
}

/// The rule that gives the domain for an event name. LLVM has hundreds of passes and runs some in both the optimizer
/// and the back end, so an LLVM pass inherits the domain of its parent event.
#[derive(Clone, Copy)]
pub(super) struct DomainRule {
    domain: Domain,
    inherits_domain: bool,
    child_domain: Option<Domain>,
}

impl DomainRule {
    pub fn from_event_name(name: &str, is_nvcc: bool) -> Self {
        let fixed_rule = |domain| Self { domain, inherits_domain: false, child_domain: None };
        let container_rule =
            |domain, child_domain| Self { domain, inherits_domain: false, child_domain: Some(child_domain) };
        let llvm_pass_rule =
            |domain| Self { domain, inherits_domain: true, child_domain: (domain != Other).then_some(domain) };
        let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            _ if EventKind::from_name(name) == EventKind::Header => fixed_rule(Include),
            "Optimizer" | "PerFunctionPasses" | "PerModulePasses" => container_rule(Other, Optimize),
            "CodeGenPasses" => container_rule(Other, MachineCode),
            "NVVM Optimizer" => container_rule(Optimize, Optimize),
            "NVVM CodeGen" | "Total PTXAS Time" | "ptxas" => container_rule(MachineCode, MachineCode),
            "nvlink" | "NVVM Module Linker" | "ExecuteLinker" | "Link" => container_rule(Link, Link),
            "OptFunction" | "OptModule" | "RunPass" | "RunLoopPass" => {
                llvm_pass_rule(if is_nvcc { Optimize } else { MachineCode })
            }
            "Optimizing compilation unit" | "PTX parsing and setup time" | "Post processing" => {
                llvm_pass_rule(MachineCode)
            }
            "cudafe++" | "fatbinary" => fixed_rule(HostTool),
            _ if is_host_compiler(name) => fixed_rule(HostTool),
            _ if name.ends_with("(linking)") => fixed_rule(Link),
            "CodeGen Function" | "Code Generation Function" | "Generating Function IR" | "Generating NVVM IR" => {
                fixed_rule(Codegen)
            }
            _ if has_prefix(&["Debug"]) => fixed_rule(Codegen),
            // lld also has `Parse…` events, which inherit the link domain.
            _ if has_prefix(&["Parse", "Scanning "]) => Self { inherits_domain: true, ..fixed_rule(Parse) },
            _ if has_prefix(&["Instantiat", "Deduc", "Subst", "CheckConstraint", "CheckFunctionConstraint"]) => {
                fixed_rule(Instantiate)
            }
            _ if has_prefix(&["Evaluate"]) || (has_prefix(&["is"]) && name.contains("Constant")) => {
                fixed_rule(Constexpr)
            }
            _ if name.ends_with("Pass") || name.ends_with("PassAdaptor") || has_prefix(&["PassManager"]) => {
                llvm_pass_rule(Optimize)
            }
            _ => llvm_pass_rule(Other),
        }
    }

    /// Returns the domain of the event, and the domain that its children inherit.
    pub fn resolve_domains(self, inherited_domain: Option<Domain>) -> (Domain, Option<Domain>) {
        match inherited_domain {
            Some(domain) if self.inherits_domain => (domain, inherited_domain),
            _ => (self.domain, self.child_domain),
        }
    }
}
