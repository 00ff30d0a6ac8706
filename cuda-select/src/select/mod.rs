//! Choosing the toolkit.
//!
//! Every local toolkit and every release in the catalog is a [`Candidate`]. The pure `rules` pick a
//! winner, `attempt` tries it and asks the rules again if it fails, and the resulting [`Plan`] gives
//! the [`Selection`] that build scripts use, or the error that says why each candidate lost.

mod attempt;
mod candidate;
mod encode;
mod notes;
mod outcome;
mod reason;
mod refusal;
mod report;
mod rules;
mod supplement;
#[cfg(test)]
mod tests;

pub use attempt::Plan;
pub use candidate::{Candidate, Location};
pub use notes::{Note, Topic};
pub use outcome::{COMPRESS_FOR_SIZE, Selection};
pub use reason::Reason;
pub use report::Row;
pub use rules::{DriverFit, Fit};
