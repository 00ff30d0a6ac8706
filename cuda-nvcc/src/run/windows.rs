//! On Windows the real nvcc runs each command whole, and its output is cached whole.
//!
//! The key is what nvcc's dry run shows, its programs, and the text that each pass of the
//! preprocessor gives. So a hit still preprocesses, and no header can change unseen.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use cuda_platform_core::files;
use cuda_platform_core::nvcc_args::Opt;
use cuda_platform_core::stamp::Stamp;

use super::{Services, whole};
use crate::digest::{Digest, Key};
use crate::plan::batch::{self, BatchFile};
use crate::plan::options::{self, without_threads};
use crate::schedule::Task;
use crate::text::bytes;
use crate::text::preprocessed::Marker;
use crate::{Declined, Inputs, Invocation, Outcome, StageReport, Tool};

/// A command's key in the cache, with its output and the files that it reads.
struct KeyedCommand {
    key: Digest,
    output: PathBuf,
    inputs: Inputs,
}

/// Gives `None` if the command was abandoned.
pub fn cached_whole(
    services: &Services,
    invocation: &Invocation,
    declined: Declined,
    batch_failed: &AtomicBool,
) -> Option<io::Result<Outcome>> {
    let examine = || {
        let _permit = services.scheduler.wait_for(Task::preparation())?;
        KeyedCommand::of(services, invocation)
    };
    let Some((store, before)) = services.store.as_ref().and_then(|it| Some((it, examine()?)))
    else {
        services.count(|stats| stats.declined += 1);
        return whole(services, invocation, declined, batch_failed);
    };
    let stages = |cached, time| vec![StageReport { tool: Tool::Cicc, arch: None, cached, time }];
    if let Some((time, parts)) = store.get::<Duration>(&before.key)
        && let Ok([stdout, stderr, contents]) = <[_; 3]>::try_from(parts)
        && files::write_atomic(&before.output, contents).is_ok()
    {
        services.count(|stats| (stats.hits, stats.saved) = (stats.hits + 1, stats.saved + time));
        let (stages, inputs) = (stages(true, time), before.inputs);
        return Some(Ok(Outcome { stdout, stderr, stages, inputs, ..Outcome::default() }));
    }
    let started = Instant::now();
    let outcome = match whole(services, invocation, declined, batch_failed)? {
        Ok(outcome) if outcome.success() => outcome,
        failed => return Some(failed),
    };
    let time = started.elapsed();
    // A file that was edited meanwhile may or may not be in the output.
    if let Ok(contents) = fs::read(&before.output)
        && !contents.is_empty()
        && examine().is_some_and(|after| after.key == before.key)
    {
        store.put(&before.key, &time, &[&outcome.stdout, &outcome.stderr, &contents]);
    }
    services.count(|stats| stats.misses += 1);
    let warnings = [outcome.warnings, services.warnings.take()].concat();
    let (stages, inputs) = (stages(false, time), before.inputs);
    Some(Ok(Outcome { stages, inputs, warnings, declined: None, ..outcome }))
}

impl KeyedCommand {
    /// Gives `None` if the command cannot be cached.
    fn of(services: &Services, invocation: &Invocation) -> Option<Self> {
        let line = options::checked(invocation).ok()?;
        let output =
            line.value(Opt::Output).filter(|it| !it.is_empty() && !line.has(Opt::OutputDir))?;
        let work = files::scratch_in(&env::temp_dir()).ok()?;
        let run = |mut command: Command| {
            command.stdin(Stdio::null()).envs(["TEMP", "TMP"].map(|name| (name, work.path())));
            let exit = services.children.run(command, &work.path().join("log")).ok()?;
            exit.status.success().then_some(exit.printed)
        };
        let mut dry_run = invocation.clone();
        dry_run.args = [vec!["--dryrun".into()], without_threads(&invocation.args)].concat();
        // Unlike nvcc for Linux, this one prints its dry run to stdout.
        let batch = BatchFile::parse(&String::from_utf8(run(dry_run.command())?.stdout).ok()?)?;

        let mut key = Key::new("whole command");
        key.add(batch.commands_without([output, work.path().to_str()?]));
        // `cl` takes more options from these.
        let is_for_cl =
            |name: &OsStr| ["CL", "_CL_"].iter().any(|it| name.eq_ignore_ascii_case(it));
        for (name, flags) in invocation.env.iter().filter(|(name, _)| is_for_cl(name)) {
            let flags = flags.to_str().filter(|flags| !batch::has_side_effects(flags))?;
            key.add(name.as_encoded_bytes()).add(flags);
        }
        let find = |name: &str| {
            let mut dirs = env::split_paths(batch.variable("PATH")?);
            dirs.find_map(|dir| Some(dir.join(format!("{name}.exe"))).filter(|it| it.is_file()))
        };
        let libdevice = Path::new(batch.variable("NVVMIR_LIBRARY_DIR")?).join("libdevice.10.bc");
        for file in batch::PROGRAMS.map(find).into_iter().chain([Some(libdevice)]) {
            key.add(Stamp::of(&file?.metadata().ok()?));
        }

        let mut inputs = Inputs::of_plain_nvcc(&line);
        for arguments in &batch.preprocessors {
            let mut cl = Command::new(find("cl")?);
            cl.current_dir(&invocation.cwd).env_clear().envs(&invocation.env);
            cl.envs(batch.variables.iter().cloned());
            #[cfg(windows)]
            std::os::windows::process::CommandExt::raw_arg(&mut cl, arguments);
            #[cfg(not(windows))]
            cl.arg(arguments);
            let text = run(cl)?.stdout;
            key.add(Digest::of(&text));
            let lines = bytes::lines(&text).map(|(_, line)| line.trim_ascii_start());
            for marker in lines.filter_map(Marker::parse) {
                inputs.files.insert(invocation.cwd.join(&*marker.file()?));
            }
        }
        inputs.files.retain(|file| file.is_file());
        Some(Self { key: key.finish(), output: invocation.cwd.join(output), inputs })
    }
}
