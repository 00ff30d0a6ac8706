//! The Rust source of typed modules.
//!
//! Users' text gets into it only as an identifier from [`names`] or as a literal that `Debug` has
//! escaped. The exception is the path that the build script maps a type to, which is code.

mod claims;
mod family;
mod flavour;
mod generics;
mod launchers;
mod methods;
mod names;
mod types;

use std::collections::BTreeMap;
use std::fmt::Write;

pub use self::flavour::Flavour;
use self::names::{Scope, doc};
pub use self::types::Mappings;
use self::types::TypeWriter;
use super::model::{LeftOut, Opacity, Signatures, Type, Types};

/// Generated code follows C++'s naming, and must pass whatever lints its crate turns on.
const ALLOW: &str = "#[allow(warnings, unused, nonstandard_style, missing_docs, unreachable_pub, \
                     unsafe_code, unused_qualifications, trivial_casts, \
                     missing_copy_implementations, rust_2018_idioms, rustdoc::all, clippy::all, \
                     clippy::pedantic, clippy::nursery, clippy::restriction)]";

/// A source that gets a module.
#[derive(Clone, Debug)]
pub struct TypedSource {
    pub name: String,
    pub code: Linked,
    pub signatures: Signatures,
    pub mappings: Mappings,
}

/// How a program gets at a source's code.
#[derive(Clone, Debug)]
pub enum Linked {
    Images {
        /// The identifier of the constant that has them.
        constant: String,
        /// The symbols of the instances that have images of their own, in the order of those.
        apart: Vec<String>,
    },
    Library {
        /// Why the program does not have the code, if it does not.
        absent: Option<String>,
    },
}

/// The sources that share a module: one of images, one of a library, or both if they have one name.
struct Joined<'a> {
    sources: Vec<&'a TypedSource>,
    signatures: Signatures,
    mappings: Mappings,
}

/// A Rust type that a module has defined, and that later ones can use.
struct Defined {
    /// The C++ type and all that it leads to. Sources can give one name different meanings.
    meaning: (Types, Mappings),
    path: String,
}

/// The identifiers of the methods of the kernels, and then those of the variables.
pub fn method_names(signatures: &Signatures) -> Vec<String> {
    claims::methods(signatures).identifiers
}

/// The items that go beside the sources' constants. The sources of images must come first.
pub fn render(sources: &[&TypedSource], flavour: Flavour) -> String {
    let mut code = match flavour {
        _ if sources.is_empty() => return String::new(),
        // `include_kernels!` brings `__typed`.
        Flavour::Runtime => String::new(),
        Flavour::Cudarc => cudarc_support(),
    };
    let has_library = sources.iter().any(|source| matches!(source.code, Linked::Library { .. }));
    if has_library && flavour == Flavour::Cudarc {
        let _ = writeln!(code, "{ALLOW}\npub use self::__typed::Status;");
    }
    let mut modules = Scope::reserving(["ptx", "cudarc", "__typed", "__cudarc"]);
    let mut defined: BTreeMap<String, Vec<Defined>> = BTreeMap::new();
    for Joined { sources, signatures, mappings } in join(sources) {
        let name = &sources[0].name;
        let module = modules.add(&names::module(name));
        let (writer, mut items, _) = type_writer(&signatures, &mappings, flavour);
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
        for (constant, id) in signatures.constants.iter().zip(&writer.constants) {
            let (value, ty) = (constant.value, writer.spell(&Type::Scalar(constant.value.ty)));
            let about = doc(&format!("C++'s `{}`.", constant.name));
            let _ = writeln!(body, "{about}pub const {id}: {ty} = {value};\n");
        }
        for source in sources.iter() {
            match &source.code {
                Linked::Images { constant, apart } => {
                    let methods = method_names(&signatures);
                    body += &methods::module((constant, apart), &signatures, &methods, &writer);
                    body += &generics::render(&signatures, &methods, &writer, &mut items).0;
                }
                Linked::Library { absent } => {
                    for launcher in &source.signatures.launchers {
                        let id = items.add(&launcher.name);
                        body += &launchers::function(&id, launcher, absent.as_deref(), &writer);
                    }
                }
            }
        }
        let about = doc(&format!("What the source `{name}` defines."));
        let _ = write!(code, "\n{about}{ALLOW}\npub mod {module} {{\n{body}}}\n");
    }
    code
}

/// Puts each source of a library with an earlier one of its name, if the two agree on their types
/// and constants.
fn join<'a>(sources: &[&'a TypedSource]) -> Vec<Joined<'a>> {
    let mut all: Vec<Joined<'a>> = Vec::new();
    for source in sources {
        let (own, mappings) =
            (with_definitions_from(sources, &source.signatures), source.mappings.clone());
        let namesake = all.iter_mut().find(|other| {
            names::module(&other.sources[0].name) == names::module(&source.name)
                && matches!(source.code, Linked::Library { .. })
                && (other.signatures.constants.iter())
                    .all(|a| own.constants.iter().all(|b| a.name != b.name || a == b))
        });
        if let Some(joined) = namesake
            && joined.signatures.import(own.types.clone())
        {
            joined.signatures.constants.retain(|constant| !own.constants.contains(constant));
            joined.signatures.constants.extend(own.constants);
            joined.mappings.extend(mappings);
            joined.sources.push(source);
        } else {
            all.push(Joined { sources: vec![source], signatures: own, mappings });
        }
    }
    all
}

/// The writer of a module's types, the scope that has them and its constants, and what to say of
/// the constants' names.
fn type_writer<'a>(
    signatures: &'a Signatures,
    mappings: &'a Mappings,
    flavour: Flavour,
) -> (TypeWriter<'a>, Scope, Vec<String>) {
    let (types, identifiers) = (&signatures.types, names::types(&signatures.types));
    let mut writer = TypeWriter { types, identifiers, constants: Vec::new(), mappings, flavour };
    let granted = claims::constants(signatures, writer.function_scope());
    writer.constants = granted.identifiers;
    let items = writer.function_scope();
    (writer, items, granted.notes)
}

/// What the build script should say of a source, whose path is `shown`.
pub fn warnings(shown: &str, source: &TypedSource) -> Vec<String> {
    let signatures @ Signatures { left_out, types, .. } = &source.signatures;
    let (writer, mut items, mut notes) =
        type_writer(signatures, &source.mappings, Flavour::Runtime);
    let methods = claims::methods(signatures);
    notes.extend(generics::render(signatures, &methods.identifiers, &writer, &mut items).1);
    notes.extend(methods.notes);
    notes.extend(left_out.iter().map(|LeftOut { name, lacks, reason }| {
        format!("`{name}` gets no {lacks}, because {reason}")
    }));
    let mut warnings = Vec::from_iter(notes.iter().map(|note| format!("{shown}: {note}")));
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
