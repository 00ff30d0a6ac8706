//! Sums a million numbers on the GPU, through a static library that uses CUB.

#[cfg(cuda)]
fn sum(values: &[i64]) -> Result<i64, String> {
    use std::ffi::{CStr, c_char, c_int};

    unsafe extern "C" {
        fn gpu_sum(values: *const i64, count: c_int, total: &mut i64) -> *const c_char;
    }
    let count = c_int::try_from(values.len()).map_err(|_| "too many values")?;
    let mut total = 0;
    // SAFETY: the function reads `count` values, and returns null or a static C string.
    let error = unsafe {
        gpu_sum(values.as_ptr(), count, &mut total).as_ref().map(|text| CStr::from_ptr(text))
    };
    error.map_or(Ok(total), |text| Err(text.to_string_lossy().into_owned()))
}

/// Without CUDA there is no library to call.
#[cfg(not(cuda))]
fn sum(_: &[i64]) -> Result<i64, String> {
    Err("this program was built without CUDA".to_owned())
}

fn main() -> Result<(), String> {
    let values: Vec<i64> = (1..=1_000_000).collect();
    let total = sum(&values)?;
    assert_eq!(total, values.iter().sum());
    println!("the sum is {total}");
    Ok(())
}
