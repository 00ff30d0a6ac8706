//! Hands out job slots to the tasks of this process, in step with other processes.
//!
//! There is no server. Each process writes its running and waiting tasks to one ledger file in the
//! cache, and reads the others' from it.

mod memory;
mod policy;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jobserver::{Acquired, Client};

pub use self::memory::USUAL_MEMORY;
pub use self::policy::Task;
use self::policy::{Process, Running};
use crate::cache::shared_json;
use crate::{Cache, EngineOptions, locked};

/// How often to look for slots that other processes have given up.
const POLL: Duration = Duration::from_millis(25);
/// How often, in milliseconds, a process with nothing waiting shows that it is alive.
const HEARTBEAT_MS: u64 = 500;
/// A process that has been silent this long was killed or suspended, and its slots are free.
const DEAD_AFTER_MS: u64 = 4000;

/// Is called once, on any thread, with the permit or with `None` if the task was withdrawn.
pub type Reply = Box<dyn FnOnce(Option<Permit>) + Send>;

#[derive(Clone, Copy, Debug)]
pub struct Ticket(u64);

/// The right to run a task. Dropping it frees the slots.
pub struct Permit {
    scheduler: Arc<Scheduler>,
    /// `None` once it has been handed back.
    ticket: Option<u64>,
    pub threads: usize,
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.scheduler.change(|state| drop(state.own.running.remove(&ticket)));
        }
    }
}

#[derive(Default)]
struct State {
    own: Process,
    replies: BTreeMap<u64, Reply>,
    next_ticket: u64,
    /// The slots borrowed from the jobserver.
    borrowed: Vec<Acquired>,
    is_polling: bool,
    is_closed: bool,
}

pub struct Scheduler {
    id: u64,
    cores: usize,
    jobserver: Option<Client>,
    ledger: Option<PathBuf>,
    state: Mutex<State>,
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler").finish_non_exhaustive()
    }
}

impl Scheduler {
    pub fn new(options: &EngineOptions) -> Arc<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let own = Process {
            machine: std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default(),
            group: process_group(),
            jobs: options.jobs.map_or(cores, NonZeroUsize::get),
            memory: memory::room_for_compilers(&options.system),
            ..Process::default()
        };
        Arc::new(Self {
            // Containers that share a `home` can have the same process id.
            id: RandomState::new().hash_one(std::process::id()),
            cores,
            jobserver: options.jobserver.clone(),
            ledger: options.home.as_deref().map(|home| Cache::at(home).ledger_file()),
            state: Mutex::new(State { own, ..State::default() }),
        })
    }

    /// Queues `tasks` and gives up `permit` in one step, so that its slots can go to them.
    pub fn submit(
        self: &Arc<Self>,
        tasks: Vec<(Task, Reply)>,
        permit: Option<Permit>,
    ) -> Vec<Ticket> {
        let released = permit.and_then(|mut permit| permit.ticket.take());
        let tickets = self.change(|state| {
            released.and_then(|ticket| state.own.running.remove(&ticket));
            let queue = |(task, reply)| {
                state.next_ticket += 1;
                state.own.waiting.insert(state.next_ticket, task);
                state.replies.insert(state.next_ticket, reply);
                Ticket(state.next_ticket)
            };
            Vec::from_iter(tasks.into_iter().map(queue))
        });
        if !tickets.is_empty() && !std::mem::replace(&mut locked(&self.state).is_polling, true) {
            let scheduler = Arc::downgrade(self);
            std::thread::spawn(move || poll(&scheduler));
        }
        tickets
    }

    /// Waits until `task` may run. Gives `None` once the scheduler is closed.
    pub fn wait_for(self: &Arc<Self>, task: Task) -> Option<Permit> {
        let (sender, receiver) = mpsc::channel();
        self.submit(vec![(task, Box::new(move |permit| drop(sender.send(permit))))], None);
        receiver.recv().ok()?
    }

    /// Takes back a task if it is still waiting.
    pub fn withdraw(self: &Arc<Self>, ticket: Ticket) {
        self.change(|state| drop(state.own.waiting.remove(&ticket.0)));
    }

    /// Lets no more tasks start.
    pub fn close(self: &Arc<Self>) {
        self.change(|state| state.is_closed = true);
    }

    /// Halves the memory that compilers may have, after the system has killed one.
    pub fn expect_less_memory(&self) {
        let own = &mut locked(&self.state).own;
        own.memory = own.memory.min(own.jobs as u64 * USUAL_MEMORY) / 2;
    }

    /// Applies `change`, and then starts what can start.
    fn change<R>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = locked(&self.state);
        let result = change(&mut state);
        if state.is_closed {
            state.own.waiting.clear();
        }
        let mut dispatch = |processes: &mut _| self.dispatch(&mut state, processes);
        let shared =
            self.ledger.as_ref().and_then(|path| shared_json::update(path, &mut dispatch).ok());
        // Without the ledger, this process schedules as if it were alone.
        shared.unwrap_or_else(|| dispatch(&mut HashMap::new()));

        let State { own, replies, .. } = &mut *state;
        let decided =
            Vec::from_iter(replies.keys().copied().filter(|it| !own.waiting.contains_key(it)));
        let answers = Vec::from_iter(decided.into_iter().filter_map(|ticket| {
            let threads = own.running.get(&ticket).map(|running| running.threads);
            Some((replies.remove(&ticket)?, ticket, threads))
        }));
        // A reply may drop its permit, which takes the lock.
        drop(state);
        for (reply, ticket, threads) in answers {
            reply(threads.map(|threads| Permit {
                scheduler: self.clone(),
                ticket: Some(ticket),
                threads,
            }));
        }
        result
    }

    fn dispatch(&self, state: &mut State, processes: &mut HashMap<u64, Process>) {
        let now = now();
        processes.retain(|_, process| process.heartbeat.abs_diff(now) < DEAD_AFTER_MS);
        state.own.heartbeat = now;
        state.own.is_starved = false;
        processes.insert(self.id, state.own.clone());
        let in_use =
            |own: &Process| own.running.values().map(|running| running.threads).sum::<usize>();
        for (ticket, threads) in policy::choose(processes, self.id, self.cores, now) {
            let before = in_use(&state.own);
            let threads =
                self.borrow_slots(&mut state.borrowed, before + threads).saturating_sub(before);
            if threads == 0 {
                state.own.is_starved = true;
                break;
            }
            if let Some(task) = state.own.waiting.remove(&ticket) {
                state.own.running.insert(ticket, Running { task, threads, since: now });
            }
        }
        state.borrowed.truncate(in_use(&state.own).saturating_sub(1));
        if state.own.running.is_empty() && state.own.waiting.is_empty() {
            processes.remove(&self.id);
        } else {
            processes.insert(self.id, state.own.clone());
        }
    }

    /// Borrows slots without waiting, so as to hold `wanted`. Gives how many of them are held.
    fn borrow_slots(&self, borrowed: &mut Vec<Acquired>, wanted: usize) -> usize {
        let Some(jobserver) = &self.jobserver else { return wanted };
        while borrowed.len() + 1 < wanted {
            // Not every kind of pipe can be read without waiting, so there we look first.
            let look_first = |_| {
                jobserver
                    .available()
                    .is_ok_and(|free| free > 0)
                    .then(|| jobserver.acquire().ok())?
            };
            let Some(slot) = jobserver.try_acquire().unwrap_or_else(look_first) else { break };
            borrowed.push(slot);
        }
        wanted.min(borrowed.len() + 1)
    }
}

/// Looks for free slots and keeps up the heartbeat, until no task is left.
fn poll(scheduler: &Weak<Scheduler>) {
    loop {
        std::thread::sleep(POLL);
        let Some(scheduler) = scheduler.upgrade() else { return };
        let mut state = locked(&scheduler.state);
        if state.own.waiting.is_empty() && state.own.running.is_empty() {
            state.is_polling = false;
            return;
        }
        let is_due =
            !state.own.waiting.is_empty() || now().abs_diff(state.own.heartbeat) > HEARTBEAT_MS;
        drop(state);
        if is_due {
            scheduler.change(|_| ());
        }
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

#[cfg(unix)]
fn process_group() -> u32 {
    // SAFETY: getpgrp has no arguments and cannot fail.
    unsafe { libc::getpgrp() as u32 }
}

#[cfg(not(unix))]
fn process_group() -> u32 {
    std::process::id()
}
