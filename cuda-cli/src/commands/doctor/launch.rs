//! Running a kernel in a child process, which a driver may crash or hang without silencing us.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::io;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::time::Duration;

use cuda_platform_build::{Result, Version};
use cuda_platform_core::dylib::Dylib;
use cuda_platform_core::loader::Loader;
use cuda_platform_core::{Component, Config, call, process};
use cuda_platform_select::{Env, Name, Selection};
use serde::{Deserialize, Serialize};

use crate::terminal::ui;

pub const SUBCOMMAND: &str = "__launch";

pub const NAME: &str = "squares";
pub const KERNEL: &str = r#"extern "C" __global__ void squares(unsigned *out) {
    out[threadIdx.x] = threadIdx.x * threadIdx.x + 1;
}
"#;
const THREADS: usize = 32;

const LIMIT: Duration = Duration::from_secs(60);

// The prefixes of the child's lines. A driver may print lines of its own.
const CALLING: &str = "launch: calling ";
const FAILED: &str = "launch: failed: ";
const PASSED: &str = "launch: passed";

const REINSTALL: &str = "reinstall the driver, and look in the kernel's log for `NVRM` lines";

/// Why the kernel did not run. The child sends it to its parent as one line of JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub why: String,
    pub fix: Option<String>,
}

impl Failure {
    fn new(why: impl ToString, fix: Option<&str>) -> Self {
        Self { why: why.to_string(), fix: fix.map(str::to_owned) }
    }
}

#[derive(Debug, clap::Args)]
pub struct LaunchArgs {
    fatbin: PathBuf,
    ordinal: c_int,
    /// The toolkit's folder, which may have a compat driver.
    root: String,
    toolkit: Version,
}

/// Runs `fatbin` on a GPU.
pub fn run(env: &Env, selection: &Selection, fatbin: &Path, ordinal: usize) -> Result<(), Failure> {
    let toolkit = selection.toolkit.as_ref().ok_or(Failure::new("there is no toolkit", None))?;
    let mut command =
        env.command(std::env::current_exe().map_err(|error| Failure::new(error, None))?);
    command.args([SUBCOMMAND, "--"]).arg(fatbin).arg(ordinal.to_string());
    command.arg(toolkit.root()).arg(toolkit.version().to_string());
    let forward_compat =
        selection.settings.iter().filter(|shown| shown.name == Name::ForwardCompat.key());
    command.envs(forward_compat.map(|shown| (Name::ForwardCompat.variable(), &shown.value)));

    let finished = process::run(command, LIMIT).map_err(|error| match error.kind() {
        io::ErrorKind::TimedOut => {
            let why = format!("the driver gave no answer in {} s", LIMIT.as_secs());
            Failure::new(why, Some(REINSTALL))
        }
        _ => Failure::new(format!("the test did not start: {error}"), None),
    })?;
    let after = |start: &str| finished.output.rsplit_once(start)?.1.lines().next();
    match (after(FAILED).and_then(|json| serde_json::from_str(json).ok()), after(PASSED)) {
        (Some(failure), _) => Err(failure),
        (None, Some(_)) if finished.status.success() => Ok(()),
        _ => {
            let step = after(CALLING).unwrap_or("its start");
            Err(Failure::new(
                format!("the driver crashed in {step} ({})", finished.status),
                Some(REINSTALL),
            ))
        }
    }
}

/// The child's whole job.
pub fn child(args: &LaunchArgs) -> Result<()> {
    // The loader is the one that programs have, so it picks the same driver as they would.
    let mut config = Config::NONE;
    config.root = Some(args.root.clone().leak());
    config.version = Some(args.toolkit);
    let loader = Loader::new(Box::leak(Box::new(config)));
    let cuda = loader.library(Component::Driver).map_err(|error| Failure::new(error, None));
    match cuda.and_then(|cuda| launch(cuda, args)) {
        Ok(()) => ui::print(format!("{PASSED}\n")),
        Err(failure) => ui::print(format!("{FAILED}{}\n", serde_json::json!(failure))),
    }
}

fn launch(cuda: &Dylib, args: &LaunchArgs) -> Result<(), Failure> {
    macro_rules! step {
        ($name:tt($($arguments:tt)*)) => {
            let name = $name.to_string_lossy();
            let _ = ui::print(format!("{CALLING}{name}\n"));
            call!(cuda, $name($($arguments)*))
                .map_err(|status| {
                    Failure::new(format!("{name} gave error {status}"), Some(fix(status)))
                })?;
        };
    }
    type Handle = *mut c_void;
    let c_string = |bytes: &[u8]| CString::new(bytes).map_err(|error| Failure::new(error, None));
    let (file, kernel) =
        (c_string(args.fatbin.as_os_str().as_encoded_bytes())?, c_string(NAME.as_bytes())?);
    let (mut device, mut context, mut module, mut function) =
        (0, null_mut(), null_mut(), null_mut());
    let (mut buffer, mut results) = (0_u64, [0_u32; THREADS]);
    let bytes = size_of_val(&results);
    // SAFETY: the signatures are those in `cuda.h`, each pointer is to a live local, and the kernel
    // writes one number for each thread into a buffer of that size.
    unsafe {
        step!(c"cuInit"(0 => c_uint));
        step!(c"cuDeviceGet"(&mut device => *mut c_int, args.ordinal => c_int));
        step!(c"cuDevicePrimaryCtxRetain"(&mut context => *mut Handle, device => c_int));
        step!(c"cuCtxSetCurrent"(context => Handle));
        step!(c"cuModuleLoad"(&mut module => *mut Handle, file.as_ptr() => *const c_char));
        step!(c"cuModuleGetFunction"(
            &mut function => *mut Handle,
            module => Handle,
            kernel.as_ptr() => *const c_char
        ));
        step!(c"cuMemAlloc_v2"(&mut buffer => *mut u64, bytes => usize));
        let mut arguments: [Handle; 1] = [(&raw mut buffer).cast()];
        step!(c"cuLaunchKernel"(
            function => Handle,
            1 => c_uint, 1 => c_uint, 1 => c_uint,
            THREADS as c_uint => c_uint, 1 => c_uint, 1 => c_uint,
            0 => c_uint, null_mut() => Handle,
            arguments.as_mut_ptr() => *mut Handle, null_mut() => *mut Handle
        ));
        step!(c"cuCtxSynchronize"());
        step!(c"cuMemcpyDtoH_v2"(
            results.as_mut_ptr().cast() => Handle,
            buffer => u64,
            bytes => usize
        ));
    }
    match (0..).zip(results).find(|(index, result)| *result != index * index + 1) {
        Some((index, result)) => Err(Failure::new(
            format!("thread {index} gave the wrong result {result}"),
            Some(REINSTALL),
        )),
        None => Ok(()),
    }
}

fn fix(status: i32) -> &'static str {
    match status {
        2 | 46 => "the GPU is full or taken; end the programs that `nvidia-smi` lists",
        209 => "there is no code for this GPU; add it to the `archs` setting, or unset that",
        200 | 218 | 222 => {
            "the toolkit is too new for the driver; pin an older one, or update the driver"
        }
        _ => REINSTALL,
    }
}
