//! Whatever goes wrong during a `sync`, the user's file stays whole and the next one succeeds.

use std::fs;
use std::process::Stdio;

use cuda_platform_core::files::walk;
use cuda_platform_tests::{Killer, Outcome, Project, assert_contains, write_script};

use super::{build_and_run, stranger};
use crate::front::own_cache;
use crate::{PROGRAM, command, inside, read};

const MINE: &str = "[env]\nMINE = 'yes'\n";
const LINE: &str = "include = [{ path = \"cuda-platform/config.toml\", optional = true }]\n";

/// A project with a configuration of the user's, and the `home` that it has to itself.
fn configured() -> (Project, std::path::PathBuf) {
    let mut project = stranger();
    let home = own_cache(&mut project, "home");
    project.write(".cargo/config.toml", MINE);
    (project, home)
}

fn users_file(project: &Project) -> String {
    read(project.dir().join(".cargo/config.toml"))
}

#[test]
fn a_kill_at_any_step_leaves_what_the_next_sync_completes() {
    let (project, home) = configured();
    let (killer, ours) = (Killer::on(&project), project.dir().join(".cargo/cuda-platform"));
    inside(&project, "sync").success();
    let contents = || (walk(&ours).unwrap(), read(ours.join("config.toml")), users_file(&project));
    let whole = contents();
    for (args, fewest) in [("sync", 40), ("sync --remove", 8)] {
        let is_killed_at = |step: &u32| {
            if args == "sync" {
                project.write(".cargo/config.toml", MINE);
                fs::remove_dir_all(&ours).unwrap();
                fs::remove_dir_all(home.join("views-v1")).unwrap();
            }
            let was_killed = killer.kills_at(*step, &mut command(&project, &project.dir(), args));
            assert_eq!(users_file(&project).replacen(LINE, "", 1), MINE, "{args}, step {step}");
            assert!(!inside(&project, "sync").success().stderr.contains("warning"));
            assert_eq!(contents(), whole, "{args}, step {step}");
            was_killed
        };
        // Most steps make one more link of a view.
        let stride = if args == "sync" { 3 } else { 1 };
        let steps = (1..).step_by(stride).take_while(is_killed_at).count() * stride;
        assert!(steps > fewest, "only {steps} steps of {args} were reached");
        assert_eq!(inside(&project, "sync --check").success().stdout, "In sync\n");
    }
    assert_eq!(build_and_run(&project), "13000 100 false Some(\"yes\")");
}

#[test]
fn eight_at_once_add_one_line_and_leave_one_sync() {
    let (project, _) = configured();
    let start = |n: usize| {
        let mut sync = command(&project, &project.dir(), "sync");
        sync.env("CUDA_PLATFORM_ARCHS", ["80", "90"][n % 2]);
        sync.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let ended = Vec::from_iter((0..8).map(start)).into_iter().map(|it| it.wait_with_output());
    let ended: Vec<_> = ended.map(Result::unwrap).collect();
    assert!(ended.iter().all(|output| output.status.success()), "{ended:?}");
    assert_eq!(ended.iter().filter(|it| it.stderr.windows(5).any(|w| w == b"Added")).count(), 1);
    assert_eq!(users_file(&project), format!("{LINE}{MINE}"));
    // The configuration and its record are of the same run.
    let is_in_sync = |archs: &&str| {
        let mut check = command(&project, &project.dir(), "sync --check");
        Outcome::of(check.env("CUDA_PLATFORM_ARCHS", archs)).stdout == "In sync\n"
    };
    assert_eq!(["80", "90"].into_iter().filter(is_in_sync).count(), 1);
}

#[test]
fn an_edit_made_while_it_runs_is_kept() {
    let (project, _) = configured();
    let cargo = project.path("editing-cargo");
    let edit = "[ $1 = tree ] && echo '# later' >> .cargo/config.toml";
    write_script(&cargo, &format!("{edit}\nexec '{}' \"$@\"", env!("CARGO")));
    Outcome::of(command(&project, &project.dir(), "sync").env("CARGO", cargo)).success();
    assert_eq!(users_file(&project), format!("{LINE}{MINE}# later\n"));
}

#[test]
#[ignore = "needs user namespaces"]
fn tools_a_full_disk_is_named_and_the_users_file_stays_whole() {
    let (project, home) = configured();
    // With `$2` pages to spare in the directory `$1`, it syncs; then again, with room.
    let script = r#"mkdir -p "$1"; mount -t tmpfs -o size=$(($2 * 4 + 4))k full "$1"
        if [ "$1" = .cargo ]; then printf %s "$3"; else echo; fi > "$1/config.toml"
        "$0" sync >&2 || true
        cat .cargo/config.toml
        mount -o remount,size=1g "$1"; "$0" sync >/dev/null 2>&1; "$0" sync --check"#;
    let views = home.join("views-v1");
    for (dir, pages) in [(".cargo", 0), (".cargo", 2), (".cargo", 3), (views.to_str().unwrap(), 1)]
    {
        let mut unshare = project.command("unshare");
        unshare.args(["-rm", "sh", "-ec", script, PROGRAM, dir, &pages.to_string(), MINE]);
        let ran = Outcome::of(unshare.current_dir(project.dir()).env("CARGO", env!("CARGO")));
        assert_contains(&ran.stderr, "No space left on device");
        assert_eq!(ran.success().stdout.replacen(LINE, "", 1), format!("{MINE}In sync\n"), "{dir}");
    }
}

#[test]
fn odd_names_stay_text_in_the_configuration_the_views_and_the_program() {
    let mut project = stranger();
    let odd = "a b'c\"d $HOME $(touch stolen) `touch stolen` \\ ,é";
    let home = own_cache(&mut project, odd);
    project.write("cuda-platform.toml", format!("crates.stranger.env.MINE = '''{odd} {{root}}'''"));
    let moved = project.path(format!("project of {odd}"));
    fs::rename(project.dir(), &moved).unwrap();
    cuda_platform_core::files::symlink(&moved, &project.dir()).unwrap();

    assert!(!inside(&project, "sync").success().stderr.contains("warning"));
    let record = read(project.dir().join(".cargo/cuda-platform/record-v1.json"));
    let view = record.parse::<serde_json::Value>().unwrap()["front"].clone();
    let view = view.as_str().unwrap();
    assert!(view.starts_with(home.to_str().unwrap()), "{view}");
    let mine = Some(format!("{odd} {view}"));
    assert_eq!(build_and_run(&project), format!("13000 100 false {mine:?}"));
    assert!(!walk(&project.path("")).unwrap().iter().any(|file| file.ends_with("stolen")));

    // nvcc has no way to take such a name for its own, so nothing is downloaded there.
    project.set("CUDA_PLATFORM_HOME", moved.join("home"));
    assert_contains(inside(&project, "sync").failure(), "it would let a shell interpret");
    assert!(!moved.join("home/store-v1").exists());
    // The loader has no way to take these as text.
    own_cache(&mut project, "$LIB");
    assert_contains(inside(&project, "sync").failure(), "cannot be a run path");
    project.write("cuda-platform.toml", "\ncrates.stranger.env.'A=1; touch stolen; B' = ''");
    assert_contains(inside(&project, "env").failure(), "cuda-platform.toml:2: ");
}
