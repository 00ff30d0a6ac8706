//! Selects as a build script would, and prints the driver, the GPUs and the notes.
//!
//! A test has other threads, so a driver that it probed itself could crash it.

use cuda_platform_core::list;
use cuda_platform_tests::{Machine, notes};

fn main() -> cuda_platform_build::Result<()> {
    let selection = Machine::inherited().resolve(&[])?;
    let gpus = list(selection.gpus.iter().map(|gpu| gpu.capability));
    print!("{} [{gpus}] {}", list(selection.driver), notes(&selection));
    Ok(())
}
