//! Compares the bindings with what the system's C compiler makes of the same headers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use cuda_platform_build::Component;
use cuda_platform_tests::{Outcome, Project, write};

/// One number, as an expression in each language.
struct Probe {
    c: String,
    rust: String,
    /// A macro that the headers may have undefined again.
    only_if: Option<String>,
}

/// Checks the size and alignment of each type, the offset of each field and the value of each
/// integer constant that the modules of `components` show.
pub fn compare(
    project: &Project,
    features: &str,
    bindings: &str,
    components: &[Component],
    includes: &[PathBuf],
) {
    let cc = |source: &str, args: &[&str]| {
        write(&project.path("abi.c"), source);
        let mut command = project.command("cc");
        command.current_dir(project.path("")).args(["-w", "-DNVTX_NO_IMPL", "abi.c"]).args(args);
        Outcome::of(command.args(includes.iter().map(|dir| format!("-I{}", dir.display()))))
            .success()
    };
    let headers = components.iter().flat_map(|component| component.row().headers);
    let headers: String = headers.map(|header| format!("#include <{header}>\n")).collect();
    let probes = probes(bindings, &cc(&headers, &["-E", "-P"]).stdout);

    let print = |(index, probe): (usize, &Probe)| {
        let line = format!("printf(\"{index} %lld\\n\", (long long)({}));\n", probe.c);
        probe.only_if.as_ref().map_or(line.clone(), |name| format!("#ifdef {name}\n{line}#endif\n"))
    };
    let prints: String = probes.iter().enumerate().map(print).collect();
    cc(
        &format!("{headers}#include <stddef.h>\n#include <stdio.h>\nint main() {{\n{prints}}}"),
        &["-o", "abi"],
    );
    let from_c = Outcome::of(&mut project.command(project.path("abi"))).success().stdout;

    let uses: String =
        components.iter().map(|name| format!("use cuda_platform_sys::{name}::*;\n")).collect();
    let values: String = probes.iter().map(|probe| format!("{} as i64,\n", probe.rust)).collect();
    let main = format!(
        "static VALUES: &[i64] = &[{values}];\n\
         fn main() {{ VALUES.iter().for_each(|v| println!(\"{{v}}\")) }}"
    );
    project.write("src/bin/abi.rs", format!("#![allow(unused)]\n{uses}{main}"));
    let from_rust = project.cargo(&format!("run --bin abi {features}")).success().stdout;
    let from_rust: Vec<&str> = from_rust.lines().collect();

    let differences = from_c.lines().filter_map(|line| {
        let (index, c) = line.split_once(' ').unwrap();
        let index: usize = index.parse().unwrap();
        let rust = from_rust[index];
        (c != rust).then(|| format!("{} is {rust}, and {c} in C", probes[index].rust))
    });
    assert_eq!(differences.collect::<Vec<_>>(), [""; 0]);
    let offsets = probes.iter().filter(|probe| probe.c.starts_with("offsetof")).count();
    println!("{} numbers agree, {offsets} of them offsets", from_c.lines().count());
    assert!(offsets > 2000, "only {offsets} fields were found");
}

/// A struct or union of the bindings.
struct Record<'a> {
    keyword: &'a str,
    /// Names and types.
    fields: Vec<(&'a str, &'a str)>,
}

fn probes(bindings: &str, preprocessed: &str) -> Vec<Probe> {
    let spaced = preprocessed.replace('{', " { ");
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '{';
    let words: Vec<&str> = spaced.split(is_separator).filter(|word| !word.is_empty()).collect();
    let tags: BTreeSet<&str> =
        words.windows(2).filter(|pair| pair[1] == "{").map(|pair| pair[0]).collect();
    let in_c: BTreeSet<&str> = words.into_iter().collect();
    let c_type = |keyword: &str, name: &str| {
        if tags.contains(name) { format!("{keyword} {name}") } else { name.to_owned() }
    };

    let lists = bindings
        .lines()
        .filter_map(|line| line.strip_prefix("pub use crate::types::{")?.strip_suffix("};"));
    let shown: BTreeSet<&str> = lists.flat_map(|list| list.split(", ")).collect();
    let is_probed = |name: &str| shown.contains(name) && in_c.contains(name);

    let mut probes = Vec::new();
    let mut add = |c: String, rust: String| probes.push(Probe { c, rust, only_if: None });
    let records: BTreeMap<&str, Record> = bindings.lines().filter_map(record).collect();
    for (name, record) in records.iter().filter(|(name, _)| is_probed(name)) {
        let ty = c_type(record.keyword, name);
        add(format!("sizeof({ty})"), format!("size_of::<{name}>()"));
        add(format!("_Alignof({ty})"), format!("align_of::<{name}>()"));
        for path in paths(record, &records, &in_c) {
            // bindgen names the members that C leaves anonymous, and escapes Rust's keywords.
            let named = path.iter().filter(|field| !field.starts_with("__bindgen_anon"));
            let named =
                named.map(
                    |field| if in_c.contains(field) { field } else { field.trim_end_matches('_') },
                );
            let c_path = named.collect::<Vec<_>>().join(".");
            if !path.last().unwrap().starts_with("__bindgen_anon") {
                add(
                    format!("offsetof({ty}, {c_path})"),
                    format!("std::mem::offset_of!({name}, {})", path.join(".")),
                );
            }
        }
    }
    for line in bindings.lines().filter_map(|line| line.strip_prefix("c_enum!(")) {
        let (name, labels) = (line.split('(').next().unwrap(), line.split('"').nth(1).unwrap());
        if is_probed(name) {
            add(format!("sizeof({})", c_type("enum", name)), format!("size_of::<{name}>()"));
            for label in labels.split(' ').filter(|label| in_c.contains(label)) {
                add(format!("(unsigned){label}"), format!("{label}.0"));
            }
        }
    }
    let constants =
        bindings.lines().filter_map(|line| line.strip_prefix("pub const ")?.split_once(": "));
    let integers =
        constants.filter(|(name, rest)| shown.contains(name) && rest.starts_with(['u', 'i']));
    probes.extend(integers.map(|(name, _)| Probe {
        c: name.into(),
        rust: name.into(),
        only_if: Some(name.into()),
    }));
    probes
}

/// The record that `line` defines, unless C leaves it opaque.
fn record(line: &str) -> Option<(&str, Record<'_>)> {
    let (head, body) = line.split_once(" { pub ")?;
    let [.., "pub", keyword @ ("struct" | "union"), name] = head.split(' ').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let fields = body.split(" , pub ").filter_map(|field| field.split_once(" : "));
    let fields = fields.map(|(name, ty)| (name, ty.trim_end_matches([' ', ',', '}'])));
    let is_padding = |name: &str| {
        ["_bitfield", "_bindgen", "__bindgen_padding"].iter().any(|start| name.starts_with(start))
    };
    let fields: Vec<_> = fields.filter(|(name, _)| !is_padding(name)).collect();
    (fields.first().is_none_or(|field| field.0 != "_address"))
        .then_some((name, Record { keyword, fields }))
}

/// The path of each field, going into those whose types have no name in C.
fn paths<'a>(
    record: &Record<'a>,
    records: &BTreeMap<&str, Record<'a>>,
    in_c: &BTreeSet<&str>,
) -> Vec<Vec<&'a str>> {
    let mut all = Vec::new();
    for &(field, ty) in &record.fields {
        all.push(vec![field]);
        if let Some(inner) = records.get(ty).filter(|_| !in_c.contains(ty)) {
            all.extend(
                paths(inner, records, in_c).into_iter().map(|rest| [vec![field], rest].concat()),
            );
        }
    }
    all
}
