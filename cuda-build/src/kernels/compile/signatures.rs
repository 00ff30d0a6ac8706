//! The signatures of a source's kernels, and which of its instances can be compiled apart.

use cuda_platform_nvcc::{Engine, Invocation};

use super::probe::{Prober, map_together};
use super::record::{KernelSet, RecordedSource};
use crate::Result;
use crate::kernels::plan::instances::{self, Instance};
use crate::kernels::typed::model::{Definition, Form, Opacity, Signatures};
use crate::kernels::typed::outline::{Outline, Owner};
use crate::kernels::typed::read::{self, Side, Subject};
use crate::kernels::typed::{demangle, merge};

/// An instance that is compiled apart has the source's own kernels in its image too. With more than
/// this many, that would cost more than it saves.
const MOST_KERNELS_BESIDE: usize = 8;

/// The signatures of each source of `set`, with command lines that start as `base` does. An error
/// is the compiler's, and concerns that source alone.
pub fn read_set(engine: &Engine, base: &Invocation, set: &KernelSet) -> Vec<Result<Signatures>> {
    read_each(&Prober::new(engine, base, set))
}

pub fn read_each(prober: &Prober<'_>) -> Vec<Result<Signatures>> {
    map_together(&prober.set.sources, |source| {
        Reader { prober, source, outline: &prober.outline(source)? }.whole(&source.instances)
    })
}

/// The instances that get an image each, with their symbols.
pub type Apart = Vec<(Instance, String)>;

pub struct Reader<'a> {
    pub prober: &'a Prober<'a>,
    pub source: &'a RecordedSource,
    pub outline: &'a Outline,
}

impl Reader<'_> {
    /// Those of the source with the C++ in `appended` after it.
    pub fn whole(&self, appended: &str) -> Result<Signatures> {
        Ok(self.note_idle_templates(self.read(self.outline, appended)?))
    }

    /// Those of the source and of each instance by itself; `None` unless the instances would behave
    /// the same in images of their own.
    pub fn apart(&self, instances: &[Instance]) -> Result<Option<(Signatures, Apart)>> {
        let mut all = self.read(self.outline, "")?;
        if !can_be_copied(&all) || all.kernels.len() > MOST_KERNELS_BESIDE {
            return Ok(None);
        }
        let outline = Outline { constants: Vec::new(), ..self.outline.clone() };
        let each = map_together(instances, |one| self.read(&outline, &instances::code([one])));
        let mut apart = Vec::new();
        for (instance, own) in instances.iter().zip(each) {
            let mut own = own?;
            // The source may have the instance already, and two spellings may be of one instance.
            own.kernels.retain(|new| all.kernels.iter().all(|old| old.symbol != new.symbol));
            if !can_be_copied(&own) || own.kernels.len() > 1 || !all.import(own.types) {
                return Ok(None);
            }
            apart.extend(own.kernels.iter().map(|it| (instance.clone(), it.symbol.clone())));
            all.kernels.extend(own.kernels);
            own.left_out.iter().for_each(|it| all.leave_out(&it.name, it.lacks, &it.reason));
        }
        all.tidy();
        Ok(Some((self.note_idle_templates(all), apart)))
    }

    /// What all the source's architectures agree on.
    fn read(&self, outline: &Outline, appended: &str) -> Result<Signatures> {
        let (set, source) = (self.prober.set, self.source);
        let toolkit_dirs = &set.toolkit_includes;
        let subject =
            Subject { source: &source.path, appended, outline, side: Side::Device, toolkit_dirs };
        let each = map_together(&source.variants, |variant| {
            let mut args = variant.arguments.clone();
            args.extend(["-ptx".to_owned(), format!("-arch=compute_{}", variant.arch)]);
            if !set.is_debug {
                // The source must not see a difference from its real build.
                args.extend(["-G", "-U__CUDACC_DEBUG__"].map(str::to_owned));
            }
            let task = format!("compile it with -G for compute_{}", variant.arch);
            read::read(subject, &|code| self.prober.compile(&task, &args, code, "cu"))
        });
        let per_arch = source.variants.iter().zip(each).map(|(it, read)| Ok((&*it.arch, read?)));
        Ok(merge::merge(&per_arch.collect::<Result<Vec<_>>>()?))
    }

    /// Adds the templates that have no instance to what is left out. One in a header may be meant
    /// for another source, so it counts only where there is no kernel at all.
    fn note_idle_templates(&self, mut signatures: Signatures) -> Signatures {
        let kernels = signatures.kernels.iter().map(|it| &it.name);
        let names = Vec::from_iter(
            (kernels.chain(signatures.left_out.iter().map(|it| &it.name)))
                .map(|name| name.replace("(anonymous namespace)::", "")),
        );
        let farthest = if names.is_empty() { Owner::Crate } else { Owner::Source };
        for template in self.outline.templates.iter().filter(|it| it.owner <= farthest) {
            let mut used = names.iter().filter_map(|name| demangle::template(name));
            if !used.any(|(name, _)| name == template.name) {
                let reason = "it is a template with no instance; call `instantiate` in build.rs";
                signatures.leave_out(&template.name, Form::Method, reason);
            }
        }
        signatures
    }
}

/// Whether kernels still work together when each has its own copy of this code. They would not
/// share its variables, and the address of a function belongs to one copy.
fn can_be_copied(signatures: &Signatures) -> bool {
    let has_addresses = |definition: &Definition| {
        matches!(definition, Definition::Opaque { cause: Opacity::Function | Opacity::Virtual, .. })
    };
    !signatures.has_state && !signatures.types.values().any(has_addresses)
}
