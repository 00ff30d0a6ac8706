//! How the model reads in messages and listings.

use std::fmt;

use super::model::{Opacity, Scalar, Type};

/// A predicate, whose subject is the type.
impl fmt::Display for Opacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Incomplete => "is declared but not defined",
            Self::Function => "is a device function",
            Self::BitFields => "has bit fields",
            Self::Overlap => "has members that overlap or share a name",
            Self::Packing => "is packed in a way that Rust cannot express",
            Self::Destructor => "has a destructor",
            Self::Virtual => "has virtual functions or bases",
            Self::Unsupported => "is or contains a type that Rust has no equal of",
            Self::Unreachable => "cannot be named at the end of the source, to ask for its layout",
        })
    }
}

/// As Rust writes it.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Char => f.write_str("c_char"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// In Rust's syntax, with the C++ names of classes and enums.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("c_void"),
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Named(name) => f.write_str(name),
            Self::ConstPointer(target) => write!(f, "*const {target}"),
            Self::MutPointer(target) => write!(f, "*mut {target}"),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
        }
    }
}
