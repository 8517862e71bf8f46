//! Generates random trace documents, in clang's layout or with any other formatting that JSON allows.

use super::Random;

pub struct DocumentGenerator {
    random: Random,
    /// Whether to use clang's layout with rare deviations, so that the scanner alternates between its two paths.
    uses_clang_layout: bool,
    recent_detail: String,
}

pub fn generate_document(seed: u64) -> String {
    let mut generator = DocumentGenerator {
        random: Random::new(seed),
        uses_clang_layout: seed.is_multiple_of(2),
        recent_detail: "\"\"".into(),
    };
    let events: Vec<String> =
        (0..generator.random.generate_integer_below(40)).map(|_| generator.generate_event()).collect();
    let mut members = vec![("traceEvents", generator.format_list('[', events, ']'))];
    if generator.random.generate_bool_with_odds(2) {
        members.extend([("beginningOfTime", generator.generate_number()), ("unknown", generator.generate_value(3))]);
        generator.random.shuffle(&mut members);
    }
    format!("{}{}", generator.format_object(members), generator.generate_whitespace())
}

impl DocumentGenerator {
    fn should_deviate(&mut self) -> bool {
        self.random.generate_bool_with_odds(if self.uses_clang_layout { 150 } else { 3 })
    }

    fn generate_whitespace(&mut self) -> &'static str {
        if self.should_deviate() { self.random.pick_item::<&str>(&[" ", "\n", "\t", "\r\n    "]) } else { "" }
    }

    fn format_list(&mut self, open: char, items: Vec<String>, close: char) -> String {
        let items: Vec<_> = items
            .iter()
            .map(|item| format!("{}{item}{}", self.generate_whitespace(), self.generate_whitespace()))
            .collect();
        format!("{open}{}{}{close}", items.join(","), self.generate_whitespace())
    }

    fn format_object(&mut self, mut members: Vec<(&str, String)>) -> String {
        if self.should_deviate() {
            members.push((
                *self.random.pick_item(&["cat", "", "tss", "a rather long key", "nam"]),
                self.generate_value(2),
            ));
        }
        if self.should_deviate() {
            self.random.shuffle(&mut members);
        }
        let format_member = |(key, value)| {
            format!("{}{}:{}{value}", self.format_string(key), self.generate_whitespace(), self.generate_whitespace())
        };
        let members = members.into_iter().map(format_member).collect();
        self.format_list('{', members, '}')
    }

    fn format_string(&mut self, text: &str) -> String {
        if !self.should_deviate() {
            return serde_json::to_string(text).unwrap();
        }
        let characters = text.chars().map(|character| match character {
            '/' => "\\/".into(),
            'a'..='z' if !self.random.generate_bool_with_odds(4) => character.to_string(),
            _ => character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
        });
        format!("\"{}\"", characters.collect::<String>())
    }

    fn generate_string(&mut self) -> String {
        const PLAIN: [&str; 8] = ["_ZN4tile6kernelIJLi1ELi2EEEvPf", "(", "a<b>", "é", "😀", "/", "},{", " "];
        const ESCAPED: [&str; 5] = ["\"", "\\", "\n\u{0}", "\"}},{\"pid\":1", "\\\\\""];
        let mut text = String::from(*self.random.pick_item(&["", "_Z"]));
        for _ in 0..*self.random.pick_item(&[0, 1, 3, 12, 30]) {
            text +=
                if self.should_deviate() { *self.random.pick_item(&ESCAPED) } else { *self.random.pick_item(&PLAIN) };
        }
        self.format_string(&text)
    }

    fn generate_number(&mut self) -> String {
        let limit = 10usize.pow(self.random.generate_integer_below(16) as u32);
        let integer = self.random.generate_integer_below(limit);
        match self.should_deviate().then(|| self.random.generate_integer_below(5)) {
            None => integer.to_string(),
            Some(0) => format!("{}.75", integer % 1_000_000),
            Some(1) => format!("{}.5e+3", integer % 1000),
            Some(2) => format!("{integer}E-2"),
            Some(3) => format!("-{integer}"),
            Some(_) => "null".into(),
        }
    }

    fn generate_value(&mut self, depth: usize) -> String {
        match self.random.generate_integer_below(if depth == 0 { 3 } else { 5 }) {
            0 => self.generate_number(),
            1 => self.generate_string(),
            2 => self.random.pick_item(&["true", "false", "null"]).to_string(),
            3 => {
                let items =
                    (0..self.random.generate_integer_below(3)).map(|_| self.generate_value(depth - 1)).collect();
                self.format_list('[', items, ']')
            }
            // Resembles a list of events, to mislead the search for the start of a part.
            _ => format!(r#"[{{"ts":1}},{{"name":{},"ts":1,"dur":2}}]"#, self.generate_value(depth - 1)),
        }
    }

    fn generate_event(&mut self) -> String {
        let phase = if self.should_deviate() { *self.random.pick_item(&["i", "M", "XX", ""]) } else { "X" };
        let thread = if self.random.generate_bool_with_odds(8) {
            *self.random.pick_item(&["77", "123456789012345"])
        } else {
            "7"
        };
        let mut members = vec![
            ("pid", "7".into()),
            ("tid", thread.into()),
            ("ts", self.generate_number()),
            ("ph", self.format_string(phase)),
            ("dur", self.generate_number()),
            ("name", self.generate_string()),
        ];
        if self.random.generate_bool_with_odds(3) {
            members.swap(2, 3);
        }
        if !self.random.generate_bool_with_odds(5) {
            if self.random.generate_bool_with_odds(2) {
                self.recent_detail = self.generate_string();
            }
            let mut args = vec![("detail", self.recent_detail.clone())];
            if self.should_deviate() {
                args.push(("name", self.generate_string()));
            }
            if self.random.generate_bool_with_odds(4) {
                args.extend([
                    ("file", self.generate_string()),
                    ("line", self.random.generate_integer_below(100_000).to_string()),
                ]);
            }
            members.push(("args", self.format_object(args)));
        }
        if self.random.generate_bool_with_odds(3) {
            // nvcc sorts the keys.
            members.sort();
        }
        members.retain(|_| !(self.should_deviate() && self.random.generate_bool_with_odds(5)));
        self.format_object(members)
    }
}
