//! Adding flags to the user's `rustflags` from a configuration file of our own.
//!
//! Cargo joins lists of one key across files, but takes flags from one kind of key only: those of
//! all matching `target` tables if there are any, else `build.rustflags`. So ours go wherever the
//! user's are, and displace none of theirs.

use toml_edit::{Array, DocumentMut, Item, Table};

use crate::project::cargo::CargoConfig;

const LINUX: &str = "target_os = \"linux\"";

/// The variables that replace every configured flag.
pub const OVERRIDING_VARIABLES: [&str; 2] = ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS"];

/// Adds `flags` for rustc and rustdoc to `ours`, which will be merged with the files of `user`.
pub fn add(ours: &mut DocumentMut, flags: &[String], user: &CargoConfig, triple: &str) {
    let mut set = |keys: &[&str], flags: &[String]| {
        let item = keys.iter().fold(ours.as_item_mut(), |item, key| {
            if item.is_none() {
                let mut table = Table::new();
                table.set_implicit(true);
                *item = Item::Table(table);
            }
            &mut item[key]
        });
        *item = toml_edit::value(Array::from_iter(flags));
    };

    let variable = format!("CARGO_TARGET_{}_RUSTFLAGS", triple.to_uppercase().replace('-', "_"));
    let tables = user.targets_with("rustflags");
    let mut conditions: Vec<&str> =
        tables.iter().filter_map(|key| key.strip_prefix("cfg(")?.strip_suffix(')')).collect();
    if tables.contains(triple) || std::env::var_os(variable).is_some() {
        conditions.push(LINUX);
    }
    let any = format!("any({})", conditions.join(", "));
    if !conditions.is_empty() {
        set(&["target", &format!("cfg(all({LINUX}, {any}))"), "rustflags"], flags);
    }

    let theirs = user.flags(&["build", "rustflags"]);
    // Cargo refuses to join a list with a string, so a string's flags are repeated beside ours.
    if user.is_string(&["build", "rustflags"]) {
        let key = format!("cfg(all({LINUX}, not({any})))");
        set(&["target", &key, "rustflags"], &[&theirs, flags].concat());
    } else {
        set(&["build", "rustflags"], flags);
        // Other linkers, such as WebAssembly's, refuse ours. An empty list would count as none.
        let key = format!("cfg(all(not({LINUX}), not({any})))");
        set(&["target", &key, "rustflags"], &[theirs, vec!["-Lnative=.cargo".to_owned()]].concat());
    }

    // Doctests are programs too.
    let in_target = ["target", triple, "rustdocflags"];
    if !user.is_string(&in_target) {
        let mut theirs = Vec::new();
        if user.flags(&in_target).is_empty() {
            theirs = user.flags(&["build", "rustdocflags"]);
        }
        set(&in_target, &[&theirs, flags].concat());
    }
}
