//! Divides the traced time of nvcc's units among the stages of a CUDA compile.

use super::units::{NamedDuration, PassRow};

const OTHER: &str = "other";
const STAGES: [&str; 6] = ["preprocessor", "cudafe++", "host compiler", "cicc", "ptxas", OTHER];

/// Returns the stages that took time, in the order of `STAGES`. `other` has the remaining tools, such as `fatbinary`,
/// and the driver's own time. Tools that `--threads` runs in parallel all count in full.
pub(super) fn sum_nvcc_stages(passes: &[PassRow]) -> Vec<NamedDuration<'static>> {
    let mut stages = STAGES.map(|name| NamedDuration { name, us: 0 });
    let mut add_time = |name: &str, us: u64| {
        let index = STAGES.iter().position(|stage| *stage == name).unwrap_or(STAGES.len() - 1);
        stages[index].us += us;
    };
    for pass in passes.iter().filter(|pass| !pass.tools.is_empty()) {
        pass.tools.iter().for_each(|tool| add_time(get_stage_name(tool.name), tool.us));
        add_time(OTHER, pass.metrics.compile_us.saturating_sub(pass.tools.iter().map(|tool| tool.us).sum()));
    }
    stages.into_iter().filter(|stage| stage.us > 0).collect()
}

/// nvcc names the host compiler's runs as in `gcc (preprocessing 1)` and `gcc (compiling)`.
fn get_stage_name(tool: &str) -> &str {
    match () {
        () if tool.contains("(preprocessing") => "preprocessor",
        () if tool.ends_with("(compiling)") => "host compiler",
        () => tool,
    }
}
