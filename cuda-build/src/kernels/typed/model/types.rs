//! C++ types, as far as Rust needs to know them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The struct that a `cudaStream_t` points to.
pub const STREAM: &str = "CUstream_st";

/// Definitions by their qualified C++ names.
pub type Types = BTreeMap<String, Definition>;

/// A type without its typedefs and its outermost qualifiers. A reference is a pointer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Void,
    /// A `cudaError_t` that a launcher takes or returns.
    Status,
    /// A key of [`Signatures::types`].
    Named(String),
    ConstPointer(Box<Type>),
    MutPointer(Box<Type>),
    Array(Box<Type>, u64),
    #[serde(untagged)]
    Scalar(Scalar),
}

/// A type that Rust has too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scalar {
    Bool,
    /// Plain `char`, whose sign depends on the target.
    Char,
    I8,
    I16,
    I32,
    I64,
    I128,
    Isize,
    U8,
    U16,
    U32,
    U64,
    U128,
    Usize,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Definition {
    /// The fields include those of base classes and anonymous structs.
    Struct {
        layout: Layout,
        fields: Vec<Field>,
    },
    Union {
        layout: Layout,
        fields: Vec<Field>,
    },
    Enum {
        integer: Scalar,
        values: Vec<(String, i128)>,
    },
    /// One of CUDA's 8-bit and 16-bit floating-point types, stored in this integer.
    Float {
        bits: Scalar,
    },
    Opaque {
        layout: Option<Layout>,
        cause: Opacity,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub offset: u64,
    #[serde(rename = "type")]
    pub ty: Type,
}

/// Why Rust does not see into a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Opacity {
    Incomplete,
    Function,
    BitFields,
    Overlap,
    Packing,
    Destructor,
    Virtual,
    Unsupported,
    Unreachable,
}

impl Opacity {
    /// Whether bytes that Rust supplies can be a value of the type.
    pub fn is_plain_data(self) -> bool {
        matches!(self, Self::BitFields | Self::Overlap | Self::Packing)
    }
}

impl Scalar {
    /// The integer of `size` bytes.
    pub fn integer(size: u64, signed: bool) -> Option<Self> {
        use Scalar::*;
        let all = if signed { [I8, I16, I32, I64, I128] } else { [U8, U16, U32, U64, U128] };
        all.into_iter().find(|integer| integer.size() == size)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Its size, which is also its alignment.
    pub fn size(self) -> u64 {
        use Scalar::*;
        match self {
            Bool | Char | I8 | U8 => 1,
            I16 | U16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | Isize | Usize | F64 => 8,
            I128 | U128 => 16,
        }
    }

    fn layout(self) -> Layout {
        Layout { size: self.size(), align: self.size() }
    }
}

impl Type {
    /// `None` if its size is unknown.
    pub fn layout(&self, types: &Types) -> Option<Layout> {
        match self {
            Self::Void => None,
            Self::Status => Some(Scalar::U32.layout()),
            Self::Scalar(scalar) => Some(scalar.layout()),
            Self::ConstPointer(_) | Self::MutPointer(_) => Some(Scalar::Usize.layout()),
            Self::Array(element, length) => {
                let Layout { size, align } = element.layout(types)?;
                Some(Layout { size: size.checked_mul(*length)?, align })
            }
            Self::Named(name) => types.get(name)?.layout(),
        }
    }

    /// The name of the type that it is, or is an array of.
    pub fn held(&self) -> Option<&str> {
        match self {
            Self::Named(name) => Some(name),
            Self::Array(element, _) => element.held(),
            _ => None,
        }
    }

    /// The name that is left without pointers and array bounds.
    pub fn mentioned(&self) -> Option<&str> {
        match self {
            Self::Named(name) => Some(name),
            Self::Array(inner, _) | Self::ConstPointer(inner) | Self::MutPointer(inner) => {
                inner.mentioned()
            }
            Self::Void | Self::Status | Self::Scalar(_) => None,
        }
    }

    /// The type that keeps Rust from making a value of this one, and why.
    pub fn obstacle(&self, types: &Types) -> Option<(&str, Opacity)> {
        let name = self.held()?;
        match types.get(name)? {
            Definition::Opaque { cause, .. } if !cause.is_plain_data() => Some((name, *cause)),
            _ => None,
        }
    }
}

impl Definition {
    pub fn layout(&self) -> Option<Layout> {
        match self {
            Self::Struct { layout, .. } | Self::Union { layout, .. } => Some(*layout),
            Self::Enum { integer: scalar, .. } | Self::Float { bits: scalar } => {
                Some(scalar.layout())
            }
            Self::Opaque { layout, .. } => *layout,
        }
    }

    pub fn is_incomplete(&self) -> bool {
        matches!(self, Self::Opaque { cause: Opacity::Incomplete, .. })
    }

    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Struct { fields, .. } | Self::Union { fields, .. } => fields,
            _ => &[],
        }
    }
}
