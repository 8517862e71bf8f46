//! Reads arbitrary bytes as an object, an offload bundle or a fat binary, and maps its kernels to their sources.
#![no_main]

use ck_build_profile::device_code::{list_images, list_kernels, map_function_to_source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(images) = list_images(bytes) else { return };
    let Ok(kernels) = list_kernels(&images) else { return };
    for kernel in kernels.iter().take(2) {
        assert!(kernel.code.len() <= images.len());
        for image in images.iter().take(2) {
            let _ = map_function_to_source(&image.bytes, &kernel.symbol);
        }
    }
});
