//! Which waiting tasks start now, and with how many threads. Each process applies these rules to
//! the same ledger, and starts only its own tasks.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::digest::Digest;

/// One run of a tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Task {
    /// The expected time from its start to the end of its command. The longest goes first.
    #[serde(rename = "path")]
    pub remaining_ms: u64,
    /// The most threads that it can use.
    #[serde(rename = "width")]
    pub max_threads: usize,
    /// The bytes that it is expected to need; 0 for a tool that is no compiler.
    pub memory: u64,
    /// Whether no other compiler may run beside it.
    pub alone: bool,
    /// The cache entry that it makes. A task for the same entry waits, and then finds it there.
    #[serde(rename = "claim")]
    pub cache_key: Option<Digest>,
}

impl Task {
    /// A dry run or a preprocessing. These go first, since they show what else there is to do.
    pub fn preparation() -> Self {
        Self { remaining_ms: PREPARATION_MS, ..Self::default() }
    }
}

/// Longer than any real command takes, which puts these tasks first.
const PREPARATION_MS: u64 = u32::MAX as u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    pub task: Task,
    pub threads: usize,
    pub since: u64,
}

/// What one process has in the ledger.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Process {
    /// When it last wrote, in milliseconds since 1970.
    pub heartbeat: u64,
    /// Tells apart the machines that share a `home`.
    pub machine: String,
    /// The processes of one build share a process group, and together use at most `jobs` slots.
    pub group: u32,
    pub jobs: usize,
    /// The bytes that were free when it started.
    pub memory: u64,
    /// Whether its jobserver has no slot for it, so that none need be kept free for it here.
    pub is_starved: bool,
    pub running: HashMap<u64, Running>,
    pub waiting: HashMap<u64, Task>,
}

/// The tasks of `processes[me]` that start now, each with its number of threads.
pub fn choose(
    processes: &HashMap<u64, Process>,
    me: u64,
    cores: usize,
    now: u64,
) -> Vec<(u64, usize)> {
    let own = &processes[&me];
    let on_this_machine = || processes.iter().filter(|(_, process)| process.machine == own.machine);
    let running = || {
        on_this_machine()
            .flat_map(|(_, process)| process.running.values().map(move |it| (process, it)))
    };

    let all_running = processes.values().flat_map(|process| process.running.values());
    let mut keys_in_work: HashSet<_> =
        all_running.filter_map(|it| it.task.cache_key.as_ref()).collect();
    let mut in_use = HashMap::<u32, usize>::new();
    running().for_each(|(process, it)| *in_use.entry(process.group).or_default() += it.threads);
    let mut taken: u64 = running().map(|(_, it)| it.task.memory).sum();
    // A process that starts later sees less free memory because of the compilers counted here.
    let room = on_this_machine().map(|(_, process)| process.memory).max().unwrap_or(0);
    let mut is_closed = running().any(|(_, it)| it.task.alone);

    let contenders = on_this_machine().filter(|(id, process)| **id == me || !process.is_starved);
    let mut queue = Vec::from_iter(contenders.flat_map(|(id, process)| {
        process.waiting.iter().map(move |(ticket, task)| (*id, process, *ticket, task))
    }));
    // A build with nothing running goes first. Each of a short build's stages would otherwise wait
    // for all the longer ones of another build.
    queue.sort_by_key(|(id, process, ticket, task)| {
        (in_use.contains_key(&process.group), std::cmp::Reverse(task.remaining_ms), *id, *ticket)
    });
    let mut under_way = Vec::from_iter(
        running().map(|(_, it)| it.task.remaining_ms.saturating_sub(now.saturating_sub(it.since))),
    );

    let mut chosen = Vec::new();
    for (position, (id, process, ticket, task)) in queue.iter().enumerate() {
        let in_group = in_use.get(&process.group).copied().unwrap_or(0);
        let on_machine = cores.max(process.jobs).saturating_sub(in_use.values().sum());
        // Like make's implicit slot, one is each build's own.
        let free =
            process.jobs.saturating_sub(in_group).min(on_machine.max(usize::from(in_group == 0)));
        let has_room = taken == 0 || !task.alone && taken.saturating_add(task.memory) <= room;
        let fits = task.memory == 0 || has_room && !is_closed;
        // No smaller one goes ahead of it, so that the compilers that are running come to an end.
        is_closed |= task.alone || task.memory > 0 && !has_room;
        // Threads are shared out only once it is known which other tasks want them.
        let is_early = task.max_threads > 1
            && process.running.values().any(|it| it.task.remaining_ms == PREPARATION_MS);
        if free == 0
            || !fits
            || is_early
            || task.cache_key.as_ref().is_some_and(|it| !keys_in_work.insert(it))
        {
            continue;
        }
        let waiting = Vec::from_iter(queue[position + 1..].iter().map(|it| it.3.remaining_ms));
        let threads = slots_for(free, task.remaining_ms, &waiting, &under_way)
            .clamp(1, task.max_threads.max(1));
        *in_use.entry(process.group).or_default() += threads;
        taken += task.memory;
        under_way.push(task.remaining_ms);
        if *id == me {
            chosen.push((*ticket, threads));
        }
    }
    chosen
}

/// The slots, of `free`, for a task whose command has `remaining_ms` to go.
///
/// A build ends with its longest command, and short ones lose little by queueing, so the share goes
/// by the square of that time. Slots that no waiting task wants would be idle. The task gets at
/// least half of them, and the rest is left for the next stages of what is under way.
fn slots_for(free: usize, remaining_ms: u64, waiting: &[u64], under_way: &[u64]) -> usize {
    let square = |remaining_ms: &u64| (*remaining_ms as f64).powi(2);
    let total: f64 = [remaining_ms].iter().chain(waiting).chain(under_way).map(square).sum();
    let by_time = (free as f64 * square(&remaining_ms) / total.max(1.0)) as usize;
    by_time.max(1 + free.saturating_sub(1 + waiting.len()).div_ceil(2))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compiler(remaining_ms: u64) -> Task {
        Task { remaining_ms, max_threads: 1, memory: 1, ..Task::default() }
    }

    fn process(group: u32, jobs: usize, running: &[Task], waiting: &[Task]) -> Process {
        let started = |task: &Task| Running { task: task.clone(), threads: 1, since: 0 };
        let running = (100..).zip(running.iter().map(started)).collect();
        let waiting = (0..).zip(waiting.iter().cloned()).collect();
        Process { group, jobs, memory: 99, running, waiting, ..Process::default() }
    }

    fn first_of(processes: impl IntoIterator<Item = Process>, cores: usize) -> Vec<(u64, usize)> {
        choose(&(0..).zip(processes).collect(), 0, cores, 0)
    }

    #[test]
    fn a_longer_command_in_another_process_goes_first_unless_it_cannot_start() {
        let own = process(1, 2, &[], &[compiler(10), compiler(30)]);
        let other = process(1, 2, &[], &[compiler(20)]);
        assert_eq!(first_of([own.clone(), other.clone()], 2), [(1, 1)]);
        assert_eq!(first_of([own, Process { is_starved: true, ..other }], 2), [(1, 1), (0, 1)]);
    }

    #[test]
    fn builds_share_the_cores_but_not_their_job_limits() {
        let own = process(1, 2, &[], &[compiler(1)]);
        let busy = |group| process(group, 2, &[compiler(1), compiler(1)], &[]);
        assert_eq!(first_of([own.clone(), busy(1)], 16), []);
        assert_eq!(first_of([own, busy(2)], 16), [(0, 1)]);
        let two = process(1, 2, &[], &[compiler(1), compiler(1)]);
        assert_eq!(first_of([two.clone(), busy(2)], 2), [(0, 1)], "only the one that is its own");
        assert_eq!(first_of([two, Process { machine: "other".into(), ..busy(1) }], 2).len(), 2);
    }

    #[test]
    fn a_short_build_gets_the_memory_that_a_long_one_frees() {
        let short = Process { memory: 2, ..process(1, 2, &[], &[compiler(1)]) };
        let long = Process { memory: 2, ..process(2, 2, &[compiler(90)], &[compiler(80)]) };
        assert_eq!(first_of([short, long], 2), [(0, 1)]);
    }

    #[test]
    fn compilers_start_as_their_own_memory_allows_and_one_always_does() {
        let needing = |memory| Task { memory, ..compiler(memory) };
        let started = |waiting: &[Task]| first_of([process(1, 16, &[], waiting)], 16).len();
        assert_eq!(started(&vec![needing(16); 16]), 6);
        assert_eq!(started(&vec![needing(2); 16]), 16);
        assert_eq!(started(&[needing(500), needing(1)]), 1);
    }

    #[test]
    fn a_task_that_must_be_alone_waits_for_the_others_and_holds_back_the_rest() {
        let waiting = [Task { alone: true, ..compiler(9) }, compiler(1)];
        assert_eq!(first_of([process(1, 8, &[compiler(1)], &waiting)], 8), []);
        assert_eq!(first_of([process(1, 8, &[], &waiting)], 8), [(0, 1)]);
    }

    #[test]
    fn the_longest_task_gets_most_of_the_slots_but_not_all() {
        assert_eq!(slots_for(16, 180, &[40; 10], &[]), 10);
        assert_eq!(slots_for(2, 180, &[40; 10], &[]), 1);
        assert_eq!(slots_for(16, 40, &[40; 3], &[]), 7, "half of the idle slots, and its own");
        assert_eq!(slots_for(16, 40, &[40; 99], &[]), 1);
        assert_eq!(slots_for(5, 7, &[], &[]), 5);
        assert_eq!(slots_for(9, 7, &[], &[40; 7]), 5);
    }
}
