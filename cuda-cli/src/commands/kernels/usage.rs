//! What ptxas says that each kernel uses.

use std::ffi::OsString;

use cuda_platform_build::internal::{KernelSet, RecordedSource};
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_nvcc::Engine;
use cuda_platform_select::{Context, scratch_for_nvcc};
use serde::Serialize;

/// One kernel as the machine code of one architecture. Sizes are in bytes.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Usage {
    #[serde(skip)]
    pub symbol: String,
    pub arch: String,
    pub registers: u64,
    pub spill_stores: u64,
    pub spill_loads: u64,
    pub stack: u64,
    pub shared_memory: u64,
    /// Older releases of ptxas do not tell.
    pub ptxas_seconds: Option<f64>,
}

/// The usage of the kernels of each source. The build's PTX is taken from the cache.
pub fn measure(engine: &Engine, set: &KernelSet) -> Result<Vec<Vec<Usage>>> {
    let (base, scratch) = (set.invocation()?, scratch_for_nvcc(Some(&set.out_dir))?);
    let (mut invocations, mut owners) = (Vec::new(), Vec::new());
    for (index, source) in set.sources.iter().enumerate() {
        for mut args in command_lines(source, &set.input(source)?) {
            let output = scratch.path().join(format!("{}.cubin", invocations.len()));
            args.extend(["-o".into(), output.into()]);
            let mut invocation = base.clone();
            invocation.args.extend(args);
            invocations.push(invocation);
            owners.push(index);
        }
    }
    let mut all: Vec<Vec<Usage>> = set.sources.iter().map(|_| Vec::new()).collect();
    for (index, outcome) in owners.into_iter().zip(engine.run_all(&invocations)) {
        let Some(outcome) = outcome.transpose().cannot("run", &set.nvcc)? else { continue };
        let printed = [outcome.stdout.as_slice(), &outcome.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);
        if !outcome.success() {
            let message = format!("nvcc could not assemble {}", set.sources[index].shown.display());
            return Err(Error::new(ErrorKind::Compile, message).details(printed.lines()));
        }
        all[index].extend(parse(&printed));
    }
    Ok(all)
}

/// One for each machine code. A variant that was built only as PTX is assembled for its own GPU.
fn command_lines(source: &RecordedSource, input: &[String]) -> Vec<Vec<OsString>> {
    let mut lines = Vec::new();
    for variant in source.variants.iter().filter(|variant| !variant.codes.is_empty()) {
        let mut codes: Vec<_> =
            variant.codes.iter().filter(|code| code.starts_with("sm_")).cloned().collect();
        if codes.is_empty() {
            codes.push(format!("sm_{}", variant.arch));
        }
        for code in codes {
            let gencode = format!("-gencode=arch=compute_{},code={code}", variant.arch);
            let own = ["-cubin", "-Xptxas=-v", &gencode, "-x", "cu"];
            lines.push(
                variant
                    .arguments
                    .iter()
                    .map(OsString::from)
                    .chain(own.map(OsString::from))
                    .chain(input.iter().map(OsString::from))
                    .collect(),
            );
        }
    }
    lines
}

/// Reads the output of `ptxas -v`.
fn parse(printed: &str) -> Vec<Usage> {
    let mut kernels: Vec<Usage> = Vec::new();
    // The device functions that a kernel calls have properties too, which follow the kernel's.
    let mut is_about_kernel = false;
    for line in printed.lines() {
        if let Some((_, rest)) = line.split_once("Compiling entry function '") {
            let mut quoted = rest.split('\'').step_by(2).map(str::to_owned);
            let (symbol, arch) =
                (quoted.next().unwrap_or_default(), quoted.next().unwrap_or_default());
            kernels.push(Usage { symbol, arch, ..Usage::default() });
        }
        let Some(kernel) = kernels.last_mut() else { continue };
        if let Some((_, symbol)) = line.split_once("Function properties for ") {
            is_about_kernel = symbol.trim() == kernel.symbol;
        }
        if !is_about_kernel {
            continue;
        }
        for (label, field) in [
            (" registers", &mut kernel.registers),
            (" bytes spill stores", &mut kernel.spill_stores),
            (" bytes spill loads", &mut kernel.spill_loads),
            (" bytes stack frame", &mut kernel.stack),
            (" bytes smem", &mut kernel.shared_memory),
        ] {
            *field = number_before(label, line).unwrap_or(*field);
        }
        if line.contains("Compile time = ") {
            kernel.ptxas_seconds = number_before::<f64>(" ms", line).map(|ms| ms / 1000.0);
        }
    }
    kernels
}

fn number_before<T: std::str::FromStr>(label: &str, line: &str) -> Option<T> {
    line.split_once(label)?.0.rsplit(' ').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kernel_gets_its_own_figures() {
        let mut rng = fastrand::Rng::with_seed(13);
        for _ in 0..200 {
            let (mut printed, mut expected) =
                ("ptxas info    : 4 bytes gmem\n".to_owned(), Vec::new());
            for index in 0..rng.usize(..4) {
                let [registers, spill_stores, spill_loads, stack] =
                    [(); 4].map(|()| rng.u64(..999));
                let (shared_memory, is_timed) = (rng.u64(..2) * 64, rng.bool());
                let shared = if shared_memory == 0 { "" } else { ", 64 bytes smem" };
                printed += &format!(
                    "ptxas info    : Compiling entry function 'k{index}' for 'sm_90a'\r\n\
                     ptxas info    : Function properties for k{index}\r\n    \
                     {stack} bytes stack frame, {spill_stores} bytes spill stores, \
                     {spill_loads} bytes spill loads\n\
                     ptxas info    : Used {registers} registers{shared}, 360 bytes cmem[0]\n"
                );
                printed.extend(is_timed.then_some("ptxas info    : Compile time = 250.000 ms\n"));
                printed.extend(rng.bool().then_some(
                    "ptxas info    : Function properties for callee\n    \
                     1000 bytes stack frame, 1000 bytes spill stores, 1000 bytes spill loads\n",
                ));
                let (symbol, arch, ptxas_seconds) =
                    (format!("k{index}"), "sm_90a".into(), is_timed.then_some(0.25));
                expected.push(Usage {
                    symbol,
                    arch,
                    registers,
                    spill_stores,
                    spill_loads,
                    stack,
                    shared_memory,
                    ptxas_seconds,
                });
            }
            assert_eq!(parse(&printed), expected, "{printed}");
        }
    }
}
