//! From the compiler's descriptions to our model.

use std::collections::{HashMap, HashSet};

use super::super::demangle;
use super::super::model::{Definition, Field, Layout, Opacity, STREAM, Scalar, Type, Types};
use super::arguments::{built_in, pointee};
use super::dwarf::{Die, Id};
use super::unit::{Side, Unit, small_float};

/// Gives the types of one unit their names and definitions.
pub struct Lowering<'a> {
    pub unit: &'a Unit,
    names: HashMap<Id, String>,
    pub types: Types,
    /// Types that have a name and perhaps no definition. One behind a pointer is defined last,
    /// since it may contain the type that is being defined.
    waiting: Vec<&'a Die>,
}

impl<'a> Lowering<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        Self { unit, names: HashMap::new(), types: Types::new(), waiting: Vec::new() }
    }

    /// The definition of every type that has been named.
    pub fn finish(mut self) -> Types {
        while let Some(ty) = self.waiting.pop() {
            self.define(ty);
        }
        self.types
    }

    /// The type of a parameter or variable, of which Rust must be able to make a value.
    pub fn value_type(&mut self, die: &'a Die, place: &str) -> Result<Type, String> {
        let ty = self.type_of(die, place, true);
        self.as_value(ty)
    }

    /// `ty`, unless Rust cannot make a value of it.
    pub fn as_value(&self, ty: Type) -> Result<Type, String> {
        match ty.obstacle(&self.types) {
            Some((name, cause)) => Err(format!("`{name}` {cause}")),
            None => Ok(ty),
        }
    }

    /// The class or enum `ty` itself.
    pub fn class(&mut self, ty: &'a Die) -> Type {
        self.define(ty);
        Type::Named(self.name(ty, ""))
    }

    /// The type that the demangler calls `name`.
    pub fn spelt(&mut self, name: &str) -> Option<Type> {
        if let Some((target, is_const)) = pointee(name) {
            let target = Box::new(self.spelt(target)?);
            Some(if is_const { Type::ConstPointer(target) } else { Type::MutPointer(target) })
        } else if let Some(bits) = small_float(name) {
            self.types.insert(name.to_owned(), Definition::Float { bits });
            Some(Type::Named(name.to_owned()))
        } else {
            built_in(name).or_else(|| Some(self.class(self.unit.subject(name)?)))
        }
    }

    /// The type of `die`. An unnamed class or enum is named after `place`.
    fn type_of(&mut self, die: &'a Die, place: &str, by_value: bool) -> Type {
        let Some(ty) = self.unit.dwarf.type_of(die) else {
            return if die.ty.is_none() {
                Type::Void
            } else {
                self.opaque("?", Opacity::Unsupported)
            };
        };
        match ty.tag {
            gimli::DW_TAG_unspecified_type => Type::Void,
            gimli::DW_TAG_base_type => match scalar(ty) {
                Some(scalar) => Type::Scalar(scalar),
                // nvcc calls `long double` "double", and gives it the host's size.
                None if ty.name == "double" => self.opaque("long double", Opacity::Unsupported),
                None => self.opaque(&ty.name, Opacity::Unsupported),
            },
            gimli::DW_TAG_typedef => {
                let target = self.type_of(ty, place, by_value);
                pointer_sized(&ty.name, &target).map_or(target, Type::Scalar)
            }
            gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type => self.type_of(ty, place, by_value),
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => {
                let target = Box::new(self.type_of(ty, place, false));
                let is_code = |ty: &Die| ty.tag == gimli::DW_TAG_subroutine_type;
                if self.unit.is_const(ty) || self.unit.dwarf.type_of(ty).is_some_and(is_code) {
                    Type::ConstPointer(target)
                } else {
                    Type::MutPointer(target)
                }
            }
            gimli::DW_TAG_array_type => {
                let element = self.type_of(ty, place, by_value);
                let bounds = ty.children.iter().rev().map(|range| range.number.unwrap_or(0));
                bounds.fold(element, |element, length| Type::Array(Box::new(element), length))
            }
            gimli::DW_TAG_subroutine_type => match self.unit.side {
                Side::Device => self.opaque("__device__ function", Opacity::Function),
                Side::Host => self.opaque("__host__ function", Opacity::Function),
            },
            _ if ty.is_record() || ty.tag == gimli::DW_TAG_enumeration_type => {
                let name = self.name(ty, place);
                if by_value {
                    self.define(ty);
                }
                Type::Named(name)
            }
            _ => self.opaque("?", Opacity::Unsupported),
        }
    }

    fn opaque(&mut self, name: &str, cause: Opacity) -> Type {
        self.types.insert(name.to_owned(), Definition::Opaque { layout: None, cause });
        Type::Named(name.to_owned())
    }

    fn name(&mut self, ty: &'a Die, place: &str) -> String {
        if let Some(name) = self.names.get(&ty.id) {
            return name.clone();
        }
        let answer = self.unit.answers.get(&ty.id);
        let mut name = answer.map_or(demangle::name(&ty.name), |it| it.qualified_name.clone());
        // The demangler writes `{unnamed type#1}`, and nvcc numbers such types at file scope.
        if name.is_empty()
            || name.contains('{')
            || name.starts_with("__C")
            || name.contains("<unnamed")
        {
            name = place.to_owned();
        }
        while self.names.values().any(|taken| *taken == name) {
            name.push('\'');
        }
        self.names.insert(ty.id, name.clone());
        self.waiting.push(ty);
        name
    }

    fn define(&mut self, ty: &'a Die) {
        let name = self.name(ty, "");
        if !self.types.contains_key(&name) {
            let definition = self.definition(ty, &name);
            self.types.insert(name, definition);
        }
    }

    fn definition(&mut self, ty: &'a Die, name: &str) -> Definition {
        let opaque = |layout, cause| Definition::Opaque { layout, cause };
        if let Some(bits) = small_float(&ty.name) {
            return Definition::Float { bits };
        } else if ty.name == STREAM {
            return opaque(None, Opacity::Incomplete);
        }
        let Some(answer) = self.unit.answers.get(&ty.id) else {
            return opaque(None, Opacity::Unreachable);
        };
        match answer.layout {
            None => opaque(None, Opacity::Incomplete),
            Some(layout) if answer.has_destructor => opaque(Some(layout), Opacity::Destructor),
            Some(layout) if ty.is_record() => self.record(ty, name, Some(layout)),
            Some(layout) => enumeration(ty, layout, answer.is_signed)
                .unwrap_or(opaque(None, Opacity::Unsupported)),
        }
    }

    /// `layout` is `None` for an anonymous union, which C++ cannot be asked about.
    fn record(&mut self, ty: &'a Die, name: &str, layout: Option<Layout>) -> Definition {
        let (mut fields, mut causes) = (Vec::new(), Vec::new());
        self.add_fields(ty, name, 0, &mut fields, &mut causes);
        let held = fields.iter().filter_map(|field| field.ty.obstacle(&self.types));
        causes.extend(held.map(|(_, cause)| cause));
        let layouts: Option<Vec<_>> =
            fields.iter().map(|field| field.ty.layout(&self.types)).collect();
        let size = ty.size.unwrap_or(0);
        let Some(layouts) = layouts.filter(|_| layout.is_none_or(|layout| layout.size == size))
        else {
            let cause = causes.into_iter().find(|cause| !cause.is_plain_data());
            return Definition::Opaque {
                layout: None,
                cause: cause.unwrap_or(Opacity::Unsupported),
            };
        };
        let align = layouts.iter().map(|layout| layout.align).max().unwrap_or(1);
        let layout =
            layout.unwrap_or(Layout { size, align: align.min(1 << size.max(1).trailing_zeros()) });

        let is_union = ty.tag == gimli::DW_TAG_union_type;
        let (mut end, mut names) = (0, HashSet::new());
        for (field, Layout { size, .. }) in fields.iter().zip(layouts) {
            let is_in_place = if is_union { field.offset == 0 } else { end <= field.offset };
            end = field.offset + size;
            if !is_in_place || layout.size < end || !names.insert(&field.name) {
                causes.push(Opacity::Overlap);
            }
        }
        match causes.into_iter().min_by_key(|cause| cause.is_plain_data()) {
            Some(cause) => Definition::Opaque { layout: Some(layout), cause },
            None if is_union => Definition::Union { layout, fields },
            None => Definition::Struct { layout, fields },
        }
    }

    /// Adds the members of `record`, which starts at `base` in the type named `owner`.
    fn add_fields(
        &mut self,
        record: &'a Die,
        owner: &str,
        base: u64,
        fields: &mut Vec<Field>,
        causes: &mut Vec<Opacity>,
    ) {
        let is_union = |ty: &Die| ty.tag == gimli::DW_TAG_union_type;
        for member in record.members() {
            let inner =
                self.unit.dwarf.core_type(member).filter(|_| member.is_transparent_member());
            match (member.number.map(|offset| base + offset), inner) {
                _ if member.is_bit_field => causes.push(Opacity::BitFields),
                _ if member.is_virtual_member() => causes.push(Opacity::Virtual),
                (None, _) => causes.push(Opacity::Unsupported),
                (Some(offset), Some(inner)) if !is_union(inner) && !is_union(record) => {
                    self.add_fields(inner, owner, offset, fields, causes);
                }
                // Rust has no anonymous members, so this one gets a name and a type of its own.
                (Some(offset), Some(inner)) => {
                    let count = fields.iter().filter(|f| f.name.starts_with("anonymous_")).count();
                    let name = format!("anonymous_{count}");
                    let type_name = format!("{owner}.{name}");
                    let definition = self.record(inner, &type_name, None);
                    self.types.insert(type_name.clone(), definition);
                    fields.push(Field { name, offset, ty: Type::Named(type_name) });
                }
                (Some(offset), None) => {
                    let ty = self.type_of(member, &format!("{owner}.{}", member.name), true);
                    fields.push(Field { name: member.name.clone(), offset, ty });
                }
            }
        }
    }
}

fn scalar(ty: &Die) -> Option<Scalar> {
    match (ty.encoding?, ty.size?) {
        _ if ty.name == "char" => Some(Scalar::Char),
        (gimli::DW_ATE_boolean, 1) => Some(Scalar::Bool),
        (gimli::DW_ATE_float, 4) => Some(Scalar::F32),
        (gimli::DW_ATE_float, 8) => Some(Scalar::F64),
        (gimli::DW_ATE_signed | gimli::DW_ATE_signed_char, size) => Scalar::integer(size, true),
        (gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF, size) => {
            Scalar::integer(size, false)
        }
        _ => None,
    }
}

/// `usize` or `isize`, for the typedefs that mean the same in C++.
fn pointer_sized(typedef: &str, target: &Type) -> Option<Scalar> {
    match (demangle::unqualified(&demangle::name(typedef)), target) {
        ("size_t" | "uintptr_t", Type::Scalar(Scalar::U64)) => Some(Scalar::Usize),
        ("ssize_t" | "ptrdiff_t" | "intptr_t", Type::Scalar(Scalar::I64)) => Some(Scalar::Isize),
        _ => None,
    }
}

fn enumeration(ty: &Die, layout: Layout, is_signed: bool) -> Option<Definition> {
    let integer = Scalar::integer(layout.size, is_signed)
        .filter(|integer| integer.size() == layout.align && layout.size <= 8)?;
    let unused_bits = 64 - 8 * layout.size;
    let value = |enumerator: &Die| {
        let high = enumerator.number? << unused_bits;
        let value = if is_signed {
            i128::from(high.cast_signed() >> unused_bits)
        } else {
            i128::from(high >> unused_bits)
        };
        Some((demangle::unqualified(&demangle::name(&enumerator.name)).to_owned(), value))
    };
    let values = ty.children_with(gimli::DW_TAG_enumerator).map(value).collect::<Option<_>>()?;
    Some(Definition::Enum { integer, values })
}
