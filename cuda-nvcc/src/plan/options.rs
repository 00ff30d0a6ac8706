//! The few options of nvcc whose effect its dry run does not show.

use std::ffi::OsStr;

use cuda_platform_core::nvcc_args::{self, Arg, CommandLine, Opt};

use crate::Invocation;

/// With these nvcc prints, keeps, removes, archives or runs something of its own.
pub const LEFT_TO_NVCC: [Opt; 15] = [
    Opt::Lib,
    Opt::Cuda,
    Opt::Version,
    Opt::Help,
    Opt::DryRun,
    Opt::Keep,
    Opt::SaveTemps,
    Opt::Clean,
    Opt::Time,
    Opt::Run,
    Opt::ObjectDirAsTemp,
    Opt::Preprocess,
    Opt::Dependencies,
    Opt::UserDependencies,
    Opt::DeviceTimeTrace,
];

/// The command line of `invocation`. Fails with the reason, if only nvcc can run it.
pub fn checked(invocation: &Invocation) -> Result<CommandLine, String> {
    let writes_depfile = |name: &&str| invocation.variable(name).is_some();
    if let Some(name) =
        ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"].into_iter().find(writes_depfile)
    {
        return Err(format!("{name} is set"));
    }
    let line = invocation.command_line();
    if let Some(path) = &line.unread {
        Err(format!("{} cannot be read", path.display()))
    } else if let Some(arg) = line.find(&LEFT_TO_NVCC) {
        Err(format!("it has the option {}", arg.name))
    } else if let Some(arg) = line.args.iter().find(|arg| is_not_shown(arg)) {
        Err(format!("it has the option {}", arg.name))
    } else if line.args.iter().any(names_stream) {
        Err("it reads or writes a stream".to_owned())
    } else {
        Ok(line)
    }
}

fn is_not_shown(arg: &Arg) -> bool {
    let name = arg.name.trim_start_matches('-');
    arg.option == Opt::Other && (name.starts_with("verbose") || name == "v2")
}

pub fn names_stream(arg: &Arg) -> bool {
    let is_device =
        |text: &String| ["/dev/std", "/dev/fd/", "/proc/self/"].iter().any(|it| text.contains(it));
    arg.name == "-" || arg.value == "-" || is_device(&arg.name) || is_device(&arg.value)
}

/// `words` without `--threads`. We do our own scheduling, and with that option the dry run of CUDA
/// 12.4 fails on files that it has not written. A count that is no number stays, for nvcc to refuse.
pub fn without_threads<T: AsRef<OsStr> + Clone>(words: &[T]) -> Vec<T> {
    nvcc_args::without(words, |arg: &Arg| {
        arg.option == Opt::Threads && arg.value.parse::<u16>().is_ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_nvccs_own_options_count_however_they_are_spelt() {
        let kept = [
            "a.cu",
            "-Xptxas -v",
            "-Xcompiler=-E",
            "--compiler-options -MP",
            "-Xfatbin -t4",
            "-tnone",
        ];
        let threads = ["-t4", "-t 0", "-t=2", "--threads 4", "--threads=16"];
        let targets =
            ["-MT x", "-MT=x", "--dependency-target-name x", "--dependency-target-name=x"];
        let words = |parts: &[&str]| nvcc_args::split_file(&parts.join(" "));
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let mut parts =
                Vec::from_iter((0..rng.usize(..5)).map(|_| kept[rng.usize(..kept.len())]));
            parts.insert(rng.usize(..=parts.len()), targets[rng.usize(..targets.len())]);
            let expected = words(&parts);
            parts.insert(rng.usize(..=parts.len()), threads[rng.usize(..threads.len())]);
            assert_eq!(without_threads(&words(&parts)), expected);

            let line = checked(&Invocation::new("nvcc", words(&parts)).unwrap()).unwrap();
            assert_eq!(
                (line.value(Opt::DepfileTarget), line.has(Opt::DepfilePhonyTargets)),
                (Some("x"), false)
            );
        }
    }
}
