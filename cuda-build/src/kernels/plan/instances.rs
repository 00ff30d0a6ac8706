//! The instances of templates that the build script asks for, and the code that makes them.

use std::fmt::{self, Write};

use cuda_platform_core::{digest, files};

use super::paths::Paths;
use crate::Result;

/// One combination of a template's arguments. It displays as `ns::rms<float, 64>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// With its namespaces.
    pub template: String,
    pub arguments: Vec<String>,
}

/// Those of one source.
#[derive(Clone, Debug, Default)]
pub struct Instances {
    /// Those that go into the source's own image.
    pub together: Vec<Instance>,
    /// Those that get an image each, with their symbols.
    pub apart: Vec<(Instance, String)>,
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}<{}>", self.template, self.arguments.join(", "))
    }
}

/// The C++ that makes `instances`, to be put after their source.
///
/// Taking a kernel's address needs no list of its parameters, and is no error where the source has
/// the instance already. In the template's namespace its arguments mean what they do in the source.
pub fn code<'a>(instances: impl IntoIterator<Item = &'a Instance>) -> String {
    let mut code = String::new();
    for (number, instance) in instances.into_iter().enumerate() {
        let namespaces = Vec::from_iter(instance.template.split("::"));
        let namespaces = &namespaces[..namespaces.len() - 1];
        let open = String::from_iter(namespaces.iter().map(|name| format!("namespace {name} {{ ")));
        let _ = writeln!(
            code,
            "#line 1 \"instantiate\"\n\
             {open}void *cuda_platform_instance_{number} = (void *)&::{instance};{}",
            " }".repeat(namespaces.len())
        );
    }
    code
}

/// nvcc's input arguments for the source that it is given as `source`, with `code` after it.
pub fn input(paths: &Paths, source: &str, code: &str) -> Result<Vec<String>> {
    if code.is_empty() {
        return Ok(vec![source.to_owned()]);
    }
    // An `#include` needs the source's absolute path, which `assert` would put in the image. So it
    // is only for a path with an apostrophe, which nvcc 13.0 mangles in an option.
    let (option, code) = if source.contains('\'') {
        (None, format!("#include \"{}\"\n{code}", paths.absolute(source).display()))
    } else {
        (Some(format!("--pre-include=\"{source}\"")), code.to_owned())
    };
    let name = format!("cuda-platform-instances/{}.cu", &digest::of_parts([&code])[..16]);
    let file = paths.out_dir.join(name);
    files::write_if_changed(&file, code)?;
    Ok(option.into_iter().chain([paths.argument(&file)?]).collect())
}
