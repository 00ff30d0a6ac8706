//! The batch file that `nvcc --dryrun` prints on Windows, as far as a key for the whole command
//! needs it.

use crate::text::bytes;

/// The programs of a compile. Any other, such as a linker, reads files that no preprocessor shows.
pub const PROGRAMS: [&str; 5] = ["cl", "cudafe++", "cicc", "ptxas", "fatbinary"];

/// Options with which one of those reads or writes a file of its own: options, a program database,
/// a precompiled header, a listing.
const SIDE_EFFECTS: [&str; 8] = ["Zi", "ZI", "Y", "FA", "Fa", "FR", "optf", "-options-file"];

/// What nvcc would do.
#[derive(Debug, Default)]
pub struct BatchFile {
    /// What nvcc adds to the environment of its tools.
    pub variables: Vec<(String, String)>,
    /// For each pass of the preprocessor, the rest of `cl`'s command line.
    pub preprocessors: Vec<String>,
    commands: Vec<String>,
}

impl BatchFile {
    /// Gives `None` unless the output follows from the commands and what is preprocessed.
    pub fn parse(text: &str) -> Option<Self> {
        let mut batch = Self::default();
        for line in text.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            if let Some((name, value)) = line.split_once('=')
                && !name.contains([' ', '"'])
            {
                batch.variables.push((name.to_owned(), value.to_owned()));
                continue;
            }
            // Visual Studio's script only sets the variables that follow it.
            if line.starts_with("erase ") || line.trim_end_matches([' ', '"']).ends_with(".bat") {
                continue;
            }
            let first = line.split(' ').next()?.trim_matches('"');
            let program = first.trim_start_matches(r"%CICC_PATH%\").trim_end_matches(".exe");
            if !PROGRAMS.contains(&program) || has_side_effects(line) {
                return None;
            }
            if let Some(rest) = line.strip_prefix("cl.exe > \"") {
                let arguments = rest.split_once('"')?.1;
                // A command interpreter would do more with these than pass them on.
                if arguments.contains(['%', '&', '|', '^']) {
                    return None;
                }
                batch.preprocessors.push(arguments.to_owned());
            }
            batch.commands.push(line.to_owned());
        }
        (!batch.preprocessors.is_empty()).then_some(batch)
    }

    /// The value that the tools see, if nvcc sets the variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let found = self.variables.iter().rfind(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The commands without the `paths` and the process id, which differ from run to run.
    pub fn commands_without(&self, paths: [&str; 2]) -> Vec<u8> {
        let mut text = self.commands.join("\n").into_bytes();
        for path in paths {
            for spelling in [path.to_owned(), path.replace('\\', "/")] {
                text = bytes::replace(&text, spelling, "\0");
            }
        }
        for at in Vec::from_iter(bytes::find_all(&text, b"tmpxft_")) {
            let id = text[at + "tmpxft_".len()..].iter_mut();
            id.take_while(|byte| byte.is_ascii_hexdigit()).for_each(|byte| *byte = b'0');
        }
        text
    }
}

/// Whether a word of `line` names a response file, or is among the [`SIDE_EFFECTS`].
pub fn has_side_effects(line: &str) -> bool {
    line.split([' ', '"']).any(|word| {
        let option = word.strip_prefix(['-', '/']).unwrap_or_default();
        word.starts_with('@') || SIDE_EFFECTS.iter().any(|name| option.starts_with(name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r#"#$ PATH=C:\cuda\bin;C:\vs
a.cu
#$ cl.exe > "C:/t/tmpxft_00000a20_00000000-9_a.cpp1.ii" -E -D "A=\"b c\"" "a.cu" 
#$ ""%CICC_PATH%\cicc" -ftz=0 "C:\t\tmpxft_00000a20_00000000-9_a.cpp1.ii" -o "C:/o/0.ptx""
#$ erase C:/t/tmpxft_00000a20_00000000-4_a.fatbin
"#;

    #[test]
    fn two_runs_of_one_command_agree() {
        let batch = BatchFile::parse(SAMPLE).unwrap();
        assert_eq!(batch.variable("Path"), Some(r"C:\cuda\bin;C:\vs"));
        assert_eq!(batch.preprocessors, [r#" -E -D "A=\"b c\"" "a.cu" "#]);
        let commands = batch.commands_without([r"C:\t", r"C:\o\0.ptx"]);
        let again = |old, new| {
            let text = SAMPLE.replace("a20", "fff").replace("0.ptx", "1.ptx").replace(old, new);
            BatchFile::parse(&text).unwrap().commands_without([r"C:\t", r"C:\o\1.ptx"])
        };
        assert_eq!(again("\n", "\r\n"), commands);
        assert_ne!(again("-ftz=0", "-ftz=1"), commands);
    }

    #[test]
    fn a_command_that_reads_or_writes_other_files_is_refused() {
        for added in ["@o.rsp", "\"@o rsp\"", "/Zi", "-Yupch.h", "--options-file=x", "-DA=%B%"] {
            assert!(BatchFile::parse(&SAMPLE.replace("-E", added)).is_none(), "{added}");
        }
        assert!(BatchFile::parse(&format!("{SAMPLE}#$ nvlink -lcudadevrt")).is_none());
        assert!(BatchFile::parse("#$ cl.exe -Fo\"a.obj\" -c a.cpp").is_none());
    }
}
