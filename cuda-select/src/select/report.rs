//! The candidates and their verdicts, as a short table.

use cuda_platform_core::Release;

use super::{Candidate, Plan, Reason};
use crate::managed::installer::Unavailable;

/// One local toolkit, or a run of managed releases that fared alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The toolkit or the releases.
    pub subject: String,
    /// One line, or one for each channel where they differ.
    pub verdicts: Vec<String>,
    /// Whether it was chosen.
    pub is_winner: bool,
}

/// A wider subject, which is a path, overflows its column instead of widening it.
const WIDEST_SUBJECT: usize = 28;

/// The rows as aligned lines.
pub fn table(rows: &[Row]) -> Vec<String> {
    let width = rows
        .iter()
        .map(|row| row.subject.chars().count())
        .filter(|width| *width <= WIDEST_SUBJECT)
        .max()
        .unwrap_or(0);
    let mut lines = Vec::new();
    for row in rows {
        let subjects = std::iter::once(row.subject.as_str()).chain(std::iter::repeat(""));
        lines.extend(
            subjects
                .zip(&row.verdicts)
                .map(|(subject, verdict)| format!("{subject:width$}  {verdict}")),
        );
    }
    lines
}

fn verdict(candidate: &Candidate) -> String {
    candidate.verdict.as_ref().map_or_else(Reason::to_string, |_| "chosen".to_owned())
}

/// The verdicts on one release, whose `candidates` are one for each channel.
fn verdicts_of_release(candidates: &[Candidate]) -> Vec<String> {
    if let Some(channel) =
        candidates.iter().find(|candidate| candidate.verdict.is_ok()).and_then(Candidate::channel)
    {
        return vec![format!("chosen, from {channel}")];
    }
    // That one channel lacks a package is not worth a line if another has it.
    let is_lacking = |candidate: &&Candidate| {
        !candidate.failed
            && matches!(candidate.verdict, Err(Reason::NotPackaged(..) | Reason::Version(_)))
    };
    let mut relevant: Vec<&Candidate> =
        candidates.iter().filter(|candidate| !is_lacking(candidate)).collect();
    let fits = |candidate: &&Candidate| {
        matches!(candidate.verdict, Err(Reason::Outranked | Reason::LocalFirst))
    };
    if relevant.is_empty() {
        relevant = candidates.iter().collect();
    } else if relevant.iter().any(fits) {
        relevant.retain(fits);
    }
    let line = |candidate: &Candidate| match (&candidate.verdict, candidate.channel()) {
        (
            Err(
                Reason::Install(_)
                | Reason::Unavailable(Unavailable::NoClient(_))
                | Reason::ChannelFailedTwice
                | Reason::TwoToolkitsFailed,
            ),
            Some(channel),
        ) => {
            format!("{channel}: {}", verdict(candidate))
        }
        _ => verdict(candidate),
    };
    let mut lines: Vec<String> = relevant.into_iter().map(line).collect();
    lines.dedup();
    lines
}

impl Plan {
    /// The candidates and their verdicts, for people.
    pub fn rows(&self) -> Vec<Row> {
        let (local, managed) =
            self.candidates.split_at(self.candidates.partition_point(Candidate::is_local));
        let releases: Vec<(Release, Vec<String>, bool)> = managed
            .chunk_by(|a, b| a.release() == b.release())
            .filter_map(|candidates| {
                Some((
                    candidates[0].release()?,
                    verdicts_of_release(candidates),
                    candidates.iter().any(|one| one.verdict.is_ok()),
                ))
            })
            .collect();
        let runs = releases.chunk_by(|a, b| a.1 == b.1).map(|run| {
            let (newest, verdicts, is_winner) = run[0].clone();
            let oldest = run[run.len() - 1].0;
            let span =
                if oldest == newest { newest.to_string() } else { format!("{oldest} to {newest}") };
            Row { subject: format!("{span} managed"), verdicts, is_winner }
        });
        let row = |local: &Candidate| Row {
            subject: local.to_string(),
            verdicts: vec![verdict(local)],
            is_winner: local.verdict.is_ok(),
        };
        local.iter().map(row).chain(runs).collect()
    }
}
