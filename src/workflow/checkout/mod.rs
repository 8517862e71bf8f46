//! Checkouts of other commits and copies of the working tree, for the workflows that must not build in the user's.

mod isolation;
mod repository;
mod roots;
mod scratch;
mod working_tree;

pub use scratch::ScratchCheckout;
