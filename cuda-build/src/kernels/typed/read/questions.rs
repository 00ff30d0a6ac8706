//! C++ expressions that name the types which the compiler must still be asked about.
//!
//! nvcc's debug information has no namespaces, so a type is named by the way to it: a kernel's
//! parameter or a variable, and then members. A wrong expression does not compile, or answers for
//! another type; it never gives a type wrong facts.

use std::collections::HashSet;

use super::super::demangle;
use super::dwarf::{Die, Id};
use super::unit::{Unit, small_float};

/// One expression for each class and enum that has no answer yet, other than those in `refused`.
pub fn unanswered(unit: &Unit<'_>, refused: &HashSet<String>) -> Vec<String> {
    let mut search = Search { unit, refused, seen: HashSet::new(), questions: Vec::new() };
    for (entry, function) in unit.kernels() {
        let Some(function) = function.filter(|_| !demangle::is_private_to_file(entry.symbol))
        else {
            continue;
        };
        if !function.parameters().any(|parameter| search.is_new(parameter)) {
            continue;
        }
        let spellings = match demangle::parameters(entry.symbol) {
            Some(parameters) => vec![format!("(void (*){parameters})0")],
            None => c_names(unit, function, entry.symbol),
        };
        for kernel in spellings {
            for (index, parameter) in function.parameters().enumerate() {
                let call = format!("::cuda_platform_probe::parameter<{index}>({kernel})");
                search.visit(parameter, format!("decltype({call})::type"));
            }
        }
    }
    for (symbol, variable) in unit.variables() {
        let spellings = match demangle::name(symbol) {
            name if name == symbol => c_names(unit, variable, symbol),
            name => vec![format!("::{name}")],
        };
        spellings.iter().for_each(|name| search.visit(variable, core_of(name)));
    }
    search.questions
}

struct Search<'a> {
    unit: &'a Unit<'a>,
    refused: &'a HashSet<String>,
    seen: HashSet<Id>,
    questions: Vec<String>,
}

impl Search<'_> {
    /// Whether the type of `user` has a class or enum in it that has not been visited.
    fn is_new(&self, user: &Die) -> bool {
        let ty = self.unit.dwarf.core_type(user);
        ty.is_some_and(|ty| small_float(ty).is_none() && !self.seen.contains(&ty.id))
    }

    /// Visits the class or enum in the type of `user`, which `spelling` names.
    fn visit(&mut self, user: &Die, spelling: String) {
        let is_wanted = self.is_new(user) && !self.refused.contains(&spelling);
        let Some(ty) = self.unit.dwarf.core_type(user).filter(|_| is_wanted) else { return };
        self.seen.insert(ty.id);
        self.visit_members(ty, &spelling);
        if !self.unit.answers.contains_key(&ty.id) {
            self.questions.push(spelling);
        }
    }

    fn visit_members(&mut self, record: &Die, owner: &str) {
        for member in record.members().filter(|member| !member.is_virtual_member()) {
            if !member.is_transparent_member() {
                self.visit(member, core_of(&format!("{owner}::{}", member.name)));
            } else if let Some(inner) = self.unit.dwarf.core_type(member) {
                self.visit_members(inner, owner);
            }
        }
    }
}

fn core_of(entity: &str) -> String {
    format!("::cuda_platform_probe::core<decltype({entity})>::type")
}

/// The names that something with an unmangled symbol may have, the likelier first.
///
/// Nothing that the compiler writes has the namespaces around an `extern "C"` declaration, so they
/// are guessed from its file.
fn c_names(unit: &Unit<'_>, die: &Die, symbol: &str) -> Vec<String> {
    let bytes = unit.file_of(die).and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
    let namespaces = open_namespaces(&String::from_utf8_lossy(&bytes), die.line.unwrap_or(0));
    vec![format!("{namespaces}::{symbol}"), format!("::{symbol}")]
}

/// The namespaces that seem to be open where the declaration on `line` starts, as `::a::b`.
fn open_namespaces(source: &str, line: u64) -> String {
    let code = source.lines().map(|line| line.split("//").next().unwrap_or(line));
    let mut lines: Vec<&str> = code.take(line as usize).collect();
    // The line itself may open namespaces before the declaration, and close them after it.
    if let Some(last) = lines.last_mut() {
        *last = last.split('(').next().unwrap_or(last);
    }
    let mut scopes = Vec::new();
    for statement in lines.join(" ").split_inclusive(['{', '}', ';']) {
        if let Some(head) = statement.strip_suffix('{') {
            let mut words = head.split_whitespace().rev();
            let name = words.next().filter(|_| words.next() == Some("namespace"));
            scopes.push(name.map(|name| format!("::{name}")));
        } else if statement.ends_with('}') {
            scopes.pop();
        }
    }
    scopes.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::open_namespaces;

    #[test]
    fn the_namespaces_that_are_open_are_found_among_other_scopes() {
        let mut rng = fastrand::Rng::with_seed(13);
        for _ in 0..500 {
            let (mut source, mut open) = (String::new(), Vec::new());
            for step in 0..rng.usize(..20) {
                match rng.u8(..5) {
                    0 => {
                        source += &format!("inline namespace n{step}\r\n{{ ");
                        open.push(format!("::n{step}"));
                    }
                    1 => {
                        source += ["extern \"C\" { ", "namespace { "][rng.usize(..2)];
                        open.push(String::new());
                    }
                    2 if open.pop().is_some() => source += "} // namespace x {\n",
                    3 => source += "using namespace std; void f() { if (1) {} }\n",
                    _ => source += "\n",
                }
            }
            source += "__global__ void k(P p) {} }";
            let line = source.lines().count() as u64;
            assert_eq!(open_namespaces(&source, line), open.concat(), "{source}");
        }
    }
}
