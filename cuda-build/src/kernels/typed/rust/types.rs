//! The Rust definitions of C++ types.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::super::layout::{self, Member, Repr, StructLayout};
use super::super::model::{Definition, Layout, Opacity, STREAM, Scalar, Type, Types};
use super::flavour::Flavour;
use super::names::{Scope, doc};

/// Rust paths, by the C++ types that they stand for.
pub type Mappings = BTreeMap<String, String>;

/// The types of one source, with their identifiers in its module.
pub struct TypeWriter<'a> {
    pub types: &'a Types,
    pub identifiers: BTreeMap<&'a str, String>,
    /// The identifiers of the module's constants.
    pub constants: Vec<String>,
    pub mappings: &'a Mappings,
    pub flavour: Flavour,
}

/// Why Rust does not see the members of `definition`, if it does not.
pub fn opacity(definition: &Definition, types: &Types) -> Option<Opacity> {
    match definition {
        Definition::Opaque { cause, .. } => Some(*cause),
        Definition::Struct { .. } | Definition::Union { .. } => {
            layout::plan(definition, types).is_none().then_some(Opacity::Packing)
        }
        Definition::Enum { .. } | Definition::Float { .. } => None,
    }
}

impl TypeWriter<'_> {
    /// A scope for a function's parameters, which cannot have the name of a type, a constant or a
    /// variant in the prelude.
    pub fn function_scope(&self) -> Scope {
        let taken = self.identifiers.values().chain(&self.constants);
        let taken = taken.map(|name| name.trim_start_matches("r#"));
        Scope::reserving(taken.chain(["Some", "None", "Ok", "Err", "Module"]))
    }

    /// How `ty` is written in the module.
    pub fn spell(&self, ty: &Type) -> String {
        match ty {
            Type::Void => "::core::ffi::c_void".to_owned(),
            Type::Status => "__typed::Status".to_owned(),
            Type::MutPointer(target) if target.held() == Some(STREAM) => {
                "__typed::Stream".to_owned()
            }
            Type::Scalar(Scalar::Char) => "::core::ffi::c_char".to_owned(),
            Type::Scalar(scalar) => scalar.to_string(),
            Type::Named(name) => self.identifiers[name.as_str()].clone(),
            Type::ConstPointer(target) => format!("*const {}", self.spell(target)),
            Type::MutPointer(target) => format!("*mut {}", self.spell(target)),
            Type::Array(element, length) => format!("[{}; {length}]", self.spell(element)),
        }
    }

    /// The definition of the type `name`, its traits, and the assertions of its layout.
    pub fn define(&self, name: &str) -> String {
        let (definition, id) = (&self.types[name], &self.identifiers[name]);
        if let Some(path) = self.mappings.get(name) {
            let alias = format!("{}pub type {id} = {path};\n", doc(&format!("C++'s `{name}`.")));
            return alias + &assertions(name, id, definition.layout(), &[]);
        }
        let opacity = opacity(definition, self.types);
        let is_plain_data = opacity.is_none_or(Opacity::is_plain_data);
        let mut code = doc(&match opacity {
            Some(cause) => format!("C++'s `{name}`, which is opaque because it {cause}."),
            None => format!("C++'s `{name}`."),
        });
        let mut offsets = Vec::new();
        code += &match (definition, layout::plan(definition, self.types)) {
            (Definition::Enum { integer, values }, _) => enumeration(id, *integer, values),
            (Definition::Float { bits }, _) => format!(
                "/// It holds the number's bits.\n\
                 #[derive(Clone, Copy, Debug, PartialEq)]\n\
                 #[repr(transparent)]\n\
                 pub struct {id}(pub {bits});\n"
            ),
            (_, Some(plan)) => self.record(name, &plan, &mut offsets),
            (_, None) => opaque(id, definition.layout(), is_plain_data),
        };
        if is_plain_data {
            let _ = writeln!(
                code,
                "/// All bytes are zero, whatever the C++ type's initialisers say.\n\
                 impl ::core::default::Default for {id} {{\n    \
                 fn default() -> Self {{ unsafe {{ ::core::mem::zeroed() }} }}\n\
                 }}"
            );
        }
        if self.flavour == Flavour::Cudarc && definition.layout().is_some() {
            let _ = writeln!(code, "unsafe impl __typed::DeviceRepr for {id} {{}}");
            if is_plain_data {
                let _ = writeln!(code, "unsafe impl __typed::ValidAsZeroBits for {id} {{}}");
            }
        }
        code + &assertions(name, id, definition.layout(), &offsets)
    }

    /// Writes a struct or union, and adds each field's identifier and offset to `offsets`.
    fn record(
        &self,
        name: &str,
        plan: &StructLayout<'_>,
        offsets: &mut Vec<(String, u64)>,
    ) -> String {
        let (id, mut scope, mut body) =
            (&self.identifiers[name], Scope::reserving([]), String::new());
        for (index, member) in plan.members.iter().enumerate() {
            let _ = match member {
                Member::Field(field) => {
                    let identifier = scope.add(&field.name);
                    offsets.push((identifier.clone(), field.offset));
                    writeln!(body, "    pub {identifier}: {},", self.spell(&field.ty))
                }
                Member::Padding(size) => {
                    let identifier = scope.add(&format!("_padding_{}", index - offsets.len()));
                    writeln!(body, "    pub {identifier}: [u8; {size}],")
                }
            };
        }
        let repr = match plan.repr {
            Repr::Natural => "C".to_owned(),
            Repr::Aligned(align) => format!("C, align({align})"),
            Repr::Packed(align) => format!("C, packed({align})"),
        };
        if let Definition::Union { .. } = self.types[name] {
            return format!(
                "#[derive(Clone, Copy)]\n#[repr({repr})]\npub union {id} {{\n{body}}}\n\
                 impl ::core::fmt::Debug for {id} {{\n    \
                 fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {{\n\
                 __f.debug_struct({id:?}).finish_non_exhaustive()\n    \
                 }}\n\
                 }}\n"
            );
        }
        let equality = if self.is_comparable(name) { ", PartialEq" } else { "" };
        format!(
            "#[derive(Clone, Copy, Debug{equality})]\n\
             #[repr({repr})]\n\
             pub struct {id} {{\n{body}}}\n"
        )
    }

    fn is_comparable(&self, name: &str) -> bool {
        let definition = &self.types[name];
        let mut held = definition.fields().iter().filter_map(|field| field.ty.held());
        !self.mappings.contains_key(name)
            && !matches!(definition, Definition::Union { .. })
            && opacity(definition, self.types).is_none()
            && held.all(|name| self.is_comparable(name))
    }
}

/// A newtype and not a Rust enum, since a kernel may store any value of the integer in it.
fn enumeration(id: &str, integer: Scalar, values: &[(String, i128)]) -> String {
    let mut code = format!(
        "#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]\n\
         #[repr(transparent)]\n\
         pub struct {id}(pub {integer});\n\
         impl {id} {{\n"
    );
    let mut scope = Scope::reserving([]);
    for (name, value) in values {
        let _ = writeln!(code, "    pub const {}: Self = Self({value});", scope.add(name));
    }
    code + "}\n"
}

fn opaque(id: &str, layout: Option<Layout>, is_plain_data: bool) -> String {
    let Some(Layout { size, align }) = layout else {
        return format!("#[derive(Debug)]\n#[repr(C)]\npub struct {id} {{ _unknown: [u8; 0] }}\n");
    };
    let repr = if align > 1 { format!("C, align({align})") } else { "C".to_owned() };
    let (traits, bytes) = if is_plain_data {
        ("Clone, Copy, Debug", format!("pub bytes: [u8; {size}]"))
    } else {
        ("Debug", format!("_bytes: ::core::mem::MaybeUninit<[u8; {size}]>"))
    };
    format!("#[derive({traits})]\n#[repr({repr})]\npub struct {id} {{ {bytes} }}\n")
}

fn assertions(name: &str, id: &str, layout: Option<Layout>, offsets: &[(String, u64)]) -> String {
    let Some(Layout { size, align }) = layout else { return String::new() };
    let mut facts = vec![
        (format!("size_of::<{id}>()"), size, "its size".to_owned()),
        (format!("align_of::<{id}>()"), align, "its alignment".to_owned()),
    ];
    facts.extend(offsets.iter().map(|(field, offset)| {
        (format!("offset_of!({id}, {field})"), *offset, format!("the offset of `{field}`"))
    }));
    // A build without CUDA may be for a target with narrower pointers, and launches nothing.
    let mut code = "#[cfg(target_pointer_width = \"64\")]\nconst _: () = {\n".to_owned();
    for (expression, value, what) in facts {
        let message = format!("Rust's type for `{name}` differs: for nvcc {what} is {value}");
        let _ = writeln!(
            code,
            "    ::core::assert!(::core::mem::{expression} == {value}, \"{{}}\", {message:?});"
        );
    }
    code + "};\n"
}
