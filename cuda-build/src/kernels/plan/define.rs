//! A macro as an argument for nvcc.

use crate::Result;
use crate::kernels::describe::bad_input;

/// The `-D` option with which the preprocessor gets `value` exactly as it is.
pub fn define(name: &str, value: Option<&str>) -> Result<String> {
    let (identifier, parameters) = name.split_at(name.find('(').unwrap_or(name.len()));
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_name = identifier.starts_with(|c: char| !c.is_ascii_digit())
        && identifier.chars().all(is_word)
        && parameters.chars().all(|c| is_word(c) || "(),. ".contains(c));
    if !is_name {
        return Err(bad_input(
            format!("{name:?} cannot name a macro"),
            "write it like `define(\"TILE\", \"32\")`",
        ));
    }
    if value.is_some_and(|value| value.contains(|c: char| c.is_control() && c != '\t')) {
        return Err(bad_input(
            format!("the value of the macro {name} has a line break or control character"),
            "put it in a header",
        ));
    }
    let mut argument = "-D".to_owned();
    for c in value.map_or(name.to_owned(), |value| format!("{name}={value}")).chars() {
        // One level of escapes is for nvcc's list, and one for the shell that it runs.
        argument.push_str(match c {
            '\\' if cfg!(unix) => r"\\\",
            '$' | '`' if cfg!(unix) => r"\\",
            '\\' | ',' | '"' | '\'' => r"\",
            _ => "",
        });
        argument.push(c);
    }
    Ok(argument)
}
