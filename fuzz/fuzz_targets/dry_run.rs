#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    cuda_platform_tests::parsers::dry_run(input);
    cuda_platform_tests::parsers::windows_dry_run(input);
});
