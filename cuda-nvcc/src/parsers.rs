//! What must hold for any input to each parser, for property tests and fuzz targets. Each function
//! says whether the input parsed.

use crate::Invocation;
use crate::plan::batch::BatchFile;
use crate::plan::host_flags;
use crate::plan::options::{checked, without_threads};
use crate::plan::script::Script;
use crate::text::aliases::Aliases;
use crate::text::locations::{Anchors, Style};
use crate::text::preprocessed::Preprocessed;
use crate::text::{hazards, module_id};

/// Each command of a dry run has a program, and comes from a line of its own.
pub fn dry_run(text: &str) -> bool {
    let Ok(script) = Script::parse(text, &str::to_lowercase) else { return false };
    assert!(script.commands.iter().all(|words| !words.is_empty()), "{text:?}");
    let parsed = script.commands.len() + script.variables.len() + script.notes.lines().count();
    assert!(parsed <= text.lines().count(), "{text:?}");
    !script.commands.is_empty()
}

/// On Windows, a dry run that is accepted preprocesses, and needs no command interpreter for that.
pub fn windows_dry_run(text: &str) -> bool {
    let Some(batch) = BatchFile::parse(text) else { return false };
    assert!(batch.preprocessors.iter().all(|line| text.contains(line) && !line.contains('%')));
    assert!(batch.commands_without([r"C:\t", "0.ptx"]).len() <= text.len());
    true
}

/// No word of a command line is invented, reordered or, unless it gives a thread count, lost.
pub fn options(text: &str) -> bool {
    let words: Vec<&str> = text.split(' ').collect();
    let kept = without_threads(&words);
    let mut rest = kept.iter().peekable();
    for word in words.iter().filter(|word| rest.next_if_eq(word).is_none()) {
        let is_count = word.parse::<u16>().is_ok();
        assert!(is_count || word.starts_with("-t") || word.starts_with("--threads"), "{text:?}");
    }
    assert_eq!(rest.next(), None, "{text:?}");
    assert!(host_flags::classify(&words).iter().flat_map(|flag| flag.1).eq(&words), "{text:?}");
    Invocation::new("nvcc", words).is_ok_and(|invocation| checked(&invocation).is_ok())
}

/// Reading blanks `#include` lines in place, and each line of code has a file. The same text serves
/// as a header, a warning and a stub, none of which may be refused by a panic.
pub fn preprocessed(bytes: &[u8]) -> bool {
    let _ = (hazards::scan(bytes), module_id::without_process_id(bytes, "5c33b5cc", 23750, 0));
    let mut text = bytes.to_vec();
    let Some(read) = Preprocessed::read(&mut text, "a.cu", &Default::default()) else {
        return false;
    };
    assert!(bytes.iter().zip(&text).all(|(old, new)| old == new || *new == b' '));
    assert!(read.places.iter().all(|place| place.file < read.names.len()));
    let aliases = Aliases::of(&read);
    let shown = aliases.show(&aliases.hide(&text));
    let has_alias = |text| crate::text::bytes::contains(text, &read.code.as_str()[..16]);
    assert!(!has_alias(&shown) || has_alias(bytes));
    for style in [Style::Diagnostic, Style::Marker] {
        Anchors::find(bytes, style, &read).and_then(|anchors| anchors.apply(bytes, &read));
    }
    true
}
