//! The development container behind the `container` commands.

mod image;
mod session;

pub use image::build_image;
pub use session::DevContainer;
