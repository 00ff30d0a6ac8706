//! Writes the items as Rust: one private module of types and constants, and a public module for
//! each component, which has its functions and re-exports the types and constants that it uses.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use cuda_platform_core::table::{Api, Status};
use cuda_platform_core::{Component, Linkage, list};

use super::items::{Function, FunctionKind, Item, Items};

const ALLOW: &str = "#[allow(missing_docs, nonstandard_style, unused, unsafe_op_in_unsafe_fn, \
                     improper_ctypes, improper_ctypes_definitions, unnecessary_transmutes, \
                     clippy::all, clippy::pedantic, clippy::undocumented_unsafe_blocks)]";

/// `files` gives the header that declares each type and constant.
pub fn source(
    items: &Items,
    files: &HashMap<String, PathBuf>,
    modules: &[Component],
    cudart: Option<Linkage>,
) -> String {
    let mut values: HashMap<&str, Vec<(&str, &str)>> = HashMap::new();
    for (name, item) in &items.named {
        if let Item::Constant { ty, value } = item {
            values.entry(ty).or_default().push((name, value));
        }
    }
    let emitter = Emitter { items, files, values };
    let mut source = format!("{ALLOW}\nmod types {{\n{}}}\n", emitter.types());
    for &component in modules {
        let Some(api) = &component.row().api else { continue };
        let is_linked = component == Component::Runtime && cudart == Some(Linkage::Static);
        source += &emitter.module(component, api, is_linked);
    }
    source
}

struct Emitter<'a> {
    items: &'a Items,
    files: &'a HashMap<String, PathBuf>,
    /// The names and values of the constants of each type.
    values: HashMap<&'a str, Vec<(&'a str, &'a str)>>,
}

impl<'a> Emitter<'a> {
    fn values(&self, ty: &str) -> &[(&'a str, &'a str)] {
        self.values.get(ty).map_or(&[], Vec::as_slice)
    }

    fn types(&self) -> String {
        let named = self.items.named.iter().filter_map(|(name, item)| match item {
            Item::Type(source) => Some(source.clone()),
            Item::Enum { bits } => Some(self.enumeration(name, *bits)),
            Item::Constant { ty, .. } if self.items.is_enum(ty) => None,
            Item::Constant { ty, value } => Some(format!("pub const {name}: {ty} = {value};")),
            Item::Alias(target) => Some(format!("pub use self::{target} as {name};")),
        });
        named.chain(self.items.impls.iter().cloned()).map(|item| item + "\n").collect()
    }

    /// Unsigned whatever the values, since MSVC and gcc disagree on the sign of an enum.
    fn enumeration(&self, name: &str, bits: u32) -> String {
        let values = self.values(name);
        let labels: Vec<&str> = values.iter().map(|(label, _)| *label).collect();
        let unsigned = |value: &str| {
            let value: Result<i128, _> = value.replace(' ', "").parse();
            value.map(|value| value.rem_euclid(1 << bits).to_string())
        };
        let values = values.iter().map(|(label, value)| {
            format!(" {label} = {}", unsigned(value).unwrap_or_else(|_| (*value).to_owned()))
        });
        let values: String = values.collect();
        format!("c_enum!({name}(u{bits}), {:?},{values});", labels.join(" "))
    }

    fn module(&self, component: Component, api: &Api, is_linked: bool) -> String {
        let owns = |name: &str| owner(name) == Some(component);
        let functions: Vec<(&String, &Function)> =
            self.items.functions.iter().filter(|(name, _)| owns(name)).collect();
        let mut lines = vec![
            format!("/// Bindings to `{}`.", component.row().headers.join("`, `")),
            format!("{ALLOW}\npub mod {component} {{"),
            format!("pub use crate::types::{{{}}};", list(self.exported(api, &functions))),
        ];
        let is_borrowed = |name: &&String| api.borrows.iter().any(|start| name.starts_with(start));
        for name in self.items.functions.keys().filter(is_borrowed) {
            lines.extend(owner(name).map(|lender| format!("pub use crate::{lender}::{name};")));
        }
        let load = if let Some(status) = api.status.as_ref().filter(|_| !is_linked) {
            let (no_library, no_symbol) =
                (self.status(status.no_library), self.status(status.no_symbol));
            lines.push(format!(
                "static LIBRARY: crate::lazy::Library<{}> = \
                 crate::lazy::Library::new(cuda_platform_core::Component::{component:?}, \
                 {no_library}, {no_symbol});",
                functions.len()
            ));
            let lazy = functions.iter().enumerate();
            lines.extend(
                lazy.map(|(slot, (name, function))| self.lazy(status, slot, name, function)),
            );
            lines.push(
                "/// Opens the library now, and not at the first call.\n\
                 ///\n\
                 /// # Errors\n\
                 ///\n\
                 /// If it cannot be opened. The message lists the places that were tried."
                    .to_owned(),
            );
            "LIBRARY.load()"
        } else if !api.borrows.is_empty() {
            lines.push("/// Opens the driver and cudart, which have these functions.".to_owned());
            "crate::driver::load().and_then(|()| crate::runtime::load())"
        } else {
            let functions = functions.iter().filter(|(_, it)| it.kind != FunctionKind::Variable);
            lines.extend(functions.map(|(name, function)| linked(name, function)));
            lines
                .push("/// Succeeds: in this build the library is part of the program.".to_owned());
            "Ok(())"
        };
        lines.push(format!("pub fn load() -> Result<(), crate::LoadError> {{ {load} }}"));
        let aliases = self.items.function_aliases.iter().filter(|(_, target)| owns(target));
        lines.extend(aliases.map(|(name, target)| format!("pub use self::{target} as {name};")));
        lines.join("\n") + "\n}\n"
    }

    /// The types and constants that a module's headers declare, and all that they and the module's
    /// functions refer to.
    fn exported(&self, api: &Api, functions: &[(&'a String, &'a Function)]) -> BTreeSet<&'a str> {
        let own = self.files.iter().filter(|(_, file)| owns_header(api, file));
        let mut waiting: Vec<&str> = own.map(|(name, _)| name.as_str()).collect();
        for (_, function) in functions {
            let types = function.parameters.iter().map(|(_, ty)| ty).chain(&function.returns);
            waiting.extend(types.flat_map(|ty| words(ty)));
        }
        let mut exported = BTreeSet::new();
        while let Some(name) = waiting.pop() {
            let Some((name, item)) = self.items.named.get_key_value(name) else { continue };
            if !exported.insert(name.as_str()) {
                continue;
            }
            match item {
                Item::Type(source) | Item::Constant { ty: source, .. } | Item::Alias(source) => {
                    waiting.extend(words(source));
                }
                Item::Enum { .. } => {}
            }
            if matches!(item, Item::Enum { .. }) || name.starts_with("_bindgen_ty_") {
                waiting.extend(self.values(name).iter().map(|(label, _)| label));
            }
        }
        let aliases = self.items.named.iter().filter(|(name, item)| {
            matches!(item, Item::Alias(_)) && exported.contains(self.items.resolve(name))
        });
        let aliases: Vec<&str> = aliases.map(|(name, _)| name.as_str()).collect();
        exported.extend(aliases);
        exported
    }

    /// The value of the status `name`. Should a release drop it, 1 is a failure in every library.
    fn status(&self, name: &str) -> u32 {
        let Some(Item::Constant { value, .. }) = self.items.named.get(name) else { return 1 };
        // NPP's errors are negative, and wrap as they do in the enum.
        value.replace(' ', "").parse::<i64>().map_or(1, |value| value as u32)
    }

    fn lazy(&self, status: &Status, slot: usize, name: &str, function: &Function) -> String {
        let (signature, symbol) = (signature(function), &function.symbol);
        // Stable Rust cannot define a variadic function. A static that dereferences to the
        // library's own function is called with the same syntax.
        if function.kind == FunctionKind::Variadic {
            return format!(
                "pub static {name}: ::std::sync::LazyLock<unsafe extern \"C\" fn{signature}> = \
                 ::std::sync::LazyLock::new(|| match LIBRARY.function({slot}, c{symbol:?}) {{ \
                 Ok(address) => unsafe {{ ::core::mem::transmute(address) }}, \
                 Err(_) => LIBRARY.absent(c{symbol:?}) }});"
            );
        }
        let arguments = list(function.parameters.iter().map(|(name, _)| name));
        let is_status = |ty: &str| self.items.resolve(ty) == self.items.resolve(status.ty);
        let (attribute, otherwise) = match (function.returns.as_deref(), status.within) {
            (Some(ty), Some((outer, field))) if ty == outer => (
                "",
                format!("{outer} {{ {field}: {}(__status), ..Default::default() }}", status.ty),
            ),
            (Some(ty), _) if is_status(ty) && self.items.is_enum(ty) => {
                ("", format!("{ty}(__status)"))
            }
            (Some(ty), _) if is_status(ty) => ("", "__status as _".to_owned()),
            _ => ("#[track_caller] ", format!("LIBRARY.absent(c{symbol:?})")),
        };
        let call = if function.kind == FunctionKind::Variable {
            "__address.cast().read()".to_owned()
        } else {
            format!(
                "::core::mem::transmute::<_, unsafe extern \"C\" \
                 fn{signature}>(__address)({arguments})"
            )
        };
        format!(
            "#[inline] {attribute}pub unsafe fn {name}{signature} {{ match \
             LIBRARY.function({slot}, c{symbol:?}) {{ Ok(__address) => {call}, Err(__status) => \
             {otherwise} }} }}"
        )
    }
}

fn linked(name: &str, function: &Function) -> String {
    let (signature, symbol) = (signature(function), &function.symbol);
    format!("unsafe extern \"C\" {{ #[link_name = {symbol:?}] pub fn {name}{signature}; }}")
}

fn signature(function: &Function) -> String {
    let named = function.parameters.iter().map(|(name, ty)| format!("{name}: {ty}"));
    let rest = (function.kind == FunctionKind::Variadic).then(|| "...".to_owned());
    let parameters = list(named.chain(rest));
    let returns = function.returns.as_ref().map(|ty| format!(" -> {ty}"));
    format!("({parameters}){}", returns.unwrap_or_default())
}

/// The component with the longest prefix that `function` starts with.
fn owner(function: &str) -> Option<Component> {
    let prefixes = Component::all().filter_map(|c| Some((c, c.row().api.as_ref()?.prefix?)));
    // Constants are named in capitals.
    let starts =
        |prefix: &str| function.starts_with(prefix) || function.starts_with(&prefix.to_uppercase());
    let matching = prefixes.filter(|(_, prefix)| starts(prefix));
    matching.max_by_key(|(_, prefix)| prefix.len()).map(|(component, _)| component)
}

fn owns_header(api: &Api, header: &Path) -> bool {
    let mut names = header.iter().rev().take(2).filter_map(|name| name.to_str());
    names.any(|name| api.files.iter().any(|start| name.starts_with(start)))
}

fn words(source: &str) -> impl Iterator<Item = &str> {
    source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
