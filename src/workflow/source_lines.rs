//! `why --lines`: compiles one pass again with line tables, and maps a function's machine code to the sources.

use crate::attribution::{BackendCost, CodeSources, Ownership, SourceFiles};
use crate::config::{BuildFlags, BuildSettings, Project};
use crate::document::{format_duration, replace_control_characters};
use crate::runner::container::BuildEnvironment;
use crate::runner::{Command, ProcessTag};
use crate::system::interrupt;
use crate::toolchain::compiler::CompileCommand;
use anyhow::{Context, Result, ensure};
use ck_build_profile::device_code::{list_images, map_function_to_source};
use ck_build_profile::profile::{HOST, Profile, Unit, UntracedReason};

/// Returns the sources of `function` in the unit and architecture in which it is slowest.
pub fn map_code_to_sources(
    profile: &Profile,
    project: &Project,
    function: &BackendCost,
    max_rows: usize,
) -> Result<CodeSources> {
    let unit = profile.units.iter().find(|unit| unit.name == function.slowest_unit);
    let unit = unit.filter(|unit| !unit.command.is_empty()).context(
        "--lines needs the unit's compile command, which this profile lacks; pass the build directory or a profile of \
         the target, and not only traces",
    )?;
    let is_compiled = |arch: &str| unit.passes.len() < 2 || unit.passes.iter().any(|pass| pass.arch == arch);
    let slowest_arch = function.architectures.iter().max_by_key(|row| (is_compiled(&row.arch), row.backend_us));
    let arch = slowest_arch.map_or(HOST, |row| &row.arch);
    let object = compile_with_line_tables(profile, project, unit, arch)?;
    let images = if arch == HOST { Vec::new() } else { list_images(&object[..])? };
    let elf_image = images.iter().map(|image| &image.bytes).find(|bytes| bytes.starts_with(b"\x7FELF"));
    let mapping = map_function_to_source(elf_image.unwrap_or(&object), &function.symbol);
    let (code_bytes, ranges) = mapping.context("cannot read the compiler's output as a 64-bit ELF file")?.context(
        "the function has no machine code of its own: it is inlined into every caller, or the sources changed since \
         the profile; pass a caller to `why --lines`, or profile again",
    )?;
    let mut sources = CodeSources { unit: unit.name.clone(), arch: arch.to_owned(), code_bytes, ..<_>::default() };
    let ownership = Ownership::new(profile, &project.settings.code, [])?;
    let mut source_files = SourceFiles::new(&project.root, profile.get_path_mapper());
    sources.add_ranges(&ranges, (&ownership, profile.get_path_mapper(), &mut source_files), max_rows);
    Ok(sources)
}

/// Returns the compiler's output. The unit's own object is not touched.
fn compile_with_line_tables(profile: &Profile, project: &Project, unit: &Unit, arch: &str) -> Result<Vec<u8>> {
    let flags = BuildFlags { host: profile.provenance.image.is_none(), ..BuildFlags::default() };
    let settings = BuildSettings::resolve_for_profile(project.clone(), &flags, &profile.provenance)?;
    let environment = BuildEnvironment::open(&settings)?;
    let runner = environment.as_runner();
    let _deferred_interrupt = interrupt::defer_interrupts();
    let directory = match runner.mounts() {
        None => tempfile::tempdir()?,
        Some(_) => tempfile::tempdir_in(project.create_work_subdirectory("lines")?)?,
    };
    let output_path = directory.path().join("lines.o");
    let has_new_offload_driver = arch != HOST
        && (unit.untraced_reason == Some(UntracedReason::DeviceBackendInLinker)
            || unit.passes.iter().filter(|pass| pass.arch == arch).count() > 1
                && !CompileCommand::from(unit).saves_temporary_files());
    let runner_path = runner.to_runner_path(&output_path)?;
    let arguments = CompileCommand::from(unit).derive_line_table_compile(arch, has_new_offload_driver, &runner_path);
    let pass = unit.passes.iter().find(|pass| pass.arch == arch);
    log_info!(
        "{}",
        replace_control_characters(&format!(
            "Compiling {} for {arch} with {} and line tables; this took {} in the profile",
            unit.name,
            arguments[0],
            format_duration(pass.map_or_else(|| unit.compute_duration_us(), |pass| pass.metrics.compile_us)),
        ))
    );
    let working_directory = unit.get_directory(&profile.provenance);
    let command = Command { environment: settings.environment.clone(), ..Command::new(arguments) };
    let tag = ProcessTag::from_key(&runner_path);
    let result = runner.capture_output(&tag.tag_command(command.with_working_directory(working_directory)));
    if result.is_err() {
        tag.stop_processes(runner)?;
    }
    interrupt::check_interrupt()?;
    let location = runner.describe_location();
    let output =
        result.with_context(|| format!("cannot run the profile's compiler in {working_directory} {location}"))?;
    ensure!(
        output.exit_code == 0,
        "the compile for --lines failed; it needs the profile's sources and build directory {location}:\n{}{}",
        output.stdout,
        output.stderr.trim_end()
    );
    Ok(fs_err::read(output_path)?)
}
