//! The instances of a template as one generic method.
//!
//! A trait has the template's parameters, and `Module` implements it for each instance. So rustc
//! refuses what was not built, and a launch finds its kernel through an associated constant.

use std::fmt::Write;

use cuda_platform_core::list;

use super::super::demangle;
use super::super::model::{Kernel, Number, Scalar, Type, Value};
use super::methods::{self, Method, Slot, pointee};
use super::names::{Scope, camel_case, doc};
use super::types::TypeWriter;

/// A kernel, and its place among the module's.
pub type Instance<'a> = (usize, &'a Kernel);

/// When a method is given the numbers among a template's arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Numbers {
    AtCompileTime,
    AtRunTime,
}

/// What one generic method covers.
pub struct Family<'a> {
    template: &'a str,
    numbers: Numbers,
    /// The instances of each implementation of the trait. They have the same parameters.
    groups: Vec<Vec<Instance<'a>>>,
}

pub fn number(value: &Value) -> Option<Number> {
    match value {
        Value::Number(number) => Some(*number),
        Value::Type(_) => None,
    }
}

/// `value` as it stands between angle brackets.
pub fn argument(value: &Value, types: &TypeWriter<'_>) -> String {
    match value {
        Value::Type(ty) => types.spell(ty),
        Value::Number(number) if number.ty == Scalar::Char => format!("{{ {number} }}"),
        Value::Number(number) => number.to_string(),
    }
}

/// One item as it is, and several as a tuple.
fn tuple(items: Vec<String>) -> String {
    if items.len() == 1 { items.concat() } else { format!("({})", list(items)) }
}

impl<'a> Family<'a> {
    /// The family that has every argument as a generic one. If there are numbers, and no parameter's
    /// type depends on them, also the family that takes them as values.
    pub fn both(template: &'a str, instances: &[Instance<'a>]) -> Vec<Self> {
        let groups = instances.iter().map(|instance| vec![*instance]).collect();
        let mut families = vec![Self { template, numbers: Numbers::AtCompileTime, groups }];
        let values = |kernel: &'a Kernel| kernel.arguments.iter().map(|it| &it.value);
        let types_of = |kernel| values(kernel).filter(|value| number(value).is_none());
        let mut groups: Vec<Vec<Instance<'a>>> = Vec::new();
        for instance in instances {
            match groups.iter_mut().find(|group| types_of(group[0].1).eq(types_of(instance.1))) {
                Some(group) if !group[0].1.types().eq(instance.1.types()) => return families,
                Some(group) => group.push(*instance),
                None => groups.push(vec![*instance]),
            }
        }
        // By their names 128 would come before 64.
        for group in &mut groups {
            group.sort_by_key(|(_, it)| {
                Vec::from_iter(values(it).filter_map(number).map(|it| it.bits))
            });
        }
        if values(instances[0].1).any(|value| number(value).is_some()) {
            families.push(Self { template, numbers: Numbers::AtRunTime, groups });
        }
        families
    }

    pub fn name(&self) -> String {
        match self.numbers {
            Numbers::AtCompileTime => self.template.to_owned(),
            Numbers::AtRunTime => format!("{}_dyn", self.template),
        }
    }

    /// One kernel of each group.
    fn kernels(&self) -> impl Iterator<Item = &'a Kernel> {
        self.groups.iter().map(|group| group[0].1)
    }

    fn is_generic(&self, value: &Value) -> bool {
        self.numbers == Numbers::AtCompileTime || number(value).is_none()
    }

    /// The arguments of the trait for `kernel`.
    fn trait_arguments(&self, kernel: &Kernel, types: &TypeWriter<'_>) -> String {
        let values = kernel.arguments.iter().map(|it| &it.value);
        list(values.filter(|value| self.is_generic(value)).map(|value| argument(value, types)))
    }

    /// The trait `name`, its implementations, and the method `id`.
    pub fn write(&self, id: &str, name: &str, types: &TypeWriter<'_>) -> String {
        let (first, mut scope) = (self.groups[0][0].1, types.function_scope());
        scope.add(name);
        let (mut names, mut generics, mut used) = (Vec::new(), Vec::new(), Vec::new());
        let mut values = Vec::new();
        for (at, it) in first.arguments.iter().enumerate() {
            let own = if it.name.is_empty() { format!("T{at}") } else { it.name.clone() };
            let own = scope.add(&if self.is_generic(&it.value) { own } else { own.to_lowercase() });
            names.push(own.clone());
            match number(&it.value).map(|number| types.spell(&Type::Scalar(number.ty))) {
                Some(ty) if self.numbers == Numbers::AtRunTime => values.push((own, ty)),
                ty => {
                    generics.push(ty.map_or(own.clone(), |ty| format!("const {own}: {ty}")));
                    used.push(own);
                }
            }
        }
        let bound = format!("{name}<{}>", list(&used));
        let (slots, associated) = self.slots(&names, &bound, types);
        let choice = tuple(values.iter().map(|(_, ty)| ty.clone()).collect());
        let (about, index) = match self.numbers {
            Numbers::AtCompileTime => (
                format!(
                    "Launches an instance of `{}`. [`{name}`] has those that were built.",
                    self.template
                ),
                format!("<Self as {bound}>::INDEX"),
            ),
            Numbers::AtRunTime => (
                format!(
                    "Launches the instance of `{}` that has these numbers. It is an error if they \
                     are not in [`{name}::BUILT`].",
                    self.template
                ),
                format!(
                    "<Self as {bound}>::INDICES[__typed::TypedModule::choose({:?}, {}, <Self as {bound}>::BUILT)?]",
                    self.template,
                    tuple(values.iter().map(|(own, _)| own.clone()).collect())
                ),
            ),
        };
        let definition = self.definition(name, (&generics, &used), &choice, &associated, types);
        let implementations = self.implementations(name, &choice, &associated, types);
        let method = Method {
            id,
            about,
            scope,
            generics,
            bounds: format!("where Self: {bound}"),
            leading: values.iter().map(|(own, ty)| format!("{own}: {ty}")).collect(),
            index,
            parameters: &first.parameters,
            slots,
        };
        let method = methods::write(method, types.flavour);
        format!("{definition}{implementations}\nimpl Module {{{method}}}\n")
    }

    /// How each parameter is taken, given the `names` of the template's own. A type that is neither
    /// fixed nor one of those becomes an associated type, which is returned with its place.
    fn slots(
        &self,
        names: &[String],
        bound: &str,
        types: &TypeWriter<'_>,
    ) -> (Vec<Slot>, Vec<(String, usize)>) {
        let first = self.groups[0][0].1;
        let dependent = demangle::dependent_parameters(&first.symbol);
        let (mut associated, mut scope) =
            (Vec::new(), Scope::reserving(["INDEX", "INDICES", "BUILT"]));
        let slot = |(at, ty): (usize, &Type)| {
            let is_argument = |position: &usize| {
                self.kernels().all(|kernel| {
                    matches!(&kernel.arguments[*position].value, Value::Type(ty) if ty == varying(kernel, at))
                })
            };
            let is_fixed = self.kernels().all(|kernel| varying(kernel, at) == varying(first, at));
            let may_follow = !is_fixed || dependent.get(at) == Some(&true);
            Slot::of(ty, |ty| match (0..names.len()).find(is_argument).filter(|_| may_follow) {
                Some(position) => names[position].clone(),
                None if is_fixed => types.spell(ty),
                None => {
                    let name = &first.parameters[at].name;
                    let own = scope.add(&if name.is_empty() {
                        format!("Arg{at}")
                    } else {
                        camel_case(name)
                    });
                    associated.push((own.clone(), at));
                    format!("<Self as {bound}>::{own}")
                }
            })
        };
        (first.types().enumerate().map(slot).collect(), associated)
    }

    fn definition(
        &self,
        name: &str,
        (generics, used): (&[String], &[String]),
        choice: &str,
        associated: &[(String, usize)],
        types: &TypeWriter<'_>,
    ) -> String {
        let template = self.template;
        let escape = |text: &str| text.replace('{', "{{").replace('}', "}}");
        let wanted = list(used.iter().map(|own| format!("{{{}}}", own.trim_start_matches("r#"))));
        let built = list(self.kernels().map(|it| format!("<{}>", self.trait_arguments(it, types))));
        let mut code = format!(
            "\n{}#[diagnostic::on_unimplemented(\n    \
             message = {:?},\n    label = \"no such instance\",\n    note = {:?},\n    note = {:?}\n)]\n\
             pub trait {name}<{}> {{\n",
            doc(&format!("The bound for code that is generic over the instances of `{template}`.")),
            format!("the kernel `{}` was not built for <{wanted}>", escape(template)),
            escape(&format!("it was built for {built}")),
            format!(
                "add the arguments to `instantiate` in build.rs, or in generic code add the bound \
                 `Module: {name}<{wanted}>`"
            ),
            list(generics),
        );
        code += &match self.numbers {
            Numbers::AtCompileTime => "    #[doc(hidden)]\n    const INDEX: usize;\n".to_owned(),
            Numbers::AtRunTime => format!(
                "    /// The numbers of each instance that was built.\n    \
                 const BUILT: &'static [{choice}];\n    \
                 #[doc(hidden)]\n    const INDICES: &'static [usize];\n"
            ),
        };
        for (own, at) in associated {
            let parameter = &self.groups[0][0].1.parameters[*at];
            let (verb, bounds) = match pointee(&parameter.ty) {
                Some(_) => ("points to", ""),
                None => ("is", ": ::core::marker::Copy + ::core::fmt::Debug"),
            };
            code += &doc(&format!("What the parameter `{}` {verb}.", parameter.name));
            let _ = writeln!(code, "    type {own}{bounds};");
        }
        code + "}\n"
    }

    fn implementations(
        &self,
        name: &str,
        choice: &str,
        associated: &[(String, usize)],
        types: &TypeWriter<'_>,
    ) -> String {
        let mut code = String::new();
        for (group, kernel) in self.groups.iter().zip(self.kernels()) {
            let _ = writeln!(
                code,
                "impl {name}<{}> for Module {{",
                self.trait_arguments(kernel, types)
            );
            let indices = list(group.iter().map(|(index, _)| index));
            let built = group.iter().map(|(_, kernel)| {
                let numbers = kernel.arguments.iter().filter_map(|it| number(&it.value));
                tuple(numbers.map(|number| number.to_string()).collect())
            });
            let _ = match self.numbers {
                Numbers::AtCompileTime => writeln!(code, "    const INDEX: usize = {indices};"),
                Numbers::AtRunTime => writeln!(
                    code,
                    "    const BUILT: &'static [{choice}] = &[{}];\n    \
                     const INDICES: &'static [usize] = &[{indices}];",
                    list(built)
                ),
            };
            for (own, at) in associated {
                let _ = writeln!(code, "    type {own} = {};", types.spell(varying(kernel, *at)));
            }
            code += "}\n";
        }
        code
    }
}

/// The part of a parameter's type that can differ between instances of one form.
fn varying(kernel: &Kernel, parameter: usize) -> &Type {
    let ty = &kernel.parameters[parameter].ty;
    pointee(ty).unwrap_or(ty)
}
