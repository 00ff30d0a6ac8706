//! The headers that a compile read, and whether it would read the same ones now.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use cuda_platform_core::{digest, files, layout};

use super::record::{Reader, Writer};
use crate::kernels::places::Places;
use crate::kernels::{checksum, locked};

const FORMAT: &str = "headers-1";

/// A group of headers as they were at a compile.
#[derive(Clone)]
pub struct Inputs {
    pub record: String,
    /// The same for the same contents, whatever the files' times.
    pub identity: String,
}

/// Looks at the headers for one set of kernels, and at each only once.
pub struct Survey<'a> {
    places: &'a Places,
    user_dirs: &'a [PathBuf],
    toolkit_dirs: &'a [PathBuf],
    started: SystemTime,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// Whether each record still holds.
    verdicts: HashMap<String, bool>,
    digests: HashMap<PathBuf, Option<String>>,
    /// The names in each folder, in lower case for the file systems that ignore case.
    listings: HashMap<PathBuf, HashSet<String>>,
    /// Every header that an output of this run depends on.
    files: BTreeSet<String>,
}

impl<'a> Survey<'a> {
    pub fn new(places: &'a Places, user_dirs: &'a [PathBuf], toolkit_dirs: &'a [PathBuf]) -> Self {
        Self { places, user_dirs, toolkit_dirs, started: SystemTime::now(), seen: Mutex::default() }
    }

    pub fn into_files(self) -> Vec<PathBuf> {
        locked(&self.seen).files.iter().map(|name| self.places.resolve(name)).collect()
    }

    /// Describes the `headers` of `source`; `None` if one may not be what the compiler saw.
    ///
    /// The system's hundreds of headers are a group of their own. It is the same for most sources,
    /// and so is checked once for all of them.
    pub fn record(&self, source: &Path, headers: &[String]) -> Option<Vec<Inputs>> {
        let paths = headers.iter().map(|name| self.places.absolute(name));
        let paths = BTreeSet::from_iter(paths.filter(|path| path != source));
        let (own, system): (Vec<PathBuf>, Vec<PathBuf>) =
            paths.into_iter().partition(|path| self.is_own(path, source));
        let texts = || own.iter().map(PathBuf::as_path).chain([source]);
        // A quoted name is first looked for beside the file that has it.
        let dirs = texts()
            .filter_map(Path::parent)
            .chain(self.user_dirs.iter().chain(self.toolkit_dirs).map(PathBuf::as_path));
        let dirs = Vec::from_iter(BTreeSet::from_iter(dirs.map(|dir| self.places.portable(dir))));
        let probed: Vec<String> = texts()
            .flat_map(|path| probed_names(&fs::read_to_string(path).unwrap_or_default()))
            .collect();

        let seen = &mut *locked(&self.seen);
        seen.files.extend(own.iter().chain(&system).map(|path| self.places.portable(path)));
        self.settled(source)?;
        Some(vec![
            self.describe(seen, &own, true, &dirs, &probed)?,
            self.describe(seen, &system, false, &dirs, &[])?,
        ])
    }

    fn is_own(&self, path: &Path, source: &Path) -> bool {
        let mut dirs = [&self.places.root, &self.places.out_dir]
            .into_iter()
            .chain(self.user_dirs)
            .map(PathBuf::as_path)
            .chain(source.parent());
        dirs.any(|dir| path.starts_with(dir))
            && !self.places.portable(path).starts_with("<toolkit>")
    }

    fn describe(
        &self,
        seen: &mut Seen,
        paths: &[PathBuf],
        own: bool,
        dirs: &[String],
        probed: &[String],
    ) -> Option<Inputs> {
        let mut record = Writer::new(FORMAT);
        let mut names = probed.to_vec();
        let mut identity = Vec::new();
        for path in paths {
            let (name, digest) = (self.places.portable(path), seen.digest(path)?);
            // Looked at after the digest, so that an edit between the two is noticed.
            let metadata = if own { self.settled(path)? } else { self.unmodified(path)? };
            // Tools that restore a file's time hide an edit, so the user's files are always read.
            let stamp = if own { String::new() } else { files::stamp(&metadata) };
            record.put("file", [&name, &stamp, &digest]);
            identity.push(digest);
            names.push(name);
        }
        let namesakes = self.namesakes(seen, dirs, &names);
        for namesake in &namesakes {
            self.unmodified(&self.places.resolve(namesake))?;
        }
        let namesakes = checksum::of(namesakes.join("\n").as_bytes());
        record.put("dirs", dirs).put("probed", probed).put("namesakes", [&namesakes]);
        let identity =
            checksum::of([identity, names, vec![namesakes]].concat().join("\n").as_bytes());
        Some(Inputs { record: record.finish(), identity })
    }

    /// Whether the headers in `record` are unchanged, with no new file to take the place of one.
    pub fn is_current(&self, record: &str) -> bool {
        let seen = &mut *locked(&self.seen);
        if let Some(verdict) = seen.verdicts.get(record) {
            return *verdict;
        }
        let verdict = self.check(seen, record).is_some();
        seen.verdicts.insert(record.to_owned(), verdict);
        verdict
    }

    fn check(&self, seen: &mut Seen, record: &str) -> Option<()> {
        let record = Reader::new(FORMAT, record)?;
        let mut names: Vec<String> = record.list("probed")?;
        let first_file = names.len();
        for fields in record.all("file") {
            let [name, stamp, digest] = fields else { return None };
            let path = self.places.resolve(name);
            if files::stamp(&path.metadata().ok()?) != *stamp && seen.digest(&path)? != *digest {
                return None;
            }
            names.push(name.clone());
        }
        let namesakes = self.namesakes(seen, &record.list("dirs")?, &names).join("\n");
        (checksum::of(namesakes.as_bytes()) == record.one::<String>("namesakes")?)
            .then(|| seen.files.extend(names.drain(first_file..)))
    }

    /// The files in `dirs` that an `#include` of any of `names` could find. We do not know how a
    /// header was spelt, so every tail of its path is tried.
    fn namesakes(&self, seen: &mut Seen, dirs: &[String], names: &[String]) -> Vec<String> {
        let mut found = Vec::new();
        let dirs: Vec<PathBuf> = dirs.iter().map(|dir| self.places.resolve(dir)).collect();
        for dir in &dirs {
            seen.listings.entry(dir.clone()).or_insert_with(|| {
                layout::entries(dir)
                    .iter()
                    .filter_map(|path| Some(path.file_name()?.to_str()?.to_lowercase()))
                    .collect()
            });
        }
        let listings: Vec<_> = dirs.iter().map(|dir| (dir, &seen.listings[dir])).collect();
        for name in names {
            let mut tail = Path::new(name).components();
            loop {
                let rest = tail.as_path();
                let first = match tail.next() {
                    Some(Component::Normal(first)) => first.to_string_lossy().to_lowercase(),
                    Some(_) => continue,
                    None => break,
                };
                let candidates = listings
                    .iter()
                    .filter(|(_, listing)| listing.contains(&first))
                    .map(|(dir, _)| dir.join(rest));
                found.extend(
                    candidates
                        .filter(|path| path.is_file())
                        .map(|path| self.places.portable(&path)),
                );
            }
        }
        found.sort();
        found.dedup();
        found
    }

    /// The file's metadata, unless it was written since this run began.
    fn unmodified(&self, path: &Path) -> Option<Metadata> {
        path.metadata()
            .ok()
            .filter(|metadata| !metadata.modified().is_ok_and(|time| self.is_during_run(time)))
    }

    /// As [`Self::unmodified`], and also unless it was replaced by a file with an old time.
    fn settled(&self, path: &Path) -> Option<Metadata> {
        self.unmodified(path).filter(|metadata| {
            !status_changed(metadata).is_some_and(|time| self.is_during_run(time))
        })
    }

    /// A time far ahead is from another machine's clock, and would else keep a file out for good.
    fn is_during_run(&self, time: SystemTime) -> bool {
        self.started <= time && time <= SystemTime::now() + Duration::from_secs(2)
    }
}

impl Seen {
    fn digest(&mut self, path: &Path) -> Option<String> {
        self.digests.entry(path.to_owned()).or_insert_with(|| digest::of_file(path).ok()).clone()
    }
}

#[cfg(unix)]
fn status_changed(metadata: &Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(
        metadata.ctime().try_into().ok()?,
        metadata.ctime_nsec().try_into().ok()?,
    ))
}

#[cfg(not(unix))]
fn status_changed(metadata: &Metadata) -> Option<SystemTime> {
    metadata.created().ok()
}

/// The names that `text` asks `__has_include` about. nvcc does not list those that are missing.
fn probed_names(text: &str) -> Vec<String> {
    let name = |rest: &str| {
        let rest = rest.trim_start().strip_prefix('(')?.trim_start().strip_prefix(['"', '<'])?;
        rest.split_once(['"', '>']).map(|(name, _)| name.to_owned())
    };
    text.split("__has_include").skip(1).filter_map(name).collect()
}
