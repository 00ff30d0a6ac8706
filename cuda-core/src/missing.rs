//! The headers that a failed compiler could not find.

use crate::Release;

/// The words of `output` that may be such a header's name.
///
/// Compilers differ in their words, and translate them, so only the names are read.
pub(crate) fn names(output: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| c.is_whitespace() || "\"'<>:".contains(c);
    // An indented line quotes the source or an include chain, and a name before a line number is
    // that of a file which was found.
    let messages = output.lines().filter(|line| !line.starts_with(' '));
    let is_located = |line: &str, word: &str| {
        let mut after = line.split(word).skip(1).filter_map(|rest| rest.strip_prefix(':'));
        after.any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    messages.flat_map(move |line| {
        line.split(is_separator).filter(move |word| !word.is_empty() && !is_located(line, word))
    })
}

/// The remedy, if `output` misses a file of CUDA's that no feature would bring to `release`.
pub fn remedy_beyond_components(output: &str, release: Release) -> Option<String> {
    if output.contains("elfLink linker library load error") {
        let command = "`cargo cuda-platform sync` or `exec`";
        return Some(format!("device LTO needs libNVVM: give `--with nvvm` to {command}"));
    }
    let is_old_nvtx = |name: &str| name.starts_with("nvToolsExt") && name.ends_with(".h");
    names(output).find_map(|name| match name {
        "nvfunctional" => {
            Some("wheels lack <nvfunctional>: set CUDA_PLATFORM_CHANNELS=conda,nvidia".to_owned())
        }
        _ if is_old_nvtx(name) && release >= Release::new(12, 9) => Some(format!(
            "from CUDA 12.9 on the header is <nvtx3/{name}>: include that, or set \
             CUDA_PLATFORM_VERSION=12.8"
        )),
        _ => None,
    })
}
