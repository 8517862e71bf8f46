//! The developer's container, through the Docker Engine API.

mod context;
mod create;
mod credentials;
mod dockerignore;
mod engine;
mod environment;
mod exec;
mod image;
mod info;
mod lifecycle;
mod mounts;
mod terminal;
mod upload;

pub use engine::Engine;
pub use environment::BuildEnvironment;
pub use exec::Container;
pub use image::ImageBuildOptions;
pub use info::ContainerInfo;
pub use lifecycle::MountCheck;
pub use mounts::WORKSPACE;
