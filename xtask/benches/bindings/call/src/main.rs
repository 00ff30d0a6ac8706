//! Prints the seconds that one call takes when linked as C would and through the bindings, then
//! the toolkit's folder and the libclang that were used.

use std::hint::black_box;
use std::time::Instant;

use cuda_platform_sys::curand;

unsafe extern "C" {
    /// It does little but store a number, so any cost of ours shows.
    fn curandGetVersion(version: *mut i32) -> u32;
}

#[inline(never)]
fn seconds_per_call(call: impl Fn(*mut i32) -> u32) -> f64 {
    const CALLS: u32 = 1_000_000;
    let (start, mut version) = (Instant::now(), 0);
    let failures: u32 = (0..CALLS).map(|_| call(black_box(&mut version))).sum();
    let elapsed = start.elapsed();
    assert_eq!((failures, version), (0, curand::CURAND_VERSION as i32));
    elapsed.as_secs_f64() / f64::from(CALLS)
}

fn main() {
    // The two take turns, and since noise only ever adds time, the best round of each counts.
    let (mut direct, mut ours) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..200 {
        // SAFETY: the pointer is to a live integer.
        direct = direct.min(seconds_per_call(|version| unsafe { curandGetVersion(version) }));
        // SAFETY: as above.
        ours = ours.min(seconds_per_call(|version| unsafe { curand::curandGetVersion(version).0 }));
    }
    let root = cuda_platform_sys::CONFIG.root.unwrap();
    println!("{direct}\n{ours}\n{root}\n{}", env!("LIBCLANG"));
}
