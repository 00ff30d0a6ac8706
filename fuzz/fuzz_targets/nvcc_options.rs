#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    cuda_platform_tests::parsers::nvcc_options(input);
});
