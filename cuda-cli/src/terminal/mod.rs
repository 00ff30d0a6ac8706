//! What the user sees: results, messages and progress.

pub mod live_line;
pub mod progress;
pub mod ui;
