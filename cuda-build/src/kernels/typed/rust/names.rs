//! Rust identifiers for C++ names.

use std::collections::{BTreeMap, HashSet};

use super::super::model::{Parameter, Types};

/// The keywords of all editions that may be written as raw identifiers.
const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
                        extern false final fn for gen if impl in let loop macro match mod move mut \
                        override priv pub ref return static struct trait true try type typeof \
                        unsafe unsized use virtual where while yield";
const NEVER_IDENTIFIERS: [&str; 5] = ["_", "crate", "self", "Self", "super"];

/// The names that a generated module uses for its own ends.
const TAKEN_TYPE_NAMES: &str =
    "Module __typed bool f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";

/// Hands out identifiers that differ from each other.
#[derive(Clone)]
pub struct Scope(HashSet<String>);

impl Scope {
    pub fn reserving<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().chain(NEVER_IDENTIFIERS).map(str::to_owned).collect())
    }

    /// The identifier for `name`, with underscores after it if it is taken.
    pub fn add(&mut self, name: &str) -> String {
        let mut identifier = flatten(name);
        while !self.0.insert(identifier.clone()) {
            identifier.push('_');
        }
        let is_keyword = identifier.len() <= 8 && KEYWORDS.split(' ').any(|it| it == identifier);
        if is_keyword { format!("r#{identifier}") } else { identifier }
    }
}

/// The identifiers of `parameters`, which are added to `scope`.
pub fn parameters(parameters: &[Parameter], scope: &mut Scope) -> Vec<String> {
    let identifier = |(at, parameter): (usize, &Parameter)| match &*parameter.name {
        "" => scope.add(&format!("arg{at}")),
        name => scope.add(name),
    };
    parameters.iter().enumerate().map(identifier).collect()
}

/// `ns::rms_norm` gives `NsRmsNorm`.
pub fn camel_case(name: &str) -> String {
    let capitalised = |word: &str| word[..1].to_ascii_uppercase() + &word[1..];
    flatten(name).split('_').filter(|word| !word.is_empty()).map(capitalised).collect()
}

/// Joins a name's words with underscores: `ns::fill<float *, -1>` is `ns_fill_float_ptr_neg1`.
fn flatten(name: &str) -> String {
    let mut spelt = String::new();
    for c in name.chars() {
        match c {
            '*' => spelt += " ptr ",
            '-' => spelt += " neg",
            _ if c.is_ascii_alphanumeric() || c == '_' => spelt.push(c),
            _ if c.is_ascii() => spelt.push(' '),
            _ => spelt += &format!("u{:x}", u32::from(c)),
        }
    }
    let joined = Vec::from_iter(spelt.split_whitespace()).join("_");
    if joined.starts_with(|c: char| !c.is_ascii_digit()) { joined } else { format!("_{joined}") }
}

/// What a source's module is named after: `Flash-Attn` gives `flash_attn`.
pub fn module(source: &str) -> String {
    source.to_ascii_lowercase().replace(|c: char| c.is_ascii_punctuation() || c == ' ', "_")
}

/// The identifier of each type. It has the type's namespaces only where two would else clash.
pub fn types(types: &Types) -> BTreeMap<&str, String> {
    let short: Vec<String> = types.keys().map(|name| short_type_name(name)).collect();
    let mut scope = Scope::reserving(TAKEN_TYPE_NAMES.split(' '));
    let named = types.keys().zip(&short).map(|(name, own)| {
        let is_shared = short.iter().filter(|other| *other == own).count() > 1;
        (name.as_str(), scope.add(if is_shared { name } else { own }))
    });
    named.collect()
}

fn short_type_name(name: &str) -> String {
    match name {
        "__half" => "Half".to_owned(),
        "__nv_bfloat16" => "Bfloat16".to_owned(),
        "__nv_fp8_e4m3" => "Fp8E4m3".to_owned(),
        "__nv_fp8_e5m2" => "Fp8E5m2".to_owned(),
        "__half2" => "Half2".to_owned(),
        "__nv_bfloat162" => "Bfloat162".to_owned(),
        "__device__ function" => "DeviceFunction".to_owned(),
        "__host__ function" => "HostFunction".to_owned(),
        _ => {
            let is_word = |c: char| c.is_alphanumeric() || c == '_';
            let (qualifiers, last) = name.rsplit_once("::").unwrap_or(("", name));
            let kept = qualifiers.split("::").map(|part| part.trim_end_matches(is_word));
            kept.chain([last]).collect()
        }
    }
}

/// A user's `text` as documentation.
pub fn doc(text: &str) -> String {
    format!("#[doc = {:?}]\n", format!(" {text}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_a_new_identifier() {
        let mut scope = Scope::reserving(["load"]);
        for (name, expected) in [
            ("ns::fill<float*, -1>", "ns_fill_float_ptr_neg1"),
            ("load", "load_"),
            ("load_", "load__"),
            ("in", "r#in"),
            ("self", "self_"),
            ("2d", "_2d"),
            ("", "__"),
            ("é", "ue9"),
        ] {
            assert_eq!(scope.add(name), expected);
        }
    }

    #[test]
    fn a_short_type_name_has_no_namespaces() {
        assert_eq!(short_type_name("a::b::Pair<c::P, d::Q>"), "Pair<P, Q>");
        assert_eq!(short_type_name("a::Outer.anonymous_0"), "Outer.anonymous_0");
    }
}
