//! An `extern "C"` function of the host, if Rust would call it as C++ does.

use super::super::layout::{self, Member};
use super::super::model::{Definition, Launcher, Parameter, Type, Types};
use super::dwarf::Die;
use super::lower::Lowering;

/// The largest struct that goes in registers of which the types of its members decide.
const LARGEST_IN_REGISTERS: u64 = 16;

/// The error is a clause that can follow "because".
pub fn launcher<'a>(
    lowering: &mut Lowering<'a>,
    name: &str,
    function: Option<&'a Die>,
) -> Result<Launcher, String> {
    let function = function.ok_or("the compiler does not describe it")?;
    if function.children_with(gimli::DW_TAG_unspecified_parameters).next().is_some() {
        return Err("it takes any number of arguments".to_owned());
    }
    let mut parameters = Vec::new();
    for parameter in function.parameters() {
        parameters
            .push(Parameter { name: parameter.name.clone(), ty: passed(lowering, parameter)? });
    }
    Ok(Launcher { name: name.to_owned(), parameters, result: passed(lowering, function)? })
}

/// The type of a parameter, or the result of a function.
fn passed<'a>(lowering: &mut Lowering<'a>, die: &'a Die) -> Result<Type, String> {
    let unit = lowering.unit;
    if unit.is_status(die) {
        return Ok(Type::Status);
    }
    let ty = lowering.value_type(die, &die.name)?;
    let answer = unit.dwarf.plain_type(die).and_then(|class| unit.answers.get(&class.id));
    let is_small = ty.layout(&lowering.types).is_some_and(|it| it.size <= LARGEST_IN_REGISTERS);
    let obstacle = if answer.is_some_and(|answer| !answer.is_trivially_copyable) {
        "is not trivially copyable"
    } else if is_small && has_filler(&ty, &lowering.types) {
        "is small and has padding or bit fields"
    } else {
        return Ok(ty);
    };
    Err(format!("`{ty}` {obstacle}, so Rust would not pass it as C++ does; pass a pointer"))
}

/// Whether Rust's form of `ty` has bytes in place of what is no integer in C++. They would move it
/// to other registers.
fn has_filler(ty: &Type, types: &Types) -> bool {
    match ty.held().and_then(|name| types.get(name)) {
        None | Some(Definition::Enum { .. } | Definition::Float { .. }) => false,
        Some(definition) => layout::plan(definition, types).is_none_or(|plan| {
            plan.members.iter().any(|member| match member {
                Member::Field(field) => has_filler(&field.ty, types),
                Member::Padding(_) => true,
            })
        }),
    }
}
