//! C++ names from the symbols of the Itanium ABI, which device code has on every host.

use cpp_demangle::{DemangleOptions, Symbol};

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // The demangler would also take a plain name such as `f` for the code of a type.
    let symbol = Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?;
    symbol.demangle_with_options(&options.no_return_type()).ok()
}

/// The name with its namespaces and template arguments. An `extern "C"` symbol is its own name.
pub fn name(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_params()).unwrap_or_else(|| symbol.to_owned())
}

/// A function's parameter types, in parentheses. An `extern "C"` symbol does not tell them.
pub fn parameters(symbol: &str) -> Option<String> {
    let whole = demangle(symbol, DemangleOptions::new())?;
    whole.strip_prefix(&name(symbol)).map(str::to_owned)
}

/// The last part of a name that has no template arguments after it.
pub fn unqualified(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

/// Whether the symbol contains a hash that nvcc derives from the compilation, as it does for
/// what is private to a file. Such a symbol is not the same in the code that a program loads.
pub fn is_private_to_file(symbol: &str) -> bool {
    ["_GLOBAL__N_", "_INTERNAL_", "__nv_static_"].iter().any(|mark| symbol.contains(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_splits_into_name_and_parameters() {
        let symbol = "_ZN2ns2tkIfLi3EEEv3ArrIT_XT0_EEPS2_";
        assert_eq!(name(symbol), "ns::tk<float, 3>");
        assert_eq!(parameters(symbol).unwrap(), "(Arr<float, 3>, float*)");
        assert_eq!((name("f"), parameters("f")), ("f".to_owned(), None));
    }
}
