//! Detects the machine's GPU with the vendor tools that are installed. Finding no GPU is not an error.

use super::GpuTargets;
use crate::runner::{Command, Runner};
use anyhow::Result;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Mutex;

/// Integrated GPUs, which a tool can list before the discrete GPU.
const INTEGRATED_GPUS: [&str; 13] = [
    "gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1037", "gfx1103", "gfx1150",
    "gfx1151", "gfx1152", "gfx1153",
];

/// Prints the output of each detection source below a line `## SOURCE`.
const SCRIPT: &str = include_str!("detect.sh");

#[derive(Debug, PartialEq)]
pub struct DetectedGpus {
    /// At most one target per vendor.
    pub targets: GpuTargets,
    /// Describes how the targets were detected, for display.
    pub description: String,
}

/// Runs the tools once per process and runner, because they can take a second and `optimize` starts many builds.
pub fn detect_gpus(runner: &dyn Runner, includes_rocm: bool, includes_cuda: bool) -> Result<Option<DetectedGpus>> {
    static SCRIPT_OUTPUTS: Mutex<BTreeMap<(String, Vec<&str>), String>> = Mutex::new(BTreeMap::new());
    let vendors = Vec::from_iter(includes_rocm.then_some("rocm").into_iter().chain(includes_cuda.then_some("cuda")));
    let command = Command::from_script(SCRIPT).with_arguments(vendors.iter().copied());
    let mut script_outputs = SCRIPT_OUTPUTS.lock().expect("detection does not panic");
    let script_output = match script_outputs.entry((runner.describe_location(), vendors)) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(runner.capture_output(&command)?.stdout),
    };
    Ok(parse_script_output(script_output, includes_rocm, includes_cuda))
}

fn parse_script_output(script_output: &str, includes_rocm: bool, includes_cuda: bool) -> Option<DetectedGpus> {
    let mut selected = GpuTargets::default();
    let mut descriptions = Vec::new();
    let sections: Vec<(&str, &str)> =
        script_output.split("## ").filter_map(|section| section.split_once('\n')).collect();
    let override_target = sections
        .iter()
        .find(|(source, _)| *source == "override")
        .and_then(|(_, version)| parse_override_version(version));
    for (source, output) in sections {
        let mut detected = GpuTargets::default();
        for name in parse_gpu_names(source, output).iter().filter(|name| *name != "gfx000") {
            detected.add_target(name);
        }
        detected.rocm.sort_by_key(|name| INTEGRATED_GPUS.contains(&&**name));
        let vendors =
            [(includes_rocm, detected.rocm, &mut selected.rocm), (includes_cuda, detected.cuda, &mut selected.cuda)];
        for (_, detected, selected) in
            vendors.into_iter().filter(|(is_included, _, selected)| *is_included && selected.is_empty())
        {
            let Some((first, others)) = detected.split_first() else { continue };
            let mut description = format!("detected by {source}");
            if !others.is_empty() {
                description += &format!("; also found {}", others.join(", "));
            }
            // ROCm's tools and programs apply HSA_OVERRIDE_GFX_VERSION. The kernel's KFD files do not.
            let override_target = override_target.as_ref().filter(|_| first.starts_with("gfx"));
            if override_target.is_some() {
                description += "; set by HSA_OVERRIDE_GFX_VERSION";
            }
            selected.push(override_target.filter(|_| source == "KFD").unwrap_or(first).clone());
            descriptions.push(description);
        }
    }
    (!descriptions.is_empty()).then(|| DetectedGpus { targets: selected, description: descriptions.join("; ") })
}

fn parse_gpu_names(source: &str, output: &str) -> Vec<String> {
    let lines = output.lines().map(str::trim);
    match source {
        "override" => Vec::new(),
        // An agent's first `Name` is the GPU's. Later ones name instruction sets, some of which are generic.
        "rocminfo" => (output.split("\nAgent "))
            .filter(|agent| find_field(agent, "Device Type").is_none_or(|kind| kind == "GPU"))
            .filter_map(|agent| find_field(agent, "Name").filter(|name| name.starts_with("gfx")).map(str::to_owned))
            .collect(),
        "KFD" => lines
            .filter_map(|line| line.strip_prefix("gfx_target_version ")?.parse::<u32>().ok())
            .map(|version| format_gfx_name(version / 10_000, version / 100 % 100, version % 100))
            .collect(),
        _ => lines.flat_map(|line| line.split(',')).map(str::to_owned).collect(),
    }
}

fn find_field<'a>(block: &'a str, name: &str) -> Option<&'a str> {
    block.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(':')).map(str::trim)
}

fn format_gfx_name(major: u32, minor: u32, stepping: u32) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

fn parse_override_version(version: &str) -> Option<String> {
    let mut numbers = version.trim().split('.').map(|number| number.parse().ok());
    Some(format_gfx_name(numbers.next()??, numbers.next()??, numbers.next()??))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe_detection(script_output: &str) -> Option<String> {
        parse_script_output(script_output, true, true)
            .map(|detected| format!("{} ({})", detected.targets, detected.description))
    }

    #[test]
    fn selects_the_discrete_gpu_from_rocminfo() {
        let format_agent = |number, name, kind| {
            format!(
                "*******\nAgent {number}\n*******\n  Name:  {name}  \n  Marketing Name: x\n  Device Type:  {kind}\n  ISA Info:\n    Name: amdgcn-amd-amdhsa--gfx11-generic\n"
            )
        };
        let output = format!(
            "## rocminfo\n{}{}{}",
            format_agent(1, "AMD Ryzen", "CPU"),
            format_agent(2, "gfx1036", "GPU"),
            format_agent(3, "gfx1100", "GPU")
        );
        assert_eq!(describe_detection(&output).unwrap(), "gfx1100 (detected by rocminfo; also found gfx1036)");
    }

    #[test]
    fn parses_the_output_of_each_source() {
        for (script_output, expected) in [
            ("## KFD\ngfx_target_version 0\ngfx_target_version 90010\n", Some("gfx90a (detected by KFD)")),
            ("## KFD\ngfx_target_version 100306\n", Some("gfx1036 (detected by KFD)")),
            (
                "## override\n10.3.0\n## KFD\ngfx_target_version 100301\n",
                Some("gfx1030 (detected by KFD; set by HSA_OVERRIDE_GFX_VERSION)"),
            ),
            (
                "## rocminfo\n## rocm_agent_enumerator\ngfx000\ngfx942\n",
                Some("gfx942 (detected by rocm_agent_enumerator)"),
            ),
            ("## nvidia-smi\n8.9\n8.9\n", Some("sm_89 (detected by nvidia-smi)")),
            (
                "## nvidia-smi\nField \"compute_cap\" is not a valid field to query.\n## nvptx-arch\nsm_75\n",
                Some("sm_75 (detected by nvptx-arch)"),
            ),
            ("## offload-arch\n## rocm_agent_enumerator\ngfx000\n", None),
        ] {
            assert_eq!(describe_detection(script_output).as_deref(), expected);
        }
    }
}
