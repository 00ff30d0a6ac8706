//! `env`: the variables that make other tools use the chosen toolkit.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cuda_platform_build::internal::{NAMING_VARIABLES, Name, Provenance, Request, Selection};
use cuda_platform_build::{Error, ErrorKind, Origin, Result, Tool, Toolkit};
use cuda_platform_core::list;

use crate::inputs::{self, Build, KERNELS};
use crate::view::View;
use crate::{front, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The shell to write for
    #[arg(long, value_enum, default_value = if cfg!(windows) { "powershell" } else { "sh" })]
    shell: Shell,
    /// Print JSON
    #[arg(long, conflicts_with = "shell")]
    json: bool,
    #[command(flatten)]
    build: inputs::Options,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Shell {
    #[value(aliases = ["bash", "zsh"])]
    Sh,
    Fish,
    Powershell,
}

impl Shell {
    fn assignment(self, name: &str, value: &str) -> String {
        match self {
            Self::Sh => format!("export {name}='{}'\n", value.replace('\'', r"'\''")),
            Self::Fish => {
                format!("set -gx {name} '{}'\n", value.replace('\\', r"\\").replace('\'', r"\'"))
            }
            Self::Powershell => {
                // It takes typographic quotes for plain ones.
                let quotes = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];
                let doubled = value
                    .chars()
                    .flat_map(|c| std::iter::repeat_n(c, 1 + usize::from(quotes.contains(&c))));
                format!("$env:{name} = '{}'\n", doubled.collect::<String>())
            }
        }
    }
}

/// cudaforge uses half of the cores unless this says otherwise.
const THREADS: &str = "CUDAFORGE_THREADS";

type Variables = Vec<(String, OsString)>;

pub fn run(args: &Args) -> Result<()> {
    let as_text = |(name, value): (String, OsString)| match value.into_string() {
        Ok(value) => Ok((name, value)),
        Err(_) => Err(Error::new(ErrorKind::Input, format!("{name} is not UTF-8"))
            .hint("use `cargo cuda-platform exec`, which takes any value")),
    };
    let variables = variables(&args.build)?.into_iter().map(as_text).collect::<Result<Vec<_>>>()?;
    if args.json {
        return ui::json(&variables.into_iter().collect());
    }
    ui::print(
        variables
            .iter()
            .map(|(name, value)| args.shell.assignment(name, value))
            .collect::<String>(),
    )
}

/// Installs the toolkit, and gives the variables that lead to it.
pub fn variables(options: &inputs::Options) -> Result<Variables> {
    let mut build = Build::one(options)?;
    build.follow_cargo_offline();
    // Other tools find a toolkit, and learn its version, through nvcc.
    build.features.insert(KERNELS.to_owned());
    let request = build.request()?;
    let selection = inputs::install(&request)?;
    selection.notes.iter().for_each(ui::warning);
    let Some(toolkit) = &selection.toolkit else {
        ui::warning(format_args!("no variables are set: {}", selection.why_none));
        return Ok(Vec::new());
    };
    let view = view(toolkit, &selection, &request).unwrap_or_else(|error| {
        ui::warning(format_args!("other tools get the real nvcc, without our cache: {error}"));
        None
    });
    let mut variables = names(toolkit, view.as_ref(), &selection)?;
    variables.extend(archs(&request, &selection));
    if let (None, Ok(cores)) = (request.env.get(THREADS), std::thread::available_parallelism()) {
        variables.push((THREADS.to_owned(), cores.to_string().into()));
    }
    variables.extend(search_paths(toolkit, view.as_ref(), &request)?);
    Ok(variables)
}

/// Sets up the view that holds the nvcc front, unless other tools are to get the real nvcc.
fn view(toolkit: &Toolkit, selection: &Selection, request: &Request<'_>) -> Result<Option<View>> {
    // A view is made of symbolic links, which need a privilege on Windows.
    let is_wanted = cfg!(unix) && request.settings.front;
    let Some(home) = selection.home.as_ref().filter(|_| is_wanted) else { return Ok(None) };
    let view = View::plan(toolkit, &front::Config::new(toolkit, selection, home)?)?;
    view.install()?;
    Ok(Some(view))
}

/// The variables that name the toolkit and the compilers.
fn names(toolkit: &Toolkit, view: Option<&View>, selection: &Selection) -> Result<Variables> {
    let (root, nvcc) = match view {
        Some(view) => (view.root(), view.nvcc()),
        None => (toolkit.root(), toolkit.tool(Tool::Nvcc)?),
    };
    let mut variables = Variables::new();
    let mut set = |name: &str, path: &Path| variables.push((name.to_owned(), path.into()));
    for name in NAMING_VARIABLES.into_iter().chain(["CUDAToolkit_ROOT"]) {
        set(name, if matches!(name, "NVCC" | "CUDACXX") { &nvcc } else { root });
    }
    if toolkit.origin() == Origin::Managed {
        let addons = toolkit.components().iter().filter_map(|c| c.row().addon.as_ref());
        addons.flat_map(|library| library.variables).for_each(|name| set(name, toolkit.root()));
    }
    if let Some(compiler) = &selection.host_compiler {
        Name::HostCompiler.other_variables().iter().for_each(|name| set(name, &compiler.path));
    }
    Ok(variables)
}

/// The architectures, for CMake and for the crates that would else ask `nvidia-smi`.
fn archs(request: &Request<'_>, selection: &Selection) -> Variables {
    let codes = || selection.targets.iter().map(|target| target.code);
    let for_cmake: Vec<String> = codes()
        .map(|code| format!("{}-{}", code.arch(), if code.is_cubin() { "real" } else { "virtual" }))
        .collect();
    // These crates take one architecture, and the oldest one's PTX runs on the others.
    let oldest = codes().map(|code| code.arch()).min().map(|arch| arch.to_string());
    // Our own builds read those two as well, and must not be narrowed by them.
    let from = request.settings.provenance(Name::Archs);
    let ours = match &from {
        Provenance::Default => Some("native".to_owned()),
        Provenance::Variable(_) => Some(list(&selection.targets)),
        Provenance::File(_) | Provenance::Feature(_) => None,
    };
    let all = [
        ("CUDAARCHS".to_owned(), Some(for_cmake.join(";"))),
        ("CUDA_COMPUTE_CAP".to_owned(), oldest),
        (Name::Archs.variable(), ours),
    ];
    let not_the_source =
        all.into_iter().filter(|(name, _)| from != Provenance::Variable(name.clone()));
    not_the_source.filter_map(|(name, value)| Some((name, value?.into()))).collect()
}

/// The lists of folders, each with the toolkit's ahead of what it has now.
fn search_paths(
    toolkit: &Toolkit,
    view: Option<&View>,
    request: &Request<'_>,
) -> Result<Variables> {
    let nvcc = toolkit.tool(Tool::Nvcc)?;
    // Moving `/usr/bin` to the front would change which of every other program is run.
    let front = view.map(View::nvcc);
    let first = request.env.which_all("nvcc").find(|found| Some(found) != front.as_ref());
    let real = Some(&nvcc).filter(|nvcc| first.as_ref() != Some(nvcc));
    let bin: Vec<PathBuf> =
        front.iter().chain(real).filter_map(|nvcc| nvcc.parent()).map(Path::to_owned).collect();
    let lib: Vec<PathBuf> = toolkit.own_lib_dirs().cloned().collect();
    let include: Vec<PathBuf> = toolkit
        .include_dirs()
        .iter()
        .filter(|dir| !dir.starts_with("/usr/include"))
        .cloned()
        .collect();
    let stubs = lib.iter().map(|dir| dir.join("stubs")).filter(|dir| dir.is_dir());
    let to_link = lib.iter().cloned().chain(stubs).collect();
    let lists = match (request.is_cross(), request.platform.is_windows()) {
        (true, _) => vec![("PATH", bin)],
        (false, true) => {
            vec![("PATH", [bin, lib.clone()].concat()), ("LIB", lib), ("INCLUDE", include)]
        }
        (false, false) => vec![
            ("PATH", bin),
            ("LD_LIBRARY_PATH", lib),
            ("LIBRARY_PATH", to_link),
            ("CPATH", include),
        ],
    };
    let joined = |(name, first): (&str, Vec<PathBuf>)| {
        // An empty entry would stand for the current folder.
        let now = std::env::var_os(name).filter(|value| !value.is_empty());
        let rest = now.iter().flat_map(std::env::split_paths).filter(|dir| !first.contains(dir));
        let value = std::env::join_paths(first.iter().cloned().chain(rest)).map_err(|why| {
            Error::new(
                ErrorKind::Input,
                format!("{} cannot be put in {name}: {why}", toolkit.root().display()),
            )
            .hint("move the toolkit, or set CUDA_PLATFORM_HOME to another folder")
        })?;
        Ok((name.to_owned(), value))
    };
    lists.into_iter().filter(|(_, first)| !first.is_empty()).map(joined).collect()
}

#[cfg(test)]
mod tests {
    use super::Shell;

    #[test]
    fn a_quote_does_not_end_the_value() {
        let quoted = |shell: Shell| shell.assignment("A", "it's \\ $x ’");
        assert_eq!(quoted(Shell::Sh), "export A='it'\\''s \\ $x ’'\n");
        assert_eq!(quoted(Shell::Fish), "set -gx A 'it\\'s \\\\ $x ’'\n");
        assert_eq!(quoted(Shell::Powershell), "$env:A = 'it''s \\ $x ’’'\n");
    }
}
