//! The packages that a build would compile, as `cargo tree` lists them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use semver::Version;

pub const BUILD_CRATE: &str = "cuda-platform-build";
pub const SYS_CRATE: &str = "cuda-platform-sys";

pub fn is_our_crate(name: &str) -> bool {
    let own = ["", "-build", "-core", "-nvcc", "-select", "-sys"];
    name.strip_prefix("cuda-platform").is_some_and(|rest| own.contains(&rest))
}

/// The arguments that make `cargo tree` print what [`Graph::parse`] reads. Feature names have no
/// `;`, and may start with a digit.
pub const TREE_FORMAT: [&str; 3] = ["--prefix=depth", "--color=never", "--format=;{f};{p}"];

/// It displays as `cudarc 0.19.10`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub name: String,
    pub version: Version,
    /// Those that are on for the target or for the host.
    pub features: BTreeSet<String>,
    /// The names of the packages that depend on it directly.
    pub dependents: BTreeSet<String>,
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// Empty outside of a project.
#[derive(Clone, Debug, Default)]
pub struct Graph(BTreeMap<(String, Version), Package>);

impl Graph {
    pub fn parse(tree: &str) -> Self {
        let mut graph = Self::default();
        let mut ancestors: Vec<&str> = Vec::new();
        for (depth, features, name, version) in tree.lines().filter_map(parse_line) {
            ancestors.truncate(depth);
            let package = graph.0.entry((name.to_owned(), version.clone())).or_insert(Package {
                name: name.to_owned(),
                version,
                features: BTreeSet::new(),
                dependents: BTreeSet::new(),
            });
            package.features.extend(features.split_terminator(',').map(str::to_owned));
            package.dependents.extend(ancestors.last().map(|parent| (*parent).to_owned()));
            ancestors.push(name);
        }
        graph
    }

    pub fn packages(&self) -> impl Iterator<Item = &Package> {
        self.0.values()
    }

    /// Each version of the package `name`.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Package> {
        self.packages().filter(move |package| package.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.named(name).next().is_some()
    }

    /// The package `name`, and all that depend on it in any number of steps.
    pub fn above(&self, name: &str) -> BTreeSet<String> {
        let (mut found, mut waiting) = (BTreeSet::new(), Vec::from_iter(self.named(name)));
        while let Some(package) = waiting.pop() {
            found.insert(package.name.clone());
            let new = package.dependents.iter().filter(|name| found.insert((*name).clone()));
            waiting.extend(new.flat_map(|name| self.named(name)));
        }
        found
    }
}

fn parse_line(line: &str) -> Option<(usize, &str, &str, Version)> {
    let (depth, rest) = line.split_once(';')?;
    let (features, package) = rest.split_once(';')?;
    let mut words = package.split(' ');
    let (name, version) = (words.next()?, words.next()?.strip_prefix('v')?);
    Some((depth.parse().ok()?, features, name, version.parse().ok()?))
}

/// The packages that turn on `feature` of our crates, from an inverted tree of features. Its lines
/// are a depth and then `name v1.0.0` or `name feature "x"`, under what that turns on.
pub fn turning_on(feature: &str, tree: &str) -> Vec<String> {
    let wanted = format!("feature \"{feature}\"");
    let (mut found, mut is_wanted_at) = (BTreeSet::new(), Vec::new());
    for line in tree.lines() {
        let (depth, node) = line.split_at(line.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
        let (Ok(depth), Some((name, rest))) = (depth.parse(), node.split_once(' ')) else {
            continue;
        };
        is_wanted_at.truncate(depth);
        if is_wanted_at.last() == Some(&true) && !is_our_crate(name) {
            found.insert(name.to_owned());
        }
        is_wanted_at.push(is_our_crate(name) && rest.starts_with(&wanted));
    }
    found.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_trees_give_back_their_features_and_edges() {
        let mut rng = fastrand::Rng::with_seed(12);
        for _ in 0..500 {
            let (mut text, mut path) = (String::new(), Vec::new());
            let (mut edges, mut features) = (BTreeSet::new(), BTreeSet::new());
            for _ in 0..rng.usize(1..20) {
                path.truncate(rng.usize(..=path.len()));
                let name = format!("p{}", rng.u8(..6));
                let feature = rng.choice(["3d", "cuda-12040", "_x"]).unwrap();
                let rest = rng.choice(["", " (*)", " (/a; b/1;x;c v1.0.0)", " (proc-macro)"]);
                text += &format!("{};{feature};{name} v1.0.0-rc.1{}\n", path.len(), rest.unwrap());
                text += rng.choice(["", "\n", "warning: a;b;c\n"]).unwrap();
                features.insert((name.clone(), feature.to_owned()));
                edges.extend(path.last().cloned().map(|parent| (name.clone(), parent)));
                path.push(name);
            }
            let graph = Graph::parse(&text);
            let pairs = |of: fn(&Package) -> &BTreeSet<String>| -> BTreeSet<(String, String)> {
                let of_one = |p: &Package| -> Vec<_> {
                    of(p).iter().map(|item| (p.name.clone(), item.clone())).collect()
                };
                graph.packages().flat_map(of_one).collect()
            };
            assert_eq!(pairs(|package| &package.features), features, "{text}");
            assert_eq!(pairs(|package| &package.dependents), edges, "{text}");
        }
    }
}
