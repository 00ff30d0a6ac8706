#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    cargo_cuda_platform::parsers::crates_table(input);
});
