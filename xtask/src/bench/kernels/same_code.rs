//! Checks that the front gives the PTX and the machine code that plain nvcc gives.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use object::{Object, ObjectSection};

use super::candle::{Candle, FLAGS, stem};
use super::setup::Bench;
use crate::bench::{Context, time};

pub fn run(context: &Context) -> Result<()> {
    let bench = Bench::new(context, "same-code")?;
    let (candle, front) = (Candle::fetch(&bench)?, bench.front()?);
    // Plain nvcc's outputs never change, so they are kept from one run to the next.
    let plain = context.dir.join("same-code").join(bench.release.to_string());
    fs::create_dir_all(&plain)?;
    let through_front = context.fresh_dir("same-code/front")?;
    for source in candle.sources() {
        let name = output_name(&candle, source);
        for (nvcc, dir) in [(&bench.nvcc, &plain), (&front, &through_front)] {
            if dir.join(&name).exists() {
                continue;
            }
            let phase: &[&str] = if candle.ptx.contains(source) {
                &["--ptx"]
            } else {
                &["-c", "-Xcompiler", "-fPIC"]
            };
            let mut command = Command::new(nvcc);
            command.current_dir(&candle.dir).args(FLAGS).args(phase);
            time(command.arg(source.strip_prefix(&candle.dir)?).arg("-o").arg(dir.join("draft")))?;
            fs::rename(dir.join("draft"), dir.join(&name))?;
        }
    }
    let stats = cuda_platform_nvcc::Cache::at(&bench.home).stats();
    ensure!(stats.declined == 0, "the front left {} commands to nvcc", stats.declined);
    compare(&bench, &candle, &plain, &through_front)
}

fn output_name(candle: &Candle, source: &PathBuf) -> String {
    format!("{}.{}", stem(source), if candle.ptx.contains(source) { "ptx" } else { "o" })
}

/// Fails unless the two directories have the same code for each of candle's files.
pub fn compare(bench: &Bench<'_>, candle: &Candle, plain: &Path, front: &Path) -> Result<()> {
    let (mut different, mut functions) = (Vec::new(), 0);
    for source in candle.sources() {
        let name = output_name(candle, source);
        let [plain, front] = [plain, front].map(|dir| fs::read(dir.join(&name)));
        let is_same = if candle.ptx.contains(source) {
            plain? == front?
        } else {
            let code =
                |object: &[u8]| machine_code(object).with_context(|| format!("cannot read {name}"));
            let expected = code(&plain?)?;
            functions += expected.len();
            expected == code(&front?)?
        };
        different.extend((!is_same).then_some(name));
    }
    ensure!(different.is_empty(), "the front's code differs in {}", different.join(", "));
    let result = format!(
        "equal in {} PTX files, and in the {functions} functions of {} objects",
        candle.ptx.len(),
        candle.library.len()
    );
    bench.context.remark(&format!("The front's code and nvcc {}'s", bench.release), &result);
    Ok(())
}

/// The instructions of each device function in a host object, sorted.
///
/// The names are left out, because those with internal linkage contain a number that nvcc changes
/// from one run to the next.
fn machine_code(host_object: &[u8]) -> Result<Vec<Vec<u8>>> {
    let host = object::File::parse(host_object)?;
    let fatbin = host.section_by_name(".nv_fatbin").context("it has no fatbin")?.data()?;
    let start = fatbin.windows(4).position(|bytes| bytes == object::elf::ELFMAG);
    let cubin = fatbin[start.context("its fatbin has no cubin")?..].to_vec();
    let mut code = Vec::new();
    for section in object::File::parse(&*cubin)?.sections() {
        if section.name()?.starts_with(".text.") {
            code.push(section.data()?.to_vec());
        }
    }
    ensure!(!code.is_empty(), "its cubin has no function");
    code.sort();
    Ok(code)
}
