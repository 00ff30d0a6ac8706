//! The macros that bindgen drops or misreads: aliases of items, and constants of a given type.

use std::collections::{BTreeMap, HashSet};

use bindgen::callbacks::{Token, TokenKind};

use super::items::{Item, Items};

#[derive(Debug, Default)]
pub struct Macros {
    names: HashSet<String>,
    /// `#define cuMemAlloc cuMemAlloc_v2`
    aliases: BTreeMap<String, String>,
    /// `#define CU_STREAM_LEGACY ((CUstream)0x1)`, with the words of the type.
    casts: BTreeMap<String, Vec<String>>,
}

impl Macros {
    /// Records a macro, whose first token is its name. Any cast is removed from `tokens`, so that
    /// bindgen can evaluate the rest.
    pub fn note(&mut self, name: &str, tokens: &mut Vec<Token>) {
        // bindgen keeps the first definition.
        if !self.names.insert(name.to_owned()) {
            return;
        }
        tokens.retain(|token| token.kind != TokenKind::Comment);
        let words: Vec<String> =
            tokens.iter().map(|token| String::from_utf8_lossy(&token.raw).into_owned()).collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            [_, target] if tokens[1].kind == TokenKind::Identifier => self.alias(name, target),
            // These add a suffix when each thread is to have its own default stream.
            [_, wrapper, "(", target, ")"] if wrapper.contains("_API_PT") => {
                self.alias(name, target)
            }
            // bindgen computes in 64 signed bits, where this would be -1.
            [_, "(", "~", number, ")"] | [_, "~", number]
                if number.starts_with(|c: char| c.is_ascii_digit())
                    && number.contains(['u', 'U']) =>
            {
                let ty = if number.contains(['l', 'L']) { "uint64_t" } else { "uint32_t" };
                self.casts.insert(name.to_owned(), vec![ty.to_owned()]);
            }
            [_, "(", ..] => {
                let start = if words.get(2) == Some(&"(") { 3 } else { 2 };
                let is_type = |&at: &usize| match tokens[at].kind {
                    TokenKind::Keyword => true,
                    TokenKind::Identifier => !self.names.contains(words[at]),
                    _ => words[at] == "*" && at > start,
                };
                let end = start + (start..words.len()).take_while(is_type).count();
                if end > start && matches!(words[end..], [")", next, ..] if next != ")") {
                    let ty = words[start..end].iter().map(|&word| word.to_owned()).collect();
                    self.casts.insert(name.to_owned(), ty);
                    tokens.drain(start - 1..=end);
                }
            }
            _ => {}
        }
    }

    fn alias(&mut self, name: &str, target: &str) {
        // An alias of a constant with a cast has the same type.
        if let Some(ty) = self.casts.get(target).cloned() {
            self.casts.insert(name.to_owned(), ty);
        }
        self.aliases.insert(name.to_owned(), target.to_owned());
    }

    pub fn apply(&self, items: &mut Items) {
        for (name, words) in &self.casts {
            let Some(Item::Constant { value, .. }) = items.named.get(name) else { continue };
            match cast(value, words, items) {
                Some(constant) => items.named.insert(name.clone(), constant),
                None => items.named.remove(name),
            };
        }
        for (name, target) in &self.aliases {
            // Following at most eight aliases stops a cycle such as `#define a a`.
            let chain = std::iter::successors(Some(target), |target| self.aliases.get(*target));
            let target = chain.take(8).last().unwrap_or(target);
            let function = ["", "_ptsz", "_ptds"].map(|suffix| format!("{target}{suffix}"));
            if let Some(function) = function.into_iter().find(|f| items.functions.contains_key(f)) {
                if function != *name {
                    // As in C, the macro hides a function of its name.
                    items.functions.remove(name);
                    items.function_aliases.insert(name.clone(), function);
                }
            } else if items.named.contains_key(target) && !items.named.contains_key(name) {
                items.named.insert(name.clone(), Item::Alias(target.clone()));
            }
        }
    }
}

/// The constant for the C expression `(type)value`, where `words` spell the type.
fn cast(value: &str, words: &[String], items: &Items) -> Option<Item> {
    let value: i128 = value.replace(' ', "").parse().ok()?;
    let ty = match words.join(" ").as_str() {
        "void *" => "*mut ::core::ffi::c_void",
        "int" | "int32_t" => "i32",
        "unsigned" | "unsigned int" | "uint32_t" => "u32",
        "long long" | "int64_t" => "i64",
        "unsigned long long" | "uint64_t" => "u64",
        "uint16_t" => "u16",
        "uint8_t" => "u8",
        "size_t" | "uintptr_t" => "usize",
        name if items.is_enum(name) => {
            let ty = items.resolve(name).to_owned();
            return Some(Item::Constant { ty, value: value.to_string() });
        }
        name => items.named.get_key_value(name)?.0,
    };
    Some(Item::Constant { ty: ty.to_owned(), value: format!("({value}_i128) as {ty}") })
}
