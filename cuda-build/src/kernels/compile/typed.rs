//! Images together with what the feature `typed` adds: instances and signatures.

use super::images::{self, CompiledImage};
use super::nvcc::Nvcc;
use super::probe::{Prober, both, map_together};
use super::record::KernelSet;
use super::runner::Runner;
use super::signatures::{self, Reader};
use crate::Result;
use crate::kernels::plan::format::Format;
use crate::kernels::plan::instances::{self, Instances};
use crate::kernels::plan::set::Planned;
use crate::kernels::plan::templates;
use crate::kernels::typed::model::Signatures;
use crate::kernels::typed::symbols::Symbols;

/// The signatures of each source, or the compiler's error about that source. There are none for a
/// set that is not typed.
pub type Read = Vec<Result<Signatures>>;

/// Makes the images of `plan`, and adds the instances of each source to it and to `record`.
pub fn compile(
    runner: &Runner<'_>,
    nvcc: &Nvcc<'_>,
    plan: &mut [Planned],
    record: &mut KernelSet,
    format: Format,
) -> Result<(Vec<CompiledImage>, Read)> {
    let description = runner.set.description;
    let prober = Prober::new(runner.engine, &nvcc.common, record);
    let (made, mut read) = if !description.instantiations.is_empty() {
        // What is read decides how the instances are compiled.
        let read = add_instances(runner, nvcc, &prober, plan, format)?;
        (images::compile(runner, nvcc, plan, format), read)
    } else if description.typed {
        both(|| images::compile(runner, nvcc, plan, format), || signatures::read_each(&prober))
    } else {
        (images::compile(runner, nvcc, plan, format), Vec::new())
    };
    runner.count_compiles(prober.compiled());
    let made = made?;
    check_symbols(runner, nvcc, plan, format, &made, &mut read)?;
    for (source, Planned { instances: Instances { together, apart }, .. }) in
        record.sources.iter_mut().zip(&*plan)
    {
        source.instances = instances::code(together.iter().chain(apart.iter().map(|it| &it.0)));
    }
    Ok((made, read))
}

/// Gives each source in `plan` its instances, and reads its signatures if the set is typed.
fn add_instances(
    runner: &Runner<'_>,
    nvcc: &Nvcc<'_>,
    prober: &Prober<'_>,
    plan: &mut [Planned],
    format: Format,
) -> Result<Read> {
    let (set, sources) = (runner.set, &prober.set.sources);
    plan.iter().try_for_each(|planned| set.paths.check_source_name(&planned.source.path))?;
    let outlines = map_together(sources, |source| prober.outline(source));
    let outlines = outlines.into_iter().collect::<Result<Vec<_>>>().or_else(|error| {
        // The real compile says better what is wrong with a source.
        images::compile(runner, nvcc, plan, format).and(Err(error))
    })?;
    for (planned, all) in plan.iter_mut().zip(templates::instances(set.description, &outlines)?) {
        planned.instances.together = all;
    }
    if !set.description.typed {
        return Ok(Vec::new());
    }
    // Only a typed module knows which image has a kernel, and a device link makes a single image.
    let may_part = format == Format::Fatbin && !set.flags.is_relocatable();
    let tasks = Vec::from_iter(plan.iter().zip(sources).zip(&outlines));
    let results = map_together(&tasks, |((planned, source), outline)| {
        let (reader, all) = (Reader { prober, source, outline }, &planned.instances.together);
        let tries = may_part && !all.is_empty() && !planned.targets.is_empty();
        match tries.then(|| reader.apart(all)).transpose()?.flatten() {
            Some((signatures, apart)) => Ok((signatures, Some(apart))),
            None => Ok((reader.whole(&instances::code(all))?, None)),
        }
    });
    let read = plan.iter_mut().zip(results).map(|(planned, result): (_, Result<_>)| {
        let (signatures, apart) = result?;
        if let Some(apart) = apart {
            planned.instances = Instances { together: Vec::new(), apart };
        }
        Ok(signatures)
    });
    Ok(read.collect())
}

/// Takes away the methods whose symbols are not in the images that were `made`.
fn check_symbols(
    runner: &Runner<'_>,
    nvcc: &Nvcc<'_>,
    plan: &[Planned],
    format: Format,
    made: &[CompiledImage],
    read: &mut Read,
) -> Result<()> {
    let mut uncompressed = None;
    for (index, (planned, signatures)) in plan.iter().zip(read).enumerate() {
        let Some(signatures) = signatures.as_mut().ok().filter(|_| !planned.targets.is_empty())
        else {
            continue;
        };
        let mut symbols = symbols_of(made, index);
        if symbols.is_partial && signatures.symbols().any(|it| !symbols.names.contains(it)) {
            // The build graph has no decompressor. With the cache, this only packs the code again.
            if uncompressed.is_none() {
                let nvcc = Nvcc::new(runner.set, nvcc.toolkit)?.without_compression();
                let runner = Runner::new(runner.set, runner.engine);
                uncompressed = Some(images::compile(&runner, &nvcc, plan, format)?);
            }
            symbols = symbols_of(uncompressed.as_deref().unwrap_or_default(), index);
        }
        if symbols.is_partial && signatures.symbols().any(|it| !symbols.names.contains(it)) {
            runner.set.warn(format!(
                "the methods of {} are not checked against its image, which cannot be read\n\
                 hint: take any compression flag out of NVCC_APPEND_FLAGS",
                planned.source.shown.display()
            ));
        } else {
            signatures.keep_defined(|symbol| symbols.names.contains(symbol));
        }
    }
    Ok(())
}

/// What the methods of the source at `index` can find. Each looks in one image only.
fn symbols_of(images: &[CompiledImage], index: usize) -> Symbols {
    let mut all = Symbols::default();
    for image in images.iter().filter(|image| image.index == index) {
        let mut own = Symbols::default();
        own.add(&image.bytes);
        own.names.retain(|name| image.instance.as_ref().is_none_or(|only| only == name));
        all.names.extend(own.names);
        all.is_partial |= own.is_partial;
    }
    all
}
