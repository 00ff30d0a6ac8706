//! Running a graph of steps: the longest first, with idle job slots spent inside the long ones.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::slots::{self, Slots};
use super::step::{Artifact, Failure, Job, Runner, Step};
use crate::inputs::env::Env;
use crate::{Error, Result};

/// How often to ask cargo for more slots while jobs wait.
const POLL: Duration = Duration::from_millis(20);

struct Queued<'a> {
    job: Job<'a>,
    cost: u64,
    width: usize,
}

/// What running jobs take up.
#[derive(Clone, Copy, Default)]
struct Load {
    slots: usize,
    compilers: usize,
}

struct Graph<'a> {
    runner: &'a Runner<'a>,
    steps: &'a [Step<'a>],
    /// For each step, the steps that need it.
    users: Vec<Vec<usize>>,
    done: &'a mut [Option<Artifact>],
    /// The cheapest first.
    queue: Vec<Queued<'a>>,
}

impl<'a> Graph<'a> {
    /// Takes the step from the cache or queues it, if its inputs are there.
    fn offer(&mut self, index: usize) -> Result<()> {
        let step = &self.steps[index];
        let Some(inputs) = step.needs.iter().map(|need| self.done[*need].clone()).collect() else {
            return Ok(());
        };
        let job = self.runner.job(index, step, inputs)?;
        match self.runner.cached(&job)? {
            Some(artifact) => return self.finish(index, artifact),
            None => self.enqueue(job),
        }
        Ok(())
    }

    fn enqueue(&mut self, job: Job<'a>) {
        let (cost, width) = (job.cost(), self.runner.width(&job));
        self.queue.insert(
            self.queue.partition_point(|queued| queued.cost < cost),
            Queued { job, cost, width },
        );
    }

    fn finish(&mut self, index: usize, artifact: Artifact) -> Result<()> {
        self.done[index] = Some(artifact);
        std::mem::take(&mut self.users[index]).into_iter().try_for_each(|user| self.offer(user))
    }
}

/// Fills `done` with the output of each step. After a failure no job starts, but those that are
/// running finish, so that the cache keeps them.
pub fn run<'a>(
    runner: &'a Runner<'a>,
    steps: &'a [Step<'a>],
    env: &Env,
    done: &'a mut [Option<Artifact>],
) -> Result<()> {
    let mut users = vec![Vec::new(); steps.len()];
    for (index, step) in steps.iter().enumerate() {
        step.needs.iter().for_each(|need| users[*need].push(index));
    }
    let mut graph = Graph { runner, steps, users, done, queue: Vec::new() };
    (0..steps.len())
        .filter(|index| steps[*index].needs.is_empty())
        .try_for_each(|index| graph.offer(index))?;

    let (mut slots, mut room) = (Slots::new(env), slots::room_for_compilers(&env.system()));
    let (mut load, mut failure) = (Load::default(), None::<Error>);
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        loop {
            if failure.is_some() {
                graph.queue.clear();
            }
            let wanted: usize = graph.queue.iter().map(|queued| queued.width).sum();
            let held = slots.hold(load.slots + wanted);
            while load.slots < held && load.compilers < room {
                let Some(Queued { job, cost, width }) = graph.queue.pop() else { break };
                let width = if job.forks() { width.min(room - load.compilers) } else { width };
                let others = graph.queue.iter().map(|queued| queued.cost);
                let threads = share(held - load.slots, cost, others).min(width);
                let taken =
                    Load { slots: threads, compilers: if job.forks() { threads } else { 1 } };
                load = Load {
                    slots: load.slots + taken.slots,
                    compilers: load.compilers + taken.compilers,
                };
                let (sender, had_company) = (sender.clone(), room > 1);
                thread::Builder::new().spawn_scoped(scope, move || {
                    let outcome =
                        panic::catch_unwind(AssertUnwindSafe(|| runner.run(&job, threads)));
                    let _ = sender.send((job, taken, had_company, outcome));
                })?;
            }
            slots.hold(load.slots);
            if load.slots == 0 {
                return failure.map_or(Ok(()), Err);
            }
            let Ok((job, taken, had_company, outcome)) = receiver.recv_timeout(POLL) else {
                continue;
            };
            load = Load {
                slots: load.slots - taken.slots,
                compilers: load.compilers - taken.compilers,
            };
            let error = match outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)) {
                Ok(artifact) => graph.finish(job.index, artifact).err(),
                // Our guess at the memory was too low, so the rest is done one at a time.
                Err(Failure { killed: true, .. }) if had_company => {
                    room = 1;
                    graph.enqueue(job);
                    None
                }
                Err(Failure { error, .. }) => Some(error),
            };
            failure = failure.or(error);
        }
    })
}

/// The slots, of `free`, for a job that costs `cost` while jobs with the costs `others` wait.
///
/// The build ends with its longest job, and short ones lose little by queueing. So the share goes
/// by the square of the cost.
fn share(free: usize, cost: u64, others: impl Iterator<Item = u64>) -> usize {
    let square = |cost: u64| u128::from(cost).pow(2);
    let total = square(cost) + others.map(square).sum::<u128>();
    (free as u128 * square(cost) / total.max(1)).max(1) as usize
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn the_longest_job_gets_most_of_the_slots_but_not_all() {
        assert_eq!(share(16, 180, [40; 10].into_iter()), 10);
        assert_eq!(share(2, 180, [40; 10].into_iter()), 1);
        assert_eq!(share(16, 40, [40; 3].into_iter()), 4);
        assert_eq!(share(16, 40, [40; 99].into_iter()), 1);
        assert_eq!(share(5, 7, [].into_iter()), 5);
    }
}
