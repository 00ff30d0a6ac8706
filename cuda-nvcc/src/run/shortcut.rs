//! Serves a command that has been run before without even preprocessing it, as ccache's direct
//! mode does.
//!
//! A false alarm here costs one preprocessing, after which the stages still hit.

use std::io;
use std::time::SystemTime;

use cuda_platform_core::stamp::Stamp;
use serde::{Deserialize, Serialize};

use super::reuse::{FIRST_FILE, Record};
use super::{Services, StageResult, deliver, keys};
use crate::digest::{Digest, Key};
use crate::inputs::snapshot::{InputSnapshot, Lookups};
use crate::inputs::source_times::SourceTime;
use crate::plan::StagePlan;
use crate::text::preprocessed::Header;
use crate::{Inputs, Outcome, StageReport};

/// Every variable is part of the key, since a compiler's wrapper script may read any, apart from
/// those that differ between profiles and terminals. The programs that `PATH` leads to are in it.
const IGNORED_VARIABLES: [&str; 20] = [
    "OUT_DIR",
    "PROFILE",
    "OPT_LEVEL",
    "DEBUG",
    "NUM_JOBS",
    "MAKEFLAGS",
    "MFLAGS",
    "MAKELEVEL",
    "PATH",
    "LD_LIBRARY_PATH",
    "TMPDIR",
    "TMP",
    "TEMP",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "_",
    "TERM",
    "COLUMNS",
    "LINES",
];
const IGNORED_PREFIXES: [&str; 9] = [
    "CARGO",
    "RUST",
    "DEP_",
    "CUDA_PLATFORM_",
    "__CUDA_PLATFORM_",
    "SCCACHE_",
    "MAKE_TERM",
    "SSH_",
    "XDG_",
];

/// The last run of a command. Its entry's parts are stdout, and then [`Replay::printed`].
#[derive(Serialize, Deserialize)]
struct Manifest {
    snapshot: InputSnapshot,
    /// Whether the snapshot is known to be what the preprocessor saw. If something in it was
    /// changing at the time, it takes a second run that finds it the same before and after.
    is_confirmed: bool,
    /// For each output, the cache entry of the stage that wrote it, and which of its parts it is.
    outputs: Vec<(Digest, usize)>,
    /// For each stage, the digest of the host compiler's `-v`, if that must be checked each time.
    host_digests: Vec<Option<Digest>>,
    source_times: Vec<SourceTime>,
    headers: Vec<Header>,
    entries: Vec<Digest>,
    stages: Vec<StageReport>,
    inputs: Inputs,
}

/// What serving a command again takes, besides its outputs.
pub struct Replay {
    pub headers: Vec<Header>,
    /// The stderr of each stage.
    pub printed: Vec<Vec<u8>>,
    /// The entries that another machine would need for it.
    pub entries: Vec<Digest>,
}

pub struct Shortcut<'a> {
    services: &'a Services,
    plan: &'a StagePlan,
    key: Digest,
    /// The last run's snapshot, if it was still current when this run began, and its files' stamps then.
    previous: Option<(InputSnapshot, Vec<Option<Stamp>>)>,
}

impl<'a> Shortcut<'a> {
    pub fn new(services: &'a Services, plan: &'a StagePlan) -> Self {
        let mut key = Key::new("manifest-2");
        key.add_all(
            [&plan.cwd, &keys::logical_cwd(plan)].map(|it| it.as_os_str().as_encoded_bytes()),
        );
        key.add([plan.splits_front_end, plan.ignores_debug_paths].map(u8::from)).add(&plan.notes);
        key.add_all(plan.stable_paths.dirs.iter().flat_map(|(dir, name)| [dir, name]));
        let is_relocatable = plan.stages.iter().any(|stage| stage.has("--device-c"));
        key.add_all(plan.stable_paths.output.iter().filter(|_| is_relocatable));
        for stage in &plan.stages {
            let stamps = plan.tool_files(stage).into_iter().filter_map(|path| path.metadata().ok());
            key.add_all(&stage.args).add_all(stamps.map(|metadata| Stamp::of(&metadata)));
        }
        for (name, value) in &plan.env {
            let text = name.to_string_lossy();
            if !IGNORED_VARIABLES.contains(&&*text)
                && !IGNORED_PREFIXES.iter().any(|it| text.starts_with(it))
            {
                key.add_all([name, value].map(|it| it.as_encoded_bytes()));
            }
        }
        Self { services, plan, key: key.finish(), previous: None }
    }

    /// Writes the command's outputs, if nothing that it reads has changed.
    pub fn take(&mut self) -> io::Result<Option<Outcome>> {
        let Some(store) = &self.services.store else { return Ok(None) };
        let Some((manifest, printed)) = store.get::<Manifest>(&self.key) else { return Ok(None) };
        let is_same_host = |(stage, old): (_, &Option<Digest>)| {
            let ask = || self.services.hosts.ask(self.plan, stage);
            old.is_none() || ask().is_some_and(|host| host.unstable_digest == *old)
        };
        if !manifest.snapshot.is_current(&self.services.files, Some(store))
            || !manifest.source_times.iter().all(SourceTime::is_current)
            || !self.plan.stages.iter().zip(&manifest.host_digests).all(is_same_host)
        {
            return Ok(None);
        }
        let output =
            |(key, part): &(Digest, usize)| store.get::<Record>(key)?.1.into_iter().nth(*part);
        let outputs = manifest.is_confirmed.then(|| manifest.outputs.iter().map(output).collect());
        let (Some(Some::<Vec<_>>(outputs)), [stdout, printed @ ..]) = (outputs, &printed[..])
        else {
            let stamps = manifest.snapshot.stamps_now();
            self.previous = Some((manifest.snapshot, stamps));
            return Ok(None);
        };
        deliver::all(self.plan, &outputs, &manifest.headers)?;
        self.services.note_use(self.plan, &manifest.entries);
        let (stdout, stderr) =
            (stdout.clone(), self.plan.stderr(printed.iter().map(Vec::as_slice)));
        let (stages, mut inputs) = (manifest.stages, manifest.inputs);
        inputs.files.extend(self.plan.response_files.iter().cloned());
        Ok(Some(Outcome { stdout, stderr, stages, inputs, ..Outcome::default() }))
    }

    /// Remembers a run that began at `started`.
    pub fn record(
        &self,
        done: &[StageResult],
        outcome: &Outcome,
        Replay { headers, printed, entries }: Replay,
        started: SystemTime,
    ) {
        let (services, plan) = (self.services, self.plan);
        let Some(store) = &services.store else { return };
        let preprocessings = || done.iter().filter_map(|done| done.preprocessing.as_deref());
        let reasons = done
            .iter()
            .map(|done| &done.why_uncached)
            .chain(preprocessings().map(|it| &it.why_incomplete));
        if let Some(why) = reasons.flatten().next() {
            return services
                .log(format_args!("{}: is preprocessed each time, because {why}", plan.source));
        }
        let mut lookups = Lookups::default();
        preprocessings().for_each(|preprocessing| lookups.merge(&preprocessing.lookups));
        done.iter().for_each(|done| lookups.files.extend(done.lookups.files.clone()));
        let programs = preprocessings()
            .flat_map(|preprocessing| &preprocessing.host)
            .flat_map(|host| &host.programs);
        for path in programs {
            let Ok(state) = services.files.state(path, Some(store)) else { return };
            lookups.files.insert(path.clone(), state);
        }
        let output = |name: &String| {
            plan.stages.iter().zip(done).find_map(|(stage, done)| {
                let index = stage.writes.iter().position(|written| written == name)?;
                Some((done.entry.clone()?, FIRST_FILE + index))
            })
        };
        let outputs = plan.outputs.iter().map(|it| output(&it.temporary)).collect();
        let (Some(outputs), Ok(snapshot)) =
            (outputs, InputSnapshot::take(&lookups, &services.files, Some(store)))
        else {
            return;
        };
        let was_the_same = |(previous, stamps): &(InputSnapshot, Vec<Option<Stamp>>)| {
            previous.agrees_with(&snapshot)
                && previous.stamps_now() == *stamps
                && snapshot.is_current(&services.files, Some(store))
        };
        let is_confirmed =
            snapshot.predates(started) || self.previous.as_ref().is_some_and(was_the_same);
        let cached = |stage: &StageReport| StageReport { cached: true, ..stage.clone() };
        let mut inputs = outcome.inputs.clone();
        inputs.files.retain(|path| lookups.files.contains_key(path));
        let stages = outcome.stages.iter().map(cached).collect();
        let host_digest = |done: &StageResult| {
            done.preprocessing.as_ref()?.host.as_ref()?.unstable_digest.clone()
        };
        let host_digests = done.iter().map(host_digest).collect();
        let source_times = done.iter().flat_map(|done| done.source_times.clone()).collect();
        let manifest = Manifest {
            snapshot,
            is_confirmed,
            outputs,
            host_digests,
            source_times,
            headers,
            entries,
            stages,
            inputs,
        };
        let parts = [&outcome.stdout].into_iter().chain(&printed).map(Vec::as_slice);
        store.put(&self.key, &manifest, &Vec::from_iter(parts));
    }
}
