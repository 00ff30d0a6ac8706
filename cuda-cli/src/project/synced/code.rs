//! The facts that decide what code a build script makes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Each fact's value, after its name in a message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Code(pub BTreeMap<String, String>);

impl Code {
    /// What has another value `now`. A fact that is new, such as the version of a library that was
    /// not needed before, is in no code that has been built.
    pub fn changes_to(&self, now: &Self) -> Vec<String> {
        let change = |(name, old): (&String, &String)| {
            let new = now.0.get(name).filter(|new| *new != old)?;
            Some(format!("{name} was {old} and is now {new}"))
        };
        self.0.iter().filter_map(change).collect()
    }
}
