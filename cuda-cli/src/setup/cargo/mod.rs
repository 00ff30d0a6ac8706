//! The files with which cargo uses a setup: those of `sync`, and of the builds of `bundle` and
//! `install`.

mod config;
mod scripts;

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use cuda_platform_build::internal::{path_text, run_path};
use cuda_platform_build::{Component, Result, Tool, Toolkit};
use cuda_platform_core::layout::HEADER_LISTS;
use cuda_platform_select::{
    ACTIVATION_VARIABLES, DEFAULT_FILE_VARIABLE, FILE_VARIABLE, GENERATED_VARIABLE, Name,
    SETTINGS_FILE,
};
use toml_edit::{DocumentMut, Item, Table, value};

use self::config::{EnvTable, Form};
use self::scripts::HEADER;
use super::{SearchLists, Searches, Setup};
use crate::front::{link, rustc};
use crate::project::cargo::{self, CargoConfig};
use crate::project::crates::Need;
use crate::project::survey::Survey;
use crate::project::synced::{
    Assembly, Environment, Facts, Linking, Overrides, Purpose, Record, State, StateFile, Synced,
};
use crate::user_files::toml::TomlFile;
use crate::view::View;

const RUSTC_KEY: [&str; 2] = ["build", "rustc"];

/// What steers the choice or our variables' values, besides the settings and those variables.
const ALSO_REMEMBERED: [&str; 6] =
    ["PATH", "LIBRARY_PATH", "CXX", "RUSTC_WRAPPER", HEADER_LISTS[0], HEADER_LISTS[1]];

/// The contents of a [`State`].
pub struct CargoFiles {
    /// Those that cargo reads or runs. One that is not here must not exist.
    texts: BTreeMap<StateFile, String>,
    pub synced: Synced,
    pub record: Record,
}

impl CargoFiles {
    /// `linked` are the components that links have asked for.
    pub fn new(
        setup: &Setup<'_>,
        survey: &Survey,
        state: &State,
        linked: BTreeSet<Component>,
    ) -> Result<Self> {
        let Setup { build, request, .. } = setup;
        let has_script = !survey.scripts.is_empty();
        let lists = setup.search_lists(Searches {
            programs: survey.any_script(|script| script.needs_bare_nvcc),
            loader: false,
            compiler: has_script || !build.options.with.is_empty(),
        })?;
        let others = State::above(&survey.root).filter(|other| other.dir() != state.dir());
        let others = Vec::from_iter(others);
        let table = env_table(setup, state, &lists, &others)?;
        let views = setup.views().flat_map(View::files);
        let own_config = CargoConfig::file_in(&survey.root.join(".cargo"));
        let watched = views.chain(setup.selection.watched.iter().cloned()).chain([own_config]);
        let program = env::current_exe()?;
        let record = Record {
            root: survey.root.clone(),
            host: build.host.clone(),
            target: build.target.clone(),
            cfg: cargo::cfg(&build.config, &build.target),
            packages: survey.packages.clone(),
            code: setup.code(),
            driver: request.probe.driver.clone().map(Into::into),
            environment: environment(setup, &table, lists),
            linking: linking(setup)?,
            front: setup.front.as_ref().map(|view| view.root().to_owned()),
            watched: Vec::from_iter(BTreeSet::from_iter(
                watched.chain(build.config.files().cloned()).chain([program.clone()]),
            )),
            stamp: String::new(),
            purpose: build.purpose.clone().unwrap_or(Purpose::Sync),
            linked,
            program,
        };
        let synced =
            Synced { options: build.options.clone(), facts: Facts::now(request, &survey.root) };
        let mut files = Self { texts: BTreeMap::new(), synced, record };
        files.texts.insert(StateFile::Ignore, "*\n".to_owned());
        files.texts.insert(StateFile::Manifest, format!("{HEADER}[workspace]\n"));
        let (mut config, mut variables) = (DocumentMut::new(), DocumentMut::new());
        variables.insert("env", table.to_item());
        if has_fronts(setup) {
            let needs_rustc = others.iter().any(names_rustc)
                || survey.any_script(|script| script.needs_archives)
                || files.is_displaced(setup);
            files.add_fronts(&mut config, setup, state, needs_rustc)?;
            let name = StateFile::Variables.name();
            config.insert("include", value(toml_edit::Array::from_iter([name])));
        }
        // A file that is given by `--config` must suit a cargo that has no `include`.
        if config.contains_key("include") && state.workspace().is_some() {
            files.texts.insert(StateFile::Variables, format!("{HEADER}{variables}"));
        } else {
            config.remove("include");
            config.insert("env", table.to_item());
        }
        files.texts.insert(StateFile::Config, format!("{HEADER}{config}"));
        Ok(files)
    }

    /// Whether cargo may give rustc another linker than ours, for a program that needs ours.
    fn is_displaced(&self, setup: &Setup<'_>) -> bool {
        let (Record { packages, target, root, .. }, build) = (&self.record, setup.build);
        let by_key = self.record.purpose == Purpose::Sync
            && (build.config.has_stronger_linker(target, root)
                // It names its linker in a variable, for its own builds only.
                || build.env.which("cargo-zigbuild").is_some());
        let uses_cuda = !packages.with_cuda.is_empty() || !build.options.with.is_empty();
        uses_cuda && (by_key || build.config.has_linker_in_flags(target))
    }

    fn add_fronts(
        &mut self,
        config: &mut DocumentMut,
        setup: &Setup<'_>,
        state: &State,
        needs_rustc: bool,
    ) -> Result<()> {
        let (record, user) = (&self.record, &setup.build.config);
        let in_view = setup.front.as_ref().map(View::nvcc);
        let programs = Vec::from_iter([&*record.program].into_iter().chain(in_view.as_deref()));
        let linker = user.linker(&record.target, &record.cfg).unwrap_or(link::DEFAULT.into());
        let path = |file: StateFile| path_text(&from_config(state).join(file.name())).map(value);
        self.texts
            .insert(StateFile::Linker, scripts::script(link::ROLE, &programs, linker.as_ref())?);
        *item_at(config, &["target", &record.target, "linker"]) = path(StateFile::Linker)?;
        // It stays when it is no longer needed, since a cargo that is running may have been given it.
        self.texts
            .insert(StateFile::Rustc, scripts::script(rustc::ROLE, &programs, "rustc".as_ref())?);
        if needs_rustc && user.program("RUSTC", "rustc").is_none() {
            *item_at(config, &RUSTC_KEY) = path(StateFile::Rustc)?;
        }
        Ok(())
    }

    fn text(&self, file: StateFile) -> Option<&str> {
        self.texts.get(&file).map(String::as_str)
    }

    /// Whether cargo reads and runs just these.
    pub fn are_in(&self, state: &State) -> bool {
        let is_cargos = |file: &StateFile| ![StateFile::Synced, StateFile::Record].contains(file);
        StateFile::ALL.into_iter().filter(is_cargos).all(|file| state.has(file, self.text(file)))
    }

    /// `overrides` are the settings that they were made with, beyond those of the record's shell.
    pub fn save(&mut self, state: &State, overrides: &Overrides) -> Result<()> {
        self.record.stamp = self.record.stamp_now(overrides);
        StateFile::ALL.into_iter().try_for_each(|file| match file {
            StateFile::Synced => state.save(file, &self.synced),
            StateFile::Record => state.save(file, &self.record),
            _ => state.write(file, self.text(file)),
        })
    }
}

fn names_rustc(state: &State) -> bool {
    TomlFile::read(&state.path(StateFile::Config)).is_ok_and(|it| it.get(&RUSTC_KEY).is_some())
}

/// Windows keeps its libraries in `LIB`, and has no scripts.
fn has_fronts(setup: &Setup<'_>) -> bool {
    let request = setup.request;
    request.is_supported && !request.platform.is_windows() && !request.tool_platform().is_windows()
}

/// The folder of `state` as its configuration names it. Cargo starts from the folder above.
fn from_config(state: &State) -> PathBuf {
    let in_workspace = state.workspace().and(state.dir().file_name());
    in_workspace.map_or(state.dir(), Path::new).to_owned()
}

fn item_at<'a>(document: &'a mut DocumentMut, keys: &[&str]) -> &'a mut Item {
    keys.iter().fold(document.as_item_mut(), |item, key| {
        if item.is_none() {
            let mut table = Table::new();
            table.set_implicit(true);
            *item = Item::Table(table);
        }
        &mut item[key]
    })
}

fn env_table(
    setup: &Setup<'_>,
    state: &State,
    lists: &SearchLists,
    others: &[State],
) -> Result<EnvTable> {
    let (env, user) = (&setup.build.env, &setup.build.config);
    let locations = setup.locations()?;
    let mut table = EnvTable::default();
    for (name, value) in setup.variables(lists)? {
        // A toolkit that the shell names has had its chance to be chosen.
        let is_forced = locations.contains_key(&name)
            || env.unwatched(&name).is_some_and(|theirs| theirs != value)
            || name == "PATH"
            || !has_fronts(setup);
        table.set(&name, value, if is_forced { Form::Forced } else { Form::Plain })?;
    }
    let file = setup.request.settings.file.as_deref();
    match (file, state.workspace()) {
        (Some(file), Some(root)) if file == root.join(SETTINGS_FILE) => {
            table.remove(FILE_VARIABLE);
            table.set(
                DEFAULT_FILE_VARIABLE,
                Path::new("..").join(SETTINGS_FILE),
                Form::Relative,
            )?;
        }
        (Some(file), _) => table.set(FILE_VARIABLE, file, Form::Unforced)?,
        (None, _) => {}
    }
    table.set(State::VARIABLE, from_config(state), Form::Relative)?;
    others.iter().try_for_each(|other| table.cover(other, |name| env.unwatched(name)))?;
    // The user's would win anyway.
    let names = Vec::from_iter(table.values().map(|(name, _)| name.clone()));
    names.iter().filter(|name| user.env_entry(name).is_some()).for_each(|name| table.remove(name));
    Ok(table)
}

fn environment(setup: &Setup<'_>, table: &EnvTable, lists: SearchLists) -> Environment {
    let user = &setup.build.config;
    let others = Name::ALL.into_iter().filter(|name| *name != Name::Offline);
    let others = others.flat_map(Name::other_variables).chain(&ACTIVATION_VARIABLES);
    let names = Environment::setting_variables()
        .chain(others.chain(&ALSO_REMEMBERED).map(|name| (*name).to_owned()))
        .chain(table.values().map(|(name, _)| name.clone()))
        // It must keep saying which of the running cargo's values are ours.
        .filter(|name| name != GENERATED_VARIABLE);
    let theirs = Environment::setting_variables().filter_map(|name| {
        let value = user.env_entry(&name)?.0.into_string().ok()?;
        Some((name, value))
    });
    let ours = table.values().map(|(name, value)| (name.clone(), value.clone()));
    Environment {
        shell: names.map(|name| (name.clone(), env::var(name).ok())).collect(),
        configured: ours.chain(theirs).collect(),
        forced: table.forced(),
        lists,
    }
}

fn linking(setup: &Setup<'_>) -> Result<Linking> {
    let libraries = setup.run_dirs();
    if has_fronts(setup) {
        libraries.iter().try_for_each(|dir| run_path(dir).map(drop))?;
    }
    let is_library =
        |need: &Need| matches!(need, Need::Component(it) if it.row().library.is_some());
    Ok(Linking {
        search: setup.link_dirs(),
        libraries,
        components: setup.toolkit().iter().flat_map(|it| it.components()).copied().collect(),
        is_opened_by_name: setup.build.options.with.iter().any(is_library),
        root: setup
            .plain
            .as_ref()
            .map(View::root)
            .or(setup.toolkit().map(Toolkit::root))
            .unwrap_or("".as_ref())
            .to_owned(),
        assembly: assembly(setup),
    })
}

fn assembly(setup: &Setup<'_>) -> Option<Assembly> {
    let selection = &setup.selection;
    let targets = selection.targets.iter().filter(|_| setup.request.settings.machine_code);
    Some(Assembly {
        nvcc: setup.toolkit()?.tool(Tool::Nvcc).ok()?,
        compiler: selection.host_compiler.as_ref()?.path.clone(),
        targets: targets.copied().collect(),
        may_compress: selection.may_compress_for_size(),
        home: selection.home.clone(),
        cache_limit: selection.cache_limit,
        launcher: selection.launcher.clone(),
    })
}
