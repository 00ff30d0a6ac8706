//! Compiles each program once, for all threads and for later starts.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use cuda_platform_core::entry_store::EntryStore;
use cuda_platform_core::home;

use super::Binary;
use super::lookups::Lookups;
use crate::{CONFIG, Error, ErrorKind, Result};

const LIMIT: u64 = 512 << 20;

/// The latest entry for one key. The thread that compiles holds the lock, and the others wait.
type Slot = Mutex<Option<Vec<u8>>>;

/// The slots of the keys that some thread is asking for.
static SLOTS: Mutex<BTreeMap<String, Weak<Slot>>> = Mutex::new(BTreeMap::new());

/// The program `name` from the entry for `key`, or else from `compile`.
///
/// `compile` also gives the files that the result depends on, if those are known for certain.
pub(super) fn get_or_compile(
    key: &str,
    name: &str,
    compile: impl FnOnce() -> Result<(Binary, Option<Lookups>)>,
) -> Result<Binary> {
    let slot = slot(key);
    let mut latest = slot.lock().unwrap_or_else(PoisonError::into_inner);
    let on_disk = in_home();
    let stored = latest.clone().or_else(|| match on_disk.as_ref()?.get(key) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            log::warn!("{error}, and will be replaced");
            None
        }
        read => read.ok(),
    });
    if let Some(binary) = stored.and_then(|entry| decode_if_current(name, &entry)) {
        log::debug!("found `{name}` in the cache");
        return Ok(binary);
    }

    let (binary, lookups) = compile()?;
    let Some(lookups) = lookups else {
        log::debug!("not caching `{name}`: the files that NVRTC read are not known for certain");
        return Ok(binary);
    };
    let entry = latest.insert([lookups.encode(), binary.encode()].concat());
    let stored = on_disk.map(|cache| {
        cache.put(key, entry).map(|()| cache.keep_within(LIMIT)).map_err(|it| it.to_string())
    });
    if let Err(why) = stored.unwrap_or_else(|| Err("the user has no cache folder".to_owned())) {
        log::warn!(
            "`{name}` will be compiled again at the next start: {why}\n\
             hint: set CUDA_PLATFORM_HOME to a folder that can be written"
        );
    }
    Ok(binary)
}

fn slot(key: &str) -> Arc<Slot> {
    let mut slots = SLOTS.lock().unwrap_or_else(PoisonError::into_inner);
    slots.retain(|_, slot| slot.strong_count() > 0);
    slots.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
        let slot = Arc::default();
        slots.insert(key.to_owned(), Arc::downgrade(&slot));
        slot
    })
}

fn decode_if_current(name: &str, mut entry: &[u8]) -> Option<Binary> {
    Lookups::decode(&mut entry)?.are_current().then(|| Binary::decode(name, entry))?
}

pub(super) fn clear() -> Result<()> {
    match in_home().map(|cache| cache.clean()) {
        Some(Err(error)) => Err(Error::new(ErrorKind::Io, error.to_string()).caused_by(error)),
        _ => Ok(()),
    }
}

/// The cache under the first of:
///
/// 1. `CUDA_PLATFORM_HOME`;
/// 2. the build's `home` setting, if that folder is on this machine;
/// 3. the user's cache folder, if the user has one.
fn in_home() -> Option<EntryStore> {
    let var = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    let named = var("CUDA_PLATFORM_HOME").map(PathBuf::from).and_then(|home| {
        let Ok(rest) = home.strip_prefix("~") else { return Some(home) };
        Some(home::user_folder(&var)?.join(rest))
    });
    let built = CONFIG.setting("home").map(PathBuf::from);
    let home = named
        .or(built.filter(|home| home.is_absolute() && home.is_dir()))
        .or_else(|| home::default_home(&var))?;
    Some(EntryStore::of_nvrtc(&home))
}
