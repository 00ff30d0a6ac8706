//! One call of `fatbin`, `ptx`, `cubin` or `static_lib`: its sources, each with its targets.

use std::cell::RefCell;

use cuda_platform_core::{Arch, list};
use cuda_platform_select::{Env, Selection, Target};

use super::flags::Flags;
use super::format::Format;
use super::instances::Instances;
use super::paths::Paths;
use super::sources::{self, SourceFile};
use super::targets::ArchLimits;
use crate::cargo::directive::Directive;
use crate::kernels::describe::{Description, bad_input};
use crate::{Error, ErrorKind, Result};

/// A description whose flags have been checked, with the build that it is part of.
pub struct CheckedSet<'a> {
    pub selection: &'a Selection,
    pub env: &'a Env,
    pub description: &'a Description,
    pub paths: Paths,
    pub flags: Flags,
    /// What cargo is to be told, whether or not the set is built.
    directives: RefCell<Vec<Directive>>,
}

/// A source and its targets. There are no targets in a build without CUDA.
pub struct Planned {
    pub source: SourceFile,
    pub targets: Vec<Target>,
    /// If limits leave no target, an architecture that the source could be compiled for.
    pub stand_in: Option<Arch>,
    /// Those that `instantiate` adds, once it is known which source has each template.
    pub instances: Instances,
}

impl<'a> CheckedSet<'a> {
    pub fn new(
        selection: &'a Selection,
        env: &'a Env,
        description: &'a Description,
        paths: Paths,
    ) -> Result<Self> {
        let flags = Flags::new(description, &paths, env)?;
        Ok(Self { selection, env, description, paths, flags, directives: RefCell::default() })
    }

    /// The sources of images in `format`.
    pub fn plan_images(&self, format: Format) -> Result<Vec<Planned>> {
        self.plan(sources::DEVICE, format)
    }

    /// The sources of the static library `name`.
    pub fn plan_library(&self, name: &str) -> Result<Vec<Planned>> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if !name.starts_with(is_word) || !name.chars().all(|c| is_word(c) || c == '-') {
            return Err(bad_input(
                format!("{name:?} cannot name a static library"),
                "use letters, digits, `_` and `-`, with no `.a` or `.lib`",
            ));
        }
        let Description { instantiations, prebuilt, .. } = self.description;
        let for_images =
            [("instantiate", !instantiations.is_empty()), ("prebuilt", prebuilt.is_some())];
        if let Some((method, _)) = for_images.into_iter().find(|(_, is_called)| *is_called) {
            return Err(bad_input(
                format!("`{method}` is for kernels that Rust launches, not for a static library"),
                "end with `fatbin()`, and build the library as a set of its own",
            ));
        }
        let plan = self.plan(sources::DEVICE_AND_HOST, Format::Fatbin)?;
        let left_out = plan.iter().filter(|planned| planned.targets.is_empty());
        for Planned { source, .. } in left_out.filter(|_| self.selection.toolkit.is_some()) {
            self.warn(format!(
            "{} is not in the library {name}, since `min_arch` or `exclude_archs` leaves it none \
             of {}; code that calls it will not link\n\
             hint: add an architecture to CUDA_PLATFORM_ARCHS, or build the file for all of them \
             and leave parts out with `define_for`",
            source.shown.display(),
            list(&self.selection.targets)
        ));
        }
        let has_code = plan.iter().any(|planned| !planned.targets.is_empty());
        let Some(toolkit) = self.selection.toolkit.as_ref().filter(|_| has_code) else {
            return Ok(plan);
        };
        let target = self.env.from_cargo("TARGET")?.to_string_lossy();
        if toolkit.layout().platform.is_windows() && !target.ends_with("-msvc") {
            let message = format!("nvcc's objects are for MSVC, and cannot be linked for {target}");
            return Err(Error::new(ErrorKind::Unsupported, message)
                .hint("use an -msvc target, or load a `fatbin()` through the driver"));
        }
        Ok(plan)
    }

    /// The sources with one of `extensions`, each with what it is to be built as.
    fn plan(&self, extensions: &[&str], format: Format) -> Result<Vec<Planned>> {
        let warn = |text| self.warn(text);
        let sources =
            sources::collect(self.description, &self.paths, &self.flags, extensions, warn)?;
        let limits = ArchLimits::new(self.selection, self.description)?;
        for pattern in limits.unmatched_patterns(&sources) {
            self.warn(format!("the pattern {pattern:?} of `min_arch` matches no kernel source"));
        }
        let mut plan = Vec::new();
        for source in sources {
            let targets = limits.targets(&source, format)?;
            self.check_loads(&source, &targets, format)?;
            let stand_in = limits.oldest_allowed(&source).filter(|_| targets.is_empty());
            plan.push(Planned { source, targets, stand_in, instances: Instances::default() });
        }
        Ok(plan)
    }

    /// Fails if `source`, built as `targets`, would not load on a GPU that the build is for.
    pub fn check_loads(
        &self,
        source: &SourceFile,
        targets: &[Target],
        format: Format,
    ) -> Result<()> {
        match ArchLimits::new(self.selection, self.description)?.check(source, targets, format) {
            Err(error) if self.selection.lenient => self.warn(error.to_string()),
            checked => checked?,
        }
        Ok(())
    }

    pub fn tell_cargo(&self, directives: impl IntoIterator<Item = Directive>) {
        self.directives.borrow_mut().extend(directives);
    }

    /// Shows `text` once, however many sources or architectures give rise to it.
    pub fn warn(&self, text: String) {
        let warning = Directive::Warning(text);
        if !self.directives.borrow().contains(&warning) {
            self.tell_cargo([warning]);
        }
    }

    /// Shows `text` before the set's other warnings.
    pub fn warn_first(&self, text: String) {
        self.directives.borrow_mut().insert(0, Directive::Warning(text));
    }

    pub fn into_directives(self) -> Vec<Directive> {
        self.directives.into_inner()
    }
}
