//! What the nvcc front does for the build scripts of a synced project.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Component, Result};
use cuda_platform_core::nvcc_args::{self, Opt};
use cuda_platform_nvcc::Invocation;

use crate::front::refresh::Refresher;
use crate::project::synced::{Record, State};

/// The `OUT_DIR` of the build script that runs this front, if one does.
pub fn script_out_dir() -> Option<PathBuf> {
    // `cargo run` passes `OUT_DIR` on to the program, but not `NUM_JOBS`.
    env::var_os("NUM_JOBS").and(env::var_os("OUT_DIR")).map(PathBuf::from)
}

pub struct Sync {
    state: State,
    record: Record,
    out_dir: PathBuf,
}

impl Sync {
    /// The sync that this process runs under, having made sure that it still holds.
    pub fn of_build_script() -> Result<Option<Self>> {
        let Some((state, out_dir)) = State::current().zip(script_out_dir()) else {
            return Ok(None);
        };
        let mut sync = Refresher::new(&state, state.required_record()?);
        // The script may have set other tools' variables itself.
        sync.overrides.retain(|name, _| name.starts_with("CUDA_PLATFORM_"));
        sync.update()?;
        let is_lto = |arg: OsString| ["-dlto", "--dlink-time-opt"].iter().any(|it| arg == *it);
        if env::args_os().any(is_lto) && !sync.record.linking.components.contains(&Component::Nvvm)
        {
            // If it cannot be had, nvlink's error gets a hint.
            let _ = sync.install(&[Component::Nvvm]);
        }
        let record = sync.record;
        Ok(Some(Self { state, record, out_dir }))
    }

    /// The view that the project has now. Cargo goes on naming the one that it had at its start.
    pub fn view(&self) -> Option<&Path> {
        self.record.front.as_deref()
    }

    /// Some scripts keep their objects where `cargo clean` does not reach, and compile none that is
    /// there. The next sync for other code removes them.
    pub fn note_outputs(&self, invocation: &Invocation) {
        let is_kept_apart =
            |file: &PathBuf| !file.starts_with(&self.out_dir) && !file.starts_with("/dev");
        outputs(invocation).filter(is_kept_apart).for_each(|file| self.state.note_output(&file));
    }

    /// Starts on the machine code for the PTX that `invocation` has made.
    pub fn assemble_ahead(&self, invocation: &Invocation) {
        let assembly = self.record.linking.assembly.as_ref();
        let is_wanted = assembly.is_some_and(|it| !it.targets.is_empty() && it.cache_limit > 0);
        let is_ptx = |file: &PathBuf| is_wanted && file.extension().is_some_and(|it| it == "ptx");
        outputs(invocation).filter(is_ptx).for_each(|file| super::ahead::start(&self.state, &file));
    }
}

fn outputs(invocation: &Invocation) -> impl Iterator<Item = PathBuf> {
    let args = nvcc_args::parse(&invocation.args);
    let last = |option: Opt| args.iter().rev().find(|arg| arg.option == option);
    let dir = last(Opt::OutputDir).map_or(Path::new(""), |dir| dir.value.as_ref());
    let extension = args.iter().find_map(|arg| match arg.option {
        Opt::Ptx => Some("ptx"),
        Opt::Cubin => Some("cubin"),
        Opt::Fatbin => Some("fatbin"),
        Opt::Compile | Opt::DeviceCompile | Opt::DeviceWhole => Some("o"),
        _ => None,
    });
    let outputs: Vec<PathBuf> = match last(Opt::Output) {
        Some(output) => vec![dir.join(&output.value)],
        None => (args.iter().filter(|arg| arg.option == Opt::Input))
            .filter_map(|input| Path::new(&input.name).file_name().zip(extension))
            .map(|(name, extension)| dir.join(name).with_extension(extension))
            .collect(),
    };
    outputs.into_iter().filter_map(|file| std::path::absolute(file).ok())
}
