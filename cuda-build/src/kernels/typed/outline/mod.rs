//! The kernel templates and the constants that a preprocessed source declares.
//!
//! Debug information has neither unless they are used, so their names are taken from the text. Only
//! names are: every type and value is the compiler's answer to a question about one of them.

mod tokens;

pub use self::tokens::Owner;
use self::tokens::{Token, is_word, tokens};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    pub templates: Vec<Template>,
    /// The `constexpr` variables of the crate's own files that may be numbers.
    pub constants: Vec<Declared>,
}

/// A `__global__` function template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    /// With its namespaces.
    pub name: String,
    pub parameters: Vec<Declared>,
    pub owner: Owner,
}

/// A constant, or a parameter of a template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declared {
    /// A constant's has its namespaces. It is empty if the source gives none.
    pub name: String,
    /// Whether it is declared as a `size_t`, which the compiler calls a plain integer here.
    pub is_size: bool,
}

/// The words that are followed by parentheses and do not start a function.
const SPECIFIERS: [&str; 5] = ["__attribute__", "__declspec", "alignas", "decltype", "noexcept"];

impl Outline {
    /// `owner` tells whose each file is, and has no answer for the toolkit's.
    pub fn of(preprocessed: &str, owner: &dyn Fn(&str) -> Option<Owner>) -> Self {
        let (mut outline, all) = (Self::default(), tokens(preprocessed, owner));
        // Each open brace, with the namespaces that it opened.
        let mut scopes: Vec<Vec<&str>> = Vec::new();
        let (mut head, mut tokens) = (Vec::new(), all.iter().peekable());
        while let Some(&Token { text, owner }) = tokens.next() {
            match text {
                "}" => drop(scopes.pop()),
                "{" if opened_by(&head).is_some() => scopes.extend(opened_by(&head)),
                "{" => {
                    let mut depth = 1;
                    tokens.find(|token| {
                        depth += i32::from(token.text == "{") - i32::from(token.text == "}");
                        depth == 0
                    });
                    head.push("{}");
                    if tokens.peek().is_some_and(|next| [",", ")"].contains(&next.text)) {
                        continue;
                    }
                    outline.add(&scopes.concat(), &head, owner);
                }
                ";" => outline.add(&scopes.concat(), &head, owner),
                _ => {
                    head.push(text);
                    continue;
                }
            }
            head.clear();
        }
        outline
    }

    /// Takes note of one declaration at namespace scope, whose braces are `{}`.
    fn add(&mut self, namespaces: &[&str], declaration: &[&str], owner: Owner) {
        let qualified = |name: &str| [namespaces, &[name]].concat().join("::");
        let plain = without_specifiers(declaration);
        if let ["template", "<", rest @ ..] = &plain[..] {
            let is_kernel = declaration
                .windows(3)
                .any(|window| matches!(window, ["(", "global" | "__global__", ")"]));
            let Some((name, parameters)) = is_kernel.then(|| function_template(rest)).flatten()
            else {
                return;
            };
            let template = Template { name: qualified(&name), parameters, owner };
            // A definition follows its declarations, and so takes their place.
            self.templates.retain(|earlier| earlier.name != template.name);
            self.templates.push(template);
        } else if plain.contains(&"constexpr") && owner <= Owner::Crate {
            let is_size = plain.iter().take_while(|token| **token != "=").any(|it| *it == "size_t");
            let declare = |name| Declared { name: qualified(name), is_size };
            self.constants.extend(variables(&plain).into_iter().map(declare));
        }
    }
}

/// The namespaces that a brace after `head` opens, if declarations follow it.
fn opened_by<'a>(head: &[&'a str]) -> Option<Vec<&'a str>> {
    match &without_specifiers(head)[..] {
        ["namespace", names @ ..] | ["inline", "namespace", names @ ..] => {
            Some(names.iter().copied().filter(|it| is_name(it) && *it != "inline").collect())
        }
        ["extern", language] if language.starts_with('"') => Some(Vec::new()),
        _ => None,
    }
}

fn is_name(token: &str) -> bool {
    token.chars().all(is_word) && !token.starts_with(|c: char| c.is_ascii_digit())
}

/// `tokens` without the [`SPECIFIERS`] and their arguments, and without `[[attributes]]`.
fn without_specifiers<'a>(mut tokens: &[&'a str]) -> Vec<&'a str> {
    let mut kept = Vec::new();
    loop {
        let group = match tokens {
            [] => return kept,
            [word, "(", ..] if SPECIFIERS.contains(word) => &tokens[1..],
            ["[", "[", ..] => tokens,
            [first, rest @ ..] => {
                kept.push(*first);
                tokens = rest;
                continue;
            }
        };
        let mut depth = 0;
        let end = group.iter().position(|token| {
            depth += nesting(token);
            depth == 0
        });
        tokens = end.map_or(&[], |end| &group[end + 1..]);
    }
}

fn nesting(token: &str) -> i32 {
    i32::from(["(", "["].contains(&token)) - i32::from([")", "]"].contains(&token))
}

/// Each token with whether it is outside all brackets, those of templates included.
fn at_top<'a>(tokens: &[&'a str]) -> impl Iterator<Item = (&'a str, bool)> {
    let (mut round, mut angle) = (0, 0);
    tokens.iter().map(move |token| {
        let is_top = round == 0 && angle == 0;
        round += nesting(token);
        if round == 0 {
            angle += i32::from(*token == "<") - i32::from(*token == ">");
        }
        (*token, is_top)
    })
}

/// The name and the parameters of a template, from the tokens after `template <`.
fn function_template(tokens: &[&str]) -> Option<(String, Vec<Declared>)> {
    // An explicit specialisation has no parameters, and is no template.
    let end = at_top(tokens).position(|token| token == (">", true)).filter(|end| *end > 0)?;
    let (list, function) = (Vec::from_iter(at_top(&tokens[..end])), &tokens[end + 1..]);
    let parameters = list.split(|token| *token == (",", true)).map(|parameter| {
        let declared = parameter.split(|token| *token == ("=", true)).next().unwrap_or_default();
        let name = match declared {
            [_, .., (name, _)] if is_name(name) => name,
            _ => "",
        };
        Declared { name: name.to_owned(), is_size: declared.contains(&("size_t", true)) }
    });
    let before = &function[..at_top(function).position(|token| token == ("(", true))?];
    let mut start = before.len().checked_sub(1)?;
    while start >= 2 && before[start - 1] == "::" {
        start -= 2;
    }
    Some((before[start..].concat(), parameters.collect()))
}

/// The names that a declaration gives to plain variables, and not to arrays, pointers or functions.
fn variables<'a>(declaration: &[&'a str]) -> Vec<&'a str> {
    let starts_value = |token: &&str| ["=", "{}"].contains(token);
    let Some(first) = declaration.iter().position(starts_value) else { return Vec::new() };
    let is_function = declaration[..first].iter().any(|it| ["(", "operator"].contains(it));
    let mut names = Vec::new();
    match &declaration[..first] {
        _ if is_function => return names,
        [.., before, name] if is_name(name) && !["*", "&", "::"].contains(before) => {
            names.push(*name);
        }
        _ => {}
    }
    for (at, _) in declaration.iter().enumerate().skip(first).filter(|(_, token)| **token == ",") {
        match declaration[at + 1..] {
            // This is a comparison, as in `f(a, b == c)`.
            [_, "=", "=", ..] => {}
            [name, "=" | "{}", ..] if is_name(name) => names.push(name),
            _ => {}
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r#"# 1 "a.cu"
# 1 "/usr/include/x.h" 1 3 4
constexpr int SYSTEM = 1;
# 1 "lib.h" 1
constexpr int FOREIGN = 1;
template <class T> __attribute__((global)) void lent(T *x) {}
# 2 "a.cu" 2
#pragma once
constexpr int A = 1'000, B{2}, C = f(1, A == 2);
namespace a::b { namespace { static constexpr float EPS = 1e-5f; } }
constexpr char TEXT[] = "}"; constexpr const char *RAW = R"x(
} )" )x";
constexpr int twice(int x = 1) { constexpr int LOCAL = '}'; return 2 * x; }
struct S { static constexpr int MEMBER = 1; };
template <class T> constexpr int WIDTH = sizeof(T);
extern "C" { namespace n {
template <typename T, size_t N = (3 > 2), int = 4, class U = Pair<T, T>>
__attribute__((global)) void __attribute__((launch_bounds(N))) rms(T *x) { }
template <> __attribute__((global)) void rms<int>(int *x) {}
template <class T> __attribute__((device)) void helper(T) {}
} }
# 20 "a.cu" 3 4
[[maybe_unused]] constexpr bool LAST = true;
"#;

    fn outline(text: &str) -> Outline {
        Outline::of(text, &|file| Some(if file == "a.cu" { Owner::Source } else { Owner::Library }))
    }

    #[test]
    fn kernel_templates_and_plain_constants_are_found_among_other_declarations() {
        let Outline { templates, constants } = outline(SAMPLE);
        let constants = Vec::from_iter(constants.iter().map(|it| &it.name));
        assert_eq!(constants, ["A", "B", "C", "a::b::EPS", "LAST"]);
        let found = Vec::from_iter(templates.iter().map(|it| (&*it.name, it.owner)));
        assert_eq!(found, [("lent", Owner::Library), ("n::rms", Owner::Source)]);
        let parameters =
            Vec::from_iter(templates[1].parameters.iter().map(|it| (&*it.name, it.is_size)));
        assert_eq!(parameters, [("T", false), ("N", true), ("", false), ("U", false)]);
    }

    #[test]
    fn damaged_text_gives_only_constants_that_are_names() {
        let mut rng = fastrand::Rng::with_seed(24);
        for _ in 0..2000 {
            let mut chars: Vec<char> = SAMPLE.replace('x', "é").chars().collect();
            for _ in 0..rng.usize(1..6) {
                let (to, from) = (rng.usize(..chars.len()), rng.usize(..chars.len()));
                chars[to] = chars[from];
            }
            let constants = outline(&String::from_iter(chars)).constants;
            assert!(constants.iter().all(|it| it.name.split("::").all(is_name)), "{constants:?}");
        }
    }
}
