//! Detects compilers that process a unit's GPU architectures sequentially while job slots are idle.

use crate::advice::architectures::iter_device_passes;
use crate::advice::cmake::{CmakeProject, SourceLanguage, Target, attach_code};
use crate::advice::context::Context;
use crate::advice::fix::{Fix, Metric};
use crate::advice::item::{Advice, AdviceKind};
use crate::advice::saving::Saving;
use crate::document::{format_duration, format_quantity};
use crate::fix::FixKind;
use crate::toolchain::compiler::CompileCommand;
use ck_build_profile::profile::Unit;
use std::collections::BTreeSet;

/// The version of CMake that added `$<COMPILE_LANG_AND_ID>`.
const LANG_AND_ID_VERSION: (u32, u32) = (3, 15);
/// The version of clang that added `--offload-jobs`.
const OFFLOAD_JOBS_VERSION: u32 = 21;

#[derive(Clone, Copy, PartialEq)]
enum Driver {
    Nvcc,
    /// Runs its device passes in parallel with `-parallel-jobs`.
    AmdClang,
    /// The new offload driver runs only its device links in parallel, which generate the code.
    Clang,
}

impl Driver {
    fn detect(context: &Context, unit: &Unit) -> Option<Self> {
        let mut compilers = context.profile.provenance.compilers.iter();
        let parse_version = |name: &String| name.strip_prefix("clang ")?.split('.').next()?.parse::<u32>().ok();
        if iter_device_passes(unit).any(|pass| pass.metrics.is_trace_shared) {
            Some(Self::Nvcc)
        } else if compilers.clone().any(|name| name.starts_with("AMD clang")) {
            Some(Self::AmdClang)
        } else {
            compilers.any(|name| parse_version(name) >= Some(OFFLOAD_JOBS_VERSION)).then_some(Self::Clang)
        }
    }

    fn get_name(self) -> &'static str {
        if self == Self::Nvcc { "nvcc" } else { "clang" }
    }

    fn format_option(self, job_count: usize) -> String {
        match self {
            Self::Nvcc => format!("--threads={job_count}"),
            Self::AmdClang => format!("-parallel-jobs={job_count}"),
            Self::Clang => format!("--offload-jobs={job_count}"),
        }
    }

    /// Returns the durations of the jobs of `unit` that this driver could run in parallel, but did not.
    fn list_serial_jobs_us(self, context: &Context, unit: &Unit) -> Vec<u64> {
        let command = CompileCommand::from(unit);
        let is_serial = unit.passes.iter().all(|pass| pass.metrics.overlap_us * 10 <= pass.metrics.compile_us)
            && !command.runs_jobs_in_parallel()
            && command.get_nvcc_thread_count() == 1;
        if !is_serial || Self::detect(context, unit) != Some(self) {
            return Vec::new();
        }
        let jobs = iter_device_passes(unit).filter(|pass| self != Self::Clang || pass.metrics.frontend_us == 0);
        jobs.map(|pass| pass.metrics.compile_us).collect()
    }
}

pub(super) fn generate_advice<'c>(
    context: &'c Context<'c>,
    cmake: &CmakeProject<'c>,
    targets: &[Target<'c>],
) -> Vec<Advice> {
    let drivers = [Driver::Nvcc, Driver::AmdClang, Driver::Clang].into_iter();
    drivers.filter_map(|driver| create_item(context, cmake, targets, driver)).collect()
}

/// The additional jobs need idle cores, so the saving is limited to the idle time of the job slots.
fn create_item<'c>(
    context: &'c Context<'c>,
    cmake: &CmakeProject<'c>,
    targets: &[Target<'c>],
    driver: Driver,
) -> Option<Advice> {
    let (schedule, units) = (context.schedule.as_ref()?, &context.profile.units);
    let jobs_by_unit: Vec<Vec<u64>> = units.iter().map(|unit| driver.list_serial_jobs_us(context, unit)).collect();
    let job_count =
        Some(jobs_by_unit.iter().map(Vec::len).max()?.min(schedule.jobs as usize)).filter(|&count| count > 1)?;
    let compute_unit_saving_us = |jobs_us: &Vec<u64>| {
        let total_us: u64 = jobs_us.iter().sum();
        total_us - jobs_us.iter().copied().max().unwrap_or(0).max(total_us / job_count as u64)
    };
    let unit_savings_us: Vec<u64> = jobs_by_unit.iter().map(compute_unit_saving_us).collect();
    let wall_us =
        Some(schedule.compute_saving_us(&unit_savings_us).min(schedule.compute_idle_us())).filter(|&us| us > 0)?;
    let changed_units: Vec<&Unit> =
        units.iter().zip(&unit_savings_us).filter(|(_, us)| **us > 0).map(|(unit, _)| unit).collect();
    let target_names: BTreeSet<&str> = changed_units.iter().filter_map(|unit| unit.target.as_deref()).collect();
    let option = driver.format_option(job_count);
    let insertion = match driver {
        Driver::Nvcc => cmake.locate_project(),
        _ => cmake.locate_targets(&Vec::from_iter(
            targets.iter().filter(|target| target.name.is_some_and(|name| target_names.contains(name))),
        )),
    };
    let mut writer = insertion.as_ref().map(|insertion| insertion.create_writer()).unwrap_or_default();
    writer.write_comment("Compile the GPU architectures in parallel.");
    let mut conditions =
        Vec::from_iter(insertion.iter().flat_map(|insertion| insertion.list_conditions(&[], LANG_AND_ID_VERSION)));
    if driver == Driver::Nvcc {
        writer.open_condition(&conditions);
        writer.write_command("add_compile_options", &format!("\"$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:{option}>\""));
    } else {
        let language = match SourceLanguage::from_unit(changed_units[0]) {
            SourceLanguage::Cuda => "CUDA",
            SourceLanguage::Other => "HIP",
            SourceLanguage::C | SourceLanguage::Cxx => "CXX",
        };
        conditions.push(match driver {
            Driver::AmdClang => format!("CMAKE_{language}_COMPILER MATCHES \"rocm|amdclang|hipcc\""),
            _ => format!("NOT CMAKE_{language}_COMPILER_VERSION VERSION_LESS {OFFLOAD_JOBS_VERSION}"),
        });
        writer.open_condition(&conditions);
        writer.open_loop("gpu_target", &Vec::from_iter(&target_names));
        writer.open_condition(&["TARGET ${gpu_target}".into()]);
        let argument = format!("\"$<$<COMPILE_LANG_AND_ID:{language},Clang>:{option}>\"");
        writer.write_list_command("target_compile_options", "${gpu_target} PRIVATE", &[argument], "");
    }
    let (code, name) = (writer.into_code(), driver.get_name());
    let title = format!("Let {name} compile {job_count} architectures in parallel");
    let evidence = vec![
        format!(
            "{name} compiles the GPU architectures sequentially in {}. Parallel compilation would remove {} of waiting.",
            format_quantity(changed_units.len(), "translation unit"),
            format_duration(unit_savings_us.iter().sum())
        ),
        format!("With `-j {}`, the build has idle job slots that {name} could use.", schedule.jobs),
    ];
    let fix = insertion.as_ref().map(|insertion| Fix {
        metric: Metric::Wall,
        unit_keys: changed_units.iter().map(|unit| unit.key.clone()).collect(),
        targets: target_names.iter().map(|&name| name.to_owned()).collect(),
        ..Fix::new(FixKind::BuildSetting, title.clone(), wall_us, vec![insertion.create_edit(&code)])
    });
    let change = "Each parallel job needs as much memory as compiling for one architecture.";
    let item = Advice::new(
        AdviceKind::ParallelArchitectures,
        &option,
        title,
        Saving::from_wall_time(wall_us),
        evidence,
        change,
    );
    Some(attach_code(item, insertion.as_ref(), code, fix))
}
