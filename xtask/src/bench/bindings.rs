//! What the bindings cost: at each call, and in a first build.

use std::process::Command;

use anyhow::{Result, bail};

use super::{Context, Figure, Row, Target, medians, time};

const FIXTURE: &str = "bindings";

/// What the `call` crate prints.
struct Calls {
    direct: f64,
    ours: f64,
    toolkit: String,
    libclang: String,
}

fn calls(context: &Context) -> Result<Calls> {
    let mut command = context.cargo("run", FIXTURE, &context.dir.join(FIXTURE));
    let stdout = time(command.args(["--package", "call", "--release"]))?.stdout;
    let [direct, ours, toolkit, libclang] = stdout.lines().collect::<Vec<_>>()[..] else {
        bail!("`call` printed {stdout:?}");
    };
    Ok(Calls {
        direct: direct.parse()?,
        ours: ours.parse()?,
        toolkit: toolkit.to_owned(),
        libclang: libclang.to_owned(),
    })
}

pub fn call(context: &Context) -> Result<()> {
    let Calls { direct, ours, .. } = calls(context)?;
    let row = Row::new("One call through the bindings", Figure::Seconds(ours));
    let most = Target::AtMost(Figure::Seconds(direct + 2e-9));
    context.report(&row.against("a direct C call", Figure::Seconds(direct)).target(most));
    Ok(())
}

/// Both sides get the same toolkit and libclang, already installed, and crates already downloaded.
pub fn cold_build(context: &Context) -> Result<()> {
    // The peer always binds cuRAND too, so it needs the toolkit that `call` was built with.
    let Calls { toolkit, libclang, .. } = calls(context)?;
    // It also needs a compiler's own headers, which a bare libclang lacks.
    let builtin = time(Command::new("cc").arg("-print-file-name=include"))?.stdout;
    let [ours, peer] = medians(context.rounds, ["ours", "peer"], |package| {
        let mut command = context.cargo("build", FIXTURE, &context.fresh_dir("bindings-cold")?);
        command.args(["--package", package]).env("LIBCLANG_PATH", &libclang);
        // Our crates are path dependencies here. From a registry they are never incremental.
        command.env("CARGO_INCREMENTAL", "0");
        if package == "peer" {
            command.env("CUDA_TOOLKIT_PATH", &toolkit);
            command.env("BINDGEN_EXTRA_CLANG_ARGS", format!("-idirafter '{}'", builtin.trim()));
        } else {
            command.env("CUDA_PLATFORM_ROOT", &toolkit);
        }
        Ok(time(&mut command)?.cpu)
    })?;
    let row = Row::new("Cold debug build with driver bindings, CPU time", Figure::Seconds(ours));
    context.report(&row.against("cuda-bindings 0.5", Figure::Seconds(peer)));
    Ok(())
}
