//! C++ expressions that name the types which the compiler must still be asked about.
//!
//! nvcc's debug information has no namespaces, so a type is named by the way to it: a kernel's
//! parameter or a variable, and then members. A wrong expression does not compile, or answers for
//! another type; it never gives a type wrong facts.

use std::collections::HashSet;

use super::super::demangle;
use super::arguments::Spelt;
use super::dwarf::{Die, Id};
use super::ptx::Entry;
use super::unit::{Question, Unit, is_well_known};

/// nvcc leaves a class of more bytes than this out of a kernel's description, unless it is used.
const LARGEST_ALWAYS_DESCRIBED: u64 = 128;

/// One question for each class and enum that has no answer yet, other than those in `refused`.
pub fn unanswered(unit: &Unit, refused: &HashSet<Question>) -> Vec<Question> {
    let mut search = Search { unit, refused, seen: HashSet::new(), questions: Vec::new() };
    for (entry, function) in unit.kernels() {
        let Some(function) = function.filter(|_| !demangle::is_private_to_file(&entry.symbol))
        else {
            continue;
        };
        let name = demangle::name(&entry.symbol);
        let arguments = demangle::template(&name).map(|(_, all)| all).unwrap_or_default();
        for class in arguments.iter().filter_map(|it| Spelt::parse(it).class()) {
            search.visit_spelling(class.to_owned());
        }
        let is_whole = function.parameters().count() == entry.parameters.len();
        if is_whole && !function.parameters().any(|parameter| search.is_new(parameter)) {
            continue;
        }
        for kernel in spellings(unit, entry, function) {
            for (index, parameter) in parameters(unit, entry, function, &kernel).iter().enumerate()
            {
                match parameter {
                    Passed::Described(die) => search.visit(die, parameter_of(&kernel, index)),
                    Passed::Large(..) => search.visit_spelling(parameter_of(&kernel, index)),
                }
            }
        }
    }
    for (name, function) in unit.launchers() {
        let Some(function) = function else { continue };
        let address = format!("{}::{name}", function.scope);
        for (index, user) in function.parameters().chain([function]).enumerate() {
            // clang does not tell a function's namespace, so the type's own name is tried first.
            let spellings = own_name(unit, user).into_iter().chain([parameter_of(&address, index)]);
            spellings.filter(|_| !unit.is_status(user)).for_each(|it| search.visit(user, it));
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

/// One parameter of a kernel.
pub enum Passed<'a> {
    Described(&'a Die),
    /// A class that the description may lack: its type once that has been asked for, and its name.
    Large(Option<&'a Die>, &'a str),
}

/// The parameters of the kernel that C++ spells `kernel`, with those that its description lacks.
pub fn parameters<'a>(
    unit: &'a Unit,
    entry: &Entry,
    function: &'a Die,
    kernel: &str,
) -> Vec<Passed<'a>> {
    if function.parameters().count() >= entry.parameters.len() {
        return function.parameters().map(Passed::Described).collect();
    }
    let class_of = |parameter| unit.dwarf.plain_type(parameter);
    let is_large = |size: u64| size > LARGEST_ALWAYS_DESCRIBED;
    let (large, small): (Vec<_>, Vec<_>) = (function.parameters())
        .partition(|it| class_of(it).and_then(|ty| ty.size).is_some_and(is_large));
    let class_at = |index| unit.subject(&parameter_of(kernel, index));
    let is = |a: Option<&Die>, b: Option<&Die>| a.map(|it| it.id) == b.map(|it| it.id);
    let mut small = small.into_iter();
    let passed = entry.parameters.iter().enumerate().filter_map(|(index, layout)| {
        if !is_large(layout.size) {
            return small.next().map(Passed::Described);
        }
        // Among several of one class, nothing tells which are the described ones.
        let class = class_at(index);
        let places =
            Vec::from_iter((0..entry.parameters.len()).filter(|at| is(class_at(*at), class)));
        let named = Vec::from_iter(large.iter().filter(|it| is(class_of(it), class)));
        let own =
            places.iter().zip(&named).find(|(at, _)| **at == index && places.len() == named.len());
        Some(Passed::Large(class, own.map_or("", |(_, parameter)| &parameter.name)))
    });
    passed.collect()
}

/// The expressions that may have the type of a pointer to a kernel.
pub fn spellings(unit: &Unit, entry: &Entry, function: &Die) -> Vec<String> {
    match demangle::parameters(&entry.symbol) {
        Some(parameters) => vec![format!("(void (*){parameters})0")],
        None => c_names(unit, function, &entry.symbol),
    }
}

/// The name that the host compiler gives the class or enum in the type of `user`, or else its typedef.
fn own_name(unit: &Unit, user: &Die) -> Option<String> {
    let core = unit.dwarf.core_type(user)?;
    let mut chain = unit.dwarf.type_chain(user);
    let typedef = chain.find(|it| it.tag == gimli::DW_TAG_typedef && it.ty == Some(core.id));
    let named = [core].into_iter().chain(typedef).find(|it| !it.name.is_empty())?;
    Some(format!("{}::{}", named.scope, named.name))
}

fn parameter_of(function: &str, index: usize) -> String {
    format!("decltype(::cuda_platform_probe::parameter<{index}>({function}))::type")
}

struct Search<'a> {
    unit: &'a Unit,
    refused: &'a HashSet<Question>,
    seen: HashSet<Id>,
    questions: Vec<Question>,
}

impl Search<'_> {
    /// Whether the type of `user` has a class or enum in it that has not been visited.
    fn is_new(&self, user: &Die) -> bool {
        let ty = self.unit.dwarf.core_type(user);
        ty.is_some_and(|ty| !is_well_known(&ty.name) && !self.seen.contains(&ty.id))
    }

    /// Visits the class or enum in the type of `user`, which `spelling` names.
    fn visit(&mut self, user: &Die, spelling: String) {
        let question = Question::Type(spelling.clone());
        let is_wanted = self.is_new(user) && !self.refused.contains(&question);
        let Some(ty) = self.unit.dwarf.core_type(user).filter(|_| is_wanted) else { return };
        self.seen.insert(ty.id);
        self.visit_members(ty, &spelling);
        if !self.unit.answers.contains_key(&ty.id) {
            self.questions.push(question);
        }
    }

    /// Visits a class or enum that nothing in the debug information is known to have.
    fn visit_spelling(&mut self, spelling: String) {
        match (self.unit.subject(&spelling), Question::Type(spelling.clone())) {
            (Some(ty), _) if self.seen.insert(ty.id) => self.visit_members(ty, &spelling),
            (None, question)
                if !self.refused.contains(&question) && !self.questions.contains(&question) =>
            {
                self.questions.push(question);
            }
            _ => {}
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
fn c_names(unit: &Unit, die: &Die, symbol: &str) -> Vec<String> {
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
