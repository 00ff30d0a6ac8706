//! The key of a program in the cache: a digest of all that we hand to NVRTC.
//!
//! Headers on disk are not part of it. Each entry lists the [lookups](super::lookups) that it
//! depends on.

use std::path::{Path, PathBuf};

use cuda_platform_core::digest;
use cuda_platform_core::stamp::Stamp;

use super::Program;
use super::lookups::tells_time;
use crate::Capability;

/// `None` if NVRTC's own file, `compiler`, cannot be examined, or the program tells the time.
pub(super) fn of(
    program: &Program,
    gpu: Capability,
    toolkit_dirs: &[PathBuf],
    compiler: &Path,
) -> Option<String> {
    let Program { source, headers, options, include_dirs, functions, target } = program;
    // The library is too large to read at every start.
    let compiler = compiler.canonicalize().ok()?;
    let stamp = Stamp::portable(&compiler.metadata().ok()?);
    let texts = [source].into_iter().chain(headers).flat_map(|text| [&text.name, &text.code]);
    if texts.clone().chain(options).any(|text| tells_time(text)) {
        return None;
    }
    // Debug information names files in full, and so depends on the working directory.
    let debug_flags = ["-G", "-device-debug", "-lineinfo", "-generate-line-info"];
    let is_debug = |option: &String| debug_flags.iter().any(|flag| option.contains(flag));
    let cwd = if options.iter().any(is_debug) { std::env::current_dir().ok()? } else { "".into() };
    let dirs = [&cwd].into_iter().chain(include_dirs).chain(toolkit_dirs);
    Some(digest::of_parts([
        digest::of_parts([compiler.as_os_str().as_encoded_bytes(), stamp.as_ref()]),
        target.map_or(format!("for {gpu}"), |code| code.to_string()),
        digest::of_parts(options),
        digest::of_parts(functions),
        digest::of_parts(dirs.map(|dir| dir.as_os_str().as_encoded_bytes())),
        digest::of_parts(texts),
    ]))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn each_input_changes_the_key() {
        let dir = tempfile::tempdir().unwrap();
        let compiler = dir.path().join("nvrtc");
        std::fs::write(&compiler, "1").unwrap();
        let key = |program: &Program, sm| {
            of(program, Capability::from_sm(sm), &["toolkit".into()], &compiler).unwrap()
        };

        let mut program = Program::new("k.cu", "");
        let mut keys = vec![key(&program, 80)];
        assert_eq!(key(&program, 80), keys[0]);
        keys.push(key(&program, 90));
        keys.push(key(&Program::new("k.cu", " "), 90));
        keys.push(key(&Program::new("other.cu", ""), 90));
        keys.push(key(program.include("own"), 90));
        keys.push(key(program.define("A", None), 90));
        keys.push(key(program.function("f<int>"), 90));
        keys.push(key(program.header("b.h", "1"), 90));
        keys.push(key(program.target("sm_90a".parse().unwrap()), 90));
        keys.push(key(program.flag("--pre-include=v.h"), 90));
        std::fs::write(&compiler, "22").unwrap();
        keys.push(key(&program, 90));
        assert_eq!(keys.iter().collect::<HashSet<_>>().len(), keys.len(), "{keys:#?}");
    }
}
