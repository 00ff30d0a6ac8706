//! The cache keys of a stage.
//!
//! Most results do not depend on where the source is, or on how its lines are laid out. Which do is
//! known only once they are made, so a stage has up to five keys, and a lookup tries each.

use std::fs;
use std::path::PathBuf;

use super::StageResult;
use super::job::Job;
use super::preprocess::Preprocessing;
use crate::Tool;
use crate::digest::{Digest, Key};
use crate::inputs::files;
use crate::plan::StagePlan;
use crate::plan::host_flags::Kind;
use crate::plan::stage::split_temporary;

/// The variables that NVIDIA's tools may read start like this.
const TOOL_VARIABLES: [&str; 8] =
    ["NVVM", "NV_NVVM", "LIBNVVM", "CICC", "PTX", "EDG_", "OCG", "NVLINK"];
/// These match, but nvcc sets them to paths, and the files there are in the key.
const TOOL_PATHS: [&str; 2] = ["CICC_PATH", "NVVMIR_LIBRARY_DIR"];
/// These change only the wording and colours of diagnostics.
const WORDING: [&str; 7] =
    ["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "GCC_COLORS", "GCC_URLS"];

/// Keeps out the objects that were stored under laxer rules for what may be cached.
const HOST_COMPILE_RULES: &str = "2";

/// What a key covers, beyond the code, the flags and the tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyScope {
    /// The source's path and the module id, or the names of the objects that are linked.
    pub origin: bool,
    /// File names, line numbers and the locale.
    pub layout: bool,
    /// Where the movable directories are. It comes only with the other two.
    pub paths: bool,
}

impl KeyScope {
    pub const ALL: Self = Self { origin: true, layout: true, paths: true };
}

#[derive(Clone, Debug)]
pub struct Keys {
    pub base: Digest,
    origin: Digest,
    layout: Digest,
    /// `None` if there are no movable directories.
    paths: Option<Digest>,
    /// What every result of this stage depends on.
    pub min_scope: KeyScope,
}

impl Keys {
    /// Gives `None` if there is no cache, and fails with the reason if the stage cannot be cached.
    pub fn of(job: &Job<'_>, done: &[Option<StageResult>]) -> Result<Option<Self>, String> {
        let (stage, plan) = (job.stage, job.run.plan);
        if let Some(flag) = &stage.unknown {
            return Err(format!("the effects of {flag} are not known"));
        }
        if job.run.services.store.is_none() {
            return Ok(None);
        }
        let mut keys = Builder {
            job,
            base: Key::new("stage"),
            origin: Key::new("origin"),
            layout: Key::new("layout"),
        };
        keys.base.add(stage.tool.to_string());
        if stage.tool != Tool::HostCompiler {
            keys.programs(&plan.tool_files(stage))?;
        }
        keys.base.add_all(tool_variables(plan).flat_map(|(name, value)| [name, value]));
        keys.layout.add_all(
            WORDING.map(|name| plan.variable(name).unwrap_or_default().as_encoded_bytes()),
        );
        if stage.tool == Tool::HostCompiler {
            keys.host_compile(done)?;
        } else {
            keys.nvidia_tool()?;
        }

        let ignores_paths = plan.ignores_debug_paths && stage.tool == Tool::Cicc;
        keys.base.add([u8::from(ignores_paths)]);
        let is_binary = stage.tool == Tool::Cicc && !stage.makes_only_ptx();
        let has_locations = (stage.records_locations() || is_binary) && !ignores_paths;
        if has_locations {
            keys.layout.add(logical_cwd(plan).as_os_str().as_encoded_bytes());
        }
        let sees_locations = job.preprocessing.as_ref().is_some_and(|it| it.text.sees_locations);
        Ok(Some(Self {
            base: keys.base.finish(),
            origin: keys.origin.finish(),
            layout: keys.layout.finish(),
            paths: (!plan.stable_paths.movable.is_empty()).then(|| real_paths(job)),
            min_scope: match has_locations {
                true => KeyScope::ALL,
                false => KeyScope { layout: sees_locations, ..KeyScope::default() },
            },
        }))
    }

    pub fn at(&self, scope: KeyScope) -> Digest {
        let mut key = Key::new("entry");
        key.add(&self.base);
        key.add_all(scope.origin.then_some(&self.origin));
        key.add_all(scope.layout.then_some(&self.layout));
        if let Some(paths) = self.paths.as_ref().filter(|_| scope.paths) {
            key.add(paths);
        }
        key.finish()
    }

    /// The keys that a usable result may have, the most specific first.
    pub fn candidates(&self) -> impl Iterator<Item = Digest> {
        let all = [(true, true), (false, true), (true, false), (false, false)];
        let scopes =
            all.into_iter().map(|(origin, layout)| KeyScope { origin, layout, paths: false });
        let suffices = |it: &KeyScope| {
            let least = self.min_scope;
            it.origin >= least.origin && it.layout >= least.layout && it.paths >= least.paths
        };
        [KeyScope::ALL].into_iter().chain(scopes).filter(suffices).map(|scope| self.at(scope))
    }
}

struct Builder<'a> {
    job: &'a Job<'a>,
    base: Key,
    origin: Key,
    layout: Key,
}

impl Builder<'_> {
    /// Tools count by their contents, so that a toolkit that is installed again still hits.
    fn programs(&mut self, paths: &[PathBuf]) -> Result<(), String> {
        let services = self.job.run.services;
        for path in paths {
            let state = services.files.state(path, services.store.as_ref());
            self.base
                .add_all(state.map_err(|error| format!("{}: {error}", path.display()))?.digest);
        }
        Ok(())
    }

    fn nvidia_tool(&mut self) -> Result<(), String> {
        let (job, stage) = (self.job, self.job.stage);
        self.base.add_all(job.additions(1));
        if stage.tool == Tool::Nvlink {
            self.base
                .add_all(job.run.plan.variable("LIBRARY_PATH").map(|it| it.as_encoded_bytes()));
        }
        self.base
            .add_all(job.source_times.iter().map(|source| format!("{:?}", source.mtime_and_size)));
        let inputs = stage.input_files();
        for (index, argument) in stage.args.iter().enumerate() {
            let option = index.checked_sub(1).map_or("", |before| stage.args[before].as_str());
            if let Some((before, name, after)) = split_temporary(argument) {
                self.base.add_all([before, after]);
                // With debug information, ptxas records the names of its files.
                if stage.tool == Tool::Ptxas && (stage.has("-g") || stage.mentions("line-info")) {
                    self.base.add(name);
                }
                if stage.reads.iter().any(|read| read == name) {
                    self.temporary(name, option)?;
                }
            } else if option == "--orig_src_path_name" {
                self.origin.add(argument);
            } else if option == "--orig_src_file_name" {
                self.base.add(argument.rsplit('/').next().unwrap_or_default());
                self.origin.add(job.run.plan.stable_paths.movable.name_of(argument));
            } else if let Some((_, name)) = inputs.iter().find(|(at, _)| *at == index) {
                let state = job.inputs.files.get(&job.run.plan.cwd.join(name));
                self.base.add_all(state.and_then(|state| state.digest.as_ref()));
                self.layout.add(argument);
                // fatbinary may compress a name, and we would then not find it in the output.
                if stage.tool == Tool::Fatbinary { &mut self.base } else { &mut self.origin }
                    .add(argument);
            } else {
                self.base.add(argument);
            }
        }
        let named = Vec::from_iter(inputs.iter().map(|(_, name)| job.run.plan.cwd.join(name)));
        for (path, state) in &job.inputs.files {
            // A thin archive only names its members.
            if state.digest.is_some() && files::starts_with(path, b"!<thin>\n") {
                return Err(format!("{} is a thin archive", path.display()));
            }
            if !named.contains(path) {
                self.base.add_all(&state.digest);
            }
        }
        Ok(())
    }

    fn temporary(&mut self, name: &str, option: &str) -> Result<(), String> {
        if let Some(preprocessing) =
            self.job.preprocessing.as_ref().filter(|_| name.ends_with(".ii"))
        {
            let text = &preprocessing.text;
            // cudafe++ copies the layout into its output.
            self.base.add(if self.job.stage.tool == Tool::Cicc {
                &text.movable_code
            } else {
                &text.exact
            });
            self.layout.add(&text.movable_exact);
            return Ok(());
        }
        let contents = fs::read(self.job.path(name)).map_err(|error| error.to_string())?;
        let key = if option == "--module_id_file_name" { &mut self.origin } else { &mut self.base };
        key.add(Digest::of(&contents));
        self.layout.add(name);
        Ok(())
    }

    fn host_compile(&mut self, done: &[Option<StageResult>]) -> Result<(), String> {
        let (job, stage) = (self.job, self.job.stage);
        let preprocessing =
            job.preprocessing.as_ref().ok_or("its input could not be preprocessed")?;
        let host = preprocessing
            .host
            .as_ref()
            .ok_or("the host compiler does not answer as gcc and clang do")?;
        if let Some(file) = &preprocessing.precompiled {
            return Err(format!("it may use {}", file.display()));
        }
        self.base.add(HOST_COMPILE_RULES).add_all(&host.added_by_wrapper);
        // gcc takes the assembler on `PATH` only if it has none of its own.
        let has_assembler = host.programs.iter().any(|path| path.ends_with("as") && path.is_file());
        let assembler = job.run.plan.find_program("as").filter(|_| !has_assembler);
        self.programs(&Vec::from_iter([stage.program.clone()].into_iter().chain(assembler)))?;
        self.programs(&host.programs)?;
        self.base.add_all(&host.options);
        self.base.add_all(stage.host_flags(&[Kind::Warning, Kind::Debug, Kind::Code]).concat());
        // The object records its source's name. Comments can decide warnings, and so -Werror.
        self.base.add(preprocessing.text.names[0].rsplit('/').next().unwrap_or_default());
        self.base.add(&preprocessing.text.code).add_all(contents(preprocessing));
        let scan = done[stage.needs[0]].iter();
        self.base.add_all(scan.map(|scan| &scan.printed.stderr));

        let macros = stage.host_flags(&[Kind::Text]).concat();
        let stable = |flag: &String| job.run.plan.stable_paths.in_text(flag.as_bytes());
        self.layout.add(&preprocessing.text.movable_exact).add_all(macros.iter().map(stable));
        // A diagnostic quotes the line from the original source, comments and all.
        let preprocessings =
            done[..job.index].iter().flatten().filter_map(|done| done.preprocessing.as_deref());
        self.layout.add_all(preprocessings.flat_map(contents));
        Ok(())
    }
}

fn real_paths(job: &Job<'_>) -> Digest {
    let mut key = Key::new("paths");
    key.add_all(job.preprocessing.iter().map(|it| &it.text.exact)).add_all(&job.stage.args).finish()
}

fn contents(preprocessing: &Preprocessing) -> impl Iterator<Item = &Digest> {
    preprocessing
        .read
        .iter()
        .filter_map(|path| preprocessing.lookups.files.get(path)?.digest.as_ref())
}

pub fn tool_variables(plan: &StagePlan) -> impl Iterator<Item = (&[u8], &[u8])> {
    let is_relevant = |name: &[u8]| {
        TOOL_VARIABLES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
            && !TOOL_PATHS.iter().any(|path| name == path.as_bytes())
    };
    let all =
        plan.env.iter().map(|(name, value)| (name.as_encoded_bytes(), value.as_encoded_bytes()));
    all.filter(move |(name, value)| is_relevant(name) && !value.is_empty())
}

/// The working directory as debug information names it: by `PWD` if that leads there.
pub fn logical_cwd(plan: &StagePlan) -> PathBuf {
    let real = plan.cwd.canonicalize().unwrap_or_else(|_| plan.cwd.clone());
    let named = plan.variable("PWD").map(PathBuf::from);
    named.filter(|named| named.canonicalize().is_ok_and(|it| it == real)).unwrap_or(real)
}
