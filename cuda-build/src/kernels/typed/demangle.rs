//! C++ names from the symbols of the Itanium ABI, which device code has on every host.

use std::fmt;

use cpp_demangle::{DemangleNodeType, DemangleOptions, DemangleWrite, Symbol};

fn parse(symbol: &str) -> Option<Symbol<&str>> {
    // The demangler would also take a plain name such as `f` for the code of a type.
    Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    let text = parse(symbol)?.demangle_with_options(&options.no_return_type()).ok()?;
    // Thrust and CUB have an inline namespace that is named after their version and the build's
    // architectures. No source spells it, and a Rust name must not depend on it.
    let is_abi_tag = |part: &&str| {
        ["THRUST_", "CUB_", "_V_"].iter().any(|start| part.starts_with(start))
            && (part.contains("_SM_") || part.ends_with("_NS"))
            && part.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
    };
    Some(Vec::from_iter(text.split("::").filter(|part| !is_abi_tag(part))).join("::"))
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

/// Splits the name of an instance, such as `ns::fill<float, 3>`, into its template and arguments.
pub fn template(name: &str) -> Option<(&str, Vec<&str>)> {
    let (template, arguments) = name.strip_suffix('>')?.split_once('<')?;
    Some((template, items(arguments)))
}

/// The items of a list, which may hold lists themselves.
fn items(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let ends_item = |c: char| {
        depth += i32::from("<([".contains(c)) - i32::from(">)]".contains(c));
        c == ',' && depth == 0
    };
    list.split(ends_item).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// For each parameter of an instance, whether the template spells it with one of its own
/// parameters. Only that tells `T *x` from `float *x` where `T` is `float`.
pub fn dependent_parameters(symbol: &str) -> Vec<bool> {
    const MARK: char = '\0';
    struct Marked(String);
    impl DemangleWrite for Marked {
        fn push_demangle_node(&mut self, node: DemangleNodeType) {
            self.0.extend((node == DemangleNodeType::TemplateParam).then_some(MARK));
        }

        fn write_string(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            Ok(())
        }
    }
    let marked = |options: DemangleOptions| {
        let mut out = Marked(String::new());
        parse(symbol)?.structured_demangle(&mut out, &options.no_return_type()).ok()?;
        Some(out.0)
    };
    let flags = || {
        let (whole, name) =
            (marked(DemangleOptions::new())?, marked(DemangleOptions::new().no_params())?);
        let list = whole.strip_prefix(&name)?.strip_prefix('(')?.strip_suffix(')')?;
        Some(items(list).iter().map(|item| item.contains(MARK)).collect())
    };
    flags().unwrap_or_default()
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

    #[test]
    fn an_instance_tells_its_arguments_and_which_parameters_follow_them() {
        let symbol = "_Z3rmsIfLi64EEvPKT_PS0_f";
        assert_eq!(template(&name(symbol)).unwrap(), ("rms", vec!["float", "64"]));
        assert_eq!(dependent_parameters(symbol), [true, true, false]);
        let nested = template("a::k<Pair<int, char>, (Mode)1>").unwrap();
        assert_eq!(nested, ("a::k", vec!["Pair<int, char>", "(Mode)1"]));
    }

    #[test]
    fn no_name_depends_on_the_architectures() {
        let symbol = "_Z1kPN6thrust27THRUST_300001_SM_800_900_NS7complexIfEE";
        assert_eq!(parameters(symbol).unwrap(), "(thrust::complex<float>*)");
    }
}
