//! What the other crates in a dependency graph need of CUDA.

mod scripts;
mod table;

use std::collections::{BTreeMap, BTreeSet};

use cuda_platform_select::CrateLimit;

use super::cargo::{Graph, Package};

pub use scripts::{Script, cuda_scripts};
pub use table::{Need, Table};

/// What one crate needs, with its version and features.
#[derive(Clone, Debug, Default)]
pub struct CrateNeeds {
    pub name: String,
    /// The crate's name and version.
    pub package: String,
    pub needs: BTreeSet<Need>,
    pub limits: Vec<CrateLimit>,
    /// Values may have placeholders, such as `{root}`.
    pub env: BTreeMap<String, String>,
    /// The names of the packages that compile for one architecture because of it.
    pub single_arch: BTreeSet<String>,
    pub root_variables: BTreeSet<String>,
    pub notes: Vec<String>,
}

impl CrateNeeds {
    /// One entry for each package of `graph` that needs something.
    pub fn all(graph: &Graph, table: &Table) -> Vec<Self> {
        graph.packages().filter_map(|package| Self::of(package, table)).collect()
    }

    fn of(package: &Package, table: &Table) -> Option<Self> {
        let mut all =
            Self { name: package.name.clone(), package: package.to_string(), ..Self::default() };
        for row in table.row(&package.name)?.applying_to(package) {
            all.needs.extend(&row.needs);
            all.limits.extend(row.cuda.iter().map(|versions| CrateLimit {
                package: package.to_string(),
                versions: versions.clone(),
            }));
            all.env.extend(row.env.clone());
            if row.single_arch {
                all.single_arch.extend(package.dependents.iter().chain([&package.name]).cloned());
            }
            all.root_variables.extend(row.root_variables.clone());
            all.notes.extend(row.note.clone());
        }
        let is_empty = all.summary().is_empty() && all.notes.is_empty();
        (!is_empty).then_some(all)
    }

    /// Whether it needs more than libclang, which says nothing of CUDA.
    pub fn uses_cuda(&self) -> bool {
        self.summary().len() > usize::from(self.needs.contains(&Need::Libclang))
    }

    /// Each thing that it needs, in a few words.
    pub fn summary(&self) -> Vec<String> {
        let needs = self.needs.iter().map(ToString::to_string);
        let limits = self.limits.iter().map(|limit| format!("CUDA {}", limit.versions));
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

    fn summary(tree: &str) -> String {
        let all = CrateNeeds::all(&Graph::parse(tree), &Table::load(None).unwrap());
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
            ("cuda", "unknown v1.0.0", ""),
        ] {
            assert_eq!(summary(&format!("0;{features};{package}")), expected, "{features}");
        }
    }

    #[test]
    fn a_build_helper_for_one_architecture_marks_the_crates_that_use_it() {
        let graph = Graph::parse("0;;app v1.0.0\n1;;kernels v1.0.0\n2;;bindgen_cuda v0.1.6");
        let all = CrateNeeds::all(&graph, &Table::load(None).unwrap());
        assert_eq!(Vec::from_iter(&all[0].single_arch), ["bindgen_cuda", "kernels"]);
    }
}
