//! The last compile of each source: its times guide the schedule, and its inputs explain a miss.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::job::Job;
use super::{Run, StageResult, keys};
use crate::digest::{Digest, Key};
use crate::plan::Stage;
use crate::plan::host_flags::{self, Kind};
use crate::plan::stage::split_temporary;
use crate::schedule::USUAL_MEMORY;
use crate::{Miss, MissReason, Outcome, Tool};

/// The most files or flags that a reason names.
const MOST_NAMED: usize = 5;

#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    /// The time that each tool would take on one thread, for the slowest architecture.
    times: Vec<(Tool, Duration)>,
    /// The most bytes that each has had.
    #[serde(default)]
    peaks: Vec<(Tool, u64)>,
    tools: HashSet<Digest>,
    archs: BTreeSet<String>,
    flags: BTreeSet<String>,
    variables: HashSet<(String, Digest)>,
    files: HashMap<PathBuf, Option<Digest>>,
}

impl Run<'_> {
    fn history_key(&self) -> Digest {
        let last_tool = self.plan.stages.last().map(|stage| stage.tool.to_string());
        let source = self.plan.cwd.join(&self.plan.source);
        Key::new("history").add(source.as_os_str().as_encoded_bytes()).add_all(last_tool).finish()
    }

    fn history(&self) -> Option<&History> {
        let read = || Some(self.services.store.as_ref()?.get(&self.history_key())?.0);
        self.history.get_or_init(read).as_ref()
    }
}

/// What is guessed from where there is no history. The toolkit's headers are mostly declarations, so
/// they count for little.
fn code_size(run: &Run<'_>, done: &[Option<StageResult>]) -> usize {
    let toolkit = run.plan.variable("TOP").unwrap_or_default().to_string_lossy();
    let weight = |(name, bytes): (&String, &usize)| {
        if !toolkit.is_empty() && name.starts_with(&*toolkit) { bytes / 100 } else { *bytes }
    };
    let texts =
        done.iter().flatten().filter_map(|done| done.preprocessing.as_deref()).map(|it| &it.text);
    texts.map(|it| it.names.iter().zip(&it.code_bytes).map(weight).sum()).max().unwrap_or(0)
}

/// The bytes that `job` is expected to need.
pub fn memory(job: &Job<'_>, done: &[Option<StageResult>]) -> u64 {
    /// The few megabytes of a file on CUTLASS take 3 to 5 GB.
    const PER_BYTE_OF_CODE: u64 = 1000;
    const LARGEST_GUESS: u64 = 5 << 30;
    let peaks = job.run.history().into_iter().flat_map(|history| &history.peaks);
    let last =
        peaks.filter(|(tool, _)| *tool == job.stage.tool).map(|(_, peak)| peak + peak / 5).max();
    let for_code = || PER_BYTE_OF_CODE * code_size(job.run, done) as u64;
    last.unwrap_or_else(|| (USUAL_MEMORY + for_code().saturating_sub(1 << 29)).min(LARGEST_GUESS))
}

/// The expected time from the start of `job` to the end of its command.
pub fn remaining_time(job: &Job<'_>, done: &[Option<StageResult>]) -> Duration {
    let (run, stages) = (job.run, &job.run.plan.stages);
    let code = code_size(run, done);
    let guess = |index: usize| {
        let ptx = job.input_size().filter(|_| index == job.index);
        Duration::from_micros(match stages[index].tool {
            Tool::Cicc => 300_000 + 50 * code as u64,
            Tool::Ptxas => ptx.map_or(30 * code as u64, |bytes| 2 * bytes),
            Tool::Cudafe | Tool::HostCompiler => 500_000,
            Tool::Preprocessor | Tool::Fatbinary | Tool::Nvlink => 50_000,
        })
    };
    let known = |tool| Some(run.history()?.times.iter().find(|(known, _)| *known == tool)?.1);
    let mut remaining = vec![Duration::ZERO; stages.len()];
    for index in (job.index..stages.len()).rev() {
        let users = (index + 1..stages.len()).filter(|later| stages[*later].needs.contains(&index));
        let rest = users.map(|user| remaining[user]).max().unwrap_or_default();
        remaining[index] = rest + known(stages[index].tool).unwrap_or_else(|| guess(index));
    }
    remaining[job.index]
}

/// Counts a command that has succeeded, and keeps its history if it compiled.
pub fn record(run: &Run<'_>, done: &[StageResult], outcome: &Outcome) {
    let Some(store) = &run.services.store else { return };
    let (cached, ran): (Vec<_>, Vec<_>) = outcome.stages.iter().partition(|stage| stage.cached);
    let miss = outcome.compiled().then(|| {
        let now = History::of(run, done);
        let missed = |(stage, done): &(&Stage, &StageResult)| {
            stage.tool.is_compiler() && !done.cached && done.why_uncached.is_none()
        };
        let why_uncached = done.iter().find_map(|done| done.why_uncached.clone());
        let reason = match (why_uncached, run.history()) {
            (Some(why), _) if !run.real_stages(done).any(|it| missed(&it)) => {
                MissReason::NotCacheable(why)
            }
            (_, Some(before)) => now.differences_from(before),
            (_, None) => MissReason::FirstCompile,
        };
        store.put(&run.history_key(), &now, &[]);
        let compilers = ran.iter().filter(|stage| stage.tool.is_compiler());
        let mut tools = Vec::from_iter(compilers.clone().map(|stage| stage.tool));
        tools.sort();
        tools.dedup();
        Miss {
            when: SystemTime::now(),
            source: run.plan.source.clone(),
            tools,
            time: compilers.map(|stage| stage.time).sum(),
            reason,
        }
    });
    store.count(|stats| {
        stats.saved += cached.iter().map(|stage| stage.time).sum::<Duration>();
        match miss {
            Some(miss) => stats.add_miss(miss),
            None => stats.hits += 1,
        }
    });
}

impl History {
    fn of(run: &Run<'_>, done: &[StageResult]) -> Self {
        let (plan, services) = (run.plan, run.services);
        let mut times = HashMap::<Tool, Duration>::new();
        for (stage, done) in run.real_stages(done) {
            // About half of a split tool's extra threads are busy.
            let time = done.time * (1 + done.threads.max(1) as u32) / 2;
            times
                .entry(stage.tool)
                .and_modify(|slowest| *slowest = time.max(*slowest))
                .or_insert(time);
        }
        let mut peaks = HashMap::<Tool, u64>::new();
        // A launcher's own memory says nothing of the tool's.
        let measured =
            run.real_stages(done).filter(|it| it.1.peak_memory > 0 && services.launcher.is_none());
        for (stage, done) in measured {
            let peak = peaks.entry(stage.tool).or_default();
            *peak = done.peak_memory.max(*peak);
        }
        for (tool, peak) in run.history().into_iter().flat_map(|last| &last.peaks) {
            peaks.entry(*tool).or_insert(*peak);
        }
        let preprocessings = done.iter().filter_map(|done| done.preprocessing.as_deref());
        let lookups =
            preprocessings.map(|it| &it.lookups).chain(done.iter().map(|done| &done.lookups));
        let tool_files = plan.stages.iter().flat_map(|stage| plan.tool_files(stage));
        let digest =
            |path: PathBuf| services.files.state(&path, services.store.as_ref()).ok()?.digest;
        let variable =
            |(name, value)| (String::from_utf8_lossy(name).into_owned(), Digest::of(value));
        Self {
            times: times.into_iter().collect(),
            peaks: peaks.into_iter().collect(),
            tools: tool_files.filter_map(digest).collect(),
            archs: plan.stages.iter().filter_map(Stage::arch).map(str::to_owned).collect(),
            flags: plan.stages.iter().flat_map(flags).collect(),
            variables: keys::tool_variables(plan).map(variable).collect(),
            files: lookups
                .flat_map(|it| it.files.values())
                .map(|it| (it.path.clone(), it.digest.clone()))
                .collect(),
        }
    }

    fn differences_from(&self, before: &Self) -> MissReason {
        let only_in =
            |a: &BTreeSet<String>, b| Vec::from_iter(a.difference(b).take(MOST_NAMED).cloned());
        let archs = only_in(&self.archs, &before.archs);
        let (added, removed) =
            (only_in(&self.flags, &before.flags), only_in(&before.flags, &self.flags));
        let variables =
            self.variables.symmetric_difference(&before.variables).map(|(name, _)| name.clone());
        let variables = Vec::from_iter(BTreeSet::from_iter(variables));
        let changed = self.files.iter().filter(|(path, now)| before.files.get(*path) != Some(now));
        // An edited file says more than the headers that the edit brought in.
        let (edited, new): (Vec<_>, Vec<_>) =
            changed.map(|it| it.0.clone()).partition(|it| before.files.contains_key(it));
        let first = |mut paths: Vec<PathBuf>| {
            paths.sort();
            MissReason::FilesChanged(paths.into_iter().take(MOST_NAMED).collect())
        };
        if self.tools != before.tools {
            MissReason::ToolsChanged
        } else if !archs.is_empty() {
            MissReason::NewArchs(archs)
        } else if !edited.is_empty() {
            first(edited)
        } else if !added.is_empty() || !removed.is_empty() {
            MissReason::FlagsChanged { added, removed }
        } else if !variables.is_empty() {
            MissReason::VariablesChanged(variables)
        } else if !new.is_empty() {
            first(new)
        } else {
            MissReason::NotKept
        }
    }
}

/// A stage's arguments, without those that name files of ours or architectures.
fn flags(stage: &Stage) -> Vec<String> {
    let mut flags = stage.args.clone();
    if stage.is_host() {
        let grouped =
            host_flags::classify(&stage.args).into_iter().filter(|it| it.0 != Kind::Output);
        flags = grouped.map(|(_, flag)| flag.concat()).collect();
    }
    let names_arch =
        |flag: &str| ["__CUDA_ARCH", "sm_", "compute_"].iter().any(|it| flag.contains(it));
    flags.retain(|flag| split_temporary(flag).is_none() && !names_arch(flag));
    flags.into_iter().map(without_value).collect()
}

/// A macro's value may be a secret, and `cache stats` shows these flags to whoever shares the cache.
fn without_value(flag: String) -> String {
    let Some((name, value)) = flag.split_once('=').filter(|_| flag.starts_with("-D")) else {
        return flag;
    };
    if value.len() <= 4 {
        flag
    } else {
        format!("{name}=<{}>", &Digest::of(value.as_bytes()).as_str()[..4])
    }
}
