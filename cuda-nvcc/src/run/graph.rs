//! Takes each stage from the cache or has it run, as soon as the stages that it needs are done.

use std::collections::{BTreeMap, HashSet};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;

use super::job::Job;
use super::{Run, StageError, StageResult};
use crate::Fault;
use crate::progress::Reporter;
use crate::schedule::{Permit, Reply, Ticket};

enum Message {
    Answer(usize, Option<Permit>),
    Finished(usize, Permit, Box<thread::Result<Result<StageResult, StageError>>>),
}

struct Graph<'a> {
    run: &'a Run<'a>,
    batch_failed: &'a AtomicBool,
    sender: mpsc::Sender<Message>,
    done: Vec<Option<StageResult>>,
    /// The stages that are queued or running.
    active: BTreeMap<usize, (Job<'a>, Ticket)>,
    /// The stages that the system has killed once, and that get another try.
    killed: HashSet<usize>,
    /// The first stage, in nvcc's order, that did not succeed. The stages before it still run,
    /// since nvcc would have shown their diagnostics, or stopped at one of them.
    stop: Option<(usize, StageError)>,
}

impl<'a> Graph<'a> {
    fn is_wanted(&self, index: usize) -> bool {
        self.stop.as_ref().is_none_or(|(first, _)| index < *first)
    }

    /// Takes what it can from the cache, queues the other stages that are ready, and hands `permit`
    /// back. A stage comes after those that it needs, so one pass finds all that can be done.
    fn advance(&mut self, permit: Option<Permit>) {
        let mut jobs = Vec::new();
        for (index, stage) in self.run.plan.stages.iter().enumerate() {
            let is_new = self.done[index].is_none() && !self.active.contains_key(&index);
            let is_ready = stage.needs.iter().all(|need| self.done[*need].is_some());
            if is_new && is_ready && self.is_wanted(index) {
                let alone = self.killed.contains(&index);
                let job = Job { alone, ..Job::new(self.run, index, &self.done) };
                match job.reuse() {
                    Some(done) => self.done[index] = Some(done),
                    None => jobs.push(job),
                }
            }
        }
        if jobs.is_empty()
            && self.active.is_empty()
            && matches!(self.stop, Some((_, StageError::Failed { .. })))
        {
            self.batch_failed.store(true, Ordering::Relaxed);
        }
        let request = |job: &Job<'_>| {
            let (index, sender) = (job.index, self.sender.clone());
            let reply: Reply =
                Box::new(move |permit| drop(sender.send(Message::Answer(index, permit))));
            (job.task(&self.done), reply)
        };
        let tickets =
            self.run.services.scheduler.submit(jobs.iter().map(request).collect(), permit);
        self.active
            .extend(jobs.into_iter().zip(tickets).map(|(job, ticket)| (job.index, (job, ticket))));
    }

    fn finish(&mut self, index: usize, result: Result<StageResult, StageError>) {
        self.active.remove(&index);
        match result {
            Ok(done) => self.done[index] = Some(done),
            Err(_) if !self.is_wanted(index) => {}
            Err(StageError::Failed { fault: Some(Fault::Killed(_)), .. })
                if self.killed.insert(index) =>
            {
                self.run.services.scheduler.expect_less_memory();
            }
            Err(stop) => {
                self.stop = Some((index, stop));
                for (_, ticket) in self.active.range(index..).map(|(_, active)| active) {
                    self.run.services.scheduler.withdraw(*ticket);
                }
            }
        }
    }
}

/// Gives the results of the stages up to the first that did not succeed, and why that did not.
pub fn run<'a>(
    run: &'a Run<'a>,
    permit: Option<Permit>,
    batch_failed: &'a AtomicBool,
    reporter: &mut Reporter<'_>,
) -> (Vec<StageResult>, Option<StageError>) {
    let (sender, receiver) = mpsc::channel();
    let done = run.plan.stages.iter().map(|_| None).collect();
    let (active, killed, stop) = Default::default();
    let mut graph = Graph { run, batch_failed, sender, done, active, killed, stop };
    graph.advance(permit);
    thread::scope(|scope| {
        while !graph.active.is_empty()
            && let Ok(message) = receiver.recv()
        {
            match message {
                Message::Answer(index, Some(permit)) if !batch_failed.load(Ordering::Relaxed) => {
                    reporter.start(&run.plan.source);
                    let (job, sender) = (graph.active[&index].0.clone(), graph.sender.clone());
                    scope.spawn(move || {
                        let result =
                            panic::catch_unwind(AssertUnwindSafe(|| job.run(permit.threads)));
                        let _ = sender.send(Message::Finished(index, permit, Box::new(result)));
                    });
                }
                Message::Answer(index, _) => graph.finish(index, Err(StageError::Abandoned)),
                Message::Finished(index, permit, result) => {
                    graph.finish(index, result.unwrap_or_else(|panic| panic::resume_unwind(panic)));
                    graph.advance(Some(permit));
                }
            }
        }
    });
    let count = graph.stop.as_ref().map_or(usize::MAX, |(first, _)| *first);
    let done = graph.done.into_iter().take(count).map_while(|done| done).collect();
    (done, graph.stop.map(|(_, stop)| stop))
}
