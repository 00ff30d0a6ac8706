//! Which of a crate's files use which, with re-exports followed to where an item is defined.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};

/// A module's path from the root of its crate, or a path as a file spells it.
pub type ModulePath = Vec<String>;

/// What one file declares and names, outside of its tests.
#[derive(Default)]
struct Source {
    /// The modules that have files of their own.
    children: Vec<String>,
    /// Each name that a `use` brings in, with its path.
    aliases: BTreeMap<String, ModulePath>,
    /// Every path, except those that are only re-exported.
    paths: Vec<ModulePath>,
    types: Vec<String>,
    /// How many inline modules the visitor is in.
    depth: usize,
}

impl Source {
    /// `path` as it would be spelt outside of any inline module.
    fn at_top(&self, path: &[String]) -> ModulePath {
        let supers = path.iter().take_while(|part| *part == "super").count();
        path[supers.min(self.depth)..].to_vec()
    }

    fn add_use(&mut self, prefix: &[String], tree: &syn::UseTree, is_export: bool) {
        let with = |name: &syn::Ident| match name == "self" && !prefix.is_empty() {
            true => prefix.to_vec(),
            false => [prefix, &[name.to_string()]].concat(),
        };
        let (name, path) = match tree {
            syn::UseTree::Path(it) => return self.add_use(&with(&it.ident), &it.tree, is_export),
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.add_use(prefix, item, is_export));
            }
            syn::UseTree::Name(it) => (with(&it.ident).pop(), with(&it.ident)),
            syn::UseTree::Rename(it) => (Some(it.rename.to_string()), with(&it.ident)),
            syn::UseTree::Glob(_) => (None, prefix.to_vec()),
        };
        let path = self.at_top(&path);
        self.paths.extend((!is_export).then(|| path.clone()));
        self.aliases.extend(name.filter(|_| self.depth == 0).map(|name| (name, path)));
    }
}

impl Visit<'_> for Source {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Mod(module) if module.ident == "tests" => {}
            syn::Item::Mod(module) if module.content.is_none() => {
                self.children.push(module.ident.to_string());
            }
            syn::Item::Mod(_) => {
                self.depth += 1;
                visit::visit_item(self, item);
                self.depth -= 1;
            }
            syn::Item::Use(it) => {
                self.add_use(&[], &it.tree, !matches!(it.vis, syn::Visibility::Inherited));
            }
            syn::Item::Struct(syn::ItemStruct { ident, .. })
            | syn::Item::Enum(syn::ItemEnum { ident, .. })
            | syn::Item::Type(syn::ItemType { ident, .. }) => {
                self.types.push(ident.to_string());
                visit::visit_item(self, item);
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let parts = Vec::from_iter(path.segments.iter().map(|part| part.ident.to_string()));
        self.paths.push(self.at_top(&parts));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        type Arguments = syn::punctuated::Punctuated<syn::Expr, syn::Token![,]>;
        let arguments = call.parse_body_with(Arguments::parse_terminated).unwrap_or_default();
        arguments.iter().for_each(|argument| self.visit_expr(argument));
    }
}

/// The files of one crate.
pub struct Crate(BTreeMap<ModulePath, Source>);

impl Crate {
    /// Reads the crate whose root is the file `root`.
    pub fn read(root: &Path) -> Self {
        let mut files = BTreeMap::new();
        let mut unread: Vec<(ModulePath, PathBuf)> = vec![(Vec::new(), root.to_owned())];
        while let Some((module, file)) = unread.pop() {
            let mut source = Source::default();
            source.visit_file(&syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap());
            for child in &source.children {
                let child = [&module[..], std::slice::from_ref(child)].concat();
                let stem = root.with_file_name(child.join("/"));
                let file = Some(stem.join("mod.rs")).filter(|file| file.exists());
                unread.push((child, file.unwrap_or(stem.with_extension("rs"))));
            }
            files.insert(module, source);
        }
        Self(files)
    }

    /// The file that defines what `path` means in `module`; `None` if that is in another crate.
    fn resolve(&self, module: &[String], path: &[String]) -> Option<ModulePath> {
        let mut at = module.to_vec();
        for (index, part) in path.iter().enumerate() {
            let source = &self.0[&at];
            match part.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if source.children.contains(part) => at.push(part.clone()),
                _ => match source.aliases.get(part).filter(|alias| alias[0] != *part) {
                    Some(alias) => return self.resolve(&at, &[alias, &path[index + 1..]].concat()),
                    None if index == 0 => return None,
                    None => break,
                },
            }
        }
        Some(at)
    }

    /// Each pair of files of which the first uses the second.
    pub fn imports(&self) -> BTreeSet<(ModulePath, ModulePath)> {
        let mut pairs = BTreeSet::new();
        for (module, source) in &self.0 {
            // One word is a local name, or was brought in by a `use` that counts already.
            let paths = source.paths.iter().filter(|path| path.len() > 1);
            let used = paths.filter_map(|path| self.resolve(module, path));
            pairs.extend(used.filter(|used| used != module).map(|used| (module.clone(), used)));
        }
        pairs
    }

    /// The name of each type that it defines.
    pub fn types(&self) -> impl Iterator<Item = &String> {
        self.0.values().flat_map(|source| &source.types)
    }
}
