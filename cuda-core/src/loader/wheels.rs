//! NVIDIA's wheels in the Python environment that holds this code.

use std::path::{Path, PathBuf};

use crate::layout::{Layout, entries, shared_library_name};
use crate::platform::Platform;
use crate::{Component, Release};

/// The first major whose toolkit wheels share one folder, and have no suffix in their names.
const MERGED_FROM: u32 = 13;

/// A folder of installed Python packages, seen by a build of one release.
#[derive(Debug)]
pub struct Wheels {
    pub site: PathBuf,
    /// The toolkit's folders, then those of each add-on library.
    pub layouts: Vec<Layout>,
    release: Release,
}

impl Wheels {
    /// The environment that the extension module `file` is installed in, if it is in one.
    pub fn around(file: &Path, release: Release, platform: Platform) -> Option<Self> {
        let is_usual =
            |dir: &&Path| dir.ends_with("site-packages") || dir.ends_with("dist-packages");
        // `pip install --target` fills a folder of any name.
        let has_packages = |dir: &&Path| !installed_in(dir).is_empty();
        let dirs = || file.ancestors().skip(1);
        let site = dirs().find(is_usual).or_else(|| dirs().take(4).find(has_packages))?;

        // The wheels of two majors can write to one folder, and some sonames are the same in both.
        // Only a package's name says which is there.
        let (installed, major) = (installed_in(site), release.major);
        let has = |wheel: &str| installed.contains(&wheel.replace('-', "_"));
        let mut toolkit = Layout::empty(platform);
        if major >= MERGED_FROM {
            toolkit.add_prefix(&site.join(format!("nvidia/cu{major}")));
        } else {
            for dir in entries(&site.join("nvidia")) {
                if has(&format!("nvidia-{}-cu{major}", dir.file_name()?.display())) {
                    toolkit.add_prefix(&dir);
                }
            }
        }
        let addons = Component::all().filter_map(|component| {
            let folder = component.row().addon.as_ref()?.wheel_folder;
            has(&name(component, release)?).then(|| Layout::at(&site.join(folder), platform))
        });
        let layouts = [toolkit].into_iter().chain(addons).collect();
        Some(Self { site: site.to_owned(), layouts, release })
    }

    /// How to install those of `libraries` that the environment lacks; `None` if it has them all.
    /// Each comes with the file that the build used.
    pub fn remedy(&self, libraries: &[(Component, &str)]) -> Option<String> {
        let (mut wheels, mut extras, mut requirements) = (Vec::new(), Vec::new(), Vec::new());
        for &(component, built) in libraries {
            let (row, built) = (component.row(), Path::new(built));
            let file = built.file_name()?.to_str()?;
            let wheel = name(component, self.release)?;
            let is_here = self.layouts.iter().any(|layout| layout.library_file(file).is_some());
            if is_here || wheels.contains(&wheel) {
                continue;
            }
            match (&row.addon, shared_library_name(built)) {
                (Some(_), Some((_, major))) if !major.is_empty() => {
                    requirements.push(format!("\"{wheel}=={major}.*\""));
                }
                (Some(_), _) => requirements.push(wheel.clone()),
                (None, _) if component == Component::Runtime => extras.push("cudart"),
                (None, _) => extras.push(row.package.row().name),
            }
            wheels.push(wheel);
        }
        // A library's own version does not tell its release, and this package knows which is which.
        if !extras.is_empty() {
            requirements
                .insert(0, format!("\"cuda-toolkit[{}]=={}.*\"", extras.join(","), self.release));
        }
        let (wheels, requirements) = (crate::list(wheels), requirements.join(" "));
        (!wheels.is_empty()).then(|| {
            format!("install {wheels} in this Python environment: pip install {requirements}")
        })
    }
}

/// The wheel that has the library of `component` for `release`.
fn name(component: Component, release: Release) -> Option<String> {
    let row = component.row();
    let has_suffix = row.addon.is_some() || release.major < MERGED_FROM;
    let suffix = if has_suffix { format!("-cu{}", release.major) } else { String::new() };
    Some(format!("{}{suffix}", row.wheel?))
}

/// The names of the packages in `site`, with `_` between their words.
fn installed_in(site: &Path) -> Vec<String> {
    let name = |path: &PathBuf| {
        let (name, _) = path.file_name()?.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-')?;
        Some(name.to_ascii_lowercase())
    };
    entries(site).iter().filter_map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Component::*;

    const LIBRARIES: [(Component, &str); 4] = [
        (CublasLt, "/gone/libcublasLt.so.13"),
        (Cublas, "/gone/libcublas.so.13"),
        (Curand, "/gone/libcurand.so.10"),
        (Cudnn, "/gone/libcudnn.so.9"),
    ];

    fn remedy(
        folder: &str,
        files: &str,
        release: &str,
        libraries: &[(Component, &str)],
    ) -> Option<String> {
        let dir = tempfile::tempdir().unwrap();
        let site = dir.path().join(folder);
        for file in files.split_whitespace().map(|file| site.join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let module = site.join("ours/native.abi3.so");
        let wheels = Wheels::around(&module, release.parse().unwrap(), Platform::LinuxX86_64);
        wheels.unwrap().remedy(libraries)
    }

    #[test]
    fn another_majors_library_of_the_same_name_does_not_count() {
        let for_12 = "nvidia/curand/lib/libcurand.so.10 nvidia_curand_cu12-10.3.dist-info/RECORD \
                      nvidia/cudnn/lib/libcudnn.so.9 nvidia_cudnn_cu12-9.1.dist-info/RECORD";
        assert_eq!(remedy("site-packages", for_12, "12.4", &LIBRARIES[2..]), None);
        assert_eq!(
            remedy("site-packages", for_12, "13.0", &LIBRARIES).unwrap(),
            "install nvidia-cublas, nvidia-curand, nvidia-cudnn-cu13 in this Python environment: pip \
             install \"cuda-toolkit[cublas,curand]==13.0.*\" \"nvidia-cudnn-cu13==9.*\""
        );
        let older = remedy("site-packages", for_12, "11.8", &LIBRARIES[2..3]).unwrap();
        assert!(older.starts_with("install nvidia-curand-cu11 in"), "{older}");
    }

    #[test]
    fn a_target_folder_of_any_name_is_an_environment() {
        let files = "nvidia/cu13/lib/libcurand.so.10 ours-1.0.dist-info/RECORD";
        assert_eq!(remedy("vendor", files, "13.0", &LIBRARIES[2..3]), None);
    }
}
