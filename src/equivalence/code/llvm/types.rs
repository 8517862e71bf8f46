//! Identifies each named struct type by its layout. The names have suffixes that depend on the rest of the unit.

use super::tokens::{Token, tokenize};
use crate::equivalence::code::body::Body;
use crate::equivalence::code::module::hash_name;
use foldhash::HashMap;

#[derive(Default)]
pub struct TypeTable {
    /// The definitions whose layouts are not hashed yet. One can refer to a later one.
    definitions: HashMap<u64, String>,
    layout_hashes: HashMap<u64, u64>,
}

impl TypeTable {
    /// `line` has the form `%NAME = type ...`.
    pub fn add_definition(&mut self, line: &str) {
        if let Some((name, definition)) = line.rsplit_once(" = type ") {
            self.definitions.insert(hash_name(name[1..].trim_matches('"')), definition.to_owned());
        }
    }

    pub fn compute_layout_hash(&mut self, name: &str) -> u64 {
        let name_hash = hash_name(name);
        if let Some(definition) = self.definitions.remove(&name_hash) {
            let mut body = Body::default();
            for token in tokenize(&definition) {
                match token {
                    Token::NamedType(member) => body.add_value(self.compute_layout_hash(member)),
                    _ => body.add_value(token),
                }
            }
            self.layout_hashes.insert(name_hash, body.compute_hash());
        }
        self.layout_hashes.get(&name_hash).copied().unwrap_or(name_hash)
    }
}
