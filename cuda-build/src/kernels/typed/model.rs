//! The kernels, variables and types of one source, as plain data.
//!
//! The signature file is this model in JSON, so a change here needs a new version of that file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What Rust can use of one source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signatures {
    /// Sorted by name.
    pub kernels: Vec<Kernel>,
    /// Sorted by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<Variable>,
    /// Every type that the kernels and variables lead to.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: Types,
    /// The kernels and variables that Rust cannot use.
    #[serde(skip)]
    pub left_out: Vec<LeftOut>,
}

/// Definitions by their qualified C++ names.
pub type Types = BTreeMap<String, Definition>;

/// A `__global__` function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// With its namespaces and template arguments, such as `ops::fill<float>`.
    pub name: String,
    /// The name that the driver knows it by.
    pub symbol: String,
    /// In order.
    pub parameters: Vec<Parameter>,
    /// The architectures that have it, if some that were built do not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_for: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// Empty if the source gives none.
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
}

/// A `__device__`, `__constant__` or `__managed__` variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub symbol: String,
    #[serde(rename = "type")]
    pub ty: Type,
}

/// A kernel or variable that gets no method.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub name: String,
    /// A clause that can follow "because".
    pub reason: String,
}

/// A type without its typedefs and its outermost qualifiers. A reference is a pointer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Void,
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
            Self::Void | Self::Scalar(_) => None,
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

impl Kernel {
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.parameters.iter().map(|parameter| &parameter.ty)
    }
}

impl Signatures {
    /// The definitions of all that `roots` lead to.
    pub fn reachable<'a>(&'a self, roots: impl IntoIterator<Item = &'a Type>) -> Types {
        let (mut found, mut waiting) = (Types::new(), Vec::from_iter(roots));
        while let Some(ty) = waiting.pop() {
            if let Some((name, definition)) =
                ty.mentioned().and_then(|name| self.types.get_key_value(name))
                && !found.contains_key(name)
            {
                found.insert(name.clone(), definition.clone());
                waiting.extend(definition.fields().iter().map(|field| &field.ty));
            }
        }
        found
    }

    /// Adds `types` and returns true, unless one of their names means something else here.
    pub fn import(&mut self, types: Types) -> bool {
        let agrees =
            types.iter().all(|(name, new)| self.types.get(name).is_none_or(|old| old == new));
        if agrees {
            self.types.extend(types);
        }
        agrees
    }

    /// Notes that `name` gets no method.
    pub fn leave_out(&mut self, name: &str, reason: impl Into<String>) {
        let left_out = LeftOut { name: name.to_owned(), reason: reason.into() };
        if !self.left_out.contains(&left_out) {
            self.left_out.push(left_out);
        }
    }

    /// Sorts the kernels and variables, and drops the types that none of them needs.
    pub fn tidy(&mut self) {
        self.kernels.sort_by(|a, b| (&a.name, &a.symbol).cmp(&(&b.name, &b.symbol)));
        self.variables.sort_by(|a, b| a.name.cmp(&b.name));
        let variables = self.variables.iter().map(|variable| &variable.ty);
        self.types = self.reachable(self.kernels.iter().flat_map(Kernel::types).chain(variables));
    }
}
