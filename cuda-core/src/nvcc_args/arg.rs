//! From words to options with their values.

use std::ffi::OsStr;
use std::ops::Range;

use super::option::Opt;

/// One option with its value, or one input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arg {
    pub option: Opt,
    /// The option as it is spelt, or the input.
    pub name: String,
    /// Empty if there is none.
    pub value: String,
    /// The one or two words that spell it.
    pub span: Range<usize>,
}

/// Groups `words` into options. Each word is in exactly one.
pub fn parse(words: &[impl AsRef<OsStr>]) -> Vec<Arg> {
    let mut words = words.iter().map(|word| word.as_ref().to_string_lossy()).enumerate();
    let mut args = Vec::new();
    while let Some((start, word)) = words.next() {
        let (name, joined) = word.split_once('=').map_or((&*word, None), |(a, b)| (a, Some(b)));
        let mut next = None;
        let (option, name, value) = match (Opt::lookup(name), joined) {
            _ if !word.starts_with('-') || word == "-" => (Opt::Input, &*word, ""),
            (Some((option, true)), None) => {
                next = words.next().map(|(_, value)| value);
                (option, name, next.as_deref().unwrap_or_default())
            }
            (Some((option, _)), value) => (option, name, value.unwrap_or_default()),
            (None, value) => {
                Opt::joined(&word).unwrap_or((Opt::Other, name, value.unwrap_or_default()))
            }
        };
        let span = start..start + 1 + usize::from(next.is_some());
        args.push(Arg { option, name: name.to_owned(), value: value.to_owned(), span });
    }
    args
}

/// `words` without the options that `is_dropped` picks.
pub fn without<T: AsRef<OsStr> + Clone>(words: &[T], is_dropped: impl Fn(&Arg) -> bool) -> Vec<T> {
    let kept = parse(words).into_iter().filter(|arg| !is_dropped(arg));
    kept.flat_map(|arg| &words[arg.span]).cloned().collect()
}

impl Arg {
    /// The items of a list, such as the directories of `-I`. Double quotes keep an item whole. In
    /// a macro they are part of the text, and a backslash makes the next character ordinary.
    pub fn items(&self) -> Vec<String> {
        let is_macro = matches!(self.option, Opt::Define | Opt::Undefine);
        let (mut items, mut item, mut is_quoted) = (Vec::new(), String::new(), false);
        let mut chars = self.value.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' if is_macro => item.extend(chars.next()),
                '"' => {
                    is_quoted = !is_quoted;
                    item.extend(is_macro.then_some(c));
                }
                ',' if !is_quoted => items.push(std::mem::take(&mut item)),
                _ => item.push(c),
            }
        }
        items.push(item);
        items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
    }

    /// The virtual architecture and the codes that `-arch`, `-code` or `-gencode` names.
    pub fn architectures(&self) -> (Option<&str>, Vec<&str>) {
        let (mut arch, mut codes, mut is_code) = (None, Vec::new(), self.option == Opt::Code);
        let names = self.value.split([',', '=', '[', ']', '"', '\'', '\\']).map(str::trim);
        for name in names.filter(|name| !name.is_empty()) {
            match name {
                "arch" | "code" if self.option == Opt::Gencode => is_code = name == "code",
                _ if is_code => codes.push(name),
                _ => arch = arch.or(Some(name)),
            }
        }
        (arch, codes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(line: &str) -> Arg {
        let [arg] = parse(&Vec::from_iter(line.split(' '))).try_into().expect(line);
        arg
    }

    #[test]
    fn a_value_is_joined_or_is_the_next_word_whatever_that_looks_like() {
        for (line, option, value) in [
            ("-DA=b", Opt::Define, "A=b"),
            ("-D -v", Opt::Define, "-v"),
            ("--include-path=a=b", Opt::IncludeDir, "a=b"),
            ("-O3", Opt::Optimize, "3"),
            ("-Ofc max", Opt::Other, "max"),
            ("-t4", Opt::Threads, "4"),
            ("-tnone", Opt::Other, ""),
            ("-lineinfo", Opt::LineInfo, ""),
            ("-Xcicc -O3", Opt::Other, "-O3"),
            ("-Xptxas -arch=sm_50", Opt::PtxasOptions, "-arch=sm_50"),
            ("-arch", Opt::Arch, ""),
            ("my-options", Opt::Input, ""),
            ("-é", Opt::Other, ""),
        ] {
            assert_eq!((one(line).option, &*one(line).value), (option, value), "{line}");
        }
    }

    #[test]
    fn a_list_is_split_at_the_commas_that_are_not_quoted() {
        assert_eq!(one(r#"-I"a,b",c\d,,"#).items(), ["a,b", r"c\d"]);
        assert_eq!(one(r#"-DA="a,b",B=c\,d"#).items(), [r#"A="a,b""#, "B=c,d"]);
    }

    #[test]
    fn gencodes_keys_come_in_any_order() {
        for value in ["arch=compute_80,code=[sm_80,sm_86]", "code=\"sm_80,sm_86\",arch=compute_80"]
        {
            let arg = one(&format!("-gencode {value}"));
            assert_eq!(arg.architectures(), (Some("compute_80"), vec!["sm_80", "sm_86"]));
        }
    }
}
