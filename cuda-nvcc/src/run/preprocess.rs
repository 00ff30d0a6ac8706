//! Runs the preprocessor, and learns from it what the command reads.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::job::Job;
use super::{StageError, StageResult};
use crate::Declined;
use crate::inputs::host::Host;
use crate::inputs::snapshot::Lookups;
use crate::plan::host_flags::{self, Kind};
use crate::plan::stage;
use crate::text::hazards;
use crate::text::preprocessed::{Header, Preprocessed};

/// gcc includes this by itself, and `-dI` does not show that.
const IMPLICIT_HEADER: &str = "stdc-predef.h";

/// What one run of the preprocessor made, and what it read.
#[derive(Debug)]
pub struct Preprocessing {
    pub text: Preprocessed,
    pub host: Option<Arc<Host>>,
    /// Its `files` are the ones that were read.
    pub lookups: Lookups,
    /// The same files, in the order of the first reading.
    pub read: Vec<PathBuf>,
    /// The names that `__has_include` may test, each with the directory of the file that does.
    pub tested: BTreeSet<(PathBuf, String)>,
    /// Why `lookups` may not be all that the text depends on.
    pub why_incomplete: Option<String>,
    /// A file that the compile may take in place of a header, although the preprocessor does not.
    pub precompiled: Option<PathBuf>,
}

impl Job<'_> {
    pub fn preprocess(&self) -> Result<StageResult, StageError> {
        let (stage, run, started) = (self.stage, self.run, Instant::now());
        let is_usual = stage.unknown.is_none() || stage.is_header_scan;
        let host = is_usual.then(|| run.services.hosts.ask(run.plan, stage)).flatten();
        let printed = match self.execute(&Vec::from_iter(host.is_some().then(|| "-dI".to_owned())))
        {
            // The compile itself will say what is wrong.
            Err(StageError::Failed { .. }) if stage.is_header_scan => {
                return Ok(StageResult::default());
            }
            result => result?.printed,
        };
        let output = self.path(stage.file("-o").unwrap_or_default());
        let mut bytes = fs::read(&output)?;
        let source = stage::with_real_paths(stage.host_input().unwrap_or_default(), run.work);
        // The temporary directory has a new name each time, so its files get names of their own.
        let work = run.work.join("").display().to_string();
        if stage.is_header_scan {
            bytes = crate::text::bytes::replace(&bytes, &work, TEMPORARY);
        }
        let read = |bytes: &mut [u8]| {
            Preprocessed::read(
                bytes,
                &source.replace(&work, TEMPORARY),
                &run.plan.stable_paths.movable,
            )
            .ok_or_else(|| StageError::Declined(Declined("a header's name is not UTF-8".into())))
        };
        let mut text = read(&mut bytes)?;
        if let Some(stable) = run.plan.stable_paths.in_markers(&bytes) {
            bytes = stable;
            // The files that were read keep their real names.
            text = Preprocessed {
                headers: text.headers,
                includes: text.includes,
                ..read(&mut bytes)?
            };
        }
        // The tools have no standard input here, and a pipe can be read only once.
        let is_stream =
            |header: &&Header| ["/dev/", "/proc/"].iter().any(|it| header.path.starts_with(it));
        if let Some(header) =
            text.headers.iter().filter(is_stream).find(|it| !it.path.starts_with("/dev/shm/"))
        {
            return Err(StageError::Declined(Declined(format!("it includes {}", header.path))));
        }
        if !stage.is_header_scan {
            fs::write(&output, &bytes)?;
        }
        let (lookups, read, tested, why_incomplete, precompiled) = Default::default();
        let mut preprocessing =
            Preprocessing { text, host, lookups, read, tested, why_incomplete, precompiled };
        self.note_flags(&mut preprocessing);
        self.note_files(&mut preprocessing);
        self.note_precompiled_headers(&mut preprocessing);
        let (time, preprocessing) = (started.elapsed(), Some(Arc::new(preprocessing)));
        Ok(StageResult { printed, time, preprocessing, ..StageResult::default() })
    }

    fn note_flags(&self, preprocessing: &mut Preprocessing) {
        let (stage, cwd) = (self.stage, &self.run.plan.cwd);
        let Preprocessing { lookups, why_incomplete, host, .. } = preprocessing;
        lookups.search.extend(host.iter().flat_map(|host| host.search.iter().cloned()));
        for flag in stage.host_flags(&[Kind::Search]) {
            let options = ["-I", "-isystem", "-iquote", "-idirafter"];
            lookups.search.extend(host_flags::value(flag, &options).map(|dir| cwd.join(dir)));
        }
        lookups.names.insert(IMPLICIT_HEADER.to_owned());
        for flag in stage.host_flags(&[Kind::Text]) {
            if let Some(name) = host_flags::value(flag, &["-include", "-imacros"]) {
                lookups.names.insert(name.to_owned());
                lookups.beside.entry(cwd.clone()).or_default().insert(name.to_owned());
            } else if let Some(definition) = host_flags::value(flag, &["-D"])
                && let Err(hazard) = hazards::scan(format!("#define {definition}").as_bytes())
            {
                *why_incomplete = Some(format!("-D{definition} {}", hazard.describe()));
            }
        }
        if let Some(flag) = &stage.unknown {
            *why_incomplete = Some(format!("the effects of {flag} are not known"));
        } else if host.is_none() {
            *why_incomplete =
                Some("the host compiler does not answer as gcc and clang do".to_owned());
        } else if stage.mentions("=native") {
            *why_incomplete = Some("the code depends on this machine's processor".to_owned());
        }
    }

    /// Generated host code has tokens before its first header, and so can use none.
    fn note_precompiled_headers(&self, preprocessing: &mut Preprocessing) {
        let (stage, cwd) = (self.stage, &self.run.plan.cwd);
        if !stage.is_header_scan || !stage.reads.is_empty() {
            return;
        }
        let Preprocessing { text, lookups, precompiled, .. } = preprocessing;
        let flags = stage.host_flags(&[Kind::Text]);
        let forced = flags.iter().filter_map(|flag| host_flags::value(flag, &["-include"]));
        let own = text.includes.iter().filter(|it| it.is_in_source).map(|it| it.name.as_str());
        let beside = [cwd.clone(), cwd.join(&text.names[0]).with_file_name("")];
        for name in
            forced.chain(own).flat_map(|name| ["gch", "pch"].map(|it| format!("{name}.{it}")))
        {
            let mut places = beside.iter().chain(&lookups.search).map(|dir| dir.join(&name));
            *precompiled = precompiled.take().or(places.find(|path| path.exists()));
            for dir in &beside {
                lookups.beside.entry(dir.clone()).or_default().insert(name.clone());
            }
            lookups.names.insert(name);
        }
    }

    fn note_files(&self, preprocessing: &mut Preprocessing) {
        let Preprocessing { text, lookups, read, tested, why_incomplete, .. } = preprocessing;
        let cwd = &self.run.plan.cwd;
        let real = |name: &str| (!name.starts_with(TEMPORARY)).then(|| cwd.join(name));
        let dir_of = |path: &Path| path.parent().unwrap_or(cwd).to_owned();

        for include in text.includes.iter().filter(|include| real(&include.name).is_some()) {
            lookups.names.insert(include.name.clone());
            if let Some(includer) = include.beside.as_deref().and_then(real) {
                lookups.beside.entry(dir_of(&includer)).or_default().insert(include.name.clone());
            }
        }
        let names = text.names.first().into_iter().chain(text.headers.iter().map(|it| &it.path));
        let mut seen = HashSet::new();
        for path in names.filter(|name| seen.insert(*name)).filter_map(|name| real(name)) {
            let Ok((state, scan)) = self.run.services.files.scan(&path) else {
                *why_incomplete = Some(format!("{} cannot be read", path.display()));
                continue;
            };
            match &*scan {
                Ok(names) => {
                    for name in names {
                        lookups.names.insert(name.clone());
                        lookups.beside.entry(dir_of(&path)).or_default().insert(name.clone());
                        tested.insert((dir_of(&path), name.clone()));
                    }
                }
                Err(hazard) => {
                    lookups.beside.entry(dir_of(&path)).or_default();
                    *why_incomplete = Some(format!("{} {}", path.display(), hazard.describe()));
                }
            }
            lookups.files.insert(path.clone(), state);
            read.push(path);
        }
    }
}

/// Stands for the temporary directory in the text of a header scan.
const TEMPORARY: &str = "<temporary>/";
