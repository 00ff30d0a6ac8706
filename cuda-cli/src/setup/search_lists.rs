//! The toolkit's folders in the lists that programs, compilers and loaders search.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Result, Tool};
use cuda_platform_core::layout::HEADER_LISTS;

use super::Setup;
use crate::project::synced::SearchList;
use crate::view::View;

pub type SearchLists = BTreeMap<String, SearchList>;

/// Which searches are to find the toolkit. Every tool shares these lists, so they are changed only
/// where nothing else serves.
#[derive(Clone, Copy, Debug)]
pub struct Searches {
    /// The shell's, for nvcc.
    pub programs: bool,
    /// The loader's, for programs that have no run path.
    pub loader: bool,
    /// The C compiler's and the linker's. CMake takes their folders for the system's own, and then
    /// leaves them out of its commands and of a program's run path.
    pub compiler: bool,
}

impl Setup<'_> {
    pub fn search_lists(&self, searches: Searches) -> Result<SearchLists> {
        let Some(toolkit) = self.toolkit() else { return Ok(SearchLists::new()) };
        let Self { request, front, .. } = self;
        let nvcc = toolkit.tool(Tool::Nvcc)?;
        // Moving `/usr/bin` to the front would change which of every other program is run.
        let front = front.as_ref().map(View::nvcc);
        let first = request.env.which_all("nvcc").find(|found| Some(found) != front.as_ref());
        let real = Some(&nvcc).filter(|nvcc| first.as_ref() != Some(nvcc));
        let bin: Vec<PathBuf> =
            front.iter().chain(real).filter_map(|nvcc| nvcc.parent()).map(Path::to_owned).collect();
        let include = toolkit.include_dirs().iter().filter(|dir| !dir.starts_with("/usr/include"));
        let include = Vec::from_iter(include.cloned());
        let lists = match (request.is_cross(), request.platform.is_windows()) {
            (true, _) => vec![("PATH", searches.programs, bin)],
            (false, true) => vec![
                ("PATH", true, [bin, self.run_dirs()].concat()),
                ("LIB", true, self.run_dirs()),
                ("INCLUDE", true, include),
            ],
            (false, false) => vec![
                ("PATH", searches.programs, bin),
                ("LD_LIBRARY_PATH", searches.loader, self.run_dirs()),
                ("LIBRARY_PATH", searches.compiler, self.link_dirs()),
                (HEADER_LISTS[0], searches.compiler, include.clone()),
                (HEADER_LISTS[1], searches.compiler, include),
            ],
        };
        let wanted =
            lists.into_iter().filter(|(_, is_wanted, dirs)| *is_wanted && !dirs.is_empty());
        // A project's own Thrust must win over the toolkit's.
        let list = |name, dirs| SearchList { dirs, is_first: !HEADER_LISTS.contains(&name) };
        Ok(wanted.map(|(name, _, dirs)| (name.to_owned(), list(name, dirs))).collect())
    }
}
