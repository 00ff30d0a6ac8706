//! Choosing a host compiler for a toolkit.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::entries;
use cuda_platform_core::{Component, Release};

use super::{Family, HostCompiler, Limits, test_compile};
use crate::Toolkit;
use crate::inputs::request::Request;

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
    first: OnceCell<Result<HostCompiler, String>>,
    of_the_build: OnceCell<Result<HostCompiler, String>>,
    others: OnceCell<Vec<HostCompiler>>,
}

impl<'a> Compilers<'a> {
    /// `None` unless the request is for nvcc.
    pub fn if_needed(request: &'a Request<'a>) -> Option<Self> {
        request.features.has(Component::Nvcc).then(|| Self {
            request,
            first: OnceCell::new(),
            of_the_build: OnceCell::new(),
            others: OnceCell::new(),
        })
    }

    /// A compiler that `release` should accept, going by our table.
    pub fn expect(&self, release: Release) -> Result<HostCompiler, String> {
        self.choose(&Limits::expected_of(release), &|_| Ok(()))
    }

    /// A compiler that `toolkit` accepts and has compiled a kernel with.
    pub fn prove(&self, toolkit: &Toolkit) -> Result<HostCompiler, String> {
        let header =
            toolkit.layout.header("crt/host_config.h").and_then(|path| std::fs::read(path).ok());
        let limits = Limits::parse(&String::from_utf8_lossy(&header.unwrap_or_default()));
        self.choose(&limits, &|compiler| test_compile::compiles(toolkit, compiler, self.request))
    }

    fn choose(
        &self,
        limits: &Limits,
        test: &dyn Fn(&HostCompiler) -> Result<(), String>,
    ) -> Result<HostCompiler, String> {
        let forced = |name: &&str| {
            self.request
                .env
                .get(name)
                .is_some_and(|flags| flags.to_string_lossy().contains("allow-unsupported-compiler"))
        };
        let limits = if NVCC_FLAGS.iter().any(forced) { &Limits::default() } else { limits };
        let accepted = |compiler: &HostCompiler| match limits.refusal(compiler) {
            Some(refusal) => Err(refusal),
            None => test(compiler).map(|()| compiler.clone()),
        };
        self.first().clone().and_then(|first| accepted(&first)).or_else(|why| {
            let others =
                if self.request.settings.host_compiler.is_some() { &[] } else { self.others() };
            others.iter().find_map(|other| accepted(other).ok()).ok_or(why)
        })
    }

    /// The compiler that is tried first.
    pub fn first(&self) -> &Result<HostCompiler, String> {
        self.first.get_or_init(|| match &self.request.settings.host_compiler {
            Some(choice) => self.identify(choice, Vec::new()),
            None => self.of_the_build().clone(),
        })
    }

    /// A warning if the rest of the build compiles C++ with another compiler than `chosen`.
    pub fn difference(&self, chosen: &HostCompiler) -> Option<String> {
        let other = self.of_the_build().as_ref().ok()?;
        ((other.family, other.version.release.major)
            != (chosen.family, chosen.version.release.major))
            .then(|| {
                format!(
                    "nvcc uses {chosen} ({}), and the rest of the build {other}; if their objects \
                     do not link, set CXX to the former",
                    chosen.path.display()
                )
            })
    }

    fn identify(&self, named: &Path, vars: Vec<(String, String)>) -> Result<HostCompiler, String> {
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
            &path.ok_or_else(|| {
                format!("needs a C++ compiler, and `{}` was not found", named.display())
            })?,
            vars,
            env,
        )
    }

    fn of_the_build(&self) -> &Result<HostCompiler, String> {
        self.of_the_build.get_or_init(|| {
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
            // `cc` runs the compiler several times, so it is asked only where the answer is not
            // plain.
            if target == host && !self.request.platform.is_windows() {
                return self.identify("c++".as_ref(), Vec::new());
            }
            let mut build = cc::Build::new();
            build
                .cpp(true)
                .target(target)
                .host(host)
                .opt_level(0)
                .debug(false)
                .cargo_metadata(false)
                .cargo_warnings(false);
            let tool = build
                .try_get_compiler()
                .map_err(|error| format!("needs a C++ compiler for {target}: {error}"))?;
            let vars = tool
                .get_envs()
                .map(|(name, value)| (name.display().to_string(), value.display().to_string()));
            self.identify(tool.path(), vars.collect())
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
