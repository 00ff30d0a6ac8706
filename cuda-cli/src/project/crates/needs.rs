//! What the rows come to for the packages of one graph.

use std::collections::{BTreeMap, BTreeSet};

use cuda_platform_build::Component;
use cuda_platform_select::{Channel, CrateLimit, Env, Pin};
use semver::Version;

use super::external::External;
use super::row::Need;
use super::table::Table;
use crate::project::cargo::{Graph, Package};

/// What one crate needs, with its version and features.
#[derive(Clone, Debug, Default)]
pub struct CrateNeeds {
    pub name: String,
    /// The crate's name and version.
    pub package: String,
    pub needs: BTreeSet<Need>,
    pub limits: Vec<CrateLimit>,
    pub addons: Vec<(Component, Pin)>,
    /// Each list of channels, of which it needs one.
    pub channels: Vec<Vec<Channel>>,
    external: BTreeMap<String, External>,
    /// Values may have placeholders, such as `{root}`.
    pub env: BTreeMap<String, String>,
    /// The names of the packages that compile for one architecture because of it.
    pub single_arch: BTreeSet<String>,
    pub root_variables: BTreeSet<String>,
    pub notes: Vec<String>,
    /// The last version that its row was checked against, if it is a later one.
    newer_than: Option<Version>,
}

impl CrateNeeds {
    /// One entry for each package of `graph` that needs something.
    pub fn all(graph: &Graph, table: &Table) -> Vec<Self> {
        graph.packages().filter_map(|package| Self::of(package, table)).collect()
    }

    pub(super) fn of(package: &Package, table: &Table) -> Option<Self> {
        let mut all =
            Self { name: package.name.clone(), package: package.to_string(), ..Self::default() };
        for row in table.row(&package.name)?.applying_to(package) {
            all.needs.extend(&row.needs);
            let for_gpus = row.cuda_for.iter().map(|(gpu, versions)| (Some(*gpu), versions));
            for (gpu, versions) in row.cuda.iter().map(|it| (None, it)).chain(for_gpus) {
                let (package, versions) = (package.to_string(), versions.clone());
                all.limits.push(CrateLimit { package, versions, gpu });
            }
            all.newer_than =
                all.newer_than.or(row.checked.clone().filter(|it| *it < package.version));
            all.addons.extend(row.addons.clone());
            all.channels.extend(Some(row.channels.clone()).filter(|it| !it.is_empty()));
            all.external.extend(row.external.clone());
            all.env.extend(row.env.clone());
            if row.single_arch {
                all.single_arch.extend(package.dependents.iter().chain([&package.name]).cloned());
            }
            all.root_variables.extend(row.root_variables.clone());
            all.notes.extend(row.note.clone());
        }
        let is_empty = all.summary().is_empty()
            && all.notes.is_empty()
            && all.external.is_empty()
            && all.channels.is_empty();
        (!is_empty).then_some(all)
    }

    /// What it needs that we cannot supply and that is not here, each with how to get it.
    pub fn lacking(&self, env: &Env) -> impl Iterator<Item = (String, &str)> {
        let absent = self.external.iter().filter(|(_, external)| !external.is_present(env));
        absent.map(|(name, it)| {
            (format!("{} needs {name}, which was not found", self.package), &*it.how)
        })
    }

    /// Says so if its limits are an older version's.
    pub fn unchecked(&self) -> Option<String> {
        let (Self { package, name, .. }, checked) = (self, self.newer_than.as_ref()?);
        Some(format!(
            "{package} is newer than {checked}, the last that its row was checked against; if its \
             limits have changed, give them under `[crates.{name}]` in cuda-platform.toml"
        ))
    }

    /// Whether it needs more than libclang, which says nothing of CUDA.
    pub fn uses_cuda(&self) -> bool {
        self.summary().len() > usize::from(self.needs.contains(&Need::Libclang))
    }

    /// Each thing that it needs, in a few words.
    pub fn summary(&self) -> Vec<String> {
        let needs = self.needs.iter().map(ToString::to_string);
        let limits = self.limits.iter().map(CrateLimit::condition);
        let addons = self.addons.iter().map(|(name, versions)| format!("{name} {versions}"));
        let limits = limits.chain(addons);
        let single_arch = (!self.single_arch.is_empty()).then(|| "one architecture".to_owned());
        needs
            .chain(limits)
            .chain(self.env.keys().chain(&self.root_variables).cloned())
            .chain(single_arch)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::cargo::Metadata;
    use crate::project::crates::Os;

    fn built_in(os: Os) -> Table {
        Table::load(None, &Graph::default(), &Metadata::default(), os).unwrap()
    }

    #[test]
    fn a_row_may_differ_by_system() {
        let graph =
            Graph::parse("0;cuda;llama-cpp-sys-2 v0.1.161\n0;dynamic-linking;cudarc v0.19.10");
        let all = CrateNeeds::all(&graph, &built_in(Os::Windows));
        assert_eq!(all[0].channels, [[Channel::Conda, Channel::Nvidia]]);
        assert_eq!(all[1].summary(), ["cublas"]);
    }

    fn summary(tree: &str) -> String {
        let all = CrateNeeds::all(&Graph::parse(tree), &built_in(Os::Linux));
        cuda_platform_core::list(all.iter().flat_map(CrateNeeds::summary))
    }

    #[test]
    fn needs_follow_a_crates_features_and_version() {
        let asks_nvcc = "cuda-version-from-build-system";
        for (features, package, expected) in [
            ("driver,cudnn-09010,nvrtc", "cudarc v0.19.10", "nvrtc, cudnn"),
            ("runtime", "cudarc v0.19.10", "runtime"),
            (asks_nvcc, "cudarc v0.19.10", "CUDA <=13.4, CUDARC_CUDA_VERSION"),
            (asks_nvcc, "cudarc v0.17.8", "CUDA <=13.0, CUDARC_CUDA_VERSION"),
            ("cuda-12040,curand", "cudarc v0.19.10", "curand, CUDA >=12.4, <13"),
            ("cuda-12040,nvrtc", "cudarc v0.19.10", "nvrtc"),
            ("cuda", "llama-cpp-sys-2 v0.1.161", "cublas, cublas-static"),
            ("cuda,dynamic-link", "llama-cpp-sys-2 v0.1.161", "cublas"),
            ("openmp", "llama-cpp-sys-2 v0.1.161", ""),
            ("tensorrt", "ort-sys v2.0.0-rc.10", "nvrtc, cublas, cufft, curand, cudnn, CUDA 12"),
            ("cuda", "ort-sys v2.0.0-rc.13", "nvrtc, cublas, cufft, curand, cudnn, CUDA 13"),
            ("cuda-12040,nvrtc", "cudarc v0.17.8", "nvrtc, CUDA 12"),
            ("nccl-version-from-build-system", "cudarc v0.19.10", "nccl, nccl >=2.22, <=2.30"),
            ("cuda", "mistralrs-quant v0.7.0-alpha.4", "CUDA <=13.1"),
            ("", "cuvs-sys v26.8.1", "cuvs, cuvs 26.8"),
            ("cuda", "unknown v1.0.0", ""),
        ] {
            assert_eq!(summary(&format!("0;{features};{package}")), expected, "{features}");
        }
    }

    #[test]
    fn a_version_that_is_newer_than_any_that_was_checked_is_named() {
        let graph = Graph::parse("0;nvrtc;cudarc v0.19.0\n0;nvrtc;cudarc v9.0.0");
        let all = CrateNeeds::all(&graph, &built_in(Os::Linux));
        assert_eq!(all[0].unchecked(), None);
        assert!(all[1].unchecked().unwrap().starts_with("cudarc 9.0.0 is newer than 0."));
    }

    #[test]
    fn a_build_helper_for_one_architecture_marks_the_crates_that_use_it() {
        let graph = Graph::parse("0;;app v1.0.0\n1;;kernels v1.0.0\n2;;bindgen_cuda v0.1.6");
        let all = CrateNeeds::all(&graph, &built_in(Os::Linux));
        assert_eq!(Vec::from_iter(&all[0].single_arch), ["bindgen_cuda", "kernels"]);
    }
}
