//! The Rust source of typed modules.
//!
//! Users' text gets into it only as an identifier from [`names`] or as a literal that `Debug` has
//! escaped. The exception is the path that the build script maps a type to, which is code.

mod flavour;
mod layout;
mod methods;
mod names;
mod types;

use std::collections::BTreeMap;
use std::fmt::Write;

pub use self::flavour::Flavour;
pub use self::methods::identifiers as method_names;
use self::names::{Scope, doc};
pub use self::types::Mappings;
use self::types::TypeWriter;
use super::model::{Opacity, Signatures, Type, Types};

/// Generated code follows C++'s naming, and must pass whatever lints its crate turns on.
const ALLOW: &str = "#[allow(warnings, unused, nonstandard_style, missing_docs, unreachable_pub, \
                     unsafe_code, unused_qualifications, trivial_casts, \
                     missing_copy_implementations, rust_2018_idioms, rustdoc::all, clippy::all, \
                     clippy::pedantic, clippy::nursery, clippy::restriction)]";

/// A source that gets a module.
#[derive(Clone, Debug)]
pub struct TypedSource {
    pub name: String,
    /// The identifier of the constant that has its code.
    pub constant: String,
    pub signatures: Signatures,
    pub mappings: Mappings,
}

/// A Rust type that a module has defined, and that later ones can use.
struct Defined {
    /// The C++ type and all that it leads to. Sources can give one name different meanings.
    meaning: (Types, Mappings),
    path: String,
}

/// The items that go beside the sources' constants.
pub fn render(sources: &[&TypedSource], flavour: Flavour) -> String {
    let mut code = match flavour {
        _ if sources.is_empty() => return String::new(),
        // `include_kernels!` brings `__typed`.
        Flavour::Runtime => String::new(),
        Flavour::Cudarc => cudarc_support(),
    };
    let mut modules = Scope::reserving(["ptx", "cudarc", "__typed", "__cudarc"]);
    let mut defined: BTreeMap<String, Vec<Defined>> = BTreeMap::new();
    for source in sources {
        let signatures = with_definitions_from(sources, &source.signatures);
        let module = modules.add(&names::module(&source.name));
        let (types, mappings) = (&signatures.types, &source.mappings);
        let writer = TypeWriter { types, identifiers: names::types(types), mappings, flavour };
        let mut body = "use super::__typed;\n\n".to_owned();
        for (name, id) in &writer.identifiers {
            let reachable = signatures.reachable([&Type::Named((*name).to_owned())]);
            let mut mapped = mappings.clone();
            mapped.retain(|name, _| reachable.contains_key(name));
            let (known, meaning) =
                (defined.entry((*name).to_owned()).or_default(), (reachable, mapped));
            if let Some(Defined { path, .. }) = known.iter().find(|known| known.meaning == meaning)
            {
                let _ = writeln!(body, "#[doc(inline)]\npub use super::{path} as {id};\n");
            } else {
                let _ = writeln!(body, "{}", writer.define(name));
                known.push(Defined { meaning, path: format!("{module}::{id}") });
            }
        }
        body += &methods::module(&source.constant, &signatures, &writer);
        let about = doc(&format!("The kernels of the source `{}`, and their types.", source.name));
        let _ = write!(code, "\n{about}{ALLOW}\npub mod {module} {{\n{body}}}\n");
    }
    code
}

/// What the build script should say of a source, whose path is `shown`.
pub fn warnings(shown: &str, source: &TypedSource) -> Vec<String> {
    let Signatures { left_out, types, .. } = &source.signatures;
    let mut warnings: Vec<String> = (left_out.iter())
        .map(|it| format!("{shown}: `{}` gets no method, because {}", it.name, it.reason))
        .collect();
    for (name, definition) in types.iter().filter(|it| !source.mappings.contains_key(it.0)) {
        match types::opacity(definition, types) {
            // C++ cannot see into these two either.
            None | Some(Opacity::Incomplete | Opacity::Function) => {}
            Some(cause) => {
                warnings.push(format!("{shown}: `{name}` is opaque in Rust, because it {cause}"))
            }
        }
    }
    warnings
}

/// `signatures`, with each type that it only declares defined as another source has it, so that a
/// handle which one source fills and another passes on is one Rust type.
fn with_definitions_from(sources: &[&TypedSource], signatures: &Signatures) -> Signatures {
    let mut completed = signatures.clone();
    for (name, declaration) in signatures.types.iter().filter(|it| it.1.is_incomplete()) {
        let root = Type::Named(name.clone());
        let others = sources.iter().map(|source| &source.signatures);
        let mut definers =
            others.filter(|other| other.types.get(name).is_some_and(|it| !it.is_incomplete()));
        let Some(types) = definers.next().map(|first| first.reachable([&root])) else { continue };
        if definers.all(|other| other.reachable([&root]) == types) {
            completed.types.remove(name);
            if !completed.import(types) {
                completed.types.insert(name.clone(), declaration.clone());
            }
        }
    }
    completed
}

fn cudarc_support() -> String {
    let shared: String = (cuda_platform_core::launch::SOURCES.iter())
        .map(|(name, text)| format!("mod {name} {{\n{text}}}\n\n"))
        .collect();
    // The name is looked up here, so that a crate can supply another crate's cudarc with `use`.
    format!(
        "\n{ALLOW}\nuse cudarc as __cudarc;\n\
         {ALLOW}\n\
         pub use self::__typed::{{DevicePtr, DevicePtrMut, Dimensions, Error, Launch, Variable}};\n\n\
         {ALLOW}\nmod __typed {{\n{shared}{}}}\n",
        concat!(
            include_str!("cudarc/module.rs"),
            include_str!("cudarc/error.rs"),
            include_str!("cudarc/pointer.rs"),
            include_str!("cudarc/variable.rs"),
            include_str!("cudarc/driver.rs")
        )
    )
}
