//! Reads the project's `CMakeLists.txt` files, and writes commands into them in each file's own style.

mod code;
mod insertion;
mod locate;
mod script;
mod target;
mod variables;

pub(super) use code::{CodeWriter, quote_argument};
pub(super) use insertion::{Insertion, attach_code};
pub(super) use locate::CmakeProject;
pub(super) use script::{Command, Script};
pub(super) use target::{SourceLanguage, Target, find_target_flags, list_targets};
pub(super) use variables::names_source;
