//! A source's `Module`, with a method for each kernel and variable.

use std::fmt::Write;

use cuda_platform_core::list;

use super::super::model::{Kernel, Parameter, Signatures, Type, Variable};
use super::flavour::Flavour;
use super::names::{self, Scope, doc};
use super::types::TypeWriter;

/// `constant`, in the parent module, has the source's code: its own image, and then one for each of
/// the symbols in `apart`. The `identifiers` are those of the kernels and then of the variables.
pub fn module(
    (constant, apart): (&str, &[String]),
    signatures: &Signatures,
    identifiers: &[String],
    types: &TypeWriter<'_>,
) -> String {
    let names = list(signatures.kernels.iter().map(|Kernel { name, symbol, .. }| {
        let image = apart.iter().position(|other| other == symbol).map_or(0, |at| at + 1);
        format!("({name:?}, {symbol:?}, {image})")
    }));
    let mut code = "/// The source's kernels, loaded. Clones share them.\n\
                    #[derive(Clone, Debug)]\n\
                    pub struct Module { inner: __typed::TypedModule }\n\n\
                    impl Module {\n"
        .to_owned();
    code += &match types.flavour {
        Flavour::Runtime => format!(
            "/// Loads the source into the calling thread's current context.\n\
             pub fn load() -> __typed::Result<Self> {{\n    \
             Ok(Self {{ inner: __typed::TypedModule::load(super::{constant}, &[{names}])? }})\n\
             }}\n\n\
             /// The module, for calls that the methods here do not make.\n\
             pub fn untyped(&self) -> &__typed::Module {{ self.inner.untyped() }}\n"
        ),
        Flavour::Cudarc => format!(
            "/// Loads the source into `context`.\n\
             pub fn load(context: &::std::sync::Arc<__typed::CudaContext>) \
             -> __typed::Result<Self> {{\n    \
             let inner = __typed::TypedModule::load(context, super::{constant}, &[{names}])?;\n    \
             Ok(Self {{ inner }})\n\
             }}\n\n\
             /// The handle, for calls that the methods here do not make. It lives while this does.\n\
             pub fn as_raw(&self) -> super::__cudarc::driver::sys::CUmodule {{\n    \
             self.inner.as_raw()\n\
             }}\n"
        ),
    };
    let (of_kernels, of_variables) = identifiers.split_at(signatures.kernels.len());
    for (index, (kernel, id)) in signatures.kernels.iter().zip(of_kernels).enumerate() {
        code += &of_kernel(index, id, kernel, types);
    }
    for (variable, id) in signatures.variables.iter().zip(of_variables) {
        code += &accessor(id, variable, types);
    }
    code + "}\n"
}

/// How a method takes one of its kernel's parameters.
pub enum Slot {
    Value(String),
    /// The target is `None` for a pointer to anything.
    Pointer {
        target: Option<String>,
        is_mutable: bool,
    },
}

impl Slot {
    /// The slot for `ty`. `spell` is given the type itself, or the one that it points to.
    pub fn of(ty: &Type, spell: impl FnOnce(&Type) -> String) -> Self {
        match ty {
            Type::ConstPointer(target) | Type::MutPointer(target) => Self::Pointer {
                target: Some(spell(target)),
                is_mutable: matches!(ty, Type::MutPointer(_)),
            },
            _ => Self::Value(spell(ty)),
        }
    }
}

/// A method that launches a kernel.
pub struct Method<'a> {
    pub id: &'a str,
    pub about: String,
    /// It has the names in `generics` and `leading`.
    pub scope: Scope,
    pub generics: Vec<String>,
    /// A `where` clause, or nothing.
    pub bounds: String,
    /// The parameters before the launch's own.
    pub leading: Vec<String>,
    /// An expression for the kernel's place among the module's.
    pub index: String,
    pub parameters: &'a [Parameter],
    pub slots: Vec<Slot>,
}

fn of_kernel(index: usize, id: &str, kernel: &Kernel, types: &TypeWriter<'_>) -> String {
    let only_for = match kernel.only_for.as_slice() {
        [] => String::new(),
        archs => format!(" Of the architectures that were built, only {} have it.", list(archs)),
    };
    let slot = |ty: &Type| match Slot::of(ty, |ty| types.spell(ty)) {
        // As in C++, `void *` takes a pointer to anything.
        Slot::Pointer { is_mutable, .. } if pointee(ty) == Some(&Type::Void) => {
            Slot::Pointer { target: None, is_mutable }
        }
        slot => slot,
    };
    let method = Method {
        id,
        about: format!("Launches `{}`.{only_for}", kernel.name),
        scope: types.function_scope(),
        generics: Vec::new(),
        bounds: String::new(),
        leading: Vec::new(),
        index: index.to_string(),
        parameters: &kernel.parameters,
        slots: kernel.types().map(slot).collect(),
    };
    write(method, types.flavour)
}

pub fn pointee(ty: &Type) -> Option<&Type> {
    match ty {
        Type::ConstPointer(target) | Type::MutPointer(target) => Some(target),
        _ => None,
    }
}

pub fn write(method: Method<'_>, flavour: Flavour) -> String {
    let Method { id, about, mut scope, mut generics, bounds, leading, index, .. } = method;
    let names = names::parameters(method.parameters, &mut scope);
    let (stream, launch) = (scope.add("stream"), scope.add("launch"));
    let (mut parameters, mut body) = (leading, String::new());
    let passed = match flavour {
        Flavour::Runtime => {
            parameters.push(format!("{launch}: __typed::Launch"));
            format!("&{launch}")
        }
        Flavour::Cudarc => {
            parameters.push(format!("{stream}: &__typed::CudaStream"));
            parameters.push(format!("{launch}: impl ::core::convert::Into<__typed::Launch>"));
            format!("{stream}, {launch}.into()")
        }
    };
    for (name, slot) in names.iter().zip(method.slots) {
        let (target, pointer, binding, suffix) = match slot {
            Slot::Pointer { target, is_mutable: false } => (target, "__typed::DevicePtr", "", ""),
            Slot::Pointer { target, .. } => (target, "__typed::DevicePtrMut", "mut ", "_mut"),
            Slot::Value(ty) => {
                parameters.push(format!("{name}: {ty}"));
                continue;
            }
        };
        let target = target.unwrap_or_else(|| {
            generics.push(scope.add(&format!("Any{}", generics.len())));
            generics[generics.len() - 1].clone()
        });
        parameters.push(format!("{binding}{name}: impl {pointer}<{target}>"));
        let _ = match flavour {
            Flavour::Runtime => {
                writeln!(body, "    let {name} = {pointer}::device_ptr{suffix}(&{binding}{name});")
            }
            // The guard records the buffer's use when it is dropped, which is after the launch.
            Flavour::Cudarc => writeln!(
                body,
                "    let ({name}, {}) = {pointer}::lend{suffix}(&{binding}{name}, {stream});",
                scope.add(&format!("_guard_{}", parameters.len()))
            ),
        };
    }
    let arguments = list(names.iter().map(|name| format!("&raw const {name} as *mut _")));
    format!(
        "\n{}\
         ///\n\
         /// # Safety\n\
         ///\n\
         /// The kernel must stay within the memory that it is given, which must be live until it\n\
         /// ends, and must not race with other code.\n\
         #[inline]\n\
         pub unsafe fn {id}<{}>(&self, {}) -> __typed::Result<()> {bounds} {{\n\
         {body}    unsafe {{ self.inner.launch({index}, {passed}, &mut [{arguments}]) }}\n\
         }}\n",
        doc(&about),
        list(generics),
        list(parameters),
    )
}

fn accessor(id: &str, Variable { name, symbol, ty }: &Variable, types: &TypeWriter<'_>) -> String {
    format!(
        "\n{}\
         pub fn {id}(&self) -> __typed::Result<__typed::Variable<'_, {}>> {{\n    \
         unsafe {{ self.inner.variable(({name:?}, {symbol:?})) }}\n\
         }}\n",
        doc(&format!("The variable `{name}`.")),
        types.spell(ty),
    )
}
