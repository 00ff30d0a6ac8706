#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    cuda_platform_tests::parsers::preprocessed(input);
});
