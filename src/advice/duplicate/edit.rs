//! Writes the CMake edit after which one target compiles the shared sources, and the others link its objects.
//!
//! `$<TARGET_OBJECTS>` is no link dependency, so the targets' install rules and exports stay as they are.

use crate::advice::cmake::{CodeWriter, Command, Insertion, Script, names_source, quote_argument};
use crate::fix::{FileEdit, Replacement};
use crate::includes::get_file_name;
use std::ops::Range;

/// The version of CMake from which `$<TARGET_OBJECTS>` accepts any library, and that has all commands of the edit.
const TARGET_OBJECTS_VERSION: (u32, u32) = (3, 15);
/// Target properties that change the code and are not usage requirements.
const CODE_PROPERTIES: [&str; 9] = [
    "C_STANDARD",
    "CXX_STANDARD",
    "CXX_EXTENSIONS",
    "CUDA_ARCHITECTURES",
    "CUDA_SEPARABLE_COMPILATION",
    "C_VISIBILITY_PRESET",
    "CXX_VISIBILITY_PRESET",
    "VISIBILITY_INLINES_HIDDEN",
    "COMPILE_FLAGS",
];

pub(super) struct Consumer<'p> {
    pub name: &'p str,
    /// The paths of the sources that the target still compiles.
    pub own_sources: Vec<String>,
}

pub(super) struct Sharing<'p> {
    /// The target that compiles the sources.
    pub provider: String,
    /// The target whose settings a new provider copies. `None` if the provider exists.
    pub model: Option<&'p str>,
    pub consumers: Vec<Consumer<'p>>,
    /// As the compiler saw them.
    pub source_paths: Vec<String>,
    /// The arguments that name `source_paths` at `insertion`.
    pub source_arguments: Vec<String>,
    pub is_position_independent: bool,
    /// After all of the targets.
    pub insertion: Insertion,
}

impl Sharing<'_> {
    /// Returns the edit, and the code that it adds.
    pub fn create_edit(&self) -> (FileEdit, String) {
        self.replace_arguments().unwrap_or_else(|| {
            let code = self.format_property_code();
            (self.insertion.create_edit(&code), code)
        })
    }

    fn format_objects(&self) -> String {
        format!("$<TARGET_OBJECTS:{}>", self.provider)
    }

    /// Edits the targets' own lists of sources. Returns `None` unless they name the shared sources in the same way,
    /// and the provider exists whenever a consumer does.
    fn replace_arguments(&self) -> Option<(FileEdit, String)> {
        let script = &*self.insertion.script;
        let get_text = |range: &Range<usize>| String::from_utf8_lossy(&script.file.content[range.clone()]).into_owned();
        let find_definition = |target: &str| {
            let mut definitions = script.iter_executed_commands().filter(|command| command.defines_target(target));
            definitions.next().filter(|command| !command.scope.is_in_loop && definitions.next().is_none())
        };
        let anchor = find_definition(self.model.unwrap_or(&self.provider))?;
        let lists: Vec<(&Command, Vec<Range<usize>>)> = self
            .consumers
            .iter()
            .map(|consumer| self.find_source_arguments(script, consumer))
            .collect::<Option<_>>()?;
        let arguments: Vec<String> = lists[0].1.iter().map(get_text).collect();
        let is_replaceable = |(command, ranges): &(&Command, Vec<Range<usize>>)| {
            anchor.scope.body_start.is_none_or(|body_start| command.scope.body_start == Some(body_start))
                && ranges.iter().map(get_text).eq(arguments.iter().cloned())
        };
        let version = if self.model.is_some() || anchor.has_value("OBJECT") { (3, 1) } else { TARGET_OBJECTS_VERSION };
        if !lists.iter().all(is_replaceable) || !self.insertion.list_conditions(&[], version).is_empty() {
            return None;
        }
        let mut replacements: Vec<Replacement> = Vec::new();
        for (command, ranges) in &lists {
            replacements.push(script.file.replace_range(ranges[0].clone(), &self.format_objects()));
            // Removing an argument also removes the space before it, unless a comment is there.
            for range in &ranges[1..] {
                let previous_end =
                    command.arguments.iter().map(|argument| argument.range.end).rfind(|&end| end <= range.start)?;
                let is_blank = script.file.content[previous_end..range.start].trim_ascii().is_empty();
                replacements
                    .push(script.file.replace_range(if is_blank { previous_end } else { range.start }..range.end, ""));
            }
        }
        let mut writer = self.insertion.create_writer();
        self.write_object_library(&mut writer, &arguments);
        let library_code = writer.into_code();
        if !library_code.is_empty() {
            replacements.push(self.insertion.move_after_command(anchor).create_replacement(&library_code));
        }
        let instruction =
            format!("# In each target's sources, replace {} with {}", arguments.join(" "), self.format_objects());
        Some((script.file.create_edit(replacements), format!("{library_code}\n{instruction}").trim().to_owned()))
    }

    /// Returns the one command that adds the shared sources to `consumer`, and the arguments that name only those.
    fn find_source_arguments<'s>(
        &self,
        script: &'s Script,
        consumer: &Consumer,
    ) -> Option<(&'s Command, Vec<Range<usize>>)> {
        let names_any = |values: &[String], paths: &[String]| {
            values.iter().any(|value| paths.iter().any(|path| names_source(value, path)))
        };
        let commands = script.iter_executed_commands().filter(|command| command.lists_sources(consumer.name));
        let mut commands = commands.filter(|command| !command.scope.is_in_loop && !command.has_value("PUBLIC"));
        let command = commands.find(|command| {
            self.source_paths.iter().all(|path| command.iter_values().any(|value| names_source(value, path)))
        })?;
        let arguments = Vec::from_iter(
            command.arguments[1..].iter().filter(|argument| names_any(&argument.values, &self.source_paths)),
        );
        let is_exact = !arguments.iter().any(|argument| names_any(&argument.values, &consumer.own_sources));
        (is_exact && !arguments.is_empty())
            .then(|| (command, arguments.iter().map(|argument| argument.range.clone()).collect()))
    }

    /// Returns code that changes the targets' `SOURCES` properties, which works however the targets were created.
    fn format_property_code(&self) -> String {
        let consumers: Vec<&str> = self.consumers.iter().map(|consumer| consumer.name).collect();
        let mut writer = self.insertion.create_writer();
        writer.open_condition(
            &self.insertion.list_conditions(&[self.model.unwrap_or(&self.provider)], TARGET_OBJECTS_VERSION),
        );
        self.write_object_library(&mut writer, &self.source_arguments);
        writer
            .write_comment(&format!("Link the objects of {} instead of compiling their sources again.", self.provider));
        writer.open_loop("consumer", &consumers);
        writer.open_condition(&["TARGET ${consumer}".into()]);
        let names = Vec::from_iter(self.source_paths.iter().map(|path| regex::escape(get_file_name(path))));
        let pattern = quote_argument("", &format!("(^|/)({})", names.join("|")));
        writer.write_command("get_target_property", "consumer_sources ${consumer} SOURCES");
        writer.write_list_command(
            "list",
            "FILTER consumer_sources EXCLUDE REGEX",
            &[format!("{}$\"", &pattern[..pattern.len() - 1])],
            "",
        );
        writer.write_list_command(
            "set_property",
            "TARGET ${consumer} PROPERTY SOURCES",
            &["${consumer_sources}", &self.format_objects()],
            "",
        );
        writer.into_code()
    }

    /// Writes nothing if the provider exists.
    fn write_object_library(&self, writer: &mut CodeWriter, source_arguments: &[String]) {
        let (Some(model), library) = (self.model, &self.provider) else { return };
        writer.write_comment("Compile the sources that several targets share only once.");
        writer.write_list_command("add_library", &format!("{library} OBJECT"), source_arguments, "");
        for property in ["INCLUDE_DIRECTORIES", "COMPILE_DEFINITIONS", "COMPILE_OPTIONS", "COMPILE_FEATURES"] {
            let command = format!("target_{}", property.to_ascii_lowercase());
            writer.write_list_command(
                &command,
                &format!("{library} PRIVATE"),
                &[format!("$<TARGET_PROPERTY:{model},{property}>")],
                "",
            );
        }
        let mut properties =
            Vec::from_iter(self.is_position_independent.then(|| "POSITION_INDEPENDENT_CODE ON".to_owned()));
        let commands = self.insertion.script.commands.iter().filter(|command| command.name.starts_with("set_"));
        for command in commands.filter(|command| command.has_value(model) || command.scope.is_in_function) {
            for [name, value] in command.arguments.array_windows() {
                let [name, value] = [name, value].map(|argument| self.insertion.script.get_argument_text(argument));
                properties.extend(CODE_PROPERTIES.contains(&&*name).then(|| format!("{name} {value}")));
            }
        }
        if !properties.is_empty() {
            writer.write_list_command("set_target_properties", &format!("{library} PROPERTIES"), &properties, "");
        }
    }
}
