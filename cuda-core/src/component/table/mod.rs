//! What is known about each component: one row of data apiece.

mod rows;

use crate::{Component, Release};

pub use rows::ROWS;

/// One component.
#[derive(Debug)]
pub struct Row {
    pub component: Component,
    /// Its feature, its module in `sys` and its value in `cfg(cuda_has)`.
    pub name: &'static str,
    /// The headers to bind. The first shows that the component is installed.
    pub headers: &'static [&'static str],
    /// How the names of all its headers start, separated by spaces, for the hint when one is
    /// missing. Empty where every toolkit has them.
    pub header_names: &'static str,
    /// Its shared library, unless it has none or the driver supplies it.
    pub library: Option<Library>,
    /// How its headers become a module, unless it has no headers.
    pub api: Option<Api>,
    /// What must be installed with it and loaded before it.
    pub needs: &'static [Component],
    /// Libraries that it opens by name, which are loaded before it if the program has them. Each
    /// comes with the release, if any, from which NVIDIA's packages require it.
    pub opens: &'static [(Component, Option<Release>)],
    /// The first CUDA major that has it.
    pub since: u32,
    /// The component whose catalog rows hold its files.
    pub package: Component,
    /// Set for a library that is released apart from the toolkit.
    pub addon: Option<Addon>,
    /// Whether it can be installed by itself, beside a toolkit that lacks it. Only another such
    /// component may need it.
    pub is_separable: bool,
    /// The name of NVIDIA's wheel that has its library, without the CUDA major.
    pub wheel: Option<&'static str>,
}

impl Row {
    /// Whether its files are for the machine that builds, and not for the target.
    pub fn is_program(&self) -> bool {
        self.headers.is_empty() && self.component != Component::CublasStatic
    }
}

/// A shared library and its static form.
#[derive(Debug)]
pub struct Library {
    /// `cublas` in `libcublas.so.12` and `cublas64_12.dll`.
    pub stem: &'static str,
    /// What may follow `.so.` in CUDA 10, 11, 12 and 13. Where it is empty, the folder is searched.
    pub sonames: [&'static [&'static str]; 4],
    /// The start of the names of libraries that it opens by name, which are loaded ahead of it.
    pub sublibraries: Option<&'static str>,
    /// How the names start of those that others depend on, in order. They are loaded first, or the
    /// system's loader would look for them and might find another version's.
    pub foundations: &'static [&'static str],
    /// The stems of further libraries that need this one and hold most of its functions.
    pub parts: &'static [&'static str],
    /// Its archives in link order. Each entry lists the names that one archive has had; only the
    /// first entry exists in every release.
    pub archives: &'static [&'static [&'static str]],
}

/// A component's share of the bindings.
#[derive(Debug)]
pub struct Api {
    /// How the names of its functions start. A function belongs to the longest prefix that it has.
    /// `None` if it has no functions of its own.
    pub prefix: Option<&'static str>,
    /// How the names start of other components' functions that its headers declare. Its module
    /// shows them too.
    pub borrows: &'static [&'static str],
    /// How the names of its own headers, or of their folders, start. Its module shows what they
    /// declare.
    pub files: &'static [&'static str],
    /// `None` where there is no library to be missing.
    pub status: Option<Status>,
}

/// The type that a library's functions return, and the names of the values that stand for its
/// absence. The numbers differ between releases.
#[derive(Debug)]
pub struct Status {
    pub ty: &'static str,
    pub no_library: &'static str,
    pub no_symbol: &'static str,
    /// Set where functions return `ty` in a struct: the names of the struct and of the field.
    pub within: Option<(&'static str, &'static str)>,
}

/// How to find an add-on library and learn its version.
#[derive(Debug)]
pub struct Addon {
    /// The header that defines `<macros>_MAJOR`, `<macros>_MINOR` and the patch level.
    pub version_header: &'static str,
    pub macros: &'static str,
    /// Other tools' variables that name its folder.
    pub variables: &'static [&'static str],
    /// Its folder in `site-packages`.
    pub wheel_folder: &'static str,
    /// The oldest GPU that it has code for, as `75`, from each of its versions on, oldest first.
    /// These were read from the fatbins in NVIDIA's files.
    pub floors: &'static [(Release, u32)],
}
