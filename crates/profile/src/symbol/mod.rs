//! Parses and shortens C++ names and header paths, in the form that compilers print.

mod demangle;
mod disambiguate;
mod family;
mod instance;
mod large_stack;
mod lists;
mod path;
mod qualified_name;
mod shorten;
mod template;

pub use demangle::{demangle, find_mangled_family_prefix, list_mangled_scopes};
pub use family::{extract_family, split_nvcc_detail};
pub use instance::{ArgumentTree, extract_first_instance, parse_mangled_family};
pub use path::normalize_path;
pub use qualified_name::extract_qualified_name;
pub use shorten::{parse_argument_lists, shorten_name, shorten_names, shorten_paths};
pub use template::{append_template_name, hash_without_lambda_locations};
