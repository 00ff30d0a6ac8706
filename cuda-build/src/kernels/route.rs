//! Whether a set is compiled, taken from saved images, or compiled in order to be saved.

use std::path::Path;

use cuda_platform_core::Origin;
use cuda_platform_select::{Env, Request, Selection, Store};

use super::describe::Description;
use super::emit::built::Built;
use super::pipeline::{Pipeline, Product, SharedState};
use super::plan::format::Format;
use super::plan::paths::Paths;
use super::prebuilt::save::{self, Purpose};
use crate::cargo::directive::{self, Directive};
use crate::cargo::{cfgs, decision, metadata};
use crate::{Error, ErrorKind, Result};

/// The build that a set is part of, whose toolkit may not have been chosen yet.
#[derive(Clone, Copy, Debug)]
pub enum Route<'a> {
    Configured(Pipeline<'a>),
    Deferred { shared: &'static SharedState, configure: fn() -> Result<Pipeline<'static>> },
}

/// What comes of a set that has `prebuilt`.
enum Prebuilt {
    Built(Built),
    /// It is to be built as any other, and cargo is then to be told this.
    Unused(Vec<Directive>),
}

impl<'a> Route<'a> {
    pub fn library(self, description: &Description, name: &str) -> Result<Built> {
        self.pipeline()?.run(description, Product::Library(name))
    }

    pub fn images(self, description: &Description, format: Format) -> Result<Built> {
        let prebuilt =
            description.prebuilt.as_ref().map(|dir| self.prebuilt(description, format, dir));
        let directives = match prebuilt.transpose()? {
            Some(Prebuilt::Built(built)) => return Ok(built),
            Some(Prebuilt::Unused(directives)) => directives,
            None => Vec::new(),
        };
        let built = self.pipeline().and_then(|it| it.run(description, Product::Images(format)));
        // Why the images were not used is of less interest than a mistake in a source.
        directive::print(&directives).and(built)
    }

    fn pipeline(self) -> Result<Pipeline<'a>> {
        match self {
            Self::Configured(pipeline) => Ok(pipeline),
            Self::Deferred { configure, .. } => configure(),
        }
    }

    fn shared(self) -> &'a SharedState {
        match self {
            Self::Configured(Pipeline { shared, .. }) => shared,
            Self::Deferred { shared, .. } => shared,
        }
    }

    /// The set whose images are saved in `dir`.
    fn prebuilt(self, description: &Description, format: Format, dir: &Path) -> Result<Prebuilt> {
        let (env, mut directives) = (Env::current(), Vec::new());
        let (request, paths) = (decision::request(&env)?, Paths::of_script(&env)?);
        let is_chosen = matches!(self, Self::Configured(_)) || metadata::forwarded(&env)?.is_some();
        // The images of a crate that came from a registry are not this user's to save.
        let is_published = paths.root.join("Cargo.toml.orig").exists();
        let purpose = Purpose::of(&env).filter(|it| *it == Purpose::List || !is_published);
        let has_cuda = request.why_none().is_none()
            && (!is_chosen || self.pipeline()?.selection.toolkit.is_some());
        let absolute = paths.absolute(dir);
        let built = match purpose {
            _ if !has_cuda => None,
            Some(Purpose::List) => None,
            Some(purpose) => self.to_save(description, format, &absolute, &request, purpose)?,
            None if !request.settings.prebuilt => None,
            None => {
                let home = request.settings.home.clone();
                let selection = &Selection { home, ..Selection::default() };
                let pipeline = Pipeline { selection, env: &env, shared: self.shared() };
                let taken = pipeline.take_saved(description, format, &absolute, &request)?;
                if let Err(why) = &taken {
                    let text =
                        format!("the images in {} are not used, because {why}", dir.display());
                    directives.push(Directive::Warning(text));
                }
                taken.ok()
            }
        };
        directives.extend(env.watched().into_iter().map(Directive::RerunIfEnvChanged));
        let Some(built) = built else { return Ok(Prebuilt::Unused(directives)) };
        if !is_chosen {
            directives.extend(cfgs::for_saved_images());
            directives.extend(request.settings.notes.iter().cloned().map(Directive::Warning));
            let files = request.settings.file.iter().cloned().chain(request.driver_files());
            directives.extend(files.map(Directive::RerunIfChanged));
        }
        directive::print(&directives)?;
        Ok(Prebuilt::Built(built))
    }

    /// Builds the set with the toolkit for the oldest driver that can; `None` if the settings allow
    /// no toolkit at all, which the usual choice then explains.
    fn to_save(
        self,
        description: &Description,
        format: Format,
        dir: &Path,
        request: &Request<'_>,
        purpose: Purpose,
    ) -> Result<Option<Built>> {
        let (mut failures, mut unavailable) = (Vec::<(u32, Error, Vec<Directive>)>::new(), None);
        for (release, env) in save::attempts(request, format, purpose, dir)? {
            // What one release cannot compile, another of its major seldom can.
            if failures.iter().any(|(major, ..)| *major == release.major) {
                continue;
            }
            let selection = match Selection::make(&decision::request(&env)?, &|_| {}) {
                Ok(selection) if selection.toolkit.is_some() => selection,
                refused => {
                    unavailable = refused.err();
                    continue;
                }
            };
            let managed = selection.toolkit.iter().filter(|it| it.origin() == Origin::Managed);
            managed.for_each(|toolkit| Store::hold(toolkit.root()));
            let pipeline = Pipeline { selection: &selection, env: &env, shared: self.shared() };
            match pipeline.attempt(description, Product::ImagesToSave(format, dir))? {
                (Ok(built), mut directives) => {
                    directives.extend(failures.iter().map(|(major, error, _)| {
                        Directive::Warning(format!("the images are not for CUDA {major}: {error}"))
                    }));
                    directive::print_and_watch(directives, &env)?;
                    return Ok(Some(built));
                }
                (Err(error), directives) => {
                    let is_final =
                        !matches!(error.kind(), ErrorKind::Compile | ErrorKind::Unsupported);
                    failures.push((release.major, error, directives));
                    if is_final {
                        break;
                    }
                }
            }
        }
        match failures.pop() {
            Some((_, error, directives)) => directive::print(&directives).and(Err(error)),
            None => unavailable.map_or(Ok(None), Err),
        }
    }
}
