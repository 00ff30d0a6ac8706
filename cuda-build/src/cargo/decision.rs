//! How a build script comes by the selection, so that all scripts of a build have the same one.
//!
//! The same inputs lead scripts to the same choice, unless a download fails for one and not for
//! another. So they decide in turn, and a choice that followed a failed download is kept in cargo's
//! `build` directory for as long as cargo would not rerun the script that made it.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_core::stamp::Stamp;
use cuda_platform_core::{digest, files};
use cuda_platform_select::{
    ACTIVATION_VARIABLES, CLIENT_LIMIT, Env, Installer, Note, Progress, Request, Selection,
    Settings, Topic,
};
use serde::{Deserialize, Serialize};

use super::metadata;
use crate::{Result, features};

const FOLDER: &str = "cuda-platform-choice-v1";

pub fn for_script(env: &Env) -> Result<Selection> {
    let Some(selection) = metadata::forwarded(env)? else { return decide(env) };
    Ok(with_current_launcher(selection))
}

/// What the script that cargo runs with `env` asks for, and what its machine has.
pub fn request(env: &Env) -> Result<Request<'_>> {
    let [target, host] =
        ["TARGET", "HOST"].map(|name| env.from_cargo(name).map(|triple| triple.to_string_lossy()));
    Request::gather(env, features::compiled(), &target?, &host?)
}

fn decide(env: &Env) -> Result<Selection> {
    let request = request(env)?;
    let features = &request.features;
    let asked = format!("{:?}", (features.source, features.bindings, &features.components));
    let name = digest::of_parts([env!("CARGO_PKG_VERSION"), &request.target_triple, &asked]);
    let file = shared_folder(env).map(|folder| folder.join(&name[..16]));
    // A script that cannot have the lock still has the store's.
    let _turn = file.as_ref().map(|file| {
        Lock::take(&file.with_extension("lock"), Access::Exclusive, "choose CUDA", CLIENT_LIMIT)
    });
    if let Some(selection) = file.as_ref().and_then(|file| Kept::load(file, env)) {
        return Ok(with_current_launcher(selection));
    }
    let fetched = RefCell::new(Vec::new());
    let mut selection = Selection::make(&request, &|step| {
        if let Progress::Fetching { set, .. } = step {
            fetched.borrow_mut().push(set.clone());
        }
    })?;
    watch_activation(env, &selection);
    let is_fallback = fetched.take().iter().any(|set| Installer::of(&request).find(set).is_none());
    match file {
        Some(file) if is_fallback => {
            let text = format!(
                "a download failed, so every crate of this build gets CUDA {} as chosen now; \
                 `cargo clean` makes it try again",
                selection.tag()
            );
            selection.notes.push(Note { topic: Topic::FailedCandidate, text });
            Kept::save(&file, env, &selection)?;
        }
        Some(file) => drop(fs::remove_file(file)),
        None => {}
    }
    Ok(selection)
}

/// A folder that all scripts of this build share, and that `cargo clean` removes.
fn shared_folder(env: &Env) -> Option<PathBuf> {
    let out_dir = Path::new(env.unwatched("OUT_DIR")?);
    // It is `build/<package>-<hash>/out`, or in cargo's newer layout `build/<package>/<hash>/out`.
    let build = out_dir.ancestors().skip(2).take(2).find(|dir| dir.ends_with("build"))?;
    Some(build.join(FOLDER))
}

/// An editor and a terminal often differ in their active environment, and a rerun rebuilds every
/// crate downstream. So the environment is watched only where the toolkit is in it.
fn watch_activation(env: &Env, selection: &Selection) {
    let Some(root) = selection.toolkit.as_ref().map(|toolkit| toolkit.root()) else { return };
    for name in ACTIVATION_VARIABLES {
        if env.unwatched(name).is_some_and(|prefix| root.starts_with(prefix)) {
            env.get(name);
        }
    }
}

/// `RUSTC_WRAPPER` is not watched, so the script that chose may have run with another one.
fn with_current_launcher(mut selection: Selection) -> Selection {
    let env = Env::current();
    if let Ok(settings) = Settings::read(&env, None) {
        selection.launcher = settings.launcher.and_then(|name| env.which(name));
    }
    selection
}

/// A selection, with what tells whether it still holds.
#[derive(Serialize, Deserialize)]
struct Kept {
    variables: Vec<String>,
    /// A digest, since a variable may hold a mirror's password.
    inputs: Option<String>,
    selection: Selection,
}

impl Kept {
    fn save(file: &Path, env: &Env, selection: &Selection) -> Result<()> {
        let mut kept =
            Self { variables: env.watched(), inputs: None, selection: selection.clone() };
        kept.inputs = kept.inputs_now(env);
        let json = serde_json::to_vec(&kept).map_err(std::io::Error::from)?;
        Ok(files::write_atomic(file, json)?)
    }

    /// The selection in `file`, if it still holds. Its variables are then watched in `env`.
    fn load(file: &Path, env: &Env) -> Option<Selection> {
        let kept: Self = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        if *kept.inputs.as_ref()? != kept.inputs_now(env)? {
            return None;
        }
        kept.variables.iter().for_each(|name| _ = env.get(name));
        Some(kept.selection)
    }

    /// `None` if a watched file is missing, for which cargo reruns a script every time.
    fn inputs_now(&self, env: &Env) -> Option<String> {
        let values = self.variables.iter().map(|name| Some(format!("{:?}", env.unwatched(name))));
        let stamp = |file: &PathBuf| Some(Stamp::portable(&file.metadata().ok()?).to_string());
        let parts: Option<Vec<_>> =
            values.chain(self.selection.watched.iter().map(stamp)).collect();
        Some(digest::of_parts(parts?))
    }
}
