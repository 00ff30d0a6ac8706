//! The selection as one line of `links` metadata.

use std::path::PathBuf;

use cuda_platform_core::layout::Layout;
use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Arch, Capability, Gpu, Linkage, Origin};

use crate::cargo::directive::path_text;
use crate::host_compiler::{Family, HostCompiler};
use crate::inputs::settings::Shown;
use crate::record::{Reader, Writer};
use crate::select::Selection;
use crate::{Error, ErrorKind, Result, Toolkit};

const FORMAT: &str = "selection-1";

pub const METADATA_KEY: &str = "selection";

/// Where cargo puts that metadata for the dependents of `cuda-platform` and `cuda-platform-sys`.
pub const LINKS_VARIABLES: [&str; 2] =
    ["DEP_CUDA_PLATFORM_SELECTION", "DEP_CUDA_PLATFORM_SYS_SELECTION"];

fn texts<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<&'a str>> {
    paths.into_iter().map(|path| path_text(path)).collect()
}

fn capabilities(record: &Reader<'_>, key: &str) -> Option<Vec<Capability>> {
    Some(record.list::<Arch>(key)?.iter().map(|arch| arch.capability).collect())
}

impl Selection {
    pub fn encode(&self) -> Result<String> {
        let mut record = Writer::new(FORMAT);
        record
            .put("why_none", [&self.why_none])
            .put("requested", &self.requested)
            .put("targets", &self.targets)
            .put("target_gpus", &self.target_gpus)
            .put("target_driver", self.target_driver)
            .put("lenient", [self.lenient])
            .put("driver", self.driver)
            .put("driver_path", texts(&self.driver_path)?)
            .put("cudart", self.cudart)
            .put("home", texts(&self.home)?)
            .put("launcher", texts(&self.launcher)?)
            .put("cache_limit", [self.cache_limit])
            .put("log", [self.log])
            .put("notes", &self.notes)
            .put("watched", texts(&self.watched)?);
        for gpu in &self.gpus {
            record.put("gpu", [gpu.name.to_string(), gpu.capability.to_string()]);
        }
        for Shown { name, value, source } in &self.settings {
            record.put("setting", [name, value, source]);
        }
        if let Some(toolkit) = &self.toolkit {
            encode_toolkit(toolkit, &mut record)?;
        }
        if let Some(compiler) = &self.host_compiler {
            record
                .put("cxx", [path_text(&compiler.path)?])
                .put("cxx_family", [compiler.family])
                .put("cxx_version", [compiler.version])
                .put("cxx_glibc", compiler.glibc)
                .put("cxx_identity", [&compiler.identity]);
            for (name, value) in &compiler.env {
                record.put("cxx_env", [name, value]);
            }
        }
        Ok(record.finish())
    }

    pub fn decode(text: &str) -> Result<Self> {
        Reader::new(FORMAT, text).and_then(|record| decode(&record)).ok_or_else(|| {
            Error::new(
                ErrorKind::Input,
                "the selection that cuda-platform forwarded cannot be read",
            )
            .hint("use the same version of cuda-platform and cuda-platform-build")
        })
    }
}

fn decode(record: &Reader<'_>) -> Option<Selection> {
    let present = |key| record.all(key).next().is_some();
    let gpu = |(name, arch): (String, Arch)| Gpu::new(name.into(), arch.capability);
    let setting = |fields: &[String]| {
        let [name, value, source] = <[String; 3]>::try_from(fields.to_vec()).ok()?;
        Some(Shown { name, value, source })
    };
    Some(Selection {
        toolkit: if present("root") { Some(decode_toolkit(record)?) } else { None },
        why_none: record.one("why_none")?,
        requested: record.list("requested")?,
        targets: record.list("targets")?,
        target_gpus: capabilities(record, "target_gpus")?,
        target_driver: record.optional("target_driver")?,
        lenient: record.one("lenient")?,
        driver: record.optional("driver")?,
        driver_path: record.optional("driver_path")?,
        gpus: record.pairs("gpu")?.into_iter().map(gpu).collect(),
        host_compiler: if present("cxx") { Some(decode_compiler(record)?) } else { None },
        cudart: record.choice("cudart", [Linkage::Static, Linkage::Shared]),
        home: record.optional("home")?,
        launcher: record.optional("launcher")?,
        cache_limit: record.one("cache_limit")?,
        log: record.one("log")?,
        settings: record.all("setting").map(setting).collect::<Option<_>>()?,
        notes: record.list("notes")?,
        watched: record.list("watched")?,
    })
}

fn encode_toolkit(toolkit: &Toolkit, record: &mut Writer) -> Result<()> {
    record
        .put("root", [path_text(&toolkit.root)?])
        .put("version", [toolkit.version])
        .put("origin", [toolkit.origin])
        .put("host", [toolkit.host])
        .put("platform", [toolkit.layout.platform])
        .put("bin", texts(&toolkit.layout.bin)?)
        .put("include", texts(&toolkit.layout.include)?)
        .put("lib", texts(&toolkit.layout.lib)?)
        .put("nvvm", texts(&toolkit.layout.nvvm)?)
        .put("components", &toolkit.components)
        .put("capabilities", &toolkit.capabilities)
        .put("identity", [&toolkit.identity]);
    for (component, path) in &toolkit.libraries {
        record.put("library", [component.row().name, path_text(path)?]);
    }
    for (component, version) in &toolkit.standalone_versions {
        record.put("standalone", [component.to_string(), version.to_string()]);
    }
    Ok(())
}

fn decode_toolkit(record: &Reader<'_>) -> Option<Toolkit> {
    Some(Toolkit {
        version: record.one("version")?,
        origin: record.choice("origin", [Origin::Local, Origin::Managed])?,
        root: record.one("root")?,
        layout: Layout {
            platform: record.choice("platform", Platform::ALL)?,
            bin: record.list("bin")?,
            include: record.list("include")?,
            lib: record.list("lib")?,
            nvvm: record.list("nvvm")?,
        },
        host: record.choice("host", Platform::ALL)?,
        components: record.list("components")?,
        libraries: record.pairs("library")?,
        standalone_versions: record.pairs("standalone")?,
        capabilities: capabilities(record, "capabilities")?,
        identity: record.one("identity")?,
    })
}

fn decode_compiler(record: &Reader<'_>) -> Option<HostCompiler> {
    Some(HostCompiler {
        path: record.one("cxx")?,
        family: record.choice("cxx_family", [Family::Gcc, Family::Clang, Family::Msvc])?,
        version: record.one("cxx_version")?,
        glibc: record.optional("cxx_glibc")?,
        env: record.pairs("cxx_env")?,
        identity: record.one("cxx_identity")?,
    })
}
