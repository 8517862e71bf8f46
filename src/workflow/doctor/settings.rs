//! Lists the resolved settings, each with its origin.

use crate::config::{BuildSettings, Origin, Setting};
use crate::document::replace_control_characters;

pub struct SettingRow {
    pub name: &'static str,
    pub value: String,
    pub origin: String,
}

impl SettingRow {
    fn new(name: &'static str, value: impl ToString, origin: impl ToString) -> Self {
        Self { name, value: value.to_string(), origin: origin.to_string() }
    }

    /// `default_text` is the row's value if `setting` is `None`.
    fn from_setting(name: &'static str, setting: Option<&Setting<impl std::fmt::Display>>, default_text: &str) -> Self {
        match setting {
            Some(setting) => Self::new(name, &setting.value, &setting.origin),
            None => Self::new(name, default_text, Origin::Default),
        }
    }
}

pub fn list_settings(settings: &BuildSettings) -> Vec<SettingRow> {
    let (project, container) = (&settings.project, settings.container.as_ref());
    let (granularity, keep_traces) = (&settings.granularity_us, &settings.keep_traces);
    let mut rows = vec![
        SettingRow::new("root", project.root.display(), "the current directory"),
        SettingRow::new("project", &project.settings.name, project.preset_source),
        match container {
            Some(container) => SettingRow::new("container", &container.name.value, &container.name.origin),
            None => SettingRow::new("container", "none: the build runs on this machine", &settings.host_origin),
        },
        SettingRow::from_setting("image", container.and_then(|container| container.image.as_ref()), "none"),
        match settings.find_gpu_define() {
            Some(define) => SettingRow::new("gpu", &define.value.value, &define.origin),
            None => SettingRow::from_setting("gpu", settings.gpu.as_ref(), "detected"),
        },
        SettingRow::from_setting("CMake preset", settings.cmake_preset.as_ref(), "none"),
        SettingRow::from_setting("config", settings.config.as_ref(), "the project's default"),
        SettingRow::from_setting("jobs", settings.jobs.as_ref(), "chosen from the cores and memory"),
        SettingRow::new("granularity", format!("{} µs", granularity.value), &granularity.origin),
        SettingRow::new("keep traces", format!("{:?}", keep_traces.value).to_lowercase(), &keep_traces.origin),
    ];
    let effective_defines =
        settings.defines.iter().filter(|define| settings.find_define(define.value.get_untyped_name()) == Some(define));
    rows.extend(effective_defines.map(|Setting { value: define, origin }| {
        SettingRow::new("define", format!("{}={}", define.variable, define.value), origin)
    }));
    rows
}

pub fn format_settings(settings: &BuildSettings) -> String {
    let format_row = |SettingRow { name, value, origin }| {
        format!("  {name:<14}{}  (from {origin})\n", replace_control_characters(&value))
    };
    format!("Settings\n{}", list_settings(settings).into_iter().map(format_row).collect::<String>())
}
