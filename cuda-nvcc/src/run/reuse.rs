//! Storing a stage's result, and fitting a stored one to this command.

use std::fs;
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::StageResult;
use super::children::Printed;
use super::job::Job;
use super::keys::KeyScope;
use crate::Tool;
use crate::digest::Digest;
use crate::inputs::source_times::SourceTime;
use crate::text::locations::{Anchors, Style};
use crate::text::{bytes, module_id};

/// An entry's parts are stdout, stderr, and from this index on the files that the stage writes.
pub const FIRST_FILE: usize = 2;

#[derive(Serialize, Deserialize)]
pub struct Record {
    time: Duration,
    /// The tag of the module id that it was made with.
    tag: Option<String>,
    /// The parts that name source lines, by index, with what is needed to update those lines.
    anchors: Vec<(usize, Anchors)>,
}

impl Job<'_> {
    /// The stage's result from the cache, with its files in place.
    pub fn reuse(&self) -> Option<StageResult> {
        let done = self.keys.as_ref()?.candidates().find_map(|key| self.reuse_entry(key))?;
        self.log("cached");
        Some(done)
    }

    fn reuse_entry(&self, key: Digest) -> Option<StageResult> {
        let (record, mut parts) = self.run.services.store.as_ref()?.get::<Record>(&key)?;
        let movable = &self.run.plan.stable_paths.movable;
        for index in self.text_parts() {
            let part = parts.get_mut(index)?;
            if record.anchors.iter().all(|(anchored, _)| *anchored != index) {
                *part = movable.show(part);
            }
        }
        for (index, anchors) in &record.anchors {
            let part = parts.get_mut(*index)?;
            *part = anchors.apply(part, &self.preprocessing.as_ref()?.text)?;
        }
        let is_complete = parts.len() == FIRST_FILE + self.stage.writes.len();
        let files = is_complete.then(|| parts.split_off(FIRST_FILE))?;
        for (name, mut contents) in self.stage.writes.iter().zip(files) {
            if self.is_module_id(name) || self.stage.tool == Tool::Cudafe {
                let tags = [record.tag.clone()?, self.tag()?].map(|tag| format!("_{tag}_"));
                contents = bytes::replace(&contents, &tags[0], &tags[1]);
            }
            fs::write(self.path(name), contents).ok()?;
        }
        let [stdout, stderr] = parts.try_into().ok()?;
        let (printed, lookups) = (Printed { stdout, stderr }, self.inputs.clone());
        Some(StageResult {
            printed,
            cached: true,
            time: record.time,
            entry: Some(key),
            lookups,
            source_times: self.source_times.clone(),
            ..StageResult::default()
        })
    }

    /// The parts of its entry in which a path only says where something is.
    fn text_parts(&self) -> impl Iterator<Item = usize> {
        let stubs = self.stage.writes.iter().enumerate().filter(|(_, it)| it.ends_with(".stub.c"));
        (0..FIRST_FILE).chain(stubs.map(|(index, _)| FIRST_FILE + index))
    }

    pub fn is_module_id(&self, name: &str) -> bool {
        self.stage.file("--module_id_file_name") == Some(name)
    }

    /// Stores what the tool has just made.
    pub fn keep(&self, done: &mut StageResult) -> io::Result<()> {
        let (services, stage) = (self.run.services, self.stage);
        let (Some(store), Some(keys), None) = (&services.store, &self.keys, &done.why_uncached)
        else {
            return Ok(());
        };
        // Unlike the other tools, these read the user's files and not our copies.
        let reread = self.preprocessing.iter().filter(|_| stage.tool == Tool::HostCompiler);
        let mut read =
            reread.map(|it| &it.lookups).chain([&self.inputs]).flat_map(|it| it.files.values());
        if let Some(changed) = read.find(|old| !services.files.is_untouched(old, Some(store))) {
            done.why_uncached =
                Some(format!("{} changed during the compile", changed.path.display()));
            return Ok(());
        }
        if !self.source_times.iter().all(SourceTime::is_current) {
            done.why_uncached = Some("a source was saved during the compile".to_owned());
            return Ok(());
        }
        let files = stage.writes.iter().map(|name| fs::read(self.path(name)));
        let files = files.collect::<io::Result<Vec<_>>>()?;
        let (movable, origin) = (&self.run.plan.stable_paths.movable, self.shows_origin(&files));
        let mut anchors = self.anchors(&done.printed, &files).filter(|_| !keys.min_scope.layout);
        let mut parts = vec![done.printed.stdout.clone(), done.printed.stderr.clone()];
        parts.extend(files);
        for index in self.text_parts() {
            let anchored = anchors.iter_mut().flatten().find(|(anchored, _)| *anchored == index);
            parts[index] = match anchored {
                Some((_, anchors)) => anchors.cut_from(&parts[index]),
                None => movable.hide(&parts[index]),
            };
        }
        let scope = if keys.min_scope.paths || parts.iter().any(|part| movable.are_in(part)) {
            KeyScope::ALL
        } else {
            KeyScope { origin, layout: anchors.is_none(), paths: false }
        };
        let record =
            Record { time: done.time, tag: self.tag(), anchors: anchors.unwrap_or_default() };
        let key = keys.at(scope);
        if store.put(&key, &record, &Vec::from_iter(parts.iter().map(Vec::as_slice))) {
            done.entry = Some(key);
        }
        Ok(())
    }

    /// The locations in the result, or `None` if it has some that cannot be moved.
    fn anchors(&self, printed: &Printed, files: &[Vec<u8>]) -> Option<Vec<(usize, Anchors)>> {
        if self.stage.tool != Tool::Cicc {
            return printed.is_empty().then(Vec::new);
        }
        // Some releases name a kernel's local variable after its line.
        if !printed.stdout.is_empty()
            || files.iter().any(|it| bytes::contains(it, "__cuda_local_var_"))
        {
            return None;
        }
        let text = &self.preprocessing.as_ref()?.text;
        // A warning quotes its line with the macros expanded.
        if text.movable_code != text.code && !printed.stderr.is_empty() {
            return None;
        }
        let mut anchors = vec![(1, Anchors::find(&printed.stderr, Style::Diagnostic, text)?)];
        for (index, name) in self.stage.writes.iter().enumerate() {
            if name.ends_with(".stub.c") {
                anchors
                    .push((FIRST_FILE + index, Anchors::find(&files[index], Style::Marker, text)?));
            }
        }
        Some(anchors)
    }

    /// Whether the files would differ for a source or objects at another path.
    fn shows_origin(&self, files: &[Vec<u8>]) -> bool {
        let mut files = self.stage.writes.iter().zip(files);
        let Some(tag) = self.tag() else {
            let inputs = self.stage.input_files();
            let names = || inputs.iter().filter_map(|(_, path)| path.rsplit('/').next());
            return files.any(|(_, contents)| names().any(|name| bytes::contains(contents, name)));
        };
        let is_ignored = self.run.plan.ignores_debug_paths && self.stage.tool == Tool::Cicc;
        !is_ignored
            && files.any(|(name, contents)| {
                let has_tag = bytes::contains(contents, &tag);
                if self.is_module_id(name) {
                    // With its tag replaced, the id is right for any path.
                    return !has_tag;
                }
                if self.stage.tool == Tool::Cudafe {
                    // It always defines this macro, in which we replace the tag too.
                    let usual = format!("#define _NV_ANON_NAMESPACE _GLOBAL__N__{tag}_");
                    return bytes::find_all(contents, tag.as_bytes()).count()
                        > usize::from(bytes::contains(contents, usual));
                }
                let is_ptx = name.ends_with(".ptx");
                has_tag
                    || (is_ptx
                        && (module_id::is_in_data(contents, &tag)
                            || module_id::is_in_names(contents)))
            })
    }
}
