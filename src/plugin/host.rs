//! The program's side: plugins that are loaded, and the backends that they create.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use cuda_platform_core::dylib::Dylib;

use super::Interface;
use super::abi::{
    DONE, HEADER_SYMBOL, Header, PANICKED, Sink, Status, TABLE_SYMBOL, Table, VERSION,
};
use crate::{Error, ErrorKind, Release, Result};

/// What a [`Search`](super::Search) found.
#[derive(Debug)]
pub struct Plugins<I> {
    pub(super) usable: Vec<Plugin<I>>,
    pub(super) skipped: Vec<Skipped>,
    pub(super) searched: Vec<PathBuf>,
}

impl<I: Interface> Plugins<I> {
    /// One plugin for each usable backend: those with the newest toolkit first, and `cpu` last.
    pub fn list(&self) -> &[Plugin<I>] {
        &self.usable
    }

    /// The plugin of the backend `name`, in any letter case.
    pub fn get(&self, name: &str) -> Option<&Plugin<I>> {
        self.usable.iter().find(|plugin| plugin.name.eq_ignore_ascii_case(name))
    }

    /// The files that are not used.
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    /// Creates the backend `name`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NoBackend`], with each folder and file that was tried, or
    /// [`ErrorKind::Backend`].
    pub fn create(&self, name: &str) -> Result<Instance<I>> {
        self.get(name).ok_or_else(|| self.lacks(format_args!("named {name:?}")))?.create()
    }

    /// Creates the backend at `index` in [`Plugins::list`], where 0 is the best.
    ///
    /// # Errors
    ///
    /// As for [`Plugins::create`].
    pub fn create_at(&self, index: usize) -> Result<Instance<I>> {
        self.usable.get(index).ok_or_else(|| self.lacks(format_args!("at index {index}")))?.create()
    }

    fn lacks(&self, which: fmt::Arguments<'_>) -> Error {
        Error::new(ErrorKind::NoBackend, format!("there is no usable backend {which}"))
            .details(self.searched.iter().map(|dir| format!("searched {}", dir.display())))
            .details(self.usable.iter().map(|plugin| format!("found {plugin}")))
            .details(self.skipped.iter().map(|skipped| format!("skipped {skipped}")))
            .hint("put its plugin in one of those folders, or fix the reason why it was skipped")
    }
}

/// A file that is not used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// The file.
    pub path: PathBuf,
    /// Why it is not used, which may take several lines.
    pub reason: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.reason)
    }
}

/// A plugin that can run here. Its library is never unloaded, so no backend can outlive it.
#[derive(Debug)]
pub struct Plugin<I> {
    name: String,
    path: PathBuf,
    release: Option<Release>,
    config: String,
    table: Table,
    interface: PhantomData<fn(I)>,
}

impl<I: Interface> Plugin<I> {
    /// Loads the plugin and asks whether it can run.
    ///
    /// # Safety
    ///
    /// The file must be trusted, and its `header` must have this ABI and the interface `I`.
    pub(super) unsafe fn open(path: &Path, header: &Header) -> Result<Self, String> {
        // SAFETY: the caller trusts the file.
        let library =
            unsafe { Dylib::open(path) }.map_err(|why| format!("it does not load: {why}"))?;
        // For a path that it has loaded before, the loader returns that library, whatever the file
        // now holds.
        // SAFETY: every ABI's header starts with its version, and in this one it is a `Header`.
        let is_as_read = library.symbol(HEADER_SYMBOL).is_some_and(|loaded| unsafe {
            loaded.cast::<u32>().read() == VERSION && loaded.cast::<Header>().read() == *header
        });
        if !is_as_read {
            return Err("another library was loaded from this path earlier; restart the program \
                        to use the new file"
                .to_owned());
        }
        let table = library.symbol(TABLE_SYMBOL).ok_or("it has a header but no functions")?;
        // SAFETY: in this ABI the symbol is a `Table`.
        let table = unsafe { table.cast::<Table>().read() };
        outcome(Sink::collect(|sink| (table.check)(sink)))?;
        let config = outcome(Sink::collect(|sink| (table.config)(sink)))?;
        let (name, release) = (header.name(), header.release());
        Ok(Self { name, path: path.to_owned(), release, config, table, interface: PhantomData })
    }

    /// The backend's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The plugin's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The toolkit that it was built with, if it needs CUDA.
    pub fn release(&self) -> Option<Release> {
        self.release
    }

    /// Its own [`CONFIG`](crate::CONFIG), as that displays.
    pub fn config(&self) -> &str {
        &self.config
    }

    /// Creates a backend.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Backend`] if the constructor fails or panics.
    pub fn create(&self) -> Result<Instance<I>> {
        let mut backend = std::ptr::null_mut();
        outcome(Sink::collect(|sink| (self.table.create)(&mut backend, sink))).map_err(|why| {
            Error::new(ErrorKind::Backend, format!("cannot create backend {self}: {why}"))
        })?;
        let name = self.name.clone();
        Ok(Instance {
            backend,
            name,
            table: self.table,
            has_panicked: false,
            interface: PhantomData,
        })
    }
}

impl<I> fmt::Display for Plugin<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.release.iter().try_for_each(|release| write!(f, " for CUDA {release}"))?;
        write!(f, " ({})", self.path.display())
    }
}

/// A [`Backend`](super::Backend) inside its plugin.
#[derive(Debug)]
pub struct Instance<I> {
    backend: *mut c_void,
    name: String,
    table: Table,
    has_panicked: bool,
    interface: PhantomData<fn(I)>,
}

// SAFETY: a `Backend` is `Send`.
unsafe impl<I> Send for Instance<I> {}
// SAFETY: the backend is reached only through `&mut self`.
unsafe impl<I> Sync for Instance<I> {}

impl<I: Interface> Instance<I> {
    /// The backend's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Has the backend serve `call`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Backend`] if it fails or panics. After a panic, every call fails.
    pub fn call(&mut self, call: &mut I::Call<'_>) -> Result<()> {
        let failed = |why: &str| {
            Error::new(ErrorKind::Backend, format!("backend {} failed: {why}", self.name))
        };
        if self.has_panicked {
            return Err(failed("it panicked in an earlier call").hint("create it again"));
        }
        let call = std::ptr::from_mut(call).cast();
        // SAFETY: the backend is live and borrowed exclusively, and its plugin has the interface
        // `I`.
        let reply = Sink::collect(|sink| unsafe { (self.table.call)(self.backend, call, sink) });
        self.has_panicked = reply.0 == PANICKED;
        outcome(reply).map(drop).map_err(|why| failed(&why))
    }
}

impl<I> Drop for Instance<I> {
    fn drop(&mut self) {
        // SAFETY: the backend is live, and is not used again.
        let reply = Sink::collect(|sink| unsafe { (self.table.destroy)(self.backend, sink) });
        if let Err(why) = outcome(reply) {
            log::warn!("backend {} failed as it was dropped: {why}", self.name);
        }
    }
}

fn outcome((status, text): (Status, String)) -> Result<String, String> {
    if status == DONE { Ok(text) } else { Err(text) }
}
