//! Names for paths that differ from one machine to the next.

use super::bytes;
use super::movable::MovableDirs;
use super::preprocessed::with_markers;

/// What the tools are told in place of real paths. By default they are told the real ones.
#[derive(Clone, Debug, Default)]
pub struct StablePaths {
    /// For the source's absolute path, a hash of which nvcc puts into internal symbols. It must
    /// differ between the sources of one program.
    pub source: Option<String>,
    /// Directories of headers, each with its name. Diagnostics and `std::source_location` then have
    /// the name. For `__FILE__` to have it too, pass the host compiler `-fmacro-prefix-map`.
    pub dirs: Vec<(String, String)>,
    /// Directories that the tools see as they are, and the keys only by name. A source in one of
    /// them is labelled by that name too, unless `source` is set.
    pub movable: MovableDirs,
    /// The output's path, without what differs between profiles. Objects that are made from one
    /// source get different symbols by it.
    pub output: Option<String>,
}

impl StablePaths {
    /// `text` with a name for each of the directories.
    pub(crate) fn in_text(&self, text: &[u8]) -> Vec<u8> {
        self.dirs.iter().fold(text.to_vec(), |text, (dir, name)| bytes::replace(&text, dir, name))
    }

    /// The preprocessed `text` with the names in its line markers; `None` if there are none.
    pub(crate) fn in_markers(&self, text: &[u8]) -> Option<Vec<u8>> {
        self.dirs.first()?;
        Some(with_markers(text, |_, line| Some(self.in_text(line))))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_in_the_code_stays() {
        let dirs = vec![("/home/a".to_owned(), "cuda".to_owned())];
        let text = "# 1 \"/home/a/x.h\" 1\nauto p = \"/home/a\";\nR\"(\n# 1 \"/home/a\"\n)\";";
        let stable = super::StablePaths { dirs, ..Default::default() }.in_markers(text.as_bytes());
        assert_eq!(stable.unwrap().trim_ascii(), text.replacen("/home/a", "cuda", 1).as_bytes());
    }
}
