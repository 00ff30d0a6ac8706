//! The kernels, variables, launchers and constants of a unit, in our model.

use super::super::demangle;
use super::super::model::{
    Argument, Constant, Definition, Form, Kernel, Number, Parameter, Scalar, Signatures, Type,
    Value, Variable,
};
use super::super::outline::{Declared, Outline};
use super::arguments::Spelt;
use super::dwarf::Die;
use super::launchers::launcher;
use super::lower::Lowering;
use super::ptx::Entry;
use super::questions::{self, Passed};
use super::unit::Unit;

pub fn of(unit: &Unit, outline: &Outline) -> Signatures {
    let mut lowering = Lowering::new(unit);
    let has_state = unit.state().next().is_some();
    let mut signatures = Signatures { has_state, ..Signatures::default() };
    for (entry, function) in unit.kernels() {
        let name = demangle::name(&entry.symbol);
        match parameters(&mut lowering, entry, function) {
            Ok(parameters) => signatures.kernels.push(Kernel {
                arguments: arguments(&mut lowering, &name, outline).unwrap_or_default(),
                name,
                symbol: entry.symbol.clone(),
                parameters,
                only_for: Vec::new(),
            }),
            Err(reason) => signatures.leave_out(&name, Form::Method, reason),
        }
    }
    for (symbol, variable) in unit.variables() {
        let name = demangle::name(symbol);
        match lowering.value_type(variable, &name) {
            Ok(ty) => signatures.variables.push(Variable { name, symbol: symbol.to_owned(), ty }),
            Err(reason) => signatures.leave_out(&name, Form::Method, reason),
        }
    }
    for (name, function) in unit.launchers() {
        match launcher(&mut lowering, name, function) {
            Ok(launcher) => signatures.launchers.push(launcher),
            Err(reason) => signatures.leave_out(name, Form::Declaration, reason),
        }
    }
    for (name, copy, bits) in unit.constants() {
        if unit.dwarf.core_type(copy).is_none()
            && let Ok(Type::Scalar(ty)) = lowering.value_type(copy, name)
            && let Some(value) =
                number(ty, outline.constants.iter().find(|it| it.name == name), bits)
        {
            signatures.constants.push(Constant { name: name.to_owned(), value });
        }
    }
    signatures.types = lowering.finish();
    signatures.tidy();
    signatures
}

fn parameters<'a>(
    lowering: &mut Lowering<'a>,
    entry: &Entry,
    function: Option<&'a Die>,
) -> Result<Vec<Parameter>, String> {
    const MISMATCH: &str = "its debug information does not match its parameters in the PTX";
    if demangle::is_private_to_file(&entry.symbol) {
        return Err("it is private to its file, so its symbol changes between builds".into());
    }
    let (unit, function) = (lowering.unit, function.ok_or("the compiler does not describe it")?);
    let passed = if function.parameters().count() == entry.parameters.len() {
        function.parameters().map(Passed::Described).collect()
    } else {
        let spellings = questions::spellings(unit, entry, function);
        let mut tried = spellings.iter().map(|it| questions::parameters(unit, entry, function, it));
        tried
            .find(|all| !all.iter().any(|it| matches!(it, Passed::Large(None, _))))
            .ok_or(MISMATCH)?
    };
    let mut parameters = Vec::new();
    for parameter in passed {
        let (name, ty) = match parameter {
            Passed::Described(die) => (&*die.name, lowering.value_type(die, &die.name)?),
            Passed::Large(class, name) => {
                let ty = lowering.class(class.ok_or(MISMATCH)?);
                (name, lowering.as_value(ty)?)
            }
        };
        parameters.push(Parameter { name: name.to_owned(), ty });
    }
    // The PTX says what the driver will copy, so it has the last word.
    let layouts = parameters.iter().map(|parameter| parameter.ty.layout(&lowering.types));
    if !layouts.eq(entry.parameters.iter().copied().map(Some)) {
        return Err(MISMATCH.into());
    }
    Ok(parameters)
}

/// The arguments of the instance `name`; `None` if Rust has no equal of one.
fn arguments(lowering: &mut Lowering<'_>, name: &str, outline: &Outline) -> Option<Vec<Argument>> {
    let (template, spelt) = demangle::template(name)?;
    // A pack has more arguments than names.
    let declared = (outline.templates.iter())
        .find(|it| it.name == template && it.parameters.len() == spelt.len())
        .map_or(&[][..], |it| &it.parameters);
    let argument = |(at, text): (usize, &&str)| {
        let (declared, mut enumeration) = (declared.get(at), None);
        let value = match Spelt::parse(text) {
            Spelt::Type(name) => Value::Type(lowering.spelt(name)?),
            Spelt::Integer(ty, value) => {
                let ty = match lowering.spelt(ty)? {
                    Type::Scalar(scalar) => scalar,
                    ty => match lowering.types.get(enumeration.insert(ty).held()?)? {
                        Definition::Enum { integer, .. } => *integer,
                        _ => return None,
                    },
                };
                Value::Number(number(ty, declared, value as u64)?)
            }
        };
        Some(Argument {
            name: declared.map(|it| it.name.clone()).unwrap_or_default(),
            value,
            enumeration,
        })
    };
    spelt.iter().enumerate().map(argument).collect()
}

fn number(ty: Scalar, declared: Option<&Declared>, bits: u64) -> Option<Number> {
    let is_size = ty == Scalar::U64 && declared.is_some_and(|it| it.is_size);
    Number::new(if is_size { Scalar::Usize } else { ty }, bits)
}
