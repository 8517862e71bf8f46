//! Finds the start and end of the template argument and parameter lists in a C++ name.

use crate::simd::{BLOCK_BYTES, Simd};

/// Returns the offset of the first list at or after `offset`, or the length of `name` if there is none. The brackets of
/// operator symbols and unnamed scopes do not start a list.
pub(super) fn find_next_list(name: &str, mut offset: usize) -> usize {
    while let Some(distance) = memchr::memchr2(b'<', b'(', &name.as_bytes()[offset..]) {
        offset += distance;
        let (before, rest) = name.split_at(offset);
        let name_part_length = if before.is_empty() || before.ends_with("::") {
            measure_unnamed_scope(rest)
        } else if ends_with_word(before, "operator") {
            measure_operator_symbol(rest)
        } else {
            None
        };
        match name_part_length {
            Some(length) => offset += length,
            None => return offset,
        }
    }
    name.len()
}

pub(super) fn is_identifier_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn ends_with_word(text: &str, word: &str) -> bool {
    text.strip_suffix(word).is_some_and(|before| !before.ends_with(is_identifier_char))
}

/// Returns the length of an unnamed scope, such as `(anonymous namespace)` or `(lambda at …)`, at the start of `text`.
fn measure_unnamed_scope(text: &str) -> Option<usize> {
    let after = ["(anonymous", "(lambda", "(unnamed"].iter().find_map(|opening| text.strip_prefix(opening))?;
    if after.starts_with(is_identifier_char) { None } else { text.find(')').map(|close| close + 1) }
}

/// Returns the length of an operator symbol, such as `()` or `<=>`, at the start of `text`.
fn measure_operator_symbol(text: &str) -> Option<usize> {
    if let Some(symbol) = ["()", "<=>", "<<=", "<="].iter().find(|symbol| text.starts_with(**symbol)) {
        return Some(symbol.len());
    }
    // In `operator<<char>` the second `<` opens the arguments of `operator<`.
    let is_shift = text.strip_prefix("<<").is_some_and(|after| {
        after.is_empty() || after.starts_with('<') || (after.starts_with('(') && measure_unnamed_scope(after).is_none())
    });
    if is_shift { Some(2) } else { text.starts_with('<').then_some(1) }
}

/// Splits the list whose opening bracket directly precedes `text`. Returns the arguments and the offset of the
/// closing bracket.
pub(super) fn split_arguments(text: &str) -> (Vec<&str>, usize) {
    let (mut arguments, mut start, mut end) = (Vec::new(), 0, text.len());
    let (mut angle_depth, mut bracket_depth) = (0u32, 0u32);
    let mut window = [0u8; 3];
    for (offset, byte) in text.bytes().enumerate() {
        window = [window[1], window[2], byte];
        let (opens, closes) = if bracket_depth == 0 { classify_angle_bracket(window) } else { (false, false) };
        match byte {
            b'(' | b'{' => bracket_depth += 1,
            b')' | b'}' if bracket_depth > 0 => bracket_depth -= 1,
            b',' if angle_depth == 0 && bracket_depth == 0 => {
                arguments.push(text[std::mem::replace(&mut start, offset + 1)..offset].trim())
            }
            _ if opens => angle_depth += 1,
            _ if closes && angle_depth > 0 => angle_depth -= 1,
            _ if closes || byte == b')' => {
                end = offset;
                break;
            }
            _ => {}
        }
    }
    arguments.extend(Some(text[start..end].trim()).filter(|argument| !argument.is_empty()));
    (arguments, end)
}

/// Returns whether `byte` opens a list and whether it closes one, given the two preceding bytes. Compilers print
/// comparisons and shifts between spaces, as in `(a) < (b)`, but old clang also closes two lists with `> >`.
fn classify_angle_bracket([second_previous, previous, byte]: [u8; 3]) -> (bool, bool) {
    let opens = (byte == b'<') & (previous != b' ') & (previous != b'<');
    let is_operator = (previous == b'-')
        | ((previous == b' ') & (second_previous != b'>'))
        | ((previous == b'>') & (second_previous == b' '));
    (opens, (byte == b'>') & !is_operator)
}

/// Applies the rule of [`classify_angle_bracket`] to a block of bytes at a time.
#[derive(Default)]
struct AngleBracketScanner {
    /// The match masks of `<`, `>`, space and `-` in the previous block.
    previous_masks: [u64; 4],
}

impl AngleBracketScanner {
    /// Returns the masks of the bytes of `block` that open a list and that close one.
    #[inline(always)]
    fn classify_block(&mut self, simd: Simd, block: &[u8; BLOCK_BYTES]) -> (u64, u64) {
        let (less, greater) = (simd.compute_match_mask(block, *b"<"), simd.compute_match_mask(block, *b">"));
        let masks = [less, greater, simd.compute_match_mask(block, *b" "), simd.compute_match_mask(block, *b"-")];
        let previous_masks = std::mem::replace(&mut self.previous_masks, masks);
        let shift_mask =
            |index: usize, distance: u32| masks[index] << distance | previous_masks[index] >> (u64::BITS - distance);
        let (after_less, after_greater, after_space, after_minus) =
            (shift_mask(0, 1), shift_mask(1, 1), shift_mask(2, 1), shift_mask(3, 1));
        let operators = after_minus | (after_space & !shift_mask(1, 2)) | (after_greater & shift_mask(2, 2));
        (less & !after_space & !after_less, greater & !operators)
    }
}

/// Returns the length of the list at the start of `text`, or the length of `text` if the list is not closed.
#[inline(always)]
pub(super) fn measure_list(simd: Simd, text: &[u8]) -> usize {
    let mut scanner = AngleBracketScanner::default();
    let mut last_block = [0; BLOCK_BYTES];
    let mut depth = 0;
    for offset in (0..text.len()).step_by(BLOCK_BYTES) {
        let block = text[offset..].first_chunk().unwrap_or_else(|| {
            last_block[..text.len() - offset].copy_from_slice(&text[offset..]);
            &last_block
        });
        let (opens, closes) = match text[0] {
            b'<' => scanner.classify_block(simd, block),
            _ => (simd.compute_match_mask(block, *b"("), simd.compute_match_mask(block, *b")")),
        };
        // Names reach many KB, and most blocks have too few closing brackets to end the outermost list.
        if closes.count_ones() >= depth {
            let (mut remaining_closes, mut closed_count) = (closes, 0);
            while remaining_closes != 0 {
                closed_count += 1;
                if depth + (opens & (remaining_closes ^ (remaining_closes - 1))).count_ones() == closed_count {
                    return offset + remaining_closes.trailing_zeros() as usize + 1;
                }
                remaining_closes &= remaining_closes - 1;
            }
        }
        depth = depth + opens.count_ones() - closes.count_ones();
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_scan_matches_bytewise_scan() {
        let mut random = crate::trace::tests::Random::new(2);
        for _ in 0..3000 {
            let mut text = vec![b'<'];
            text.extend(b"a<".repeat(random.generate_integer_below(40)));
            text.extend((0..random.generate_integer_below(300)).map(|_| *random.pick_item(b"<<>>>> -aa")));
            let (padded, mut depth) = ([b"aa", &text[..]].concat(), 0);
            let end = padded.windows(3).position(|window| {
                let (opens, closes) = classify_angle_bracket([window[0], window[1], window[2]]);
                depth += i32::from(opens) - i32::from(closes);
                depth == 0
            });
            let expected = end.map_or(text.len(), |end| end + 1);
            assert_eq!(measure_list(Simd::PORTABLE, &text), expected, "{}", text.escape_ascii());
        }
    }
}
