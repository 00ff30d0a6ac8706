//! Turns the commands of a dry run into stages with stable file names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use cuda_platform_core::nvcc_args::{CommandLine, Opt};

use super::host_flags;
use super::script::Script;
use super::stage::{self, Stage, split_temporary, temporary};
use super::{OutputFile, SEEDS_AND_SPLITS_SINCE, StagePlan};
use crate::text::depfile::Depfile;
use crate::{Invocation, Tool};

/// Fails with the reason, if the script has something that we do not understand.
pub fn plan(
    invocation: &Invocation,
    line: &CommandLine,
    mut script: Script,
    temp_dir: PathBuf,
) -> Result<StagePlan, String> {
    let mut env = invocation.env.clone();
    env.extend(script.variables.iter().map(|(name, value)| (name.into(), value.into())));
    let can_seed_and_split = release(&script).is_some_and(|it| it >= SEEDS_AND_SPLITS_SINCE);
    rename_temporaries(&mut script.commands, &temp_dir)?;
    let mut plan = StagePlan {
        cwd: invocation.cwd.clone(),
        env,
        temp_dir,
        notes: script.notes,
        stages: Vec::new(),
        outputs: Vec::new(),
        depfile: None,
        depfile_after: script.depfile_after,
        transcript: line.has(Opt::Verbose).then_some(script.transcript),
        source: String::new(),
        response_files: line.files.clone(),
        can_seed_and_split,
        splits_front_end: invocation.split_front_end && can_seed_and_split,
        ignores_debug_paths: invocation.ignore_debug_paths,
        stable_paths: invocation.stable_paths.clone(),
    };
    let tools: Vec<Tool> = script.commands.iter().map(|it| tool(it)).collect::<Result<_, _>>()?;
    let has_host_code = tools.contains(&Tool::Cudafe);
    for (tool, mut args) in tools.into_iter().zip(script.commands) {
        let name = args.remove(0);
        let program = plan.find_program(&name).ok_or_else(|| format!("{name} was not found"))?;
        if tool == Tool::Cicc && !has_host_code {
            drop_host_stub(&mut args);
        }
        if let Some(index) = args.iter().position(|it| it == "--orig_src_path_name")
            && let Some(path) = args.get_mut(index + 1)
        {
            let stable = &invocation.stable_paths;
            *path = stable.source.clone().unwrap_or_else(|| stable.movable.label_of(path));
        }
        plan.add(tool, program, args);
    }
    plan.source = plan.check_sources()?;
    plan.depfile = script.depfile.map(|path| depfile(path, line, &plan.source));
    let depfile = plan.depfile.iter().map(|depfile| plan.cwd.join(&depfile.path));
    for path in plan.outputs.iter().map(|output| output.path.clone()).chain(depfile) {
        if !path.parent().is_some_and(Path::is_dir) || path.is_dir() {
            return Err(format!("{} cannot be written", path.display()));
        }
        let real = |path: &Path| path.canonicalize().ok();
        if real(&path).is_some_and(|output| Some(output) == real(&plan.cwd.join(&plan.source))) {
            return Err("its output is its source".to_owned());
        }
    }
    Ok(plan)
}

fn release(script: &Script) -> Option<(u32, u32)> {
    let part = |prefix: &str| {
        script.commands.iter().flatten().find_map(|word| word.strip_prefix(prefix)?.parse().ok())
    };
    part("-D__CUDACC_VER_MAJOR__=").zip(part("-D__CUDACC_VER_MINOR__="))
}

fn tool(words: &[String]) -> Result<Tool, String> {
    let has = |option: &str| words.iter().any(|word| word == option);
    match words[0].rsplit('/').next().unwrap_or_default() {
        "cudafe++" => Ok(Tool::Cudafe),
        "cicc" => Ok(Tool::Cicc),
        "ptxas" => Ok(Tool::Ptxas),
        "fatbinary" => Ok(Tool::Fatbinary),
        "nvlink" => Ok(Tool::Nvlink),
        _ if has("-E") && has("-o") && words.iter().any(|it| split_temporary(it).is_some()) => {
            Ok(Tool::Preprocessor)
        }
        _ if has("-c") && has("-o") && !has("-E") => Ok(Tool::HostCompiler),
        name => Err(format!("it runs {name} for something other than a compile")),
    }
}

/// Gives nvcc's `tmpxft_<process>_<thread>-<count>_a.ptx` the name `a.ptx`.
fn rename_temporaries(commands: &mut [Vec<String>], temp_dir: &Path) -> Result<(), String> {
    const PREFIX: &str = "tmpxft_";
    let dir = temp_dir.join("").display().to_string();
    // The host code includes the stub of the highest architecture. Without that architecture in
    // their names, the host files stay the same when another is added.
    let host_infix =
        commands.iter().filter(|words| words[0].ends_with("cudafe++")).flatten().find_map(|word| {
            let (_, arch) = word.strip_suffix(".cudafe1.cpp")?.rsplit_once(".compute_")?;
            Some(format!(".compute_{arch}.cudafe1."))
        });
    let mut names = HashMap::new();
    let archs = Vec::from_iter(commands.iter().map(|words| stage::arch(words).map(str::to_owned)));
    let words = commands
        .iter_mut()
        .zip(&archs)
        .flat_map(|(words, arch)| words.iter_mut().map(move |it| (it, arch)));
    for (word, arch) in words {
        let Some((before, rest)) = word.split_once(PREFIX) else { continue };
        let original = rest.trim_end_matches('"');
        let name = original.splitn(3, '_').nth(2).filter(|name| !name.contains(PREFIX));
        let mut name = name.ok_or_else(|| format!("`{word}` is not understood"))?.to_owned();
        if let Some(infix) = &host_infix {
            name = name.replace(infix, ".cudafe1.");
        }
        // nvcc puts an architecture into these names only if there are several, and with `-G` ptxas
        // records them.
        if let Some((stem, extension @ ("ptx" | "cubin"))) = name.rsplit_once('.')
            && let Some(arch) = arch
        {
            let stem = [".compute_", ".sm_"]
                .iter()
                .fold(stem, |stem, it| stem.split(it).next().unwrap_or(stem));
            name = format!("{stem}.{arch}.{extension}");
        }
        let name = names.entry(original.to_owned()).or_insert(name).clone();
        if names.values().filter(|other| **other == name).count() > 1 {
            return Err(format!("two of its temporary files are called {name}"));
        }
        let after = &rest[original.len()..];
        *word = match before.strip_suffix(&dir) {
            Some(before) => format!("{before}{}{after}", temporary(&name)),
            None if before.is_empty() => name,
            None => return Err(format!("`{word}` is not understood")),
        };
    }
    Ok(())
}

/// Makes a cicc that feeds no host code run as it does for `-ptx`: with no host stub, and with a
/// module id of its own. It then waits for no other architecture, and all such outputs share it.
fn drop_host_stub(args: &mut Vec<String>) {
    for option in ["--gen_c_file_name", "--stub_file_name", "--gen_device_file_name"] {
        if let Some(index) = args.iter().position(|argument| argument == option) {
            args.drain(index..args.len().min(index + 2));
        }
    }
    args.retain(|argument| argument != "--gen_module_id_file");
    let arch = stage::arch(args).map(str::to_owned);
    if let Some(index) = args.iter().position(|argument| argument == "--module_id_file_name")
        && let Some(file) = args.get_mut(index + 1)
    {
        *file = temporary(&format!("{}.unused_id", arch.unwrap_or_default()));
        args.insert(index, "--gen_module_id_file".to_owned());
    }
}

fn depfile(path: String, line: &CommandLine, source: &str) -> Depfile {
    let stem = Path::new(source).file_stem().unwrap_or_default().to_string_lossy();
    let target = line.value(Opt::DepfileTarget).or(line.value(Opt::Output));
    let target = target.map_or_else(|| format!("{stem}.o"), str::to_owned);
    Depfile {
        path,
        target: line.value(Opt::OutputDir).map(|dir| format!("{dir}/")).unwrap_or_default()
            + &target,
        lists_system_headers: !line.has(Opt::UserDepfile),
        has_phony_targets: line.has(Opt::DepfilePhonyTargets),
    }
}

impl StagePlan {
    fn add(&mut self, tool: Tool, program: PathBuf, args: Vec<String>) {
        let (reads, writes, needs) = Default::default();
        let mut stage = Stage {
            tool,
            program,
            args,
            reads,
            writes,
            needs,
            unknown: None,
            is_header_scan: false,
        };
        if stage.is_host() {
            host_flags::expand_response_files(&mut stage.args, &self.cwd, &mut self.response_files);
            stage.unknown = stage.find_unknown(&self.cwd);
        }
        // Such a host compiler may name other files after its output, so it gets the real name.
        if stage.unknown.is_none() {
            self.redirect_outputs(&mut stage);
        }
        if !stage.is_host() {
            stage.unknown = stage.find_unknown(&self.cwd);
        }
        for (_, name, _) in stage.args.iter().filter_map(|argument| split_temporary(argument)) {
            let is_unused =
                [".cudafe1.c", ".gpu", ".unused_id"].iter().any(|it| name.ends_with(it));
            match self.stages.iter().position(|earlier| earlier.writes.iter().any(|it| it == name))
            {
                Some(writer) => {
                    stage.reads.push(name.to_owned());
                    stage.needs.push(writer);
                }
                None if is_unused => {}
                None => stage.writes.push(name.to_owned()),
            }
        }
        if tool == Tool::HostCompiler {
            // The generated host code includes files that the command line does not name.
            if !stage.reads.is_empty() {
                stage.needs = (0..self.stages.len()).collect();
            }
            self.stages.push(header_scan(&stage, self.stages.len()));
            stage.needs = vec![self.stages.len() - 1];
        }
        self.stages.push(stage);
    }

    /// Makes the stage write a temporary file in place of the user's, so that the output's name is
    /// in no key and a half-written file is never seen.
    fn redirect_outputs(&mut self, stage: &mut Stage) {
        let extension = match stage.tool {
            Tool::Cicc => "ptx",
            Tool::Ptxas | Tool::Nvlink => "cubin",
            Tool::Fatbinary => "fatbin",
            _ => "o",
        };
        for index in 0..stage.args.len() {
            let argument = &stage.args[index];
            let (before, path) = argument
                .strip_prefix("--create=")
                .map_or(("", &**argument), |it| ("--create=", it));
            let is_output = !before.is_empty() || (index > 0 && stage.args[index - 1] == "-o");
            let path = self.cwd.join(path);
            if is_output && split_temporary(argument).is_none() {
                let temporary = format!("output{}.{extension}", self.outputs.len());
                self.outputs.push(OutputFile {
                    temporary,
                    path: path.clone(),
                    is_replaced: stage.is_host(),
                });
            }
            // For `-ptx`, ptxas then reads the output to check any inline assembly.
            if let Some(output) = self.outputs.iter().rfind(|output| output.path == path) {
                stage.args[index] = format!("{before}{}", temporary(&output.temporary));
            }
        }
    }

    /// Gives the command's first input.
    fn check_sources(&self) -> Result<String, String> {
        let inputs = |stage: &'_ Stage| match stage.is_host() {
            true => Vec::from_iter(stage.host_input().map(str::to_owned)),
            false => Vec::from_iter(stage.input_files().into_iter().map(|it| it.1.to_owned())),
        };
        let mut sources = Vec::from_iter(self.stages.iter().flat_map(inputs));
        sources.retain(|source| split_temporary(source).is_none());
        if let Some(odd) = sources.iter().find(|source| !self.cwd.join(source).is_file()) {
            return Err(format!("{odd} is not a regular file"));
        }
        let first = sources.first().ok_or("it compiles nothing")?;
        let is_link = self.stages.iter().any(|stage| stage.tool == Tool::Nvlink);
        let compiles = self.stages.iter().any(|stage| stage.tool == Tool::Cicc);
        if sources.iter().any(|source| source != first) && (compiles || !is_link) {
            return Err("it has several sources".to_owned());
        }
        Ok(first.clone())
    }
}

/// The stage that only preprocesses what `compile` compiles.
fn header_scan(compile: &Stage, index: usize) -> Stage {
    let name = format!("headers{index}.ii");
    let mut args = vec!["-E".to_owned(), "-o".to_owned(), temporary(&name)];
    for (kind, flag) in host_flags::classify(&compile.args) {
        use host_flags::Kind::{Mode, Output, Unknown};
        if ![Mode, Output, Unknown].contains(&kind) {
            args.extend_from_slice(flag);
        }
    }
    Stage {
        tool: Tool::Preprocessor,
        args,
        writes: vec![name],
        is_header_scan: true,
        ..compile.clone()
    }
}
