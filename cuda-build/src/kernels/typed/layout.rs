//! The `repr` and padding with which Rust lays a struct or union out as nvcc does.

use super::model::{Definition, Field, Layout, Type, Types};

#[derive(Debug)]
pub struct StructLayout<'a> {
    pub repr: Repr,
    pub members: Vec<Member<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repr {
    Natural,
    Aligned(u64),
    Packed(u64),
}

#[derive(Debug)]
pub enum Member<'a> {
    Field(&'a Field),
    /// Bytes that `repr(C)` would not leave free by itself.
    Padding(u64),
}

/// `None` for any other definition, or for a packing that Rust cannot express.
pub fn plan<'a>(definition: &'a Definition, types: &Types) -> Option<StructLayout<'a>> {
    let (Definition::Struct { layout, fields } | Definition::Union { layout, fields }) = definition
    else {
        return None;
    };
    let layouts: Vec<Layout> =
        fields.iter().map(|field| field.ty.layout(types)).collect::<Option<_>>()?;
    let natural = layouts.iter().map(|layout| layout.align).max().unwrap_or(1);
    let repr = match layout.align.cmp(&natural) {
        std::cmp::Ordering::Equal => Repr::Natural,
        std::cmp::Ordering::Greater => Repr::Aligned(layout.align),
        // rustc refuses `repr(align)` anywhere within `repr(packed)`.
        _ if fields.iter().any(|field| has_repr_align(&field.ty, types)) => return None,
        _ => Repr::Packed(layout.align),
    };
    let is_union = matches!(definition, Definition::Union { .. });
    let (mut members, mut end) = (Vec::new(), 0_u64);
    for (field, Layout { size, align }) in fields.iter().zip(layouts) {
        let align = align.min(layout.align);
        let place = if is_union { 0 } else { end.checked_next_multiple_of(align)? };
        if field.offset < place || !field.offset.is_multiple_of(align) {
            return None;
        }
        members.extend(
            (place < field.offset).then(|| Member::Padding(field.offset.saturating_sub(end))),
        );
        members.push(Member::Field(field));
        end = end.max(field.offset.checked_add(size)?);
    }
    if end.checked_next_multiple_of(layout.align)? < layout.size {
        members.push(Member::Padding(if is_union { layout.size } else { layout.size - end }));
    }
    Some(StructLayout { repr, members })
}

fn has_repr_align(ty: &Type, types: &Types) -> bool {
    let Some(definition) = ty.held().and_then(|name| types.get(name)) else { return false };
    match (definition, plan(definition, types)) {
        (Definition::Enum { .. } | Definition::Float { .. }, _) => false,
        (_, Some(StructLayout { repr, .. })) => {
            matches!(repr, Repr::Aligned(_))
                || definition.fields().iter().any(|field| has_repr_align(&field.ty, types))
        }
        (_, None) => definition.layout().is_some_and(|layout| layout.align > 1),
    }
}
