//! Small JSON files that many processes update in turn. A missing or damaged one has the default.

use std::io;
use std::path::Path;

use cuda_platform_core::shared_file;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Lets `change` edit the value in `path` under a lock.
pub fn update<T, R>(path: &Path, change: impl FnOnce(&mut T) -> R) -> io::Result<R>
where
    T: Default + Serialize + DeserializeOwned,
{
    shared_file::update(path, |text| {
        let mut value = serde_json::from_slice(text).unwrap_or_default();
        let result = change(&mut value);
        *text = serde_json::to_vec(&value)?;
        Ok(result)
    })?
}

pub fn read<T: Default + DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&shared_file::read(path).unwrap_or_default()).unwrap_or_default()
}
