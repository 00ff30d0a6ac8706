//! The shell script that `nvcc --dryrun` prints.

use std::collections::HashMap;

/// What nvcc would do.
#[derive(Debug, Default)]
pub struct Script {
    /// nvcc's own warnings.
    pub notes: String,
    /// What nvcc adds to the environment of its tools.
    pub variables: HashMap<String, String>,
    pub commands: Vec<Vec<String>>,
    /// The dependency file that nvcc writes itself.
    pub depfile: Option<String>,
    /// How many of the commands come before that.
    pub depfile_after: usize,
    /// What nvcc prints with `--verbose`: before each command's own output, and then at the end.
    pub transcript: Vec<String>,
}

impl Script {
    /// Fails with the reason, if a line needs a real shell.
    pub fn parse(text: &str, variable: &dyn Fn(&str) -> String) -> Result<Self, String> {
        let mut script = Self { transcript: vec![String::new()], ..Self::default() };
        for line in text.lines() {
            script.transcript[script.commands.len()].extend([line, "\n"]);
            let Some(line) = line.strip_prefix("#$ ") else {
                script.notes.extend([line, "\n"]);
                continue;
            };
            if let Some(path) = line.strip_prefix("-- Filter Dependencies -- > ") {
                script.depfile = Some(path.to_owned());
                script.depfile_after = script.commands.len();
            } else if let Some((name, value)) = assignment(line) {
                script.variables.insert(name.to_owned(), value.to_owned());
            } else if !line.starts_with("rm ") {
                let words = script.words(&expand_label(line, variable));
                let words = words.ok_or_else(|| "an argument needs a shell".to_owned())?;
                script.commands.push(words);
                script.transcript.push(String::new());
            }
        }
        Ok(script)
    }

    fn words(&self, line: &str) -> Option<Vec<String>> {
        // With `--threads`, nvcc sends each tool's output to files of its own.
        let is_redirected = line.trim_end().ends_with("_stderr");
        let line = if is_redirected { line.rsplit_once(" > ")?.0 } else { line };
        // From 12.5 on, this is how nvcc names cicc.
        let Some(arguments) = line.strip_prefix("\"$CICC_PATH/cicc\" ") else {
            return split(line).filter(|words| !words.is_empty());
        };
        let cicc = format!("{}/cicc", self.variables.get("CICC_PATH")?);
        Some([vec![cicc], split(arguments)?].concat())
    }
}

/// nvcc labels a source with its absolute path, in which the shell then expands any `$NAME`. The
/// label only goes into the module id, so such a directory is no reason to decline.
fn expand_label(line: &str, variable: &dyn Fn(&str) -> String) -> String {
    const OPTION: &str = " --orig_src_path_name \"";
    let Some((before, (label, after))) =
        line.split_once(OPTION).and_then(|(before, rest)| Some((before, rest.split_once('"')?)))
    else {
        return line.to_owned();
    };
    let mut parts = label.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        match &part[..part.len() - rest.len()] {
            "" => expanded += "$",
            name => expanded += &variable(name),
        }
        expanded += rest;
    }
    format!("{before}{OPTION}{expanded}\"{after}")
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    line.split_once('=').filter(|(name, _)| !name.is_empty() && is_name(name))
}

/// The words of `line`, unless a shell would do more with it than remove its quotes.
fn split(line: &str) -> Option<Vec<String>> {
    let (mut quote, mut chars, mut last) = (None, line.chars(), ' ');
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()?),
            (_, '$' | '`') => return None,
            (None, '"' | '\'') => quote = Some(c),
            (None, ';' | '&' | '|' | '<' | '>' | '(' | ')' | '*' | '?' | '[' | '{') => return None,
            (None, '#' | '~') if last == ' ' => return None,
            _ => {}
        }
        last = c;
    }
    shlex::split(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_warnings_and_redirections_are_taken_out() {
        let script = Script::parse(
            "nvcc warning : old\n#$ CICC_PATH=/a b\n#$ -- Filter Dependencies -- > o ut.d\n\
             #$ \"$CICC_PATH/cicc\" --orig_src_path_name \"/$X/a.cu\" > /tmp/x_stdout 2>/tmp/x_stderr\n#$ rm /tmp/y\n", &str::to_lowercase,
        )
        .unwrap();
        assert_eq!(script.notes, "nvcc warning : old\n");
        assert_eq!(script.commands, [["/a b/cicc", "--orig_src_path_name", "/x/a.cu"]]);
        assert_eq!(script.depfile.as_deref(), Some("o ut.d"));
    }

    #[cfg(unix)]
    #[test]
    fn a_line_that_is_accepted_has_the_words_that_the_shell_gives_it() {
        let alphabet: Vec<char> = "aaab  \"\"''\\$`*~#;=,é".chars().collect();
        let mut rng = fastrand::Rng::with_seed(7);
        let (mut program, mut expected) = (String::new(), String::new());
        for _ in 0..20_000 {
            let line: String =
                (0..rng.usize(..10)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
            if let Some(words) = split(&line) {
                program += &format!("printf '<%s>' x {line}\n");
                expected += "<x>";
                expected.extend(words.iter().map(|word| format!("<{word}>")));
            }
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &program).unwrap();
        let output = std::process::Command::new("sh").arg(file.path()).output().unwrap();
        assert!(program.lines().count() > 2000);
        assert!(output.stdout == expected.as_bytes());
    }
}
