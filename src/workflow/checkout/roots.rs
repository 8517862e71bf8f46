//! The root directories of the user's checkout and of a scratch checkout.

use std::path::PathBuf;

#[derive(Clone)]
pub(super) struct CheckoutRoots {
    /// The top-level directory of the user's checkout.
    pub repository_root: PathBuf,
    /// The copy of `repository_root`.
    pub directory: PathBuf,
    /// The project root, relative to either of the two.
    pub project_prefix: PathBuf,
    /// Whether `directory` is a copy of the working tree, and not a checkout of a commit.
    pub is_working_tree: bool,
}
