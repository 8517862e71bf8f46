//! Checks the project, the container engine, the disk and the budgets.

use super::check::Check;
use super::tools::{check_tools, find_recorded_build_file};
use crate::config::{BuildSettings, BuildSystemKind, ContainerSettings, Origin, Setting};
use crate::document::format_bytes;
use crate::runner::Host;
use crate::runner::container::{BuildEnvironment, Engine, MountCheck};
use anyhow::Result;

/// The approximate size of the uncompressed traces of a few large translation units.
const MIN_FREE_DISK_BYTES: u64 = 10 << 30;

pub fn check_environment(settings: &BuildSettings) -> Result<Vec<Check>> {
    let mut checks = vec![check_project(settings)];
    let connect_engine = |container_settings| {
        (container_settings, Engine::connect().and_then(|engine| Ok((engine.query_version()?, engine))))
    };
    match settings.container.as_ref().map(connect_engine) {
        Some((container_settings, Ok((version, engine)))) => {
            checks.push(Check::new_ok("daemon", version));
            checks.extend(check_container(settings, container_settings, &engine)?);
        }
        Some((_, Err(error))) if BuildEnvironment::find_host_fallback_compiler(settings).is_none() => {
            checks.push(Check::from_error("daemon", &error))
        }
        connection => {
            let state = if connection.is_some() { "not reachable" } else { "not needed" };
            checks.push(Check::new_ok("daemon", format!("{state}; the build runs on this machine")));
            checks.extend(check_tools(settings, &Host)?);
        }
    }
    checks.push(check_disk(settings)?);
    checks.extend(check_budget_patterns(settings));
    Ok(checks)
}

fn check_project(settings: &BuildSettings) -> Check {
    let detail = match (settings.get_build_system(), find_recorded_build_file(settings)) {
        (BuildSystemKind::Command, _) => "builds with `command` in [build]".to_owned(),
        (BuildSystemKind::Meson, _) => "has a meson.build".to_owned(),
        (_, Some(name)) => format!("has a {name}; profile it with `record -- COMMAND`"),
        (_, None) => match crate::build::configuration::require_cmake_project(&settings.source_dir) {
            Ok(()) => "has a CMakeLists.txt".to_owned(),
            Err(error) => return Check::from_error("project", &error),
        },
    };
    Check::new_ok("project", detail)
}

/// Returns warnings, not problems: generated sources and computed target names are unknown until CMake has run.
fn check_budget_patterns(settings: &BuildSettings) -> Vec<Check> {
    let fix = "correct the pattern, unless the build generates that name; source paths start at the project root";
    let create_warning =
        |table| Check::new_warning("budget", format!("{table} matches nothing in the project's files"), fix);
    let budgets = &settings.project.settings.budgets;
    budgets.find_unmatched_patterns(&settings.source_dir, [""; 0], [""; 0]).into_iter().map(create_warning).collect()
}

/// Checks the tools in the project's container if it is running, and otherwise in a temporary container.
fn check_container(
    settings: &BuildSettings,
    container_settings: &ContainerSettings,
    engine: &Engine,
) -> Result<Vec<Check>> {
    let (name, existing) = engine.locate_container(&settings.project, container_settings)?;
    let is_running = existing.as_ref().is_some_and(|container| container.is_running());
    let image =
        existing.map(|container| container.image).or_else(|| Some(container_settings.image.as_ref()?.value.clone()));
    let Some(image) = image else {
        return Ok(vec![Check::new_error(
            "image",
            format!("there is no container {name}, and no image is set"),
            "pass --image",
        )]);
    };
    if !is_running && engine.find_image_id(&image)?.is_none() {
        let fix = "run `container start` to pull the image, then run `doctor` again";
        return Ok(vec![Check::new_warning(
            "image",
            format!("{image} is not on this machine, so its tools are not checked"),
            fix,
        )]);
    }
    let _interrupt_guard = crate::system::interrupt::defer_interrupts();
    let temporary_settings = ContainerSettings {
        name: Setting { value: format!("{name}_doctor_{}", std::process::id()), origin: Origin::Flag("--name") },
        image: Some(Setting::from_default(image.clone())),
        ..container_settings.clone()
    };
    let container = match engine.start_container(
        &settings.project,
        if is_running { container_settings } else { &temporary_settings },
        MountCheck::Always,
    ) {
        Ok(container) => container,
        Err(error) => return Ok(vec![Check::from_error("container", &error)]),
    };
    let tool_checks = check_tools(settings, &container);
    if !is_running {
        engine.remove_container(&container.info.id)?;
    }
    crate::system::interrupt::check_interrupt()?;
    let state = if is_running {
        format!("{name} is running and mounts this checkout")
    } else {
        format!("the next run starts {name}")
    };
    Ok([Check::new_ok("image", image), Check::new_ok("container", state)].into_iter().chain(tool_checks?).collect())
}

fn check_disk(settings: &BuildSettings) -> Result<Check> {
    let build_directory = settings.build_dir.clone().unwrap_or_else(|| settings.project.get_work_directory());
    let directory = build_directory.ancestors().find(|directory| directory.exists()).unwrap_or(&settings.project.root);
    if rustix::fs::access(directory, rustix::fs::Access::WRITE_OK).is_err() {
        return Ok(Check::new_error(
            "disk",
            format!("cannot write in {}", directory.display()),
            "use a writable checkout, or pass a writable --build-dir",
        ));
    }
    let file_system = rustix::fs::statvfs(directory)?;
    let free_bytes = file_system.f_bavail * file_system.f_frsize;
    let detail = format!("{} free in {}", format_bytes(free_bytes), directory.display());
    Ok(match free_bytes < MIN_FREE_DISK_BYTES {
        true => Check::new_warning("disk", detail, "free disk space, raise --granularity, or pass --keep-traces none"),
        false => Check::new_ok("disk", detail),
    })
}
