//! Whether saved images serve a build. Each error is a clause that can follow "because".

use std::path::{Path, PathBuf};

use cuda_platform_core::{Capability, list};
use cuda_platform_select::{ArchSupport, Request};

use super::manifest::{self, Manifest, SavedSet, SavedSource};
use super::origin;
use crate::kernels::compile::images::CompiledImage;
use crate::kernels::plan::format::Format;
use crate::kernels::plan::set::{CheckedSet, Planned};
use crate::kernels::plan::targets::ArchLimits;

pub struct Usable {
    pub images: Vec<CompiledImage>,
    /// One for each in the plan.
    pub sources: Vec<SavedSource>,
}

/// The images in `dir` for `plan`. The paths that decide this are added to `consulted`.
pub fn load(
    set: &CheckedSet<'_>,
    plan: &[Planned],
    format: Format,
    (dir, request): (&Path, &Request<'_>),
    consulted: &mut impl Extend<PathBuf>,
) -> Result<Usable, String> {
    if !dir.join(manifest::FILE).exists() {
        return Err("none have been saved".to_owned());
    }
    let sets = Manifest::read(dir).map_err(|error| error.summary())?.sets;
    let names = Vec::from_iter(plan.iter().map(|planned| &*planned.source.name));
    let saved = sets.into_iter().find(|saved| saved.has(format, &names));
    let saved = saved.ok_or("they were saved for other sources, or in another format")?;
    check_origin(set, plan, &saved)?;
    check_machine(set, plan, request, &saved)?;
    let mut images = Vec::new();
    for (index, source) in saved.sources.iter().enumerate() {
        for image in &source.images {
            let (name, codes, instance) =
                (image.file.clone(), image.codes.clone(), image.instance.clone());
            images.push(CompiledImage {
                index,
                name,
                codes,
                instance,
                bytes: saved.read_image(dir, image)?,
            });
        }
    }
    consulted
        .extend(saved.files.keys().chain(&saved.absent).map(|it| origin::path(&set.paths, it)));
    Ok(Usable { images, sources: saved.sources })
}

fn check_origin(set: &CheckedSet<'_>, plan: &[Planned], saved: &SavedSet) -> Result<(), String> {
    let options = origin::options(set, plan);
    if let Some(new) = options.iter().find(|line| !saved.options.contains(line)) {
        return Err(format!("they were saved without `{new}`"));
    } else if let Some(old) = saved.options.iter().find(|line| !options.contains(line)) {
        return Err(format!("they were saved with `{old}`"));
    } else if options != saved.options {
        return Err("they were saved with the options in another order".to_owned());
    }
    for (name, digest) in &saved.files {
        match origin::digest_of(&origin::path(&set.paths, name)) {
            Ok(now) if now == *digest => {}
            Ok(_) => return Err(format!("{name} has changed since they were saved")),
            // A published crate has nothing that was beside it.
            Err(_) if name.starts_with("..") => {}
            Err(cause) => return Err(format!("{name} cannot be read: {cause}")),
        }
    }
    match saved.absent.iter().find(|name| origin::path(&set.paths, name).exists()) {
        Some(name) => Err(format!("{name} has appeared since they were saved")),
        None => Ok(()),
    }
}

fn check_machine(
    set: &CheckedSet<'_>,
    plan: &[Planned],
    request: &Request<'_>,
    saved: &SavedSet,
) -> Result<(), String> {
    let (release, driver) = (saved.toolkit.release, request.target_driver());
    let limits = ArchLimits::new(set.selection, set.description).map_err(|it| it.summary())?;
    if let Some(driver) = driver.filter(|driver| *driver < saved.driver) {
        return Err(format!(
            "they need a driver for CUDA {}, and the build is for {driver}",
            saved.driver
        ));
    }
    let gpus = wanted_gpus(request, saved)?;
    for (Planned { source, .. }, SavedSource { images, .. }) in plan.iter().zip(&saved.sources) {
        let own = images.iter().filter(|image| image.instance.is_none());
        let codes = Vec::from_iter(own.flat_map(|image| &image.codes));
        for gpu in gpus.iter().copied().filter(|gpu| limits.allows(source, *gpu)) {
            let runs = codes.iter().any(|code| code.runs_on(gpu));
            // A crate's own list of architectures leaves other GPUs out on purpose.
            if !runs && set.description.archs.is_none() {
                let held = if codes.is_empty() { "no code".to_owned() } else { list(&codes) };
                return Err(format!(
                    "the build is for {gpu}, and {} has {held}",
                    source.shown.display()
                ));
            } else if runs && !codes.iter().any(|code| code.loads(gpu, release, driver)) {
                return Err(format!(
                    "{gpu} would get PTX, which needs a driver for CUDA {release}"
                ));
            }
        }
    }
    Ok(())
}

/// The GPUs that the build is for. `portable` and its like mean what they did to the toolkit of the
/// images.
fn wanted_gpus(request: &Request<'_>, saved: &SavedSet) -> Result<Vec<Capability>, String> {
    let (archs, mut gpus) = (&request.settings.archs, request.target_gpus());
    if !archs.is_explicit() {
        let (release, platform) = (saved.toolkit.release, request.platform);
        let toolkit =
            ArchSupport { release, capabilities: &Capability::targeted_by(release), platform };
        let targets =
            archs.resolve(toolkit, &gpus).map_err(|why| format!("their CUDA {release} {why}"))?;
        gpus.extend(targets.iter().map(|target| target.code.arch().capability));
    }
    Ok(gpus)
}
