//! The sources that PTX with line information names. ptxas writes the time and size of each into
//! the cubin, by which a debugger tells whether the source has been edited since.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::text::bytes;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceTime {
    path: PathBuf,
    /// The modification time in seconds and the size, if the file exists.
    pub mtime_and_size: Option<(u64, u64)>,
}

impl SourceTime {
    fn at(path: PathBuf) -> Self {
        let mtime_and_size = path.metadata().ok().map(|metadata| {
            let modified =
                metadata.modified().ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
            (modified.unwrap_or_default().as_secs(), metadata.len())
        });
        Self { path, mtime_and_size }
    }

    /// The files of the `.file` directives in `ptx`, or `None` if a name has an escape in it.
    pub fn in_ptx(ptx: &[u8], cwd: &Path) -> Option<Vec<Self>> {
        const DIRECTIVE: &[u8] = b".file";
        let names = bytes::find_all(ptx, DIRECTIVE).filter_map(|at| {
            let line = &ptx[at + DIRECTIVE.len()..bytes::line_end(ptx, at)];
            let name =
                bytes::number(line.trim_ascii_start())?.1.trim_ascii_start().strip_prefix(b"\"")?;
            Some(&name[..bytes::find(name, b"\"")?])
        });
        let time_of = |name| {
            Some(Self::at(cwd.join(str::from_utf8(name).ok().filter(|it| !it.contains('\\'))?)))
        };
        names.map(time_of).collect()
    }

    pub fn is_current(&self) -> bool {
        *self == Self::at(self.path.clone())
    }
}
