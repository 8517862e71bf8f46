//! Formats CMake commands in the style of an existing file.

use super::script::Script;

/// A command that is longer than this has one line for each element of its list.
const MAX_LINE_WIDTH: usize = 80;

#[derive(Debug, Clone)]
pub(super) struct Style {
    indent_unit: String,
    is_uppercase: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { indent_unit: "  ".into(), is_uppercase: false }
    }
}

impl Style {
    pub fn from_script(script: &Script) -> Self {
        let (file, commands) = (&script.file, &script.commands);
        let uppercase_count =
            commands.iter().filter(|command| file.content[command.range.start].is_ascii_uppercase()).count();
        let block_offsets = commands.iter().map(|command| command.range.start);
        let argument_offsets =
            commands.iter().flat_map(|command| &command.arguments).map(|argument| argument.range.start);
        let indentations = block_offsets.chain(argument_offsets).map(|offset| file.get_indentation(offset));
        // A longer indentation aligns arguments with an opening parenthesis.
        let indent_unit =
            indentations.filter(|text| *text == "\t" || (2..=4).contains(&text.len())).min_by_key(|text| text.len());
        Self { indent_unit: indent_unit.unwrap_or("  ").into(), is_uppercase: uppercase_count * 2 > commands.len() }
    }
}

#[derive(Default)]
pub struct CodeWriter {
    style: Style,
    text: String,
    /// The names of the commands that opened the current blocks.
    open_blocks: Vec<&'static str>,
}

impl CodeWriter {
    pub(super) fn new(style: Style) -> Self {
        Self { style, ..Self::default() }
    }

    fn write_line(&mut self, extra_depth: usize, line: &str) {
        self.text += &format!("{}{line}\n", self.style.indent_unit.repeat(self.open_blocks.len() + extra_depth));
    }

    fn format_name(&self, name: &str) -> String {
        if self.style.is_uppercase { name.to_ascii_uppercase() } else { name.to_owned() }
    }

    pub fn write_comment(&mut self, comment: &str) {
        self.write_line(0, &format!("# {comment}"));
    }

    pub fn write_command(&mut self, name: &str, arguments: &str) {
        self.write_line(0, &format!("{}({arguments})", self.format_name(name)));
    }

    /// Writes the command `name` with the arguments `prefix`, `elements` and `suffix`.
    pub fn write_list_command(&mut self, name: &str, prefix: &str, elements: &[impl AsRef<str>], suffix: &str) {
        let lines = elements.iter().map(AsRef::as_ref).chain([suffix]).filter(|line| !line.is_empty());
        let lines: Vec<&str> = lines.collect();
        let arguments = format!("{prefix} {}", lines.join(" "));
        if name.len() + arguments.len() + 2 + 2 * self.open_blocks.len() <= MAX_LINE_WIDTH {
            return self.write_command(name, arguments.trim());
        }
        self.write_line(0, &format!("{}({prefix}", self.format_name(name)));
        for (index, line) in lines.iter().enumerate() {
            self.write_line(1, &format!("{line}{}", if index + 1 == lines.len() { ")" } else { "" }));
        }
    }

    /// Opens an `if` block for the conjunction of `conditions`, unless `conditions` is empty.
    pub fn open_condition(&mut self, conditions: &[String]) {
        let Some((first, others)) = conditions.split_first() else { return };
        let others: Vec<String> = others.iter().map(|condition| format!("AND {condition}")).collect();
        match others.is_empty() {
            true => self.write_command("if", first),
            false => self.write_list_command("if", first, &others, ""),
        }
        self.open_blocks.push("if");
    }

    pub fn open_loop(&mut self, variable: &str, items: &[impl AsRef<str>]) {
        self.write_list_command("foreach", &format!("{variable} IN ITEMS"), items, "");
        self.open_blocks.push("foreach");
    }

    pub fn close_block(&mut self) {
        if let Some(name) = self.open_blocks.pop() {
            self.write_command(&format!("end{name}"), "");
        }
    }

    /// Closes the open blocks, and returns the code without its final newline.
    pub fn into_code(mut self) -> String {
        while !self.open_blocks.is_empty() {
            self.close_block();
        }
        self.text.trim_end().to_owned()
    }
}

/// Returns one CMake argument that consists of `prefix`, which can have variable references, and the literal `text`.
pub fn quote_argument(prefix: &str, text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$").replace(';', "\\;");
    format!("\"{prefix}{escaped}\"")
}
