#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = cuda_platform::__private::with_checked(input, |checked| assert_eq!(checked, input));
});
