//! One `clang -cc1` job, identified by its own command line.

use ck_build_profile::profile::HOST;
use ck_build_profile::trace::is_gpu_triple;

#[derive(Debug, Clone, PartialEq)]
pub struct FrontendJob {
    /// [`HOST`], or a GPU target such as `gfx90a:xnack-`.
    pub arch: String,
    /// What clang 23 appends to the stem of this job's trace file. Empty for the host.
    pub trace_suffix: String,
    /// The job stops at bitcode, and `clang-linker-wrapper` generates the code within the same command.
    pub defers_backend_to_linker: bool,
}

impl FrontendJob {
    pub fn parse(arguments: &[&str]) -> Self {
        let get_values = |flag: &'static str| {
            arguments.array_windows().filter(move |[name, _]| *name == flag).map(|[_, value]| *value)
        };
        let has_flag = |flag: &str| arguments.contains(&flag);
        let triple = get_values("-triple").next_back().unwrap_or_default();
        if !is_gpu_triple(triple) {
            return Self { arch: HOST.into(), trace_suffix: String::new(), defers_backend_to_linker: false };
        }
        let mut arch = get_values("-target-cpu").next_back().map_or_else(|| get_processor(triple), str::to_owned);
        arch += &format_target_features(&get_values("-target-feature").collect::<Vec<_>>());
        let is_openmp = has_flag("-fopenmp-is-device") || has_flag("-fopenmp-is-target-device");
        let offload_kind = match () {
            () if is_openmp => "openmp",
            () if has_flag("-fsycl-is-device") => "sycl",
            () if triple.starts_with("nvptx") => "cuda",
            () => "hip",
        };
        let defers_backend_to_linker = has_flag("--offload-new-driver")
            && has_flag("-emit-llvm-bc")
            && !(is_openmp || has_flag("-fgpu-rdc") || triple.starts_with("spirv"));
        Self { trace_suffix: format!("-{offload_kind}-{triple}-{arch}"), arch, defers_backend_to_linker }
    }
}

/// Derives the processor from `triple` for a job without `-target-cpu`: `gfx942` for `amdgpu9.42-amd-amdhsa`.
fn get_processor(triple: &str) -> String {
    let architecture = triple.split('-').next().unwrap_or(triple);
    match architecture.strip_prefix("amdgpu").and_then(|version| version.split_once('.')) {
        Some((major, minor)) if minor.len() == 2 => format!("gfx{major}{minor}"),
        _ if triple.starts_with("spirv64-amd-") => "amdgcnspirv".into(),
        _ => architecture.into(),
    }
}

/// Returns the architecture for which the lld with `arguments` generates code, spelled as in [`FrontendJob::arch`].
pub fn parse_linker_architecture(arguments: &[&str]) -> String {
    let options = arguments.iter().filter_map(|argument| argument.split_once("-plugin-opt="));
    let options: Vec<&str> = options.map(|(_, option)| option.trim_start_matches('-')).collect();
    let Some(processor) = options.iter().rev().find_map(|option| option.strip_prefix("mcpu=gfx")) else {
        return HOST.into();
    };
    let features = options.iter().filter_map(|option| option.strip_prefix("mattr=")).flat_map(|list| list.split(','));
    format!("gfx{processor}{}", format_target_features(&features.collect::<Vec<_>>()))
}

/// Returns the suffix of an AMD target id, such as `:xnack-`, for LLVM `features` such as `-xnack`.
fn format_target_features(features: &[&str]) -> String {
    let format_feature = |name: &str| {
        features.iter().rev().find_map(|feature| feature.strip_suffix(name)).map(|sign| format!(":{name}{sign}"))
    };
    ["sramecc", "xnack"].into_iter().filter_map(format_feature).collect()
}

/// Returns true if `verbose_output`, the standard error of `clang -v`, lists one job, and that job
/// compiles for the host.
pub fn is_single_host_job(verbose_output: &str) -> bool {
    let jobs: Vec<Vec<&str>> =
        verbose_output.lines().filter(|line| line.starts_with(" \"")).map(|line| line.split(' ').collect()).collect();
    matches!(&jobs[..], [job] if job.contains(&"-cc1") && FrontendJob::parse(job).arch == HOST)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ck_build_profile::trace::split_device_suffix;

    #[test]
    fn reads_the_architecture_from_the_command_line() {
        for (command_line, expected) in [
            ("-triple x86_64-pc-linux-gnu -aux-triple amdgcn-amd-amdhsa -target-cpu x86-64", "host"),
            (
                "-triple amdgcn-amd-amdhsa -target-cpu gfx90a -target-feature -xnack -target-feature +sramecc",
                "gfx90a:sramecc+:xnack-",
            ),
            ("-triple amdgpu12.50-amd-amdhsa -target-cpu gfx1250-strict", "gfx1250-strict"),
            ("-triple amdgpu9.42-amd-amdhsa", "gfx942"),
            ("-triple spirv64-amd-amdhsa", "amdgcnspirv"),
            ("-triple nvptx64-nvidia-cuda -target-cpu sm_90a -target-feature +ptx80 -fopenmp-is-device", "sm_90a"),
        ] {
            let job = FrontendJob::parse(&command_line.split(' ').collect::<Vec<_>>());
            assert_eq!(job.arch, expected);
            let trace_stem = format!("a.cpp{}", job.trace_suffix);
            assert_eq!(split_device_suffix(&trace_stem), (expected != HOST).then_some(("a.cpp", expected)));
        }
    }
}
