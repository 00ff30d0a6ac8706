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

/// The [`median`] of each side. They take turns, so that a machine's slow spell hits them alike.
pub fn medians<T: Copy, const N: usize>(
    runs: usize,
    sides: [T; N],
    mut measure: impl FnMut(T) -> Result<f64>,
) -> Result<[f64; N]> {
    ensure!(runs > 0, "nothing was measured");
    let mut values = sides.map(|_| Vec::new());
    for _ in 0..runs {
        for (side, values) in sides.into_iter().zip(&mut values) {
            values.push(measure(side)?);
        }
    }
    Ok(values.map(|mut values| {
        values.sort_by(f64::total_cmp);
        values[runs / 2]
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
