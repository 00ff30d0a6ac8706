//! `pin`: writes the version in `cuda-platform.toml`, and points cargo at that file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::{
    Env, FILE_VARIABLE, Name, Pin, Plan, Provenance, SETTINGS_FILE, Settings,
};
use toml_edit::{InlineTable, Value};

use crate::project::build::Build;
use crate::project::cargo::{self, CargoConfig};
use crate::project::exact::Exact;
use crate::project::options::BuildOptions;
use crate::project::synced::State;
use crate::terminal::ui;
use crate::user_files::toml::TomlFile;

#[derive(Debug, clap::Args)]
pub struct PinArgs {
    /// 13.2, 13.2.1, 13, or a requirement such as ">=12.4" [default: the present choice]
    version: Option<Pin>,
    /// Also fix the channel, the add-ons and the host compiler, so that every machine makes the same code
    #[arg(long)]
    exact: bool,
    #[command(flatten)]
    build: BuildOptions,
}

pub fn run(args: &PinArgs) -> Result<()> {
    let root = args.build.cargo.workspace_root()?.map_or_else(cargo::current_dir, Ok)?;
    // A pointer in a folder above serves other projects too, so its file is left alone.
    let config = CargoConfig::load(&root)?;
    let pointer = config.env_entry(FILE_VARIABLE).map(|(file, base)| (PathBuf::from(file), base));
    let own = pointer.as_ref().filter(|(file, base)| *base == root && file.is_absolute());
    let mut settings =
        TomlFile::read(&own.map_or(root.join(SETTINGS_FILE), |(file, _)| file.clone()))?;

    let mut build = Build::one(&args.build)?;
    if settings.path.exists() {
        build.set(FILE_VARIABLE, &settings.path);
    } else if own.is_some() {
        build.set(FILE_VARIABLE, "");
    }
    let mut values = match &args.version {
        _ if args.exact => exact_choice(build, args.version.as_ref())?,
        Some(pin) => {
            check(build, pin).map(|()| [(Name::Version.to_string(), pin.to_string())].into())?
        }
        None => [(Name::Version.to_string(), present_choice(&build)?.to_string())].into(),
    };
    for (name, value) in &values {
        let is_its = |key: &&str| key.trim().replace('-', "_").eq_ignore_ascii_case(name);
        let key = settings.document.iter().map(|(key, _)| key).find(is_its);
        let key = key.unwrap_or(name).to_owned();
        settings.set(&key, value);
    }
    let pin = values.remove(Name::Version.key()).unwrap_or_default();
    let pin = values.iter().fold(pin, |text, (name, value)| format!("{text}, {name} = {value:?}"));
    let cargo_config = own.is_none().then(|| with_pointer(&root)).transpose()?;
    // In this order, the pointer never names a file that is not there.
    settings.save()?;
    ui::result(format_args!("Pinned CUDA {pin} in {}", settings.path.display()))?;
    if let Some(file) = cargo_config {
        file.save()?;
        ui::result(format_args!("Set {FILE_VARIABLE} in {}", file.path.display()))?;
        if let Some((other, _)) = pointer.filter(|(other, _)| other.is_absolute()) {
            ui::warning(format_args!(
                "the settings in {} no longer apply to this project",
                other.display()
            ));
        }
    }
    if State::of_workspace(&root).synced().is_some() {
        ui::warning("run `cargo cuda-platform sync` for plain cargo to follow the pin");
    }
    warn_if_overridden(&root, &settings.path)
}

/// What is chosen among the toolkits that any machine can get.
fn exact_choice(mut build: Build, pin: Option<&Pin>) -> Result<BTreeMap<String, String>> {
    let pin = pin.cloned().map_or_else(|| present_choice(&build), Ok)?;
    build.set(&Name::Version.variable(), pin.to_string());
    build.set(&Name::Source.variable(), "managed");
    build.set(&Name::HostCompiler.variable(), "managed");
    build.prepare_for_other_tools();
    let request = build.request()?;
    let plan = Plan::preview(&request)?;
    Ok(Exact::of(&plan, &request).ok_or_else(|| plan.refusal(&request))?.settings)
}

fn present_choice(build: &Build) -> Result<Pin> {
    let request = build.request()?;
    let plan = Plan::preview(&request)?;
    if let Some(why) = request.why_none() {
        return Err(Error::new(ErrorKind::NoToolkit, format!("there is no choice to pin: {why}"))
            .hint("name the version, as in `cargo cuda-platform pin 13.0`"));
    }
    let release = plan.winner().ok_or_else(|| plan.refusal(&request))?.1.release;
    // A pin that names the patch is not loosened.
    match request.settings.version.clone().filter(Pin::is_one_release) {
        Some(pin) => Ok(pin),
        None => {
            release.to_string().parse().map_err(|why: String| Error::new(ErrorKind::Setting, why))
        }
    }
}

/// Refuses a version that no toolkit has. One that only this machine cannot use earns a warning.
fn check(mut build: Build, pin: &Pin) -> Result<()> {
    build.set(&Name::Version.variable(), pin.to_string());
    let request = build.request()?;
    let plan = Plan::preview(&request)?;
    let mut versions = plan.candidates.iter().filter_map(|candidate| candidate.version);
    if request.why_none().is_some() || plan.winner().is_some() {
        plan.notes(&request).iter().for_each(ui::warning);
    } else if request.settings.root.is_some() || versions.any(|version| pin.matches(version)) {
        ui::warning(format_args!(
            "CUDA {pin} cannot be used here as things are; `cargo cuda-platform explain` says why"
        ));
    } else {
        return Err(Error::new(
            ErrorKind::NoToolkit,
            format!("no local or managed toolkit matches version {pin}"),
        )
        .hint("`cargo cuda-platform list` shows what there is"));
    }
    Ok(())
}

/// The project's `.cargo/config.toml`, with the pointer added.
fn with_pointer(root: &Path) -> Result<TomlFile> {
    let mut file = TomlFile::read(&CargoConfig::file_in(&root.join(".cargo")))?;
    if file.get(&["env", FILE_VARIABLE]).is_some() {
        let message = format!("{FILE_VARIABLE} in {} is not an absolute path", file.path.display());
        return Err(Error::new(ErrorKind::Setting, message)
            .hint(format!("write it as `{{ value = \"{SETTINGS_FILE}\", relative = true }}`")));
    }
    let pointer =
        InlineTable::from_iter([("value", Value::from(SETTINGS_FILE)), ("relative", true.into())]);
    file.table("env")?.insert(FILE_VARIABLE, toml_edit::value(pointer));
    Ok(file)
}

fn warn_if_overridden(root: &Path, file: &Path) -> Result<()> {
    let env: Env = CargoConfig::load(root)?.script_variables().into_iter().collect();
    let overriding =
        match Settings::read(&env, None).map(|settings| settings.provenance(Name::Version)) {
            Ok(Provenance::File(used)) if used == file => return Ok(()),
            Ok(Provenance::Variable(name)) => name,
            Ok(_) | Err(_) => format!("{FILE_VARIABLE} or {}", Name::Version.variable()),
        };
    ui::warning(format_args!("the pin has no effect while {overriding} is set in the environment"));
    Ok(())
}
