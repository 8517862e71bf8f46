//! Selects the GPU targets to compile for.

mod detect;
mod target;

pub use detect::detect_gpus;
pub use target::GpuTargets;

use crate::config::{BuildSettings, Define};
use crate::runner::{Host, Runner};
use crate::system::error::UsageError;
use anyhow::Result;

pub struct GpuSelection {
    pub defines: Vec<Define>,
    /// The target names, such as `gfx90a, gfx942`.
    pub targets: String,
    /// The target names and how they were selected, for display.
    pub description: String,
    /// No target was given or detected, so the project preset's `gpu_fallback` applies.
    pub is_fallback: bool,
    /// The user specified the targets.
    pub is_user_specified: bool,
}

/// Selects the targets from the settings, the CMake preset, detection or the fallback, in that order.
/// `preset_variables` are the variables that the CMake preset sets.
pub fn select_gpu(settings: &BuildSettings, runner: &dyn Runner, preset_variables: &[Define]) -> Result<GpuSelection> {
    let build_section = &settings.project.settings.build;
    let iter_gpu_variables = || build_section.rocm_variables.iter().chain(&build_section.cuda_variables);
    let select_targets = |targets: &GpuTargets, origin_description: &str, is_user_specified| {
        let create_defines = |variables: &[String], targets: &[String]| -> Vec<Define> {
            let names = variables.iter().filter(|_| !targets.is_empty());
            names.map(|name| Define::new(name, targets.join(";"))).collect()
        };
        let defines = [
            create_defines(&build_section.rocm_variables, &targets.rocm),
            create_defines(&build_section.cuda_variables, &targets.cuda),
        ]
        .concat();
        GpuSelection {
            defines,
            targets: targets.to_string(),
            description: format!("{targets} ({origin_description})"),
            is_user_specified,
            is_fallback: false,
        }
    };
    let keep_project_targets = |targets: &str, origin_description: &str| GpuSelection {
        defines: Vec::new(),
        targets: targets.to_owned(),
        description: format!("{targets} ({origin_description})"),
        is_user_specified: false,
        is_fallback: false,
    };
    let gpu_define = settings.find_gpu_define();
    if let Some(gpu_setting) = settings.gpu.as_ref().filter(|_| gpu_define.is_none()) {
        let targets = GpuTargets::parse(&gpu_setting.value, &gpu_setting.origin.to_string())?;
        let selection = select_targets(&targets, &format!("from {}", gpu_setting.origin), true);
        if selection.defines.is_empty() {
            let preset = &settings.project.settings.name;
            return Err(UsageError(format!(
                "the {preset} preset cannot build for the GPU target {targets} (from {}); pass --gpu with a target that it supports",
                gpu_setting.origin
            ))
            .into());
        }
        return Ok(selection);
    }
    if let Some(define) = gpu_define {
        let origin_description = format!("from {} in {}", define.value.get_untyped_name(), define.origin);
        // Set the vendor's other variables too. Otherwise CMake's HIP language support would try to detect a GPU.
        return Ok(match GpuTargets::parse(&define.value.value, "") {
            Ok(targets) => select_targets(&targets, &origin_description, true),
            Err(_) => keep_project_targets(&define.value.value, &origin_description),
        });
    }
    if let Some(define) =
        preset_variables.iter().find(|define| iter_gpu_variables().any(|name| name == define.get_untyped_name()))
    {
        return Ok(keep_project_targets(&define.value, "from the CMake preset"));
    }
    let (includes_rocm, includes_cuda) =
        (!build_section.rocm_variables.is_empty(), !build_section.cuda_variables.is_empty());
    let mut detected = detect_gpus(runner, includes_rocm, includes_cuda)?;
    if detected.is_none() && runner.mounts().is_some() {
        // A container that was created without GPU devices still compiles for the host's GPU.
        detected = detect_gpus(&Host, includes_rocm, includes_cuda)?;
    }
    Ok(match (detected, &build_section.gpu_fallback) {
        (Some(detected), _) => select_targets(&detected.targets, &detected.description, false),
        (None, Some(fallback)) => {
            let origin_description = "a guess: no GPU was found; pass --gpu to set the target";
            GpuSelection {
                is_fallback: true,
                ..select_targets(&GpuTargets::parse(fallback, "gpu_fallback")?, origin_description, false)
            }
        }
        (None, None) => keep_project_targets("the project's default", "no GPU was found"),
    })
}
