//! The runtime crate would install a toolkit, so its module is included by path.

#![no_main]

#[path = "../../src/image.rs"]
mod image;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = image::with_checked(input, |checked| assert_eq!(checked, input));
});
