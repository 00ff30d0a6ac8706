//! How the model reads in messages and listings.

use std::fmt;

use super::model::{Form, Number, Opacity, Scalar, Type};

/// A predicate, whose subject is the type.
impl fmt::Display for Opacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Incomplete => "is declared but not defined",
            Self::Function => "is a function",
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
            Self::Status => f.write_str("Status"),
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Named(name) => f.write_str(name),
            Self::ConstPointer(target) => write!(f, "*const {target}"),
            Self::MutPointer(target) => write!(f, "*mut {target}"),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Method => "method",
            Self::Declaration => "declaration",
            Self::Constant => "constant",
        })
    }
}

/// As a Rust expression, in a place where its type is known.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ty, bits } = *self;
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        match ty {
            Scalar::Bool => (bits != 0).fmt(f),
            Scalar::Char => write!(f, "{}_u8 as ::core::ffi::c_char", bits as u8),
            Scalar::F32 if single.is_finite() => write!(f, "{single:?}"),
            Scalar::F64 if double.is_finite() => write!(f, "{double:?}"),
            Scalar::F32 | Scalar::F64 => write!(f, "{ty}::from_bits({bits:#x})"),
            Scalar::I8 => (bits as i8).fmt(f),
            Scalar::I16 => (bits as i16).fmt(f),
            Scalar::I32 => (bits as i32).fmt(f),
            Scalar::I64 | Scalar::Isize => bits.cast_signed().fmt(f),
            _ => bits.fmt(f),
        }
    }
}
