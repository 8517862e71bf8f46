//! Rewrites the JSON text of one trace event.

use serde_json::Value;

const ORIGINAL_NAME_KEY: &str = "original_name";
/// The compilers write at most 9 members in an object.
const MAX_PLAIN_MEMBERS: usize = 10;
/// Any integer of this many digits is an `i64`, which serde_json writes as it was read.
const MAX_PLAIN_DIGITS: usize = 18;

/// Appends the event `json` to `output` with the name `new_name`, and with the keys of each object sorted. If
/// `original_name` is set, the event's `args` also get that name, unless they have one. Returns `None` and appends
/// nothing if `json` is not strictly valid, or lacks those `args`.
pub(super) fn append_renamed_event(
    json: &[u8],
    new_name: &str,
    original_name: Option<&str>,
    output: &mut Vec<u8>,
) -> Option<()> {
    append_plain_event(json, new_name, original_name, output)
        .or_else(|| append_parsed_event(json, new_name, original_name, output))
}

fn append_parsed_event(json: &[u8], new_name: &str, original_name: Option<&str>, output: &mut Vec<u8>) -> Option<()> {
    let mut event: Value = serde_json::from_str(&String::from_utf8_lossy(json)).ok()?;
    event["name"] = new_name.into();
    if let Some(name) = original_name {
        event["args"].as_object_mut()?.entry(ORIGINAL_NAME_KEY).or_insert(name.into());
    }
    serde_json::to_writer(output, &event).ok()
}

/// The fast path of [`append_renamed_event`], for events without escapes or whitespace, whose values are strings and
/// unsigned integers. It copies the text of each value.
fn append_plain_event(json: &[u8], new_name: &str, original_name: Option<&str>, output: &mut Vec<u8>) -> Option<()> {
    let needs_no_escapes =
        |name: &str| !contains_byte(name.as_bytes(), |byte| byte == b'"' || is_escape_or_control(byte));
    if contains_byte(json, is_escape_or_control)
        || simdutf8::basic::from_utf8(json).is_err()
        || !needs_no_escapes(new_name)
        || !original_name.is_none_or(needs_no_escapes)
    {
        return None;
    }
    let (mut event, mut args) = (PlainObject::default(), PlainObject::default());
    event.parse_members(json, Some(&mut args))?;
    event.find_member(b"name")?.value = PlainValue::String(new_name.as_bytes());
    if let Some(name) = original_name {
        matches!(event.find_member(b"args")?.value, PlainValue::Args).then_some(())?;
        args.insert_member(ORIGINAL_NAME_KEY.as_bytes(), PlainValue::String(name.as_bytes()))?;
    }
    event.append_to(output, &args);
    Some(())
}

fn is_escape_or_control(byte: u8) -> bool {
    byte == b'\\' || byte < b' '
}

/// Unlike `Iterator::any`, this has no early exit, so the compiler vectorizes it.
fn contains_byte(bytes: &[u8], is_match: impl Fn(u8) -> bool) -> bool {
    bytes.iter().fold(0, |flags, &byte| flags | u8::from(is_match(byte))) != 0
}

#[derive(Clone, Copy, Default)]
enum PlainValue<'a> {
    /// Without the quotes.
    String(&'a [u8]),
    Integer(&'a [u8]),
    /// The event's `args` object, which is stored separately.
    #[default]
    Args,
}

#[derive(Clone, Copy, Default)]
struct Member<'a> {
    key: &'a [u8],
    value: PlainValue<'a>,
}

#[derive(Default)]
struct PlainObject<'a> {
    members: [Member<'a>; MAX_PLAIN_MEMBERS],
    member_count: usize,
    /// The first bytes of each key as a big-endian integer, with the member's index in the lowest byte. Sorted.
    sort_keys: [u64; MAX_PLAIN_MEMBERS],
}

impl<'a> PlainObject<'a> {
    /// Parses the non-empty object at the start of `json`, and returns the rest. A member `args` is parsed into `args`.
    fn parse_members(&mut self, json: &'a [u8], mut args: Option<&mut Self>) -> Option<&'a [u8]> {
        let mut rest = json.strip_prefix(b"{")?;
        loop {
            rest = rest.strip_prefix(b"\"")?;
            let key = rest.split_off(..rest.iter().position(|&byte| byte == b'"')?)?;
            rest = rest.strip_prefix(b"\":")?;
            let value;
            (value, rest) = match rest {
                [b'"', string @ ..] => {
                    let length = memchr::memchr(b'"', string)?;
                    (PlainValue::String(&string[..length]), &string[length + 1..])
                }
                [b'{', ..] if key == b"args" => (PlainValue::Args, args.take()?.parse_members(rest, None)?),
                _ => {
                    let (digits, rest) = rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?);
                    let is_canonical = matches!(digits, [b'0'] | [b'1'..=b'9', ..]) && digits.len() <= MAX_PLAIN_DIGITS;
                    is_canonical.then_some((PlainValue::Integer(digits), rest))?
                }
            };
            self.insert_member(key, value)?;
            match rest.split_off_first()? {
                b',' => {}
                b'}' => return Some(rest),
                _ => return None,
            }
        }
    }

    /// Returns `None` if the object is full, or has a key that starts with the same 7 bytes.
    fn insert_member(&mut self, key: &'a [u8], value: PlainValue<'a>) -> Option<()> {
        *self.members.get_mut(self.member_count)? = Member { key, value };
        let prefix = key
            .iter()
            .take(7)
            .zip((1..8).rev())
            .fold(0, |prefix, (&byte, index)| prefix | u64::from(byte) << (8 * index));
        let mut position = self.member_count;
        while position > 0 && self.sort_keys[position - 1] >= prefix {
            if self.sort_keys[position - 1] >> 8 == prefix >> 8 {
                return None;
            }
            self.sort_keys[position] = self.sort_keys[position - 1];
            position -= 1;
        }
        self.sort_keys[position] = prefix | self.member_count as u64;
        self.member_count += 1;
        Some(())
    }

    fn find_member(&mut self, key: &[u8; 4]) -> Option<&mut Member<'a>> {
        self.members[..self.member_count].iter_mut().find(|member| member.key == key)
    }

    fn append_to(&self, output: &mut Vec<u8>, args: &Self) {
        for (position, &sort_key) in self.sort_keys[..self.member_count].iter().enumerate() {
            let Member { key, value } = self.members[usize::from(sort_key as u8)];
            output.extend_from_slice(if position == 0 { b"{\"" } else { b",\"" });
            output.extend_from_slice(key);
            output.extend_from_slice(b"\":");
            match value {
                PlainValue::String(text) => {
                    output.push(b'"');
                    output.extend_from_slice(text);
                    output.push(b'"');
                }
                PlainValue::Integer(digits) => output.extend_from_slice(digits),
                PlainValue::Args => args.append_to(output, args),
            }
        }
        output.push(b'}');
    }
}

/// Appends `json`, which must be valid, to `output` without the whitespace between its tokens.
pub(super) fn append_compact_json(mut json: &[u8], output: &mut Vec<u8>) {
    if !contains_byte(json, |byte| byte <= b' ') {
        return output.extend_from_slice(json);
    }
    while let Some(string_start) = memchr::memchr(b'"', json) {
        output.extend(json[..string_start].iter().filter(|byte| !byte.is_ascii_whitespace()));
        let mut string_end = string_start + 1;
        while let Some(offset) = json.get(string_end..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
            string_end += offset + 1;
            if json[string_end - 1] == b'"' {
                break;
            }
            string_end += 1;
        }
        output.extend_from_slice(&json[string_start..string_end]);
        json = &json[string_end..];
    }
    output.extend(json.iter().filter(|byte| !byte.is_ascii_whitespace()));
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    type Writer = fn(&[u8], &str, Option<&str>, &mut Vec<u8>) -> Option<()>;

    fn rename_event(append_event: Writer, json: &str, new_name: &str, original_name: Option<&str>) -> Option<String> {
        let mut output = Vec::new();
        append_event(json.as_bytes(), new_name, original_name, &mut output).map(|()| String::from_utf8(output).unwrap())
    }

    #[test]
    fn compiler_layouts_take_the_fast_path() {
        for json in [
            r#"{"pid":1,"tid":1,"ts":0,"ph":"X","dur":5,"name":"A","args":{"detail":"f<a, é>","file":"a.h","line":3}}"#,
            r#"{"pid":1,"tid":1,"ts":9,"cat":"Source","ph":"b","id":0,"name":"A","args":{"detail":"/a.h"}}"#,
            r#"{"args":{"detail":"/a.h"},"dur":4,"name":"A","ph":"X","pid":12,"tid":0,"ts":2646541}"#,
        ] {
            let expected = rename_event(append_parsed_event, json, "A: b", Some("A")).unwrap();
            assert_eq!(rename_event(append_plain_event, json, "A: b", Some("A")), Some(expected));
        }
    }

    proptest! {
        #[test]
        fn fast_path_equals_serde_json(
            json in r#"\{("(ts|t|ph|args|é|)":("[a \\é]?"|[01]{1,2}|-1|1\.0|\{"(a|original_name|original)":(1|"b"|\{\})\}),){0,4}"name":"A"\}"#,
            new_name in r#"[a"\\\n]?"#,
            has_original_name: bool,
        ) {
            let original_name = has_original_name.then_some("A");
            let expected = rename_event(append_parsed_event, &json, &new_name, original_name);
            prop_assert_eq!(rename_event(append_renamed_event, &json, &new_name, original_name), expected);
        }
    }
}
