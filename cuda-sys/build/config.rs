//! Writes the selection as the expression that `CONFIG` is defined by.
//!
//! All text goes through `{:?}`, so no path or setting can add code.

use std::path::Path;

use cuda_platform_build::Result;
use cuda_platform_build::internal::path_text;
use cuda_platform_core::{Capability, Code, Component, Linkage, Release, Tool};
use cuda_platform_select::Selection;

pub fn source(selection: &Selection) -> Result<String> {
    let settings = selection.settings.iter();
    let settings =
        settings.map(|s| format!("Setting::new({:?}, {:?}, {:?})", s.name, s.value, s.source));
    let gpus = selection.gpus.iter().map(|gpu| {
        let name = format!("::std::borrow::Cow::Borrowed({:?})", gpu.name);
        format!("Gpu::new({name}, {})", capability(gpu.capability))
    });
    let mut fields = vec![
        ("tag", format!("{:?}", selection.tag())),
        ("origin", format!("Origin::{:?}", selection.origin())),
        ("why_none", format!("{:?}", selection.why_none)),
        ("archs", slice(selection.targets.iter().map(|target| code(target.code)))),
        ("driver", option(selection.driver.map(release))),
        ("gpus", slice(gpus)),
        ("cudart", option(selection.cudart.map(|linkage| format!("Linkage::{linkage:?}")))),
        ("settings", slice(settings)),
    ];
    if let Some(toolkit) = &selection.toolkit {
        let version = toolkit.version();
        let version = format!(
            "Version {{ release: {}, patch: {:?} }}",
            release(version.release),
            version.patch
        );
        let is_opened = |component: &Component| {
            let is_linked =
                *component == Component::Runtime && selection.cudart == Some(Linkage::Static);
            selection.requested.contains(component) && !is_linked
        };
        let libraries = Component::all().filter(is_opened).filter_map(|component| {
            let path = quoted(toolkit.library(component)?);
            Some(path.map(|path| format!("(Component::{component:?}, {path})")))
        });
        let tools = Tool::ALL.into_iter().filter_map(|tool| {
            Some(quoted(&toolkit.tool(tool).ok()?).map(|path| format!("(Tool::{tool:?}, {path})")))
        });
        let include_dirs = toolkit.include_dirs().iter().map(|dir| quoted(dir));
        fields.extend([
            ("version", option(Some(version))),
            ("root", option(Some(quoted(toolkit.root())?))),
            ("components", slice(toolkit.components().iter().map(|c| format!("Component::{c:?}")))),
            ("libraries", slice(libraries.collect::<Result<Vec<_>>>()?)),
            ("include_dirs", slice(include_dirs.collect::<Result<Vec<_>>>()?)),
            ("tools", slice(tools.collect::<Result<Vec<_>>>()?)),
        ]);
    }
    let assignments: String =
        fields.iter().map(|(name, value)| format!("    config.{name} = {value};\n")).collect();
    Ok(format!(
        "{{\n    \
         use cuda_platform_core::*;\n    \
         let mut config = Config::NONE;\n\
         {assignments}    config\n\
         }}\n"
    ))
}

fn quoted(path: &Path) -> Result<String> {
    Ok(format!("{:?}", path_text(path)?))
}

/// Rust does not promote the results of calls to `'static`, except in a `const` block.
fn slice(items: impl IntoIterator<Item = String>) -> String {
    format!("const {{ &[{}] }}", cuda_platform_core::list(items))
}

fn option(value: Option<String>) -> String {
    value.map_or("None".to_owned(), |value| format!("Some({value})"))
}

fn release(Release { major, minor }: Release) -> String {
    format!("Release::new({major}, {minor})")
}

fn capability(Capability { major, minor }: Capability) -> String {
    format!("Capability::new({major}, {minor})")
}

fn code(code: Code) -> String {
    let arch = code.arch();
    let kind = if code.is_cubin() { "Cubin" } else { "Ptx" };
    let suffix = option(arch.suffix.map(|suffix| format!("Suffix::{suffix:?}")));
    format!(
        "Code::{kind}(Arch {{ capability: {}, suffix: {suffix} }})",
        capability(arch.capability)
    )
}
