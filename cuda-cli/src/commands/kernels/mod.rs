//! `kernels`: each kernel of a build, with its signature and what it costs.

mod images;
mod save;
pub mod sets;
mod usage;

use std::collections::BTreeMap;
use std::path::PathBuf;

use cuda_platform_build::internal::KernelSet;
use cuda_platform_build::internal::prebuilt::Purpose;
use cuda_platform_build::internal::typed::{Signatures, demangle, method_names, read_set};
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::list;
use cuda_platform_nvcc::Engine;
use serde::Serialize;

use self::usage::Usage;
use crate::project::{build, cargo};
use crate::terminal::ui;

/// It goes up when a field is removed or changes its meaning.
const JSON_FORMAT: u32 = 1;

#[derive(Debug, clap::Args)]
pub struct KernelsArgs {
    /// Print JSON
    #[arg(long, group = "mode")]
    json: bool,
    /// Write the signature files and the images that the build scripts name
    #[arg(long, group = "mode")]
    save: bool,
    /// Fail if a signature file or a saved image is out of date
    #[arg(long, group = "mode")]
    check: bool,
    #[command(flatten)]
    cargo: cargo::CargoOptions,
}

#[derive(Serialize)]
struct Source {
    name: String,
    path: PathBuf,
    #[serde(skip)]
    shown: PathBuf,
    archs: Vec<String>,
    compile_seconds: f64,
    kernels: Vec<Kernel>,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    symbol: String,
    signature: String,
    /// These two are `None` for a kernel that Rust cannot launch.
    method: Option<String>,
    parameters: Option<Vec<Parameter>>,
    archs: Vec<Usage>,
}

#[derive(Serialize)]
struct Parameter {
    name: String,
    #[serde(rename = "type")]
    ty: String,
}

pub fn run(args: &KernelsArgs) -> Result<()> {
    let purpose = match args {
        KernelsArgs { save: true, .. } => Purpose::Save,
        KernelsArgs { check: true, .. } => Purpose::Check,
        _ => Purpose::List,
    };
    let (found, to_save) = sets::find_for(&args.cargo, purpose)?;
    let settings = build::settings()?;
    let engine = Engine::new(cuda_platform_nvcc::EngineOptions {
        home: settings.home.clone(),
        cache_limit: settings.cache_limit,
        ..Default::default()
    });
    if purpose != Purpose::List {
        let names_file = |it: &sets::Found| it.is_local && it.set.signature_file.is_some();
        if to_save.is_empty() && !found.iter().any(names_file) {
            let message = "no build script names a signature file or a folder for images";
            return Err(Error::new(ErrorKind::Input, message).hint(
                "call `.signatures(\"kernels/signatures.json\")` or `.prebuilt(\"prebuilt\")` in \
                 build.rs",
            ));
        }
        images::run(to_save, purpose)?;
        return save::run(&engine, &found, purpose);
    }
    let mut all = Vec::new();
    for found in &found {
        all.extend(sources(&engine, &found.set)?);
    }
    if args.json {
        return ui::json(&serde_json::json!({ "format": JSON_FORMAT, "sources": all }));
    }
    ui::print(Vec::from_iter(all.iter().map(text)).join("\n"))
}

fn sources(engine: &Engine, set: &KernelSet) -> Result<Vec<Source>> {
    // What a library has recorded are its launchers, and this lists its kernels.
    let described = match save::recorded(set).filter(|_| !set.is_library) {
        Some(recorded) => recorded.into_iter().map(Ok).collect(),
        None => read_set(engine, &set.invocation()?, set),
    };
    let mut sources = Vec::new();
    for ((source, signatures), usage) in
        set.sources.iter().zip(described).zip(usage::measure(engine, set)?)
    {
        let signatures = signatures.unwrap_or_else(|error| {
            ui::warning(format_args!("{} has no signatures: {error}", source.shown.display()));
            Signatures::default()
        });
        sources.extend(source.is_cuda.then(|| Source {
            name: source.name.clone(),
            path: source.path.clone(),
            shown: source.shown.clone(),
            archs: source.variants.iter().flat_map(|variant| variant.codes.clone()).collect(),
            compile_seconds: source.compile_seconds,
            kernels: kernels(&signatures, usage),
        }));
    }
    Ok(sources)
}

/// The kernels that ptxas assembled, by name.
fn kernels(signatures: &Signatures, usage: Vec<Usage>) -> Vec<Kernel> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for usage in usage {
        by_name
            .entry((demangle::name(&usage.symbol), usage.symbol.clone()))
            .or_default()
            .push(usage);
    }
    let methods = method_names(signatures);
    let kernel = |((name, symbol), archs): ((String, String), _)| {
        let typed = signatures.kernels.iter().zip(&methods).find(|(it, _)| it.symbol == symbol);
        let parameters: Option<Vec<_>> = typed.map(|(kernel, _)| {
            let parameters = kernel.parameters.iter();
            parameters
                .map(|it| Parameter { name: it.name.clone(), ty: it.ty.to_string() })
                .collect()
        });
        let spell = |Parameter { name, ty }: &Parameter| {
            format!("{}: {ty}", if name.is_empty() { "_" } else { name })
        };
        let signature = match &parameters {
            Some(parameters) => format!("{name}({})", list(parameters.iter().map(spell))),
            None => name.clone() + &demangle::parameters(&symbol).unwrap_or("(?)".to_owned()),
        };
        let method = typed.map(|(_, method)| method.clone());
        Kernel { name, symbol, signature, method, parameters, archs }
    };
    by_name.into_iter().map(kernel).collect()
}

fn text(source: &Source) -> String {
    let path = console::style(source.shown.display()).bold();
    if source.archs.is_empty() {
        return format!("{path}: not built, since its limits leave no architecture\n");
    }
    let (archs, seconds) = (list(&source.archs), source.compile_seconds);
    let mut text = format!("{path}: {archs}; compiled in {seconds:.1} s\n");
    for kernel in &source.kernels {
        let row = |usage: &Usage| {
            [
                usage.arch.clone(),
                ui::count(usage.registers as usize, "register"),
                match (usage.spill_stores, usage.spill_loads) {
                    (0, 0) => "no spills".to_owned(),
                    (stores, loads) => format!("spills {stores} B, reloads {loads} B"),
                },
                format!("{} B stack", usage.stack),
                format!("{} B shared", usage.shared_memory),
                usage
                    .ptxas_seconds
                    .map_or(String::new(), |it| format!("{:.0} ms in ptxas", it * 1e3)),
            ]
        };
        text += &format!("  {}\n", kernel.signature);
        let rows = ui::columns(&Vec::from_iter(kernel.archs.iter().map(row)));
        text.extend(rows.iter().map(|row| format!("    {row}\n")));
    }
    text
}
