//! The compile engine as a process: `staged-nvcc HOME REAL_NVCC ARGUMENT...`.
//!
//! It logs what it runs if `LOG` is set, and obeys `LAUNCHER` and `NUM_JOBS`.

use std::env;
use std::io::{self, Write};

use cuda_platform_core::platform::System;
use cuda_platform_nvcc::{Engine, EngineOptions, Invocation};

fn main() -> io::Result<()> {
    let mut args = env::args_os().skip(1);
    let (Some(home), Some(nvcc)) = (args.next(), args.next()) else {
        return Err(io::Error::other("usage: staged-nvcc HOME REAL_NVCC ARGUMENT..."));
    };
    let engine = Engine::new(EngineOptions {
        home: Some(home.into()),
        launcher: env::var_os("LAUNCHER").map(Into::into),
        jobs: env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()),
        system: System::at(env::var_os(System::TEST_VARIABLE).map(Into::into)),
        log: env::var_os("LOG").is_some(),
        ..EngineOptions::default()
    });
    let outcome = engine.run(&Invocation::new(nvcc, args)?)?;
    io::stdout().write_all(&outcome.stdout)?;
    io::stderr().write_all(&outcome.stderr)?;
    outcome.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    std::process::exit(outcome.status.code().unwrap_or(1));
}
