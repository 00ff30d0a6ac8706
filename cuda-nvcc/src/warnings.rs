//! The engine's own warnings, of which each kind is given once.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::locked;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    UnwritableCache,
    DamagedCache,
    Launcher,
}

/// For each topic that has come up, the text if it has not been handed out yet.
#[derive(Debug, Default)]
pub struct Warnings(Mutex<BTreeMap<Topic, Option<String>>>);

impl Warnings {
    pub fn add(&self, topic: Topic, text: String) {
        locked(&self.0).entry(topic).or_insert(Some(text));
    }

    pub fn take(&self) -> Vec<String> {
        locked(&self.0).values_mut().filter_map(Option::take).collect()
    }
}
