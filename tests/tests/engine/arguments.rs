//! Our reading of nvcc's command line, against the real nvcc's.

use std::process::Command;

use cuda_platform_core::nvcc_args::{APPEND_FLAGS, Opt, parse, split_file, split_variable};
use cuda_platform_tests::Outcome;

use crate::rig::{Rig, toolkit};

const RELEASES: [&str; 2] = ["12.4", "13.0"];

/// Text in which every character that a shell or nvcc might treat specially is common.
fn tricky(random: &mut fastrand::Rng, extra: &str) -> String {
    let alphabet = Vec::from_iter("aab  \t\"\"'\\".chars().chain(extra.chars()));
    (0..random.usize(1..12)).filter_map(|_| random.choice(&alphabet)).collect()
}

/// The last word that nvcc was given, which it names when it is no kind of file that it knows.
fn last_word(nvcc: &mut Command) -> Option<String> {
    let printed = Outcome::of(nvcc).failure().stderr;
    let word = printed.split_once("Don't know what to do with '")?.1;
    Some(word.rsplit_once('\'')?.0.to_owned())
}

#[test]
fn variables_and_options_files_are_split_as_nvcc_splits_them() {
    let mut random = fastrand::Rng::with_seed(19);
    for rig in RELEASES.map(|release| Rig::with(toolkit(release))) {
        let mut compared = 0;
        for _ in 0..300 {
            let text = tricky(&mut random, "");
            let theirs = last_word(rig.invocation("--dryrun").command().env(APPEND_FLAGS, &text));
            assert_eq!(split_variable(&text).last().copied(), theirs.as_deref(), "{text:?}");

            let text = tricky(&mut random, "\r\n") + "a";
            rig.write("options", &text);
            // nvcc refuses a file whose quote is not closed.
            if let Some(theirs) = last_word(&mut rig.invocation("-optf options").command()) {
                assert_eq!(split_file(&text).last(), Some(&theirs), "{text:?}");
                compared += 1;
            }
        }
        assert!(compared > 100, "only {compared} files were accepted");
    }
}

#[test]
fn each_option_in_nvccs_help_takes_a_value_if_it_does_there() {
    for rig in RELEASES.map(|release| Rig::with(toolkit(release))) {
        let help = Outcome::of(&mut rig.invocation("--help").command()).success().stdout;
        let rows = help.lines().filter(|line| line.starts_with("--") && line.contains("(-"));
        let rows = Vec::from_iter(rows.filter_map(|line| line.trim_end().rsplit_once('(')));
        assert!(rows.len() > 100, "{help}");
        for (usage, short) in rows {
            let (long, short) = (usage.split(' ').next().unwrap(), short.trim_end_matches(')'));
            // The help leaves these two values out.
            let has_value = usage.trim_end() != long || ["-MF", "-qpp-config"].contains(&short);
            let [by_long, by_short] = [long, short].map(|name| parse(&[name, "-v"]));
            assert_eq!(by_long[0].option, by_short[0].option, "{usage}");
            for args in [by_long, by_short] {
                let is_verbose = args.get(1).is_some_and(|arg| arg.option == Opt::Verbose);
                assert_eq!(is_verbose, !has_value, "{usage}");
            }
        }
    }
}
