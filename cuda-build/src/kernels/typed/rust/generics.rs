//! Which templates get generic methods.

use std::collections::BTreeMap;
use std::mem::discriminant;

use super::super::demangle;
use super::super::model::{Kernel, Signatures, Type, Value};
use super::claims;
use super::family::{Family, Instance, argument, number};
use super::methods::pointee;
use super::names::{Scope, camel_case};
use super::types::TypeWriter;

/// The code of the generic methods, whose traits are added to `items`, and what to say of them.
pub fn render(
    signatures: &Signatures,
    methods: &[String],
    types: &TypeWriter<'_>,
    items: &mut Scope,
) -> (String, Vec<String>) {
    let mut templates = BTreeMap::<_, Vec<_>>::new();
    for (index, kernel) in signatures.kernels.iter().enumerate() {
        if let Some((template, _)) = demangle::template(&kernel.name) {
            templates.entry(template).or_default().push((index, kernel));
        }
    }
    let (mut families, mut notes) = (Vec::new(), Vec::new());
    for (template, instances) in templates {
        match obstacle(&instances, types) {
            Some(why) => notes.push(format!("`{template}` gets no generic method, because {why}")),
            None => families.extend(Family::both(template, &instances)),
        }
    }
    let granted = claims::generic_methods(families.iter().map(Family::name), methods);
    let code = families.iter().zip(&granted.identifiers).map(|(family, id)| {
        family.write(id, &items.add(&camel_case(id.trim_start_matches("r#"))), types)
    });
    (code.collect(), [notes, granted.notes].concat())
}

/// Why one Rust signature cannot cover `instances`, if it cannot.
fn obstacle(instances: &[Instance<'_>], types: &TypeWriter<'_>) -> Option<String> {
    let shape = |kernel: &Kernel| {
        let arguments = kernel.arguments.iter().map(|it| number(&it.value).map(|it| it.ty));
        let pointers = kernel.types().map(|ty| pointee(ty).map(|_| discriminant(ty)));
        (Vec::from_iter(arguments), Vec::from_iter(pointers))
    };
    // `c_char` is one of these two, and a mapped type may be one that another instance has.
    let in_rust = |kernel: &Kernel, char_as: &str| {
        let spell = |value: &Value| match value {
            Value::Type(Type::Named(name)) if types.mappings.contains_key(name) => {
                types.mappings[name].clone()
            }
            _ => argument(value, types).replace("::core::ffi::c_char", char_as),
        };
        (char_as.to_owned(), Vec::from_iter(kernel.arguments.iter().map(|it| spell(&it.value))))
    };
    let (first, mut seen) = (instances.first()?.1, BTreeMap::new());
    for (_, kernel) in instances {
        if kernel.arguments.is_empty() {
            return Some(format!("Rust has no equal of the arguments of `{}`", kernel.name));
        } else if shape(kernel) != shape(first) {
            return Some(format!("`{}` and `{}` are of different forms", first.name, kernel.name));
        }
        for char_as in ["i8", "u8"] {
            if let Some(other) = seen.insert(in_rust(kernel, char_as), &kernel.name) {
                return Some(format!("`{other}` and `{}` are the same in Rust", kernel.name));
            }
        }
    }
    None
}
