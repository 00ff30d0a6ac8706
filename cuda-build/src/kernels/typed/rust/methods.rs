//! A source's `Module`, with a method for each kernel and variable.

use std::fmt::Write;

use cuda_platform_core::list;

use super::super::model::{Kernel, Signatures, Type, Variable};
use super::flavour::Flavour;
use super::names::{self, Scope, doc};
use super::types::TypeWriter;

/// The identifiers of the methods of the kernels, and then those of the variables.
pub fn identifiers(signatures: &Signatures) -> Vec<String> {
    let mut scope = Scope::reserving(["load", "untyped", "as_raw", "clone"]);
    let kernels =
        signatures.kernels.iter().map(|kernel| names::method(kernel, &signatures.kernels));
    let variables = signatures.variables.iter().map(|variable| variable.name.clone());
    kernels.chain(variables).map(|name| scope.add(&name)).collect()
}

/// `constant`, in the parent module, has the source's code.
pub fn module(constant: &str, signatures: &Signatures, types: &TypeWriter<'_>) -> String {
    let names =
        list(signatures.kernels.iter().map(|it| format!("({:?}, {:?})", it.name, it.symbol)));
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
    let identifiers = identifiers(signatures);
    let (of_kernels, of_variables) = identifiers.split_at(signatures.kernels.len());
    for (index, (kernel, id)) in signatures.kernels.iter().zip(of_kernels).enumerate() {
        code += &launcher(index, id, kernel, types);
    }
    for (variable, id) in signatures.variables.iter().zip(of_variables) {
        code += &accessor(id, variable, types);
    }
    code + "}\n"
}

fn launcher(index: usize, id: &str, kernel: &Kernel, types: &TypeWriter<'_>) -> String {
    // A parameter cannot have the name of a tuple struct or of a variant in the prelude.
    let taken = types.identifiers.values().map(|name| name.trim_start_matches("r#"));
    let mut scope = Scope::reserving(taken.chain(["Some", "None", "Ok", "Err"]));
    let mut names = Vec::new();
    for (at, parameter) in kernel.parameters.iter().enumerate() {
        let unnamed = parameter.name.is_empty().then(|| format!("arg{at}"));
        names.push(scope.add(unnamed.as_ref().unwrap_or(&parameter.name)));
    }
    let (stream, launch) = (scope.add("stream"), scope.add("launch"));
    let (mut parameters, passed) = match types.flavour {
        Flavour::Runtime => (vec![format!("{launch}: __typed::Launch")], format!("&{launch}")),
        Flavour::Cudarc => (
            vec![
                format!("{stream}: &__typed::CudaStream"),
                format!("{launch}: impl ::core::convert::Into<__typed::Launch>"),
            ],
            format!("{stream}, {launch}.into()"),
        ),
    };
    let (mut generics, mut body) = (Vec::new(), String::new());
    for (name, ty) in names.iter().zip(kernel.types()) {
        let (target, pointer, binding, suffix) = match ty {
            Type::ConstPointer(target) => (target, "__typed::DevicePtr", "", ""),
            Type::MutPointer(target) => (target, "__typed::DevicePtrMut", "mut ", "_mut"),
            _ => {
                parameters.push(format!("{name}: {}", types.spell(ty)));
                continue;
            }
        };
        // As in C++, `void *` takes a pointer to anything.
        let target = if **target == Type::Void {
            generics.push(scope.add(&format!("Any{}", generics.len())));
            generics[generics.len() - 1].clone()
        } else {
            types.spell(target)
        };
        parameters.push(format!("{binding}{name}: impl {pointer}<{target}>"));
        let _ = match types.flavour {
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
    let only_for = match kernel.only_for.as_slice() {
        [] => String::new(),
        archs => format!(" Of the architectures that were built, only {} have it.", list(archs)),
    };
    let arguments = list(names.iter().map(|name| format!("&raw const {name} as *mut _")));
    format!(
        "\n{}\
         ///\n\
         /// # Safety\n\
         ///\n\
         /// The kernel must stay within the memory that it is given, which must be live until it\n\
         /// ends, and must not race with other code.\n\
         #[inline]\n\
         pub unsafe fn {id}<{}>(&self, {}) -> __typed::Result<()> {{\n\
         {body}    unsafe {{ self.inner.launch({index}, {passed}, &mut [{arguments}]) }}\n\
         }}\n",
        doc(&format!("Launches `{}`.{only_for}", kernel.name)),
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
