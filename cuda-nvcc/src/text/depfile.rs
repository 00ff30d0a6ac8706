//! The dependency file that nvcc itself, and none of its tools, writes for `-MD` and `-MMD`.

use std::collections::HashSet;

use super::preprocessed::Header;

#[derive(Clone, Debug)]
pub struct Depfile {
    pub path: String,
    pub target: String,
    /// `-MD` as opposed to `-MMD`.
    pub lists_system_headers: bool,
    /// `-MP`.
    pub has_phony_targets: bool,
}

impl Depfile {
    /// The text that nvcc writes. It escapes only spaces, and none in the target.
    pub fn render(&self, source: &str, headers: &[Header]) -> String {
        let mut seen = HashSet::from([source]);
        let listed = headers.iter().filter(|header| self.lists_system_headers || !header.is_system);
        let paths = listed.map(|header| header.path.as_str()).filter(|path| seen.insert(path));
        let escape = |path: &str| path.replace(' ', "\\ ");
        let paths: Vec<String> = paths.map(escape).collect();

        let mut text = format!("{} : {}", self.target, escape(source));
        text.extend(paths.iter().map(|path| format!(" \\\n    {path}")));
        text.push('\n');
        if self.has_phony_targets {
            text.extend(paths.iter().map(|path| format!("\n{path}:\n")));
        }
        text
    }
}
