//! The kernels, launchers, variables, constants and types of one source, as plain data.
//!
//! The signature file is this model in JSON, so a change here needs a new version of that file.

mod types;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::types::{Definition, Field, Layout, Opacity, STREAM, Scalar, Type, Types};

/// What Rust can use of one source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signatures {
    /// This list and the three that follow are sorted by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<Kernel>,
    /// The variables that the host can reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<Variable>,
    /// Only a source of a static library has these, and it has no kernels or variables.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub launchers: Vec<Launcher>,
    /// The `constexpr` numbers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub constants: Vec<Constant>,
    /// Every type that all those lead to.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: Types,
    /// What Rust cannot use.
    #[serde(skip)]
    pub left_out: Vec<LeftOut>,
    /// Whether the device code has any variable that can change. Two copies of it would diverge.
    #[serde(skip)]
    pub has_state: bool,
}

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
    /// Those of a template's instance, if each is a type or an integer that Rust has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<Argument>,
}

/// One argument of a template's instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Argument {
    /// The name of the template's parameter. Empty if it is not known.
    pub name: String,
    pub value: Value,
    /// The enum whose integer the value is. A constant parameter in Rust cannot be a newtype.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enumeration: Option<Type>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Type(Type),
    Number(Number),
}

/// A scalar of at most 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Number {
    #[serde(rename = "type")]
    pub ty: Scalar,
    pub bits: u64,
}

/// A `constexpr` number at namespace scope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constant {
    pub name: String,
    pub value: Number,
}

/// An `extern "C"` function of the host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launcher {
    /// This is its symbol too.
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub result: Type,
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

/// Something in a source that gets no form in Rust.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub name: String,
    pub lacks: Form,
    /// A clause that can follow "because".
    pub reason: String,
}

/// What a C++ declaration can become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Method,
    Declaration,
    Constant,
}

impl Number {
    /// `None` for a type that is too wide. The bits beyond the type's size are dropped.
    pub fn new(ty: Scalar, bits: u64) -> Option<Self> {
        let unused = 64_u64.checked_sub(8 * ty.size())?;
        Some(Self { ty, bits: bits << unused >> unused })
    }
}

impl Kernel {
    /// Those of its parameters.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.parameters.iter().map(|parameter| &parameter.ty)
    }

    /// Those of its parameters, and those among its template's arguments.
    pub fn all_types(&self) -> impl Iterator<Item = &Type> {
        self.types().chain(self.arguments.iter().filter_map(|argument| match &argument.value {
            Value::Type(ty) => Some(ty),
            Value::Number(_) => argument.enumeration.as_ref(),
        }))
    }
}

impl Launcher {
    /// Those of its parameters, and then its result.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.parameters.iter().map(|parameter| &parameter.ty).chain([&self.result])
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

    /// Notes that `name` gets no form in Rust.
    pub fn leave_out(&mut self, name: &str, lacks: Form, reason: impl Into<String>) {
        let left_out = LeftOut { name: name.to_owned(), lacks, reason: reason.into() };
        if !self.left_out.contains(&left_out) {
            self.left_out.push(left_out);
        }
    }

    /// The symbols that the compiled code must have.
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        let kernels = self.kernels.iter().map(|it| &*it.symbol);
        let variables = self.variables.iter().map(|it| &*it.symbol);
        kernels.chain(variables).chain(self.launchers.iter().map(|it| &*it.name))
    }

    /// Leaves out whatever has a symbol that the compiled code lacks.
    pub fn keep_defined(&mut self, is_defined: impl Fn(&str) -> bool) {
        let kernels = self.kernels.extract_if(.., |it| !is_defined(&it.symbol));
        let variables = self.variables.extract_if(.., |it| !is_defined(&it.symbol));
        let launchers = self.launchers.extract_if(.., |it| !is_defined(&it.name));
        let missing: Vec<_> = (kernels.map(|it| (it.name, Form::Method)))
            .chain(variables.map(|it| (it.name, Form::Method)))
            .chain(launchers.map(|it| (it.name, Form::Declaration)))
            .collect();
        for (name, lacks) in missing {
            self.leave_out(&name, lacks, "the compiled code does not have its symbol");
        }
        self.tidy();
    }

    /// The types that are used directly.
    pub fn roots(&self) -> impl Iterator<Item = &Type> {
        let kernels = self.kernels.iter().flat_map(Kernel::all_types);
        let variables = self.variables.iter().map(|variable| &variable.ty);
        kernels.chain(variables).chain(self.launchers.iter().flat_map(Launcher::types))
    }

    /// Sorts the lists, and drops the types that nothing needs.
    pub fn tidy(&mut self) {
        self.kernels.sort_by(|a, b| (&a.name, &a.symbol).cmp(&(&b.name, &b.symbol)));
        self.variables.sort_by(|a, b| a.name.cmp(&b.name));
        self.launchers.sort_by(|a, b| a.name.cmp(&b.name));
        self.constants.sort_by(|a, b| a.name.cmp(&b.name));
        self.types = self.reachable(self.roots());
    }
}
