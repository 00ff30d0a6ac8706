//! Parses bindgen's output into types, constants and functions.

use std::collections::{BTreeMap, HashSet};

use cuda_platform_build::{Error, ErrorKind, Result};
use quote::ToTokens;
use syn::{
    Attribute, Expr, ExprLit, FnArg, ForeignItem, Lit, ReturnType, StaticMutability, UseTree,
};

#[derive(Debug, Default)]
pub struct Items {
    /// The types and constants, by name.
    pub named: BTreeMap<String, Item>,
    /// The functions, by name.
    pub functions: BTreeMap<String, Function>,
    /// Maps each alias of a function to the function's real name.
    pub function_aliases: BTreeMap<String, String>,
    /// The source of the `impl` blocks.
    pub impls: Vec<String>,
}

#[derive(Debug)]
pub enum Item {
    /// A struct, union or type alias, as bindgen wrote it.
    Type(String),
    /// A C enum. Its values are separate constants that have it as their type.
    Enum {
        bits: u32,
    },
    Constant {
        ty: String,
        value: String,
    },
    /// Another name for an enum, or one that a macro gives to any item.
    Alias(String),
}

#[derive(Debug)]
pub struct Function {
    /// Its name in the library.
    pub symbol: String,
    /// Names and types.
    pub parameters: Vec<(String, String)>,
    pub returns: Option<String>,
    pub kind: FunctionKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Plain,
    /// It takes more arguments after its parameters, as `printf` does.
    Variadic,
    /// It is a constant that the library exports, which a function without parameters reads.
    Variable,
}

impl Items {
    /// `enums` names the type aliases that stand for C enums.
    pub fn read(source: &str, enums: &HashSet<String>) -> Result<Self> {
        let file: syn::File = syn::parse_str(source).map_err(|cause| {
            Error::new(ErrorKind::Compile, format!("cannot read bindgen's output: {cause}"))
                .hint("run `cargo update bindgen`")
        })?;
        let mut items = Self::default();
        for item in &file.items {
            if let syn::Item::ForeignMod(block) = item {
                items.functions.extend(block.items.iter().filter_map(function));
            } else if let Some((name, item)) = named(item, enums) {
                items.named.insert(name.to_string(), item);
            } else {
                items.impls.push(text(item));
            }
        }
        Ok(items)
    }

    /// Follows aliases from `name` to the item's real name.
    pub fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        match self.named.get(name) {
            Some(Item::Alias(target)) => self.resolve(target),
            _ => name,
        }
    }

    pub fn is_enum(&self, name: &str) -> bool {
        matches!(self.named.get(self.resolve(name)), Some(Item::Enum { .. }))
    }
}

/// The type or constant that `item` declares, with its name.
fn named<'a>(item: &'a syn::Item, enums: &HashSet<String>) -> Option<(&'a syn::Ident, Item)> {
    Some(match item {
        syn::Item::Const(constant) => (
            &constant.ident,
            Item::Constant { ty: text(&constant.ty), value: text(&constant.expr) },
        ),
        syn::Item::Type(alias) if enums.contains(&alias.ident.to_string()) => {
            // The type is `u32` or `i32`, depending on the target, and rarely of another width.
            let bits = text(&alias.ty).trim_start_matches(['u', 'i']).parse().unwrap_or(32);
            (&alias.ident, Item::Enum { bits })
        }
        // bindgen writes a typedef of an enum as `pub use self::target as name;`.
        syn::Item::Use(import) => {
            let UseTree::Path(path) = &import.tree else { return None };
            let UseTree::Rename(renamed) = &*path.tree else { return None };
            (&renamed.rename, Item::Alias(renamed.ident.to_string()))
        }
        syn::Item::Type(syn::ItemType { ident, .. })
        | syn::Item::Struct(syn::ItemStruct { ident, .. })
        | syn::Item::Union(syn::ItemUnion { ident, .. }) => (ident, Item::Type(text(item))),
        _ => return None,
    })
}

/// The function for an item of an `extern` block, with its name. A mutable variable gets none.
fn function(item: &ForeignItem) -> Option<(String, Function)> {
    let (name, attributes, parameters, returns, kind) = match item {
        ForeignItem::Fn(syn::ForeignItemFn { attrs, sig, .. }) => {
            let parameters = sig.inputs.iter().filter_map(|input| match input {
                FnArg::Typed(parameter) => Some((text(&parameter.pat), text(&parameter.ty))),
                FnArg::Receiver(_) => None,
            });
            let returns = match &sig.output {
                ReturnType::Type(_, ty) => Some(text(ty)),
                ReturnType::Default => None,
            };
            let kind =
                if sig.variadic.is_some() { FunctionKind::Variadic } else { FunctionKind::Plain };
            (&sig.ident, attrs, parameters.collect(), returns, kind)
        }
        ForeignItem::Static(variable) if matches!(variable.mutability, StaticMutability::None) => {
            let returns = Some(text(&variable.ty));
            (&variable.ident, &variable.attrs, Vec::new(), returns, FunctionKind::Variable)
        }
        _ => return None,
    };
    let name = name.to_string();
    let symbol = attributes.iter().find_map(link_name).unwrap_or_else(|| name.clone());
    let name = unversioned(&name).unwrap_or(&name).to_owned();
    Some((name, Function { symbol, parameters, returns, kind }))
}

/// The symbol in `#[link_name = "symbol"]`.
fn link_name(attribute: &Attribute) -> Option<String> {
    let pair = attribute.meta.require_name_value().ok()?;
    match &pair.value {
        Expr::Lit(ExprLit { lit: Lit::Str(symbol), .. }) if pair.path.is_ident("link_name") => {
            // A leading U+0001 tells LLVM not to decorate the name, and is no part of it.
            Some(symbol.value().trim_start_matches('\u{1}').to_owned())
        }
        _ => None,
    }
}

/// nvJitLink exports `__nvJitLinkCreate_13_0`, and its header wraps that as `nvJitLinkCreate`.
fn unversioned(symbol: &str) -> Option<&str> {
    let mut parts = symbol.strip_prefix("__")?.rsplitn(3, '_');
    let is_version = parts.by_ref().take(2).all(|part| part.parse::<u32>().is_ok());
    parts.next().filter(|_| is_version)
}

fn text(syntax: &impl ToTokens) -> String {
    syntax.to_token_stream().to_string()
}
