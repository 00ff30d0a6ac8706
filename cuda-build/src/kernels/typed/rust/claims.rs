//! The names of methods and constants.
//!
//! Different C++ names can come to one identifier, as `scale<float>` and `scale_float` do. Whichever
//! came second, a call that compiled before must not reach the other one. So a contested identifier
//! is withheld, and each claimant gets one that depends on nothing but its own C++ name.

use std::collections::HashMap;
use std::mem::discriminant;

use cuda_platform_core::digest;

use super::super::demangle;
use super::super::model::{Kernel, Scalar, Signatures, Type};
use super::names::Scope;

/// The methods that every `Module` has.
const RESERVED: [&str; 4] = ["load", "untyped", "as_raw", "clone"];

/// The variables in our code and in derived code. A constant of such a name would be a pattern there.
const BINDINGS: [&str; 5] = ["context", "inner", "f", "other", "state"];

/// Identifiers, in the order of their claims, and a sentence about each that is not the usual one.
#[derive(Default)]
pub struct Granted {
    pub identifiers: Vec<String>,
    pub notes: Vec<String>,
}

struct Claim<'a> {
    /// The C++ that the identifier is made from.
    name: String,
    kernel: Option<&'a Kernel>,
}

/// Those of the methods of the kernels, and then those of the variables.
pub fn methods(signatures: &Signatures) -> Granted {
    let mut counts = HashMap::<_, usize>::new();
    signatures.kernels.iter().for_each(|kernel| *counts.entry(&kernel.name).or_default() += 1);
    let kernels = signatures.kernels.iter().map(|kernel| {
        // Overloads are told apart by their parameter types.
        let parameters = demangle::parameters(&kernel.symbol).filter(|_| counts[&kernel.name] > 1);
        Claim { name: kernel.name.clone() + &parameters.unwrap_or_default(), kernel: Some(kernel) }
    });
    let variables =
        signatures.variables.iter().map(|it| Claim { name: it.name.clone(), kernel: None });
    grant(&Vec::from_iter(kernels.chain(variables)), &Scope::reserving(RESERVED))
}

/// Those of generic methods, which yield to the `methods` of single kernels and of variables.
pub fn generic_methods(names: impl Iterator<Item = String>, methods: &[String]) -> Granted {
    let claims = Vec::from_iter(names.map(|name| Claim { name, kernel: None }));
    let mut granted = grant(&claims, &Scope::reserving(RESERVED));
    for (claim, at) in claims.iter().zip(0..) {
        if methods.contains(&granted.identifiers[at]) {
            granted.identifiers[at] = granted.fall_back(claim, &granted.identifiers[at].clone());
        }
    }
    granted
}

/// Those of the constants, in a module whose other items are in `scope`.
pub fn constants(signatures: &Signatures, mut scope: Scope) -> Granted {
    BINDINGS.iter().for_each(|name| drop(scope.add(name)));
    let claims =
        signatures.constants.iter().map(|it| Claim { name: it.name.clone(), kernel: None });
    grant(&Vec::from_iter(claims), &scope)
}

fn grant(claims: &[Claim<'_>], scope: &Scope) -> Granted {
    let usual = Vec::from_iter(claims.iter().map(|claim| scope.clone().add(&claim.name)));
    let mut claimants = HashMap::<_, Vec<_>>::new();
    usual.iter().zip(0..).for_each(|(id, at)| claimants.entry(id).or_default().push(at));
    let mut granted = Granted::default();
    for (at, (claim, id)) in claims.iter().zip(&usual).enumerate() {
        let mut rivals = claimants[id].iter().filter(|other| **other != at);
        // What C++ itself calls by the identifier keeps it, if rustc would refuse the rivals' calls.
        let keeps = rivals.all(|other| claim.name == *id && !take_the_same(claim, &claims[*other]));
        let id = if keeps { id.clone() } else { granted.fall_back(claim, id) };
        granted.identifiers.push(id);
    }
    granted
}

impl Granted {
    fn fall_back(&mut self, claim: &Claim<'_>, usual: &str) -> String {
        let usual = usual.trim_start_matches("r#");
        let own = format!("{usual}_{}", &digest::of_parts([&claim.name])[..6]);
        self.notes.push(format!(
            "`{}` is `{own}` in Rust, because something else would be `{usual}` too; rename one",
            claim.name
        ));
        own
    }
}

/// Whether one list of arguments might compile for both. Literals and null pointers take any type
/// of their kind.
fn take_the_same(a: &Claim<'_>, b: &Claim<'_>) -> bool {
    let is_pointer = |ty: &Type| matches!(ty, Type::ConstPointer(_) | Type::MutPointer(_));
    let kind = |scalar: &Scalar| (scalar.is_float(), *scalar == Scalar::Bool);
    let are_alike = |pair: (&Type, &Type)| match pair {
        (Type::Scalar(a), Type::Scalar(b)) => kind(a) == kind(b),
        (a, b) => discriminant(a) == discriminant(b) || is_pointer(a) && is_pointer(b),
    };
    match (a.kernel, b.kernel) {
        (Some(a), Some(b)) => {
            a.parameters.len() == b.parameters.len() && a.types().zip(b.types()).all(are_alike)
        }
        (a, b) => a.is_none() && b.is_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::model::Parameter;
    use super::*;

    fn methods_of(kernels: &[(&str, usize)]) -> Vec<String> {
        let kernel = |(name, count): &(&str, usize)| Kernel {
            name: (*name).to_owned(),
            symbol: (*name).to_owned(),
            parameters: vec![
                Parameter { name: String::new(), ty: Type::Scalar(Scalar::I32) };
                *count
            ],
            only_for: Vec::new(),
            arguments: Vec::new(),
        };
        let kernels = kernels.iter().map(kernel).collect();
        methods(&Signatures { kernels, ..Signatures::default() }).identifiers
    }

    #[test]
    fn no_call_reaches_another_kernel_after_one_is_added() {
        for (plain, other) in
            [("scale_float", "scale<float>"), ("ns_fill", "ns::fill"), ("load_", "load")]
        {
            assert_eq!([methods_of(&[(plain, 1)]), methods_of(&[(other, 1)])], [[plain], [plain]]);
            let both = methods_of(&[(other, 1), (plain, 1)]);
            assert!(both[0] != both[1] && !both.iter().any(|id| id == plain), "{both:?}");
            assert_eq!(methods_of(&[(other, 2), (plain, 1)]), [&both[0], plain]);
        }
    }
}
