//! Serves a command that has been run before without even preprocessing it.
//!
//! A false alarm here costs one preprocessing, after which the stages still hit.

use std::io;
use std::time::SystemTime;

use cuda_platform_core::stamp::Stamp;
use serde::{Deserialize, Serialize};

use super::reuse::{FIRST_FILE, Record};
use super::{Done, Services, deliver, keys};
use crate::digest::{Digest, Key};
use crate::inputs::dates::Dated;
use crate::inputs::evidence::{Evidence, Lookups};
use crate::plan::Plan;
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

/// The last run of a command. Its entry's parts are stdout and stderr.
#[derive(Serialize, Deserialize)]
struct Manifest {
    evidence: Evidence,
    /// Whether the evidence is known to be what the preprocessor saw. If something in it was
    /// changing at the time, it takes a second run that finds it the same before and after.
    is_confirmed: bool,
    /// For each product, a stage's entry and the index of a part of it.
    products: Vec<(Digest, usize)>,
    /// For each stage, the answer of a host compiler that must be asked again.
    answers: Vec<Option<Digest>>,
    dated: Vec<Dated>,
    headers: Vec<Header>,
    stages: Vec<StageReport>,
    inputs: Inputs,
}

pub struct Shortcut<'a> {
    services: &'a Services,
    plan: &'a Plan,
    key: Digest,
    /// The last run's evidence, if it still held before this run.
    held: Option<Evidence>,
}

impl<'a> Shortcut<'a> {
    pub fn new(services: &'a Services, plan: &'a Plan) -> Self {
        let mut key = Key::new("manifest");
        key.add_all(
            [&plan.cwd, &keys::logical_cwd(plan)].map(|it| it.as_os_str().as_encoded_bytes()),
        );
        key.add([plan.splits_front_end, plan.ignores_debug_paths].map(u8::from)).add(&plan.notes);
        key.add_all(plan.stable_paths.dirs.iter().flat_map(|(dir, name)| [dir, name]));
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
        Self { services, plan, key: key.finish(), held: None }
    }

    /// Writes the command's outputs, if nothing that it reads has changed.
    pub fn take(&mut self) -> io::Result<Option<Outcome>> {
        let Some(store) = &self.services.store else { return Ok(None) };
        let Some((manifest, printed)) = store.get::<Manifest>(&self.key) else { return Ok(None) };
        let answers_alike = |(stage, old): (_, &Option<Digest>)| {
            let ask = || self.services.hosts.ask(self.plan, stage);
            old.is_none() || ask().is_some_and(|host| host.changeable_answer == *old)
        };
        if !manifest.evidence.holds(&self.services.files, Some(store))
            || !manifest.dated.iter().all(Dated::is_current)
            || !self.plan.stages.iter().zip(&manifest.answers).all(answers_alike)
        {
            return Ok(None);
        }
        self.held = Some(manifest.evidence);
        let product =
            |(key, part): &(Digest, usize)| store.get::<Record>(key)?.1.into_iter().nth(*part);
        let products =
            manifest.is_confirmed.then(|| manifest.products.iter().map(product).collect());
        let (Some(Some::<Vec<_>>(products)), Ok([stdout, stderr])) =
            (products, <[_; 2]>::try_from(printed))
        else {
            return Ok(None);
        };
        deliver(self.plan, &products, &manifest.headers)?;
        let (stages, mut inputs) = (manifest.stages, manifest.inputs);
        inputs.files.extend(self.plan.response_files.iter().cloned());
        Ok(Some(Outcome { stdout, stderr, stages, inputs, ..Outcome::default() }))
    }

    /// Remembers a run that began at `started`.
    pub fn record(
        &self,
        done: &[Done],
        outcome: &Outcome,
        headers: Vec<Header>,
        started: SystemTime,
    ) {
        let (services, plan) = (self.services, self.plan);
        let Some(store) = &services.store else { return };
        let readings = || done.iter().filter_map(|done| done.reading.as_deref());
        let doubts = done.iter().map(|done| &done.doubt).chain(readings().map(|it| &it.doubt));
        if let Some(doubt) = doubts.flatten().next() {
            return services
                .log(format_args!("{}: is preprocessed each time, because {doubt}", plan.source));
        }
        let mut lookups = Lookups::default();
        readings().for_each(|reading| lookups.merge(&reading.lookups));
        done.iter().for_each(|done| lookups.files.extend(done.lookups.files.clone()));
        let programs = readings().flat_map(|reading| &reading.host).flat_map(|host| &host.programs);
        for path in programs {
            let Ok(state) = services.files.state(path, Some(store)) else { return };
            lookups.files.insert(path.clone(), state);
        }
        let product = |name: &String| {
            plan.stages.iter().zip(done).find_map(|(stage, done)| {
                let index = stage.writes.iter().position(|written| written == name)?;
                Some((done.entry.clone()?, FIRST_FILE + index))
            })
        };
        let products = plan.products.iter().map(|it| product(&it.temporary)).collect();
        let (Some(products), Ok(evidence)) =
            (products, Evidence::gather(&lookups, &services.files, Some(store)))
        else {
            return;
        };
        let was_the_same = |held: &Evidence| {
            held.agrees_with(&evidence) && evidence.holds(&services.files, Some(store))
        };
        let is_confirmed =
            evidence.predates(started) || self.held.as_ref().is_some_and(was_the_same);
        let cached = |stage: &StageReport| StageReport { cached: true, ..stage.clone() };
        let mut inputs = outcome.inputs.clone();
        inputs.files.retain(|path| lookups.files.contains_key(path));
        let stages = outcome.stages.iter().map(cached).collect();
        let answer = |done: &Done| done.reading.as_ref()?.host.as_ref()?.changeable_answer.clone();
        let answers = done.iter().map(answer).collect();
        let dated = done.iter().flat_map(|done| done.dated.clone()).collect();
        let manifest =
            Manifest { evidence, is_confirmed, products, answers, dated, headers, stages, inputs };
        store.put(&self.key, &manifest, &[&outcome.stdout, &outcome.stderr]);
    }
}
