//! The one place that writes to cargo.

use std::io::Write;
use std::path::{Path, PathBuf};

use cuda_platform_select::Env;

use crate::{Error, ErrorKind, Result};

/// An instruction to cargo.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Directive {
    RerunIfChanged(PathBuf),
    RerunIfEnvChanged(String),
    LinkSearch(PathBuf),
    /// In the form `[KIND[:MODIFIERS]=]NAME`.
    LinkLib(String),
    LinkArg(String),
    Env(&'static str, String),
    Cfg(String),
    CheckCfg(String),
    Metadata(&'static str, String),
    /// May have several lines.
    Warning(String),
}

/// Writes the directives to cargo, or none of them if one cannot be written as a single line.
pub fn print(directives: &[Directive]) -> Result<()> {
    Ok(std::io::stdout().lock().write_all(&render(directives)?)?)
}

/// Prints `directives`, and asks for a rerun when any variable read so far from `env` changes.
pub fn print_and_watch(mut directives: Vec<Directive>, env: &Env) -> Result<()> {
    directives.extend(env.watched().into_iter().map(Directive::RerunIfEnvChanged));
    print(&directives)
}

fn render(directives: &[Directive]) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for directive in directives {
        match directive {
            Directive::RerunIfChanged(path) => {
                cargo_emit::rerun_if_changed!(to: out, path_text(path)?)
            }
            Directive::RerunIfEnvChanged(name) => {
                cargo_emit::rerun_if_env_changed!(to: out, line(name)?)
            }
            Directive::LinkSearch(dir) => {
                cargo_emit::rustc_link_search!(to: out, path_text(dir)? => "native")
            }
            Directive::LinkLib(library) => cargo_emit::rustc_link_lib!(to: out, line(library)?),
            Directive::LinkArg(arg) => cargo_emit::rustc_link_arg!(to: out, line(arg)?),
            Directive::Env(name, value) => {
                writeln!(out, "cargo::rustc-env={name}={}", line(value)?)?
            }
            Directive::Cfg(cfg) => cargo_emit::rustc_cfg!(to: out, "{}", line(cfg)?),
            Directive::CheckCfg(cfg) => writeln!(out, "cargo::rustc-check-cfg={}", line(cfg)?)?,
            Directive::Metadata(key, value) => {
                writeln!(out, "cargo::metadata={key}={}", line(value)?)?
            }
            Directive::Warning(text) => {
                for part in text.split(['\n', '\r']).filter(|part| !part.trim().is_empty()) {
                    cargo_emit::warning!(to: out, "{}", part);
                }
            }
        }
    }
    Ok(out)
}

/// `path` as text that cargo and generated code can carry.
pub fn path_text(path: &Path) -> Result<&str> {
    line(path.to_str().ok_or_else(|| refused(&path.to_string_lossy(), "is not UTF-8"))?)
}

fn line(text: &str) -> Result<&str> {
    if text.contains(['\n', '\r']) { Err(refused(text, "has a line break")) } else { Ok(text) }
}

fn refused(text: &str, why: &str) -> Error {
    Error::new(
        ErrorKind::Input,
        format!("`{}` {why}, so it cannot be passed to cargo", text.escape_debug()),
    )
    .hint("rename it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_break_cannot_start_a_directive() {
        let text = "a\ncargo::rustc-cfg=injected";
        assert_eq!(
            render(&[Directive::LinkSearch(text.into())]).unwrap_err().kind(),
            ErrorKind::Input
        );
        let warning = render(&[Directive::Warning(text.into())]).unwrap();
        assert_eq!(
            String::from_utf8(warning).unwrap(),
            "cargo:warning=a\ncargo:warning=cargo::rustc-cfg=injected\n"
        );
    }
}
