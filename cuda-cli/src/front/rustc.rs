//! The rustc front, for a project in which another linker takes the place of the link front.
//!
//! A variable, the project's own configuration and `-C linker` all outrank what `sync` can write.
//! Whichever wins ends up on rustc's command line, and there it is swapped for the link front, which
//! is told to run it.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use cuda_platform_build::Result;

use super::link;
use super::process::hand_over;
use crate::libraries;
use crate::project::synced::{Record, State, StateFile};

pub const ROLE: &str = "__rustc";

pub fn run(state: &State, args: &[OsString]) -> Result<ExitCode> {
    // `bundle` has a state of its own, and inherits this front from the project's.
    let state = State::current().unwrap_or_else(|| state.clone());
    let mut rustc = Command::new("rustc");
    rustc.args(args);
    if let Some(record) = state.record().filter(|record| is_for_target(args, record)) {
        let is_ours =
            |linker: &str| Path::new(linker).with_file_name(StateFile::Record.name()).exists();
        let linker = values(args, "-C").filter_map(|value| value.strip_prefix("linker=")).last();
        if let Some(linker) = linker.filter(|it| !is_ours(it) && link::is_c_compiler(it.as_ref())) {
            // Of several, rustc takes the last.
            let mut option = OsString::from("-Clinker=");
            option.push(state.path(StateFile::Linker));
            rustc.arg(option).env(link::DISPLACED_VARIABLE, linker);
        }
        // rustc itself looks for an archive that it is to copy into a library.
        let is_cudas = |library: &str| {
            let archive = library.strip_prefix("static").and_then(|rest| rest.split_once('='));
            archive.is_some_and(|(_, stem)| libraries::is_of_toolkit(stem))
        };
        if values(args, "-l").any(is_cudas) {
            rustc.args(record.linking.search.iter().flat_map(|dir| [Path::new("-L"), dir]));
        }
    }
    hand_over(&mut rustc)
}

fn is_for_target(args: &[OsString], record: &Record) -> bool {
    let named = values(args, "--target").last().map(|value| value.trim_start_matches('='));
    named.unwrap_or(&record.host) == record.target
}

/// The values of `option`, whether they are joined to it or follow it.
fn values<'a>(args: &'a [OsString], option: &'a str) -> impl Iterator<Item = &'a str> {
    args.iter().enumerate().filter_map(move |(index, arg)| {
        match arg.to_str()?.strip_prefix(option)? {
            "" => args.get(index + 1)?.to_str(),
            joined => Some(joined),
        }
    })
}
