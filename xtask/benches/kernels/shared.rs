//! What the build scripts under measurement have in common.

use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs};

/// candle's flags.
pub const FLAGS: [&str; 3] = ["--expt-relaxed-constexpr", "-std=c++17", "-O3"];

/// Times `build` on the files that `BENCH_SOURCES` lists, and writes the figures and whatever lines
/// it returns to `BENCH_REPORT`. Without that variable the script does nothing.
pub fn measure(build: impl FnOnce(Vec<PathBuf>) -> String) {
    let Some(list) = env::var_os("BENCH_SOURCES") else { return };
    let sources = fs::read_to_string(list).unwrap().lines().map(PathBuf::from).collect();
    let start = Instant::now();
    let extra = build(sources);
    let seconds = start.elapsed().as_secs_f64();
    let out_dir = env::var("OUT_DIR").unwrap();
    let report = format!("seconds={seconds}\npeak={}\nout_dir={out_dir}\n{extra}", peak_bytes());
    fs::write(env::var_os("BENCH_REPORT").unwrap(), report).unwrap();
}

/// The most memory that this process has held, without its children.
#[cfg(target_os = "linux")]
fn peak_bytes() -> i64 {
    unsafe extern "C" {
        fn getrusage(who: i32, usage: &mut [i64; 18]) -> i32;
    }
    let mut usage = [0; 18];
    // SAFETY: on 64-bit Linux `rusage` is 18 longs, of which the fifth is the peak in KiB.
    unsafe { getrusage(0, &mut usage) };
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    // The first figure can be cargo's, from before this program replaced it in the process.
    let own = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    own.unwrap_or(usage[4]) * 1024
}

#[cfg(not(target_os = "linux"))]
fn peak_bytes() -> i64 {
    0
}
