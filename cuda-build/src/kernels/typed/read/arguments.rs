//! The arguments of a template's instance, as the demangler spells them.

use super::super::model::{Scalar, Type};
use super::unit::small_float;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelt<'a> {
    Type(&'a str),
    /// The name of its type, and its value.
    Integer(&'a str, i128),
}

impl<'a> Spelt<'a> {
    /// Reads `float`, `ns::Tag`, `true`, `-3` or `(unsigned long)3`.
    pub fn parse(text: &'a str) -> Self {
        let cast = text.strip_prefix('(').and_then(|rest| rest.rsplit_once(')'));
        let (ty, digits) = match text {
            "false" => ("bool", "0"),
            "true" => ("bool", "1"),
            _ => cast.unwrap_or(("int", text)),
        };
        digits.parse().map_or(Self::Type(text), |value| Self::Integer(ty, value))
    }

    /// The class or enum in it that the compiler must be asked about.
    pub fn class(self) -> Option<&'a str> {
        let (Self::Type(name) | Self::Integer(name, _)) = self;
        let name = pointee(name).map_or(name, |(target, _)| target);
        let is_name = name.ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '>')
            && !name.starts_with(['&', '('])
            && !name.ends_with(" const");
        (is_name && built_in(name).is_none() && small_float(name).is_none()).then_some(name)
    }
}

/// What a pointer such as `float const*` points to, and whether that is `const`.
pub fn pointee(name: &str) -> Option<(&str, bool)> {
    let target = name.strip_suffix('*')?;
    Some(target.strip_suffix(" const").map_or((target, false), |target| (target, true)))
}

/// The fundamental type `name`, if Rust has it.
pub fn built_in(name: &str) -> Option<Type> {
    // nvcc does not compile for another system than its own, whose `long` the device shares.
    const LONG: u64 = size_of::<std::ffi::c_long>() as u64;
    let (is_signed, rest) = name.strip_prefix("unsigned ").map_or((true, name), |it| (false, it));
    let size = match rest {
        "void" => return Some(Type::Void),
        "bool" => return Some(Type::Scalar(Scalar::Bool)),
        "float" => return Some(Type::Scalar(Scalar::F32)),
        "double" => return Some(Type::Scalar(Scalar::F64)),
        "char" if is_signed => return Some(Type::Scalar(Scalar::Char)),
        "char" | "signed char" => 1,
        "short" => 2,
        "int" => 4,
        "long" => LONG,
        "long long" => 8,
        "__int128" => 16,
        _ => return None,
    };
    Scalar::integer(size, is_signed).map(Type::Scalar)
}
