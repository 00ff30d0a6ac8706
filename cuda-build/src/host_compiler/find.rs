//! Choosing a host compiler for a toolkit.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::entries;
use cuda_platform_core::{Component, Release};

use super::{Family, HostCompiler, Limits, Rejection, test_compile};
use crate::inputs::request::Request;
use crate::toolkit::Toolkit;

/// Variables that add flags to every run of nvcc.
pub(super) const NVCC_FLAGS: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// Programs that may stand before a compiler in `CXX`. nvcc takes the compiler alone.
const LAUNCHERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "buildcache"];

/// The machine's compilers, each looked at only when it is needed. The order is:
///
/// 1. the `host_compiler` setting, and then no other;
/// 2. the one that the `cc` crate would use;
/// 3. the others on `PATH`: gcc before clang, and the newest first.
pub struct Compilers<'a> {
    request: &'a Request<'a>,
    first: OnceCell<Result<HostCompiler, Rejection>>,
    default: OnceCell<Result<HostCompiler, Rejection>>,
    others: OnceCell<Vec<HostCompiler>>,
}

impl<'a> Compilers<'a> {
    /// `None` unless the request is for nvcc.
    pub fn if_needed(request: &'a Request<'a>) -> Option<Self> {
        request.features.has(Component::Nvcc).then(|| Self {
            request,
            first: OnceCell::new(),
            default: OnceCell::new(),
            others: OnceCell::new(),
        })
    }

    /// A compiler that `release` should accept, going by our table.
    pub fn expected_for(&self, release: Release) -> Result<HostCompiler, Rejection> {
        self.choose(&Limits::expected_of(release), &|_| Ok(()))
    }

    /// A compiler that `toolkit` accepts and has compiled a kernel with.
    pub fn tested_with(&self, toolkit: &Toolkit) -> Result<HostCompiler, Rejection> {
        let header =
            toolkit.layout.header("crt/host_config.h").and_then(|path| std::fs::read(path).ok());
        let limits = Limits::parse(&String::from_utf8_lossy(&header.unwrap_or_default()));
        self.choose(&limits, &|compiler| test_compile::run(toolkit, compiler, self.request))
    }

    fn choose(
        &self,
        limits: &Limits,
        test: &dyn Fn(&HostCompiler) -> Result<(), Rejection>,
    ) -> Result<HostCompiler, Rejection> {
        let forced = |name: &&str| {
            self.request
                .env
                .get(name)
                .is_some_and(|flags| flags.to_string_lossy().contains("allow-unsupported-compiler"))
        };
        let limits = if NVCC_FLAGS.iter().any(forced) { &Limits::default() } else { limits };
        let accepted = |compiler: &HostCompiler| match limits.rejection(compiler) {
            Some(rejection) => Err(rejection),
            None => test(compiler).map(|()| compiler.clone()),
        };
        self.first().clone().and_then(|first| accepted(&first)).or_else(|why| {
            let others =
                if self.request.settings.host_compiler.is_some() { &[] } else { self.others() };
            others.iter().find_map(|other| accepted(other).ok()).ok_or(why)
        })
    }

    /// The compiler that is tried first.
    pub fn first(&self) -> &Result<HostCompiler, Rejection> {
        self.first.get_or_init(|| match &self.request.settings.host_compiler {
            Some(choice) => self.identify(choice, Vec::new()),
            None => self.default().clone(),
        })
    }

    /// The compiler of the rest of the build, unless it has the family and major of `chosen`.
    pub fn other_than(&self, chosen: &HostCompiler) -> Option<&HostCompiler> {
        let kind = |compiler: &HostCompiler| (compiler.family, compiler.version.release.major);
        self.default().as_ref().ok().filter(|other| kind(other) != kind(chosen))
    }

    fn identify(
        &self,
        named: &Path,
        vars: Vec<(String, String)>,
    ) -> Result<HostCompiler, Rejection> {
        let env = self.request.env;
        // nvcc also accepts the compiler's folder, and `CXX` a launcher and flags around its name.
        let in_folder = || {
            ["g++", "clang++", "cl"]
                .iter()
                .filter(|_| named.is_dir())
                .find_map(|name| env.which(named.join(name)))
        };
        let is_launcher = |word: &&str| {
            Path::new(word)
                .file_stem()
                .is_some_and(|stem| LAUNCHERS.iter().any(|name| stem == *name))
        };
        let among_words =
            || env.which(named.to_str()?.split_whitespace().find(|word| !is_launcher(word))?);
        let path = env.which(named).or_else(in_folder).or_else(among_words);
        HostCompiler::identify(
            &path.ok_or_else(|| Rejection::NotFound(named.to_owned()))?,
            vars,
            env,
        )
    }

    /// The compiler that the `cc` crate would use, and so the one for the rest of the build.
    fn default(&self) -> &Result<HostCompiler, Rejection> {
        self.default.get_or_init(|| {
            let Request { env, target_triple: target, host_triple: host, .. } = self.request;
            let kind = if target == host { "HOST" } else { "TARGET" };
            let variables = [
                format!("CXX_{target}"),
                format!("CXX_{}", target.replace(['-', '.'], "_")),
                format!("{kind}_CXX"),
                "CXX".to_owned(),
            ];
            if let Some(named) = variables.iter().find_map(|name| env.get(name)) {
                return self.identify(named.as_ref(), Vec::new());
            }
            // `cc` runs the compiler several times, so it is asked only in a cross build and on Windows.
            if target == host && !self.request.platform.is_windows() {
                return self.identify("c++".as_ref(), Vec::new());
            }
            let (path, vars) = ask_cc(target, host)
                .map_err(|why| Rejection::NoneForTarget { target: target.clone(), why })?;
            self.identify(&path, vars)
        })
    }

    fn others(&self) -> &[HostCompiler] {
        self.others.get_or_init(|| {
            let Request { env, target_triple: target, .. } = self.request;
            let stems = match self.request.is_cross() {
                true => {
                    vec![format!("{}-linux-gnu-g++", target.split('-').next().unwrap_or_default())]
                }
                false if self.request.platform.is_windows() => Vec::new(),
                false => vec!["g++".to_owned(), "clang++".to_owned()],
            };
            let is_compiler = |path: &PathBuf| {
                let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
                let mut versions = stems.iter().filter_map(|stem| name.strip_prefix(stem.as_str()));
                versions.any(|version| {
                    version.chars().all(|c| c.is_ascii_digit() || c == '-' || c == '.')
                })
            };
            let mut seen: Vec<PathBuf> =
                self.first().iter().filter_map(|first| first.path.canonicalize().ok()).collect();
            let mut found = Vec::new();
            for path in env.path().flat_map(|dir| entries(&dir)).filter(is_compiler) {
                if let Some(real) = path.canonicalize().ok().filter(|real| !seen.contains(real)) {
                    seen.push(real);
                    found.extend(HostCompiler::identify(&path, Vec::new(), env));
                }
            }
            found.sort_by_key(|compiler| {
                (compiler.family != Family::Gcc, std::cmp::Reverse(compiler.version))
            });
            found
        })
    }
}

/// A compiler's path, and the variables that it needs.
type Invocation = (PathBuf, Vec<(String, String)>);

#[cfg(feature = "kernels")]
fn ask_cc(target: &str, host: &str) -> Result<Invocation, String> {
    let mut build = cc::Build::new();
    build.cpp(true).target(target).host(host).opt_level(0).debug(false);
    build.cargo_metadata(false).cargo_warnings(false);
    let tool = build.try_get_compiler().map_err(|error| error.to_string())?;
    let vars = tool
        .get_envs()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    Ok((tool.path().to_owned(), vars.collect()))
}

/// Only the `kernels` feature asks for nvcc, so other builds need not compile `cc`.
#[cfg(not(feature = "kernels"))]
fn ask_cc(_: &str, _: &str) -> Result<Invocation, String> {
    Err("the `kernels` feature is off".to_owned())
}
