//! Reads the GPU code that an object file embeds: its images, and each kernel's size and resources.

mod amdgpu;
mod bytes;
mod containers;
mod cubin;
mod cubin_lines;
mod debug_sections;
mod images;
mod kernels;
mod model;
mod source_map;

pub use images::{list_images, read_images};
pub use kernels::{list_kernels, read_kernels};
pub use model::{CodeRange, DeviceCodeSummary, Frame, Image, KernelCode, ObjectKernel};
pub use source_map::map_function_to_source;
