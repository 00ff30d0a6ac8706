//! The guides, followed as a reader would.
//!
//! A `sh` block is run, and a `text` block is part of what the block before it printed. Any other is a
//! file, whose first line is a comment with its name.

use std::path::{Path, PathBuf};

use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, repo, write};

use crate::{PROGRAM, read};

fn follow(guide: &str, project: &mut Project) {
    for program in [PROGRAM, env!("CARGO")] {
        project.prepend("PATH", Path::new(program).parent().unwrap());
    }
    // The project's own folder is in this repository, whose workspace `cargo new` would join.
    let start = tempfile::tempdir().unwrap();
    let (mut dir, last_dir) = (start.path().to_owned(), project.path("last-dir"));
    let (text, mut printed, mut commands) =
        (read(repo().join("docs").join(guide)), String::new(), 0);
    for block in text.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => {
                let mut shell = project.command("sh");
                shell.args(["-ec", &format!("{script}pwd > \"$0\"")]).arg(&last_dir);
                printed = Outcome::of(shell.current_dir(&dir)).success().to_string();
                dir = PathBuf::from(read(&last_dir).trim_end());
                commands += script.lines().count();
            }
            ("text", expected) => {
                expected.lines().for_each(|line| assert_contains(&printed, line.trim()))
            }
            (_, file) => {
                let name = file.lines().next().unwrap().trim_start_matches(['/', '#', ' ']);
                write(&dir.join(name), file);
            }
        }
    }
    assert!(commands > 4, "{guide} has only {commands} commands");
}

#[test]
#[ignore = "slow: compiles candle's kernels"]
fn full_the_guide_to_candle() {
    let mut project = Project::empty_on(Machine::bare());
    project.set("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
    follow("guide-candle.md", &mut project);
}

#[test]
#[ignore = "slow: compiles our crates afresh, and downloads the oldest toolkit"]
fn full_the_guide_to_publishing() {
    let mut project = Project::empty_on(Machine::bare());
    project.set("CHECKOUT", repo());
    follow("guide-kernels.md", &mut project);
}
