//! Collects what bindgen sees in the headers but leaves out of its output.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use bindgen::callbacks::{DiscoveredItem, DiscoveredItemId, ParseCallbacks, SourceLocation, Token};

use super::macros::Macros;

#[derive(Debug, Default)]
pub struct Observations {
    /// The header that declares each type and constant.
    pub files: HashMap<String, PathBuf>,
    pub enums: HashSet<String>,
    pub macros: Macros,
    pub headers: BTreeSet<PathBuf>,
    /// The environment variables that bindgen read.
    pub variables: BTreeSet<String>,
}

/// bindgen takes its callbacks by value, so the results are shared with a clone that we keep.
#[derive(Clone, Debug, Default)]
pub struct Observer(Rc<RefCell<Observations>>);

impl Observer {
    pub fn finish(self) -> Observations {
        self.0.take()
    }
}

impl ParseCallbacks for Observer {
    fn modify_macro(&self, name: &str, tokens: &mut Vec<Token>) {
        self.0.borrow_mut().macros.note(name, tokens);
    }

    fn include_file(&self, file: &str) {
        self.0.borrow_mut().headers.insert(file.into());
    }

    fn read_env_var(&self, name: &str) {
        self.0.borrow_mut().variables.insert(name.to_owned());
    }

    fn new_item_found(
        &self,
        _: DiscoveredItemId,
        item: DiscoveredItem,
        at: Option<&SourceLocation>,
    ) {
        let mut seen = self.0.borrow_mut();
        let name = match item {
            DiscoveredItem::Enum { final_name } => {
                // C code uses the values of an anonymous enum as plain integers, so they stay so.
                if !final_name.starts_with("_bindgen_ty_") {
                    seen.enums.insert(final_name.clone());
                }
                final_name
            }
            DiscoveredItem::Struct { final_name: name, .. }
            | DiscoveredItem::Union { final_name: name, .. }
            | DiscoveredItem::Alias { alias_name: name, .. }
            | DiscoveredItem::Constant { final_name: name } => name,
            _ => return,
        };
        if let Some(file) = at.and_then(|at| at.file_name.as_ref()) {
            seen.files.insert(name, file.into());
        }
    }
}
