//! Timing commands.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// A command that succeeded. Times are in seconds.
pub struct Timing {
    pub wall: f64,
    /// User and system time, with that of its children; 0 where the system does not tell.
    pub cpu: f64,
    pub stdout: String,
}

/// Runs `command`, and fails with its output if it does.
pub fn time(command: &mut Command) -> Result<Timing> {
    let (start, cpu_before) = (Instant::now(), children_cpu());
    let program = command.get_program().to_owned();
    let output = command.output().with_context(|| format!("cannot run {}", program.display()))?;
    let (wall, cpu) = (start.elapsed().as_secs_f64(), children_cpu() - cpu_before);
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(
        output.status.success(),
        "{} failed ({})\n{stdout}{}",
        program.display(),
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(Timing { wall, cpu, stdout })
}

/// The middle one of `runs` measurements.
pub fn median(runs: usize, mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    let [middle] = medians(runs, [()], |()| measure())?;
    Ok(middle)
}

/// The [`median`] of each side. The sides alternate, so that changes in load affect them equally.
pub fn medians<T: Copy, const N: usize>(
    runs: usize,
    sides: [T; N],
    measure: impl FnMut(T) -> Result<f64>,
) -> Result<[f64; N]> {
    median_runs(runs, sides, measure, |value| *value)
}

/// As [`medians`], for runs that yield more than one number: each side's run whose `key` is the
/// median.
pub fn median_runs<T: Copy, R, const N: usize>(
    runs: usize,
    sides: [T; N],
    mut measure: impl FnMut(T) -> Result<R>,
    key: impl Fn(&R) -> f64,
) -> Result<[R; N]> {
    ensure!(runs > 0, "nothing was measured");
    let mut results = sides.map(|_| Vec::new());
    for _ in 0..runs {
        for (side, results) in sides.into_iter().zip(&mut results) {
            results.push(measure(side)?);
        }
    }
    Ok(results.map(|mut results| {
        results.sort_by(|a, b| key(a).total_cmp(&key(b)));
        results.swap_remove(runs / 2)
    }))
}

#[cfg(unix)]
fn children_cpu() -> f64 {
    // SAFETY: `rusage` is plain numbers, for which zero is valid, and the call only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum()
}

#[cfg(not(unix))]
fn children_cpu() -> f64 {
    0.0
}
