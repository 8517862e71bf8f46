//! Lists the kernels of an object file, with their code for each architecture.

use super::images::{Elf, read_images};
use super::model::{DeviceCodeSummary, Image, KernelCode, ObjectKernel};
use super::{amdgpu, cubin};
use anyhow::{Context, Result};
use foldhash::HashMap;
use object::elf::{EM_AMDGPU, EM_CUDA};
use object::read::elf::FileHeader;
use object::{Object, ObjectSymbol};
use std::path::Path;

/// clang prefixes the name of a kernel with this to name its launch stub in the host code.
const STUB_PREFIX: &str = "__device_stub__";

/// Returns the kernels of the object at `path` and their totals. An unreadable object has no kernels, and the error
/// is in the summary. The summary is `None` for an object without GPU code.
pub fn read_kernels(path: &Path) -> (Vec<ObjectKernel>, Option<DeviceCodeSummary>) {
    let result = read_images(path).and_then(|images| match list_kernels(&images)? {
        _ if images.is_empty() => Ok(None),
        kernels if kernels.is_empty() => list_stub_kernels(&fs_err::read(path)?).map(Some),
        kernels => Ok(Some(kernels)),
    });
    match result {
        Ok(kernels) => {
            let summary = kernels.as_deref().map(DeviceCodeSummary::from_kernels);
            (kernels.unwrap_or_default(), summary)
        }
        Err(error) => (Vec::new(), Some(DeviceCodeSummary { error: Some(format!("{error:#}")), ..<_>::default() })),
    }
}

/// Returns the kernels of `images` in the order in which the compiler emitted them.
pub fn list_kernels(images: &[Image]) -> Result<Vec<ObjectKernel>> {
    let (mut kernels, mut indexes) = (Vec::new(), HashMap::default());
    for image in images {
        let image_kernels = parse_image(&image.bytes).with_context(|| format!("the code for {}", image.arch))?;
        for (symbol, code) in image_kernels {
            let index = *indexes.entry(symbol).or_insert_with(|| {
                kernels.push(ObjectKernel { symbol: symbol.to_owned(), code: Vec::new() });
                kernels.len() - 1
            });
            let known_code = &mut kernels[index].code;
            let is_new = known_code.iter().all(|(arch, _)| *arch != image.arch);
            known_code.extend(code.filter(|_| is_new).map(|code| (image.arch.clone(), code)));
        }
    }
    Ok(kernels)
}

fn parse_image(bytes: &[u8]) -> Result<Vec<(&str, Option<KernelCode>)>> {
    if !bytes.starts_with(b"\x7FELF") {
        return Ok(list_ptx_entries(bytes).map(|symbol| (symbol, None)).collect());
    }
    let file = Elf::parse(bytes)?;
    let kernels = match file.elf_header().e_machine(file.endian()) {
        EM_AMDGPU => amdgpu::parse_kernels(&file)?,
        EM_CUDA => cubin::parse_kernels(&file)?,
        _ => Vec::new(),
    };
    Ok(kernels.into_iter().map(|(symbol, code)| (symbol, Some(code))).collect())
}

fn list_ptx_entries(text: &[u8]) -> impl Iterator<Item = &str> {
    const DIRECTIVE: &[u8] = b".entry ";
    memchr::memmem::find_iter(text, DIRECTIVE).filter_map(|offset| {
        let rest = &text[offset + DIRECTIVE.len()..];
        let length = rest.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"_$".contains(byte))?;
        str::from_utf8(&rest[..length]).ok().filter(|symbol| !symbol.is_empty())
    })
}

/// Derives the kernels from the launch stubs in the host code, for an object whose GPU code is LLVM bitcode.
fn list_stub_kernels(bytes: &[u8]) -> Result<Vec<ObjectKernel>> {
    let Ok(file) = Elf::parse(bytes) else { return Ok(Vec::new()) };
    let stubs = file.symbols().filter(|symbol| symbol.is_definition()).filter_map(|symbol| symbol.name().ok());
    Ok(stubs.filter_map(convert_stub_symbol).map(|symbol| ObjectKernel { symbol, code: Vec::new() }).collect())
}

/// Returns `_Z4fillPi` for `_Z19__device_stub__fillPi`.
fn convert_stub_symbol(stub: &str) -> Option<String> {
    let (before, after) = stub.split_once(STUB_PREFIX)?;
    if before.is_empty() {
        return Some(after.to_owned());
    }
    // The name of the enclosing namespace can end in digits too, so the shortest plausible length is taken.
    (2..=3).find_map(|digit_count| {
        let (scope, digits) = before.split_at_checked(before.len().checked_sub(digit_count)?)?;
        let length = digits.parse::<usize>().ok()?.checked_sub(STUB_PREFIX.len())?;
        Some(format!("{scope}{length}{after}"))
    })
}
