//! Choosing the toolkit.

mod attempt;
mod outcome;
mod plan;
mod reason;
mod refusal;
mod rules;
mod selection;
#[cfg(test)]
mod tests;

pub use outcome::selection as conclude;
pub use plan::{Plan, Prospect, Supply};
pub use reason::Reason;
pub use refusal::{Row, table};
pub use rules::{Candidate, Fit, Standing, Wants, select};
pub use selection::Selection;
