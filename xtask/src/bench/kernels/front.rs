//! What one command costs through the nvcc front.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use cuda_platform_nvcc::Cache;

use super::candle::{Candle, FLAGS};
use super::sccache::Sccache;
use super::setup::Bench;
use crate::bench::Figure::Seconds;
use crate::bench::{Context, Row, Target, medians, time};

/// A hit beside a warm sccache, and a miss beside plain nvcc, on one of candle's small files.
pub fn hit_and_miss(context: &Context) -> Result<()> {
    let bench = Bench::new(context, "front")?;
    let (candle, front) = (Candle::fetch(&bench)?, bench.front()?);
    let output = context.fresh_dir("front-out")?.join("out.o");
    let compile = |mut command: Command| {
        command.current_dir(&candle.dir).args(FLAGS).args([
            "-c",
            "src/mmq_gguf/mmq_quantize.cu",
            "-o",
        ]);
        time(command.arg(&output))
    };

    // Only a cache's first miss hashes the compilers.
    let other = output.with_file_name("other.cu");
    fs::write(&other, "__global__ void other() {}\n")?;
    let sides = [(&bench.nvcc, None), (&front, None), (&front, Some(&other))];
    let [plain, first, later] = medians(11, sides, |(nvcc, earlier)| {
        bench.empty_cache()?;
        if let Some(source) = earlier {
            time(Command::new(nvcc).args(FLAGS).arg("-c").arg(source).arg("-o").arg(&output))?;
        }
        Ok(compile(Command::new(nvcc))?.cpu)
    })?;
    for (what, miss) in [("A miss", later), ("An empty cache's first miss", first)] {
        let row = Row::new(format!("{what} through the front, CPU time"), Seconds(miss));
        context.report(&row.against("plain nvcc", Seconds(plain)).target(Target::Ratio(1.05)));
    }

    let sccache = Sccache::start(context)?;
    let with_sccache = || {
        let mut command = sccache.command();
        command.arg(&bench.nvcc);
        command
    };
    compile(with_sccache())?;
    let misses =
        || Ok::<_, anyhow::Error>((Cache::at(&bench.home).stats().misses, sccache.misses()?));
    let before = misses()?;
    let sides: [&dyn Fn() -> Command; 2] = [&|| Command::new(&front), &with_sccache];
    let [hit, theirs] = medians(21, sides, |command| Ok(compile(command())?.wall))?;
    ensure!(misses()? == before, "a warm cache missed");
    let row = Row::new("A hit through the front", Seconds(hit));
    context.report(&row.against("a warm sccache", Seconds(theirs)).target(Target::Ratio(0.5)));
    Ok(())
}

/// Writes a source that includes ten headers from each of `directories` include directories, and a
/// file of the options that name those.
fn project(context: &Context, directories: usize) -> Result<PathBuf> {
    let dir = context.fresh_dir(&format!("headers-{directories}"))?;
    let (mut source, mut options) = (String::new(), String::new());
    for directory in 0..directories {
        fs::create_dir(dir.join(format!("d{directory}")))?;
        options += &format!("-Id{directory}\n");
        for header in directory * 10..(directory + 1) * 10 {
            let text = format!("#pragma once\nconstexpr int value_{header} = {header};\n");
            fs::write(dir.join(format!("d{directory}/h{header}.h")), text)?;
            source += &format!("#include \"h{header}.h\"\n");
        }
    }
    fs::write(dir.join("k.cu"), source + "__global__ void k(int *x) { *x = value_7; }\n")?;
    fs::write(dir.join("options"), options)?;
    Ok(dir)
}

/// How a hit grows with the number of headers.
pub fn many_headers(context: &Context) -> Result<()> {
    let bench = Bench::new(context, "front")?;
    let (front, many, few) = (bench.front()?, project(context, 500)?, project(context, 50)?);
    // The cache cannot trust the mtime of a file that was written a moment ago.
    thread::sleep(Duration::from_secs(3));
    let compile = |(nvcc, dir): (&Path, &Path)| {
        let args = ["-arch=sm_80", "-c", "k.cu", "--options-file", "options"];
        Ok(time(Command::new(nvcc).current_dir(dir).args(args))?.wall)
    };
    let sides = [(&*front, &*many), (&*front, &*few), (&*bench.nvcc, &*many)];
    compile(sides[0])?;
    compile(sides[1])?;
    let [hit, tenth, plain] = medians(5, sides, compile)?;
    ensure!(Cache::at(&bench.home).stats().hits == 10, "a warm cache missed");
    let row = || Row::new("A hit with 5,000 headers in 500 directories", Seconds(hit));
    context.report(&row().against("plain nvcc", Seconds(plain)).target(Target::Ratio(1.0)));
    context.report(&row().against("a tenth of them", Seconds(tenth)).target(Target::Ratio(12.0)));
    Ok(())
}
