//! The flags that the user has set up for C++, and how they reach the host compiler through nvcc.

use std::path::Path;

use cuda_platform_core::{parse_switch, process};

use super::HostCompiler;
use crate::inputs::request::Request;

/// What nvcc passes on for `-allow-unsupported-compiler`.
pub(super) const NO_VERSION_CHECK: &str = "-D__NV_NO_HOST_COMPILER_CHECK=1";

/// Options whose value may be the next word, and what joins the two into one.
const WITH_VALUE: [(&str, &str); 13] = [
    ("-D", ""),
    ("-U", ""),
    ("-I", ""),
    ("-B", ""),
    ("-isystem", ""),
    ("-iquote", ""),
    ("-idirafter", ""),
    ("-isysroot", ""),
    ("-include", ""),
    ("-imacros", ""),
    ("--sysroot", "="),
    ("--target", "="),
    ("--param", "="),
];

/// Options that hand the next word to a linker or to clang's inner programs.
const FOR_OTHER_TOOLS: [&str; 3] = ["-Xlinker", "-Xclang", "-mllvm"];

/// Options that say where a compiler's own headers and programs are.
const TOOLCHAIN: [&str; 6] = ["--sysroot", "-isysroot", "--target", "--gcc-", "-stdlib", "-B"];

/// Options that do not change the object, or that cannot work on the C++ that nvcc generates:
/// it draws warnings, and link-time optimisation merges the assembly that holds device code.
const IGNORED: [&str; 12] = [
    "-W",
    "/W",
    "-w",
    "-pedantic",
    "-pipe",
    "-fdiagnostics",
    "-fmessage-length",
    "-flto",
    "-ffat-lto",
    "/GL",
    "-L",
    "-l",
];

/// The flags that the `cc` crate would add to its compiler, from `CXXFLAGS` and its like.
pub(super) fn from_variables(request: &Request<'_>) -> Vec<String> {
    let env = request.env;
    let is_quoted = env.get("CC_SHELL_ESCAPED_FLAGS").and_then(|on| parse_switch(on.to_str()?));
    let words = |text: &str| match is_quoted {
        Some(true) => shlex::split(text).unwrap_or_default(),
        _ => text.split_whitespace().map(str::to_owned).collect(),
    };
    let mut names = request.cc_variables("CXXFLAGS");
    names.reverse();
    names.iter().filter_map(|name| env.get(name)?.to_str()).flat_map(words).collect()
}

impl HostCompiler {
    /// Takes on the `words` that were meant for this compiler.
    pub(super) fn add_own_flags(&mut self, words: &[String]) {
        for flag in that_matter(words) {
            let list = match is_toolchain(&flag) {
                true => &mut self.toolchain_flags,
                false => &mut self.code_flags,
            };
            list.push(flag);
        }
    }

    /// Takes on those of another compiler's `words` that it accepts, and gives the rest.
    pub(super) fn add_others_flags(
        &mut self,
        words: &[String],
        request: &Request<'_>,
    ) -> Vec<String> {
        let mut flags = that_matter(words);
        flags.retain(|flag| !is_toolchain(flag));
        let accepts = |flags: &[String]| {
            let mut command = request.env.command(&self.path);
            command.args(flags).args(["-E", "-x", "c++", "-"]);
            process::ask(command).is_ok()
        };
        let takes_all = flags.is_empty() || !self.path.exists() || accepts(&flags);
        let is_taken = |flag: &String| {
            // A header that is included first may be found only with the other flags.
            takes_all || flag.starts_with("-i") || accepts(std::slice::from_ref(flag))
        };
        let (taken, refused): (Vec<_>, _) = flags.into_iter().partition(is_taken);
        self.code_flags.extend(taken);
        refused
    }
}

fn is_toolchain(flag: &str) -> bool {
    flag == NO_VERSION_CHECK || TOOLCHAIN.iter().any(|name| flag.starts_with(name))
}

/// The flags in `words` that bear on an object, each as one word.
fn that_matter(words: &[String]) -> Vec<String> {
    let mut flags = Vec::new();
    let mut words = words.iter().map(|word| if word == "-target" { "--target" } else { word });
    while let Some(word) = words.next() {
        let is_passed_on = word.starts_with("-Wp,") || word.starts_with("-Wa,");
        if let Some((_, joint)) = WITH_VALUE.iter().find(|(name, _)| *name == word) {
            flags.extend(words.next().map(|value| format!("{word}{joint}{value}")));
        } else if FOR_OTHER_TOOLS.contains(&word) {
            words.next();
        } else if is_passed_on || !IGNORED.iter().any(|name| word.starts_with(name)) {
            flags.push(word.to_owned());
        }
    }
    flags.into_iter().map(behind_the_toolkit).collect()
}

/// Moves a directory that has CUDA's headers, as a conda environment's may, to the end of the
/// search. They need not be of the chosen release.
fn behind_the_toolkit(flag: String) -> String {
    let dir = ["-I", "-isystem"].iter().find_map(|option| flag.strip_prefix(option));
    let has_cuda = |dir: &&str| {
        ["cuda_runtime.h", "cuda/std", "thrust", "cub"]
            .iter()
            .any(|name| Path::new(dir).join(name).exists())
    };
    dir.filter(has_cuda).map(|dir| format!("-idirafter{dir}")).unwrap_or(flag)
}

/// The argument with which nvcc gives its host compiler exactly `flag`.
pub fn through_nvcc(flag: &str) -> String {
    let mut argument = "-Xcompiler=".to_owned();
    for c in flag.chars() {
        // nvcc removes one level of escapes as it splits the list, and hands the rest to a shell.
        let is_plain = c.is_alphanumeric() || "-_=+./:@%".contains(c);
        argument.push_str(match c {
            _ if is_plain => "",
            _ if cfg!(unix) => r"\\\",
            '\\' | ',' | '"' => r"\",
            _ => "",
        });
        argument.push(c);
    }
    argument
}

#[cfg(test)]
mod tests {
    #[test]
    #[cfg(unix)]
    fn any_flag_survives_nvccs_list_and_its_shell() {
        let alphabet: Vec<char> = r#"-Da=,; \"'`$()*#&|<>~!{}é"#.chars().collect();
        let mut rng = fastrand::Rng::with_seed(14);
        for _ in 0..2000 {
            let flag: String =
                (0..rng.usize(1..12)).filter_map(|_| rng.choice(&alphabet)).collect();
            let argument = super::through_nvcc(&flag);
            let mut listed = argument.strip_prefix("-Xcompiler=").unwrap().chars();
            let mut for_shell = String::new();
            while let Some(c) = listed.next() {
                assert!(!",\" ".contains(c), "nvcc would interpret the {c:?} in {argument}");
                for_shell.push(if c == '\\' { listed.next().unwrap() } else { c });
            }
            assert_eq!(shlex::split(&for_shell).unwrap(), [flag]);
        }
    }

    #[test]
    fn only_flags_that_bear_on_the_object_are_kept() {
        let words = "-O2 -Wall -Werror -D A=1 -Wp,-D_FORTIFY_SOURCE=3 -flto=auto -isystem /i -pipe \
                     -Xlinker -z -Wl,-O1 --sysroot /s -target arm -fno-rtti -I";
        let words: Vec<String> = words.split(' ').map(str::to_owned).collect();
        assert_eq!(
            super::that_matter(&words).join(" "),
            "-O2 -DA=1 -Wp,-D_FORTIFY_SOURCE=3 -isystem/i --sysroot=/s --target=arm -fno-rtti"
        );
    }
}
