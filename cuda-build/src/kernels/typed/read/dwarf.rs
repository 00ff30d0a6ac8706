//! A compiler's debug information, as a tree of the few attributes that we need.

use std::collections::{BTreeMap, HashMap, HashSet};

use gimli::{AttributeValue, DwAte, DwTag, EndianSlice, LittleEndian};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// An entry's offset in `.debug_info`.
pub type Id = usize;

const POINTERS: [DwTag; 3] =
    [gimli::DW_TAG_pointer_type, gimli::DW_TAG_reference_type, gimli::DW_TAG_rvalue_reference_type];

/// A debugging information entry: a type, a member, a function, a parameter or a variable.
#[derive(Debug)]
pub struct Die {
    pub id: Id,
    pub tag: DwTag,
    /// Without namespaces, or else mangled. Empty if there is none.
    pub name: String,
    /// The namespaces and classes around it, as `::a::b`. Only the host compiler tells them.
    pub scope: String,
    /// The declaration that a definition completes.
    specification: Option<Id>,
    pub symbol: Option<String>,
    pub ty: Option<Id>,
    pub size: Option<u64>,
    pub encoding: Option<DwAte>,
    /// A member's offset, an array's length or an enumerator's value.
    pub number: Option<u64>,
    pub is_bit_field: bool,
    pub is_declaration: bool,
    pub address_class: Option<u64>,
    /// The number of a `.file` in the PTX.
    pub file: Option<u64>,
    pub line: Option<u64>,
    pub children: Vec<Die>,
}

/// The types, functions and variables, each with its members, parameters or local variables.
#[derive(Debug)]
pub struct Dwarf(BTreeMap<Id, Die>);

/// The entries that mean something only as part of another.
const PARTS: [DwTag; 6] = [
    gimli::DW_TAG_member,
    gimli::DW_TAG_inheritance,
    gimli::DW_TAG_enumerator,
    gimli::DW_TAG_subrange_type,
    gimli::DW_TAG_formal_parameter,
    gimli::DW_TAG_unspecified_parameters,
];

impl Dwarf {
    /// Keeps the functions and variables that `is_wanted` accepts, and the types that they lead to.
    ///
    /// Only the host compiler's output `has_scopes`. nvcc 12.1 puts a type in any class that uses it.
    pub fn parse<'a>(
        section: impl Fn(&str) -> &'a [u8],
        has_scopes: bool,
        is_wanted: impl Fn(&Die) -> bool,
    ) -> gimli::Result<Self> {
        let dwarf = gimli::Dwarf::load(|id| {
            gimli::Result::Ok(EndianSlice::new(section(id.name()), LittleEndian))
        })?;
        let (mut dies, mut units) = (BTreeMap::new(), dwarf.units());
        while let Some(header) = units.next()? {
            // `Dwarf::unit` would want the line table, which only ptxas writes.
            let abbreviations = dwarf.abbreviations(&header)?;
            let (mut entries, mut open) = (header.entries(&abbreviations), Vec::new());
            while let Some(entry) = entries.next_dfs()? {
                open.truncate(entry.depth().max(0).cast_unsigned());
                let die = Die::new(entry, &header, &dwarf)?;
                let parent = open.last().and_then(|parent| dies.get_mut(parent));
                open.push(die.id);
                if let Some(die) = Die::adopt(parent, die) {
                    dies.insert(die.id, die);
                }
            }
        }
        if !has_scopes {
            dies.values_mut().for_each(|die| die.scope.clear());
        }
        let mut dwarf = Self(dies);
        dwarf.complete_definitions();
        dwarf.keep_reachable(is_wanted);
        while dwarf.merge_duplicates() {}
        Ok(dwarf)
    }

    /// gcc gives the name and type of what is in a namespace only with its declaration.
    fn complete_definitions(&mut self) {
        let pairs = self.0.values().filter_map(|die| Some((die.id, die.specification?)));
        for (id, declared) in Vec::from_iter(pairs) {
            let Some(Die { name, scope, symbol, ty, .. }) = self.0.get(&declared) else { continue };
            let (name, scope, symbol, ty) = (name.clone(), scope.clone(), symbol.clone(), *ty);
            self.0.entry(id).and_modify(|die| {
                (die.name, die.scope) = (name, scope);
                (die.symbol, die.ty) = (die.symbol.take().or(symbol), die.ty.or(ty));
            });
        }
    }

    fn keep_reachable(&mut self, is_wanted: impl Fn(&Die) -> bool) {
        let is_root = |die: &&Die| !die.is_type() && is_wanted(die);
        let mut waiting = Vec::from_iter(self.0.values().filter(is_root).map(|die| die.id));
        let mut all = std::mem::take(&mut self.0);
        while let Some(id) = waiting.pop() {
            let Some(die) = all.remove(&id) else { continue };
            waiting.extend(die.children.iter().chain([&die]).filter_map(|part| part.ty));
            self.0.insert(id, die);
        }
    }

    /// Whether a type is made from itself, other than by way of a pointer to a class. No program
    /// has such a type, and following it would never end.
    pub fn has_cycle(&self) -> bool {
        let is_endless = |die| self.type_chain(die).nth(self.0.len()).is_some();
        if self.0.values().any(is_endless) {
            return true;
        }
        let held = |member| match Die::is_transparent_member(member) {
            true => self.core_type(member),
            false => {
                self.type_chain(member).find(|ty| POINTERS.contains(&ty.tag) || ty.is_record())
            }
        };
        // Classes that hold no unsettled class settle. Those that are left hold each other.
        let mut unsettled = Vec::from_iter(self.0.values().filter(|die| die.is_record()));
        loop {
            let ids: HashSet<Id> = unsettled.iter().map(|die| die.id).collect();
            unsettled.retain(|die| die.members().filter_map(held).any(|ty| ids.contains(&ty.id)));
            if unsettled.len() == ids.len() {
                return !ids.is_empty();
            }
        }
    }

    /// Replaces each type that is described twice by its first description, and returns whether
    /// there was any. Types that hold those can then prove to be duplicates too.
    ///
    /// nvcc 13.0 describes the members' types again when a question completes their struct.
    fn merge_duplicates(&mut self) -> bool {
        let (mut first, mut replaced) = (HashMap::new(), HashMap::new());
        for die in self.0.values().filter(|die| die.is_type()) {
            let key = Vec::from_iter([die].into_iter().chain(&die.children).map(Die::attributes));
            let original = *first.entry(key).or_insert(die.id);
            if original != die.id {
                replaced.insert(die.id, original);
            }
        }
        drop(first);
        self.0.retain(|id, _| !replaced.contains_key(id));
        for Die { ty, children, .. } in self.0.values_mut() {
            for ty in children.iter_mut().map(|child| &mut child.ty).chain([ty]).flatten() {
                *ty = *replaced.get(ty).unwrap_or(ty);
            }
        }
        !replaced.is_empty()
    }

    pub fn get(&self, id: Id) -> Option<&Die> {
        self.0.get(&id)
    }

    pub fn with_tag(&self, tag: DwTag) -> impl Iterator<Item = &Die> {
        self.0.values().filter(move |die| die.tag == tag)
    }

    /// The type of a variable or member, or the one that a derived type is made from.
    pub fn type_of(&self, die: &Die) -> Option<&Die> {
        self.0.get(&die.ty?)
    }

    /// The type of `die` and then those that it is made from, as far as they go.
    pub fn type_chain<'a>(&'a self, die: &'a Die) -> impl Iterator<Item = &'a Die> {
        std::iter::successors(self.type_of(die), |die| self.type_of(die))
    }

    /// The type of `die` without typedefs and qualifiers.
    pub fn plain_type<'a>(&'a self, die: &'a Die) -> Option<&'a Die> {
        let passed = [gimli::DW_TAG_typedef, gimli::DW_TAG_const_type, gimli::DW_TAG_volatile_type];
        self.type_chain(die).find(|ty| !passed.contains(&ty.tag))
    }

    /// The class or enum that is left of the type of `die` without pointers and array bounds.
    pub fn core_type<'a>(&'a self, die: &'a Die) -> Option<&'a Die> {
        let mut chain =
            self.type_chain(die).take_while(|ty| ty.tag != gimli::DW_TAG_subroutine_type);
        chain.find(|ty| ty.is_record() || ty.tag == gimli::DW_TAG_enumeration_type)
    }
}

impl Die {
    fn new(
        entry: &gimli::DebuggingInformationEntry<Reader<'_>>,
        unit: &gimli::UnitHeader<Reader<'_>>,
        dwarf: &gimli::Dwarf<Reader<'_>>,
    ) -> gimli::Result<Self> {
        let absolute = |offset: gimli::UnitOffset| unit.offset().0 + offset.0;
        let text = |value| dwarf.attr_line_string(value).map(|text| text.to_string_lossy().into());
        let reference = |value| match value {
            AttributeValue::UnitRef(offset) => Some(absolute(offset)),
            AttributeValue::DebugInfoRef(offset) => Some(offset.0),
            _ => None,
        };
        let mut die = Self {
            id: absolute(entry.offset()),
            tag: entry.tag(),
            name: String::new(),
            scope: String::new(),
            specification: None,
            symbol: None,
            ty: None,
            size: None,
            encoding: None,
            // gcc gives the members of a union no offset.
            number: (entry.tag() == gimli::DW_TAG_member).then_some(0),
            is_bit_field: false,
            is_declaration: false,
            address_class: None,
            file: None,
            line: None,
            children: Vec::new(),
        };
        for attribute in entry.attrs() {
            let value = attribute.raw_value();
            match attribute.name() {
                gimli::DW_AT_name => die.name = text(value)?,
                gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => {
                    die.symbol = Some(text(value)?);
                }
                gimli::DW_AT_type => die.ty = reference(value),
                gimli::DW_AT_specification => die.specification = reference(value),
                gimli::DW_AT_byte_size => die.size = value.udata_value(),
                gimli::DW_AT_encoding => die.encoding = value.u8_value().map(DwAte),
                gimli::DW_AT_count | gimli::DW_AT_const_value => {
                    die.number =
                        value.udata_value().or(value.sdata_value().map(i64::cast_unsigned));
                }
                gimli::DW_AT_upper_bound => {
                    die.number = value.udata_value().map(|last| last.wrapping_add(1));
                }
                gimli::DW_AT_data_member_location => die.number = member_offset(value, unit)?,
                gimli::DW_AT_bit_size => die.is_bit_field = true,
                gimli::DW_AT_declaration => die.is_declaration = true,
                gimli::DW_AT_address_class => die.address_class = value.udata_value(),
                gimli::DW_AT_decl_file => die.file = value.udata_value(),
                gimli::DW_AT_decl_line => die.line = value.udata_value(),
                _ => {}
            }
        }
        Ok(die)
    }

    /// Makes `die` a child of `parent` if it is a part of that, and else gives it back with its scope.
    fn adopt(parent: Option<&mut Self>, mut die: Self) -> Option<Self> {
        let Some(parent) = parent else { return Some(die).filter(|die| !PARTS.contains(&die.tag)) };
        let is_local = die.tag == gimli::DW_TAG_variable && parent.tag == gimli::DW_TAG_subprogram;
        if PARTS.contains(&die.tag) || is_local {
            // A static member takes no room in its class.
            parent.children.extend((!die.is_declaration).then_some(die));
            return None;
        }
        die.scope.clone_from(&parent.scope);
        if (parent.tag == gimli::DW_TAG_namespace || parent.is_record()) && !parent.name.is_empty()
        {
            die.scope = format!("{}::{}", parent.scope, parent.name);
        }
        Some(die)
    }

    /// All that tells one type or member from another.
    fn attributes(&self) -> impl Eq + std::hash::Hash {
        let Self { tag, name, scope, ty, size, encoding, number, is_bit_field, .. } = self;
        (tag, name, scope, ty, size, encoding, number, is_bit_field, self.file, self.line)
    }

    fn is_type(&self) -> bool {
        ![gimli::DW_TAG_subprogram, gimli::DW_TAG_variable].contains(&self.tag)
    }

    /// What the linker knows a function or variable by.
    pub fn linkage_name(&self) -> &str {
        self.symbol.as_deref().unwrap_or(&self.name)
    }

    pub fn is_record(&self) -> bool {
        use gimli::{DW_TAG_class_type, DW_TAG_structure_type, DW_TAG_union_type};
        [DW_TAG_structure_type, DW_TAG_class_type, DW_TAG_union_type].contains(&self.tag)
    }

    pub fn children_with(&self, tag: DwTag) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.tag == tag)
    }

    /// Its data members and its bases.
    pub fn members(&self) -> impl Iterator<Item = &Self> {
        let tags = [gimli::DW_TAG_member, gimli::DW_TAG_inheritance];
        self.children.iter().filter(move |child| tags.contains(&child.tag))
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Self> {
        self.children_with(gimli::DW_TAG_formal_parameter)
    }

    /// Whether this member is a base class or an anonymous struct or union, whose own members C++
    /// names as those of the enclosing class. nvcc 13.0 describes a base as a member
    /// `__b_<name>`, and 13.5 as an entry with no name.
    pub fn is_transparent_member(&self) -> bool {
        self.name.is_empty() || self.name.starts_with("__b_")
    }

    /// Whether this member is the pointer to a virtual table, or a virtual base.
    pub fn is_virtual_member(&self) -> bool {
        ["__vptr", "_vptr", "__v_"].iter().any(|start| self.name.starts_with(start))
    }
}

/// DWARF 2 gives a member's offset as an expression that adds it.
fn member_offset(
    value: AttributeValue<Reader<'_>>,
    unit: &gimli::UnitHeader<Reader<'_>>,
) -> gimli::Result<Option<u64>> {
    let Some(expression) = value.exprloc_value() else { return Ok(value.udata_value()) };
    Ok(match expression.operations(unit.encoding()).next()? {
        Some(gimli::Operation::PlusConstant { value }) => Some(value),
        _ => None,
    })
}
