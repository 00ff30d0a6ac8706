//! The inputs of a sync, kept only to say which has changed since.

use std::collections::BTreeMap;
use std::path::Path;

use cuda_platform_core::{digest, list};
use cuda_platform_select::{Name, Request};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// The driver's release and the GPUs.
    machine: String,
    lock_file_sha256: String,
    settings: BTreeMap<String, String>,
}

impl Facts {
    pub fn now(request: &Request<'_>, root: &Path) -> Self {
        let machine = request.probe.driver.as_ref().map(|driver| {
            format!("{} [{}]", driver.version, list(driver.gpus.iter().map(|gpu| gpu.capability)))
        });
        // Being offline stops downloads, and changes nothing that is installed.
        let settings = Name::ALL.into_iter().filter(|name| *name != Name::Offline);
        let settings = settings.map(|name| request.settings.show(name));
        Self {
            machine: machine.unwrap_or_else(|| "none".to_owned()),
            lock_file_sha256: digest::of_file(&root.join("Cargo.lock")).unwrap_or_default(),
            settings: settings.map(|setting| (setting.name, setting.value)).collect(),
        }
    }

    pub fn changes_to(&self, now: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        if self.machine != now.machine {
            changes.push(format!("the driver was {} and is now {}", self.machine, now.machine));
        }
        if self.lock_file_sha256 != now.lock_file_sha256 {
            changes.push("the lock file has changed".to_owned());
        }
        for (name, old) in &self.settings {
            if let Some(new) = now.settings.get(name).filter(|new| *new != old) {
                changes.push(format!("the setting `{name}` was {old:?} and is now {new:?}"));
            }
        }
        changes
    }
}
