//! Finding the licence of a toolkit's library.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Component, Result, Toolkit};
use cuda_platform_core::files;
use cuda_platform_core::layout::entries;
use cuda_platform_select::{Catalog, Channel, Part, Request};

/// A licence's file, and the name of the package that it came with.
type Licence = (OsString, PathBuf);

pub struct Licences<'a> {
    toolkit: &'a Toolkit,
    request: &'a Request<'a>,
    catalog: Catalog,
}

impl<'a> Licences<'a> {
    pub fn new(toolkit: &'a Toolkit, request: &'a Request<'a>) -> Result<Self> {
        let catalog = Catalog::load(&[request.platform], request.settings.catalog.as_deref())?;
        Ok(Self { toolkit, request, catalog })
    }

    /// The licences in the first of these places that has any:
    ///
    /// 1. a managed toolkit's `licenses/<package>`;
    /// 2. the `dist-info` of the wheel that has the library;
    /// 3. the cache of the conda package that has it;
    /// 4. the folders from the library's up to the toolkit's, as NVIDIA's installers have it;
    /// 5. the system's folders for the licences of its packages.
    pub fn of(&self, component: Component) -> Vec<Licence> {
        let Some(library) = self.toolkit.library(component) else { return Vec::new() };
        let places: [&dyn Fn() -> Vec<Licence>; 5] = [
            &|| self.managed(component),
            &|| of_wheel(library),
            &|| of_conda(self.toolkit.root(), library),
            &|| self.of_installer(library),
            &|| self.of_system(component),
        ];
        places.iter().map(|place| place()).find(|found| !found.is_empty()).unwrap_or_default()
    }

    fn managed(&self, component: Component) -> Vec<Licence> {
        let rows = Channel::ALL
            .into_iter()
            .flat_map(|channel| self.catalog.rows(channel, self.request.platform));
        let rows = rows.filter(|(part, _)| {
            matches!(part, Part::Toolkit(_, of) | Part::Addon(_, of, _) if *of == component)
        });
        let mut names: Vec<&str> = rows.map(|(_, package)| package.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let in_prefix = |prefix: &Path| {
            Vec::from_iter(names.iter().map(|name| prefix.join("licenses").join(name)))
        };
        let dirs = self.toolkit.prefixes().flat_map(in_prefix);
        dirs.flat_map(|dir| named_after(&dir, entries(&dir))).collect()
    }

    fn of_installer(&self, library: &Path) -> Vec<Licence> {
        let root = self.toolkit.root();
        // An add-on library has its licence above its own `lib`.
        let levels = library.strip_prefix(root).map_or(2, |inside| inside.iter().count());
        let mut dirs = library.ancestors().skip(1).take(levels);
        dirs.find_map(|dir| {
            Some(named_after(dir, licences_among(entries(dir)))).filter(|found| !found.is_empty())
        })
        .unwrap_or_default()
    }

    /// NVIDIA's packages have names such as `libcublas-13-0`, `cuda-nvrtc-13-0` and
    /// `libcudnn9-cuda-13`.
    fn of_system(&self, component: Component) -> Vec<Licence> {
        let Some(library) = &component.row().library else { return Vec::new() };
        let starts =
            ["lib", "cuda-"].map(|start| format!("{start}{}", library.stem.to_lowercase()));
        let is_its = |dir: &PathBuf| {
            let name = dir.file_name().unwrap_or_default().to_string_lossy();
            starts.iter().any(|start| name.starts_with(start)) && !name.contains("-dev")
        };
        let system = self.request.env.system();
        let dirs = ["/usr/share/doc", "/usr/share/licenses"]
            .into_iter()
            .flat_map(|dir| entries(&system.path(dir)));
        dirs.filter(is_its)
            .flat_map(|dir| named_after(&dir, licences_among(entries(&dir))))
            .collect()
    }
}

fn of_wheel(library: &Path) -> Vec<Licence> {
    // The library is at most as deep as `nvidia/cu13/bin/x86_64`.
    let sites = library.ancestors().skip(2).take(4);
    let infos =
        sites.flat_map(entries).filter(|dir| dir.extension().is_some_and(|end| end == "dist-info"));
    let owners = infos.filter(|info| lists(&info.join("RECORD"), library, ','));
    owners
        .flat_map(|info| named_after(&info.with_extension(""), licences_among(under(&info))))
        .collect()
}

fn of_conda(prefix: &Path, library: &Path) -> Vec<Licence> {
    let unpacked = |record: PathBuf| {
        let json: serde_json::Value = serde_json::from_slice(&fs::read(record).ok()?).ok()?;
        Some(PathBuf::from(json["extracted_package_dir"].as_str()?))
    };
    let records = entries(&prefix.join("conda-meta"))
        .into_iter()
        .filter(|record| lists(record, library, '"'));
    records
        .filter_map(unpacked)
        .flat_map(|dir| named_after(&dir, under(&dir.join("info/licenses"))))
        .collect()
}

/// Whether the file list at `record` has a path with the name of `library`, followed by `end`.
fn lists(record: &Path, library: &Path, end: char) -> bool {
    let name = format!("/{}{end}", library.file_name().unwrap_or_default().display());
    fs::read_to_string(record).is_ok_and(|text| text.contains(&name))
}

fn under(dir: &Path) -> Vec<PathBuf> {
    files::walk(dir).unwrap_or_default().iter().map(|file| dir.join(file)).collect()
}

fn licences_among(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        ["eula", "license", "copyright"].iter().any(|start| name.starts_with(start))
            && file.is_file()
    });
    files
}

fn named_after(package: &Path, files: Vec<PathBuf>) -> Vec<Licence> {
    files
        .into_iter()
        .map(|file| (package.file_name().unwrap_or_default().to_owned(), file))
        .collect()
}
