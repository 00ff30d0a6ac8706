//! bindgen's output, read back as data.
//!
//! It uses a handful of item forms, so tokens are matched directly: a full parser would add seconds
//! to every user's first build.

use std::collections::{BTreeMap, HashSet};

use cuda_platform_build::{Error, ErrorKind, Result};
use proc_macro2::TokenTree::{self, Group, Ident, Punct};
use proc_macro2::{Delimiter, TokenStream};

#[derive(Debug, Default)]
pub struct Items {
    /// The types and constants, by name.
    pub named: BTreeMap<String, Item>,
    /// The functions, by name.
    pub functions: BTreeMap<String, Function>,
    /// Other names of functions, each with the function's own.
    pub function_aliases: BTreeMap<String, String>,
    /// The source of the `impl` blocks.
    pub impls: Vec<String>,
}

#[derive(Debug)]
pub enum Item {
    /// A struct, union or type alias, as bindgen wrote it.
    Type(String),
    /// Its values are the constants of its type.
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
    /// It is a constant that the library exports, which a function without parameters reads.
    pub is_variable: bool,
}

impl Items {
    /// `enums` names the type aliases that stand for C enums.
    pub fn read(source: &str, enums: &HashSet<String>) -> Result<Self> {
        let stream: TokenStream = source.parse().map_err(|cause| {
            Error::new(ErrorKind::Compile, format!("cannot read bindgen's output: {cause}"))
                .hint("run `cargo update bindgen`")
        })?;
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        let ends_item = |token: &TokenTree| {
            is_punct(token, ';') || matches!(token, Group(g) if g.delimiter() == Delimiter::Brace)
        };
        let mut items = Self::default();
        for item in tokens.split_inclusive(ends_item) {
            items.add(item, enums);
        }
        Ok(items)
    }

    fn add(&mut self, whole: &[TokenTree], enums: &HashSet<String>) {
        let (name, item) = match declaration(whole) {
            [Ident(word), .., Group(block)] if word == "unsafe" || word == "extern" => {
                let block: Vec<TokenTree> = block.stream().into_iter().collect();
                return self.functions.extend(function(&block));
            }
            [Ident(word), Ident(name), _colon, rest @ .., _end] if word == "const" => {
                let mut sides = rest.splitn(2, |token| is_punct(token, '=')).map(text);
                let (ty, value) = (sides.next(), sides.next());
                (
                    name,
                    Item::Constant { ty: ty.unwrap_or_default(), value: value.unwrap_or_default() },
                )
            }
            [Ident(word), Ident(name), _equals, Ident(integer), _end]
                if word == "type" && enums.contains(&name.to_string()) =>
            {
                // `u32` or `i32`, as the target has it, or now and then another width.
                (name, Item::Enum { bits: integer.to_string()[1..].parse().unwrap_or(32) })
            }
            [Ident(word), .., Ident(target), _as, Ident(name), _end] if word == "use" => {
                (name, Item::Alias(target.to_string()))
            }
            [Ident(word), Ident(name), ..]
                if word == "type" || word == "struct" || word == "union" =>
            {
                (name, Item::Type(text(whole)))
            }
            _ => return self.impls.push(text(whole)),
        };
        self.named.insert(name.to_string(), item);
    }

    /// The name that `name` comes to when aliases are followed.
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

/// An item without its attributes and `pub`.
fn declaration(item: &[TokenTree]) -> &[TokenTree] {
    match item {
        [hash, Group(_), rest @ ..] if is_punct(hash, '#') => declaration(rest),
        [Ident(word), rest @ ..] if word == "pub" => rest,
        _ => item,
    }
}

/// What an `extern` block declares, unless it is variadic or mutable and so cannot be wrapped.
fn function(block: &[TokenTree]) -> Option<(String, Function)> {
    let (name, list, returns) = match declaration(block) {
        [Ident(word), Ident(name), Group(list), returns @ .., _end] if word == "fn" => {
            (name, list, returns)
        }
        [Ident(word), Ident(name), Punct(_), ty @ .., _end] if word == "static" => {
            let (symbol, returns) = (name.to_string(), Some(text(ty)));
            let reader = Function { symbol, parameters: Vec::new(), returns, is_variable: true };
            return Some((name.to_string(), reader));
        }
        _ => return None,
    };
    // The commas of a callback's type are inside its own parentheses.
    let list: Vec<TokenTree> = list.stream().into_iter().collect();
    let parameters = list.split(|token| is_punct(token, ',')).filter(|tokens| !tokens.is_empty());
    let parameters = parameters.map(|tokens| match tokens {
        [Ident(name), _colon, ty @ ..] => Some((name.to_string(), text(ty))),
        _ => None,
    });
    let symbol = name.to_string();
    let function = Function {
        parameters: parameters.collect::<Option<_>>()?,
        returns: returns.get("->".len()..).map(text),
        symbol: symbol.clone(),
        is_variable: false,
    };
    Some((unversioned(&symbol).unwrap_or(&symbol).to_owned(), function))
}

/// nvJitLink exports `__nvJitLinkCreate_13_0`, and its header wraps that as `nvJitLinkCreate`.
fn unversioned(symbol: &str) -> Option<&str> {
    let mut parts = symbol.strip_prefix("__")?.rsplitn(3, '_');
    let is_version = parts.by_ref().take(2).all(|part| part.parse::<u32>().is_ok());
    parts.next().filter(|_| is_version)
}

fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, Punct(punct) if punct.as_char() == character)
}

fn text(tokens: &[TokenTree]) -> String {
    tokens.iter().cloned().collect::<TokenStream>().to_string()
}
