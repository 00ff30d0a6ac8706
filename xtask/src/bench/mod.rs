//! `cargo xtask bench`: our figures beside the peers', as the rows of a Markdown table.
//!
//! To add a benchmark, write a module with a `run(&Context) -> Result<()>` that calls
//! [`Context::report`] for each row, and list it in [`BENCHMARKS`]. Its crates are folders in
//! `xtask/benches`, each with a lock file and a `[workspace]` table of its own, so that peers stay
//! out of our build graph and `cargo vendor --sync` can fetch them for a machine with no network.

mod application;
mod bindings;
mod configure;
mod context;
mod explain;
mod install;
mod kernels;
mod link;
mod measure;
mod pack;
mod row;
mod runtime;
mod sync;
mod synced;

use std::num::NonZeroUsize;

use anyhow::{Result, bail};

pub use context::Context;
pub use measure::{Timing, median, median_runs, medians, time};
pub use row::{Figure, Row, Target};

struct Benchmark {
    name: &'static str,
    about: &'static str,
    run: fn(&Context) -> Result<()>,
}

const BENCHMARKS: &[Benchmark] = &[
    Benchmark { name: "configure", about: "`configure()` with a warm store", run: configure::run },
    Benchmark {
        name: "candle",
        about: "all of candle-kernels, cold and cached",
        run: kernels::whole_crate::run,
    },
    Benchmark {
        name: "ptx",
        about: "candle's 11 PTX files, cold and cached",
        run: kernels::ptx::run,
    },
    Benchmark {
        name: "typed",
        about: "what `typed()` adds to a build of candle's fatbins",
        run: kernels::typed::build,
    },
    Benchmark {
        name: "launch",
        about: "a typed and a generic launch (GPU)",
        run: kernels::typed::launch,
    },
    Benchmark {
        name: "instance",
        about: "one more instance of a template",
        run: kernels::typed::one_more_instance,
    },
    Benchmark {
        name: "prebuilt",
        about: "a build script that uses saved images",
        run: kernels::typed::saved_images,
    },
    Benchmark {
        name: "front",
        about: "one hit and one miss through the nvcc front",
        run: kernels::front::hit_and_miss,
    },
    Benchmark {
        name: "headers",
        about: "a hit with thousands of headers",
        run: kernels::front::many_headers,
    },
    Benchmark {
        name: "same-code",
        about: "checks that the front gives nvcc's code",
        run: kernels::same_code::run,
    },
    Benchmark {
        name: "dependency",
        about: "compiling cuda-platform-build itself",
        run: kernels::script::dependency,
    },
    Benchmark {
        name: "scale",
        about: "a cached build of 50 and of 500 kernels",
        run: kernels::script::scale,
    },
    Benchmark {
        name: "first-start",
        about: "loading fatbins and PTX (GPU)",
        run: kernels::gpu::first_start,
    },
    Benchmark {
        name: "split",
        about: "kernel speed with split compilation (GPU)",
        run: kernels::gpu::split,
    },
    Benchmark {
        name: "runtime",
        about: "a program's start, and the first and second start of a run-time kernel",
        run: runtime::run,
    },
    Benchmark { name: "explain", about: "`cargo cuda-platform explain`", run: explain::run },
    Benchmark { name: "sync", about: "`sync` with nothing to do", run: sync::run },
    Benchmark {
        name: "lazy",
        about: "lazy libraries, and a link through the front",
        run: link::lazy,
    },
    Benchmark { name: "relink", about: "relinking the candle application", run: link::candle },
    Benchmark {
        name: "application",
        about: "an application on candle: build, first start, size (GPU)",
        run: application::run,
    },
    Benchmark {
        name: "pack",
        about: "candle-kernels on a new machine, from a pack",
        run: pack::on_a_new_machine,
    },
    Benchmark {
        name: "clean",
        about: "flash-attn and mistralrs-quant after `cargo clean -p`",
        run: pack::after_cleans,
    },
    Benchmark { name: "call", about: "one call through the bindings", run: bindings::call },
    Benchmark {
        name: "bindings",
        about: "a cold build with driver bindings",
        run: bindings::cold_build,
    },
    Benchmark { name: "install", about: "a first install, and its memory", run: install::run },
];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The benchmarks to run; all if none is named
    names: Vec<String>,
    /// List the benchmarks and run none
    #[arg(long)]
    list: bool,
    /// How often each side of a long benchmark runs
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// Use only these of candle's files, such as affine,mmq_quantize
    #[arg(long, value_name = "STEMS", value_delimiter = ',')]
    files: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    if let Some(name) =
        args.names.iter().find(|name| !BENCHMARKS.iter().any(|known| known.name == *name))
    {
        bail!("there is no benchmark `{name}`\nhint: `cargo xtask bench --list` names them");
    }
    let chosen = BENCHMARKS
        .iter()
        .filter(|known| args.names.is_empty() || args.names.iter().any(|name| name == known.name));
    if args.list {
        chosen.for_each(|benchmark| println!("{:<14} {}", benchmark.name, benchmark.about));
        return Ok(());
    }
    let context = Context::new(args.rounds.get(), args.files.clone())?;
    println!("{}", Row::HEADER);
    let mut failed = Vec::new();
    for benchmark in chosen {
        eprintln!("running {}", benchmark.name);
        // A run can take an hour, so one failure does not stop the other benchmarks.
        if let Err(error) = (benchmark.run)(&context) {
            eprintln!("{} failed: {error:#}", benchmark.name);
            failed.push(benchmark.name);
        }
    }
    if !failed.is_empty() {
        bail!("these benchmarks could not be run: {}", failed.join(", "));
    }
    Ok(())
}
