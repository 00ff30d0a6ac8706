//! Killing a program at each of its steps in turn.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use crate::{Machine, Outcome, shared_library};

/// A library that kills the process it is preloaded into. A step is a change to the file system, or
/// the start of a program.
#[derive(Debug)]
pub struct Killer(PathBuf);

impl Killer {
    /// Compiles it into the machine's own folder.
    pub fn on(machine: &Machine) -> Self {
        let library = machine.path("killer.so");
        shared_library(&library, include_str!("killer.c"), &[]);
        Self(library)
    }

    /// Runs `command` up to its step number `step`. Gives false if it succeeded in fewer steps.
    #[track_caller]
    pub fn kills_at(&self, step: u32, command: &mut Command) -> bool {
        let ran = Outcome::of(command.env("LD_PRELOAD", &self.0).env("KILL_AT", step.to_string()));
        ran.status.signal() == Some(9) || !ran.success().status.success()
    }
}
