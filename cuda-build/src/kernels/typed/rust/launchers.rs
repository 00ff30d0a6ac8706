//! The functions that call a static library's launchers.

use cuda_platform_core::list;

use super::super::model::{Launcher, Type};
use super::names::{self, doc};
use super::types::TypeWriter;

/// The function `id`. If the library lacks the launcher, `absent` says why, and a call panics.
pub fn function(
    id: &str,
    launcher: &Launcher,
    absent: Option<&str>,
    types: &TypeWriter<'_>,
) -> String {
    let Launcher { name, parameters, result } = launcher;
    let mut scope = types.function_scope();
    let names = names::parameters(parameters, &mut scope);
    let signature = |spell: &dyn Fn(&Type) -> String| {
        let declared = names.iter().zip(parameters);
        let declared = list(declared.map(|(name, it)| format!("{name}: {}", spell(&it.ty))));
        match result {
            Type::Void => format!("({declared})"),
            _ => format!("({declared}) -> {}", spell(result)),
        }
    };
    let body = match absent {
        Some(why) => {
            format!("::core::panic!(\"{{}}\", {:?})", format!("`{name}` cannot be called: {why}"))
        }
        None => {
            let [raw, describe] = ["raw", "describe"].map(|name| scope.add(name));
            let argument = |(name, ty): (&String, &Type)| match ty {
                Type::Status => format!("{name}.code()"),
                _ => name.clone(),
            };
            let mut call =
                format!("{raw}({})", list(names.iter().zip(launcher.types()).map(argument)));
            let in_c =
                |ty: &Type| if *ty == Type::Status { "u32".to_owned() } else { types.spell(ty) };
            let mut declared = format!("#[link_name = {name:?}] fn {raw}{};", signature(&in_c));
            if *result == Type::Status {
                declared += &format!(
                    "\n        #[link_name = \"cudaGetErrorName\"] \
                     fn {describe}(_: u32) -> *const ::core::ffi::c_char;"
                );
                call = format!("__typed::Status::__new({call}, {describe})");
            }
            // With plain "C", an exception that leaves the launcher would be undefined behaviour.
            format!(
                "unsafe extern \"C-unwind\" {{\n        {declared}\n    }}\n    unsafe {{ {call} }}"
            )
        }
    };
    format!(
        "\n{}\
         ///\n\
         /// # Safety\n\
         ///\n\
         /// The arguments must be what the C++ function expects, and any memory that it gives to a\n\
         /// kernel must be live until that ends.\n\
         ///\n\
         /// # Panics\n\
         ///\n\
         /// In a build without CUDA.\n\
         #[inline]\n\
         #[track_caller]\n\
         pub unsafe fn {id}{} {{\n    {body}\n}}\n",
        doc(&format!("Calls the C++ function `{name}`.")),
        signature(&|ty| types.spell(ty)),
    )
}
