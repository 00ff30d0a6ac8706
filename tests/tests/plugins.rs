//! The plugin loader, with copies of one plugin whose headers are edited, and `examples/backends`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use cuda_platform_core::files::symlink;
use cuda_platform_tests::{
    Driver, Machine, Outcome, Project, assert_contains, build_backends, shared_library, write,
};

/// The fixture's program, and its plugin's bytes.
fn built() -> &'static (PathBuf, Vec<u8>) {
    static BUILT: OnceLock<(PathBuf, Vec<u8>)> = OnceLock::new();
    BUILT.get_or_init(|| {
        let mut project = Project::fixture("plugins");
        project.install(&Driver::new("13.0", &[90]));
        project.cargo("build").success();
        (project.keep("plugins", "plugins"), fs::read(project.binary("libecho.so")).unwrap())
    })
}

// Offsets in the header. They are part of the ABI, whose version must change if they do.
const ABI: usize = 0;
const RELEASE: usize = 4;
const NAME: usize = 8;
const INTERFACE: usize = 72;
const CALL_SIZE: usize = 136;

/// The plugin, with bytes of its header replaced.
fn plugin(edits: &[(usize, &[u8])]) -> Vec<u8> {
    static START: OnceLock<usize> = OnceLock::new();
    let mut bytes = built().1.clone();
    let start = *START.get_or_init(|| {
        let header = [&1_u32.to_ne_bytes()[..], &13000_u32.to_ne_bytes(), b"echo\0"].concat();
        bytes.windows(header.len()).position(|window| window == header).unwrap()
    });
    for (offset, new) in edits {
        bytes[start + offset..][..new.len()].copy_from_slice(new);
    }
    bytes
}

fn named(name: &str) -> Vec<u8> {
    plugin(&[(NAME, format!("{name}\0").as_bytes())])
}

/// A machine with the program in `app/bin`, and these files.
///
/// Its GPU is not the one of the build, which is no obstacle to a plugin that embeds no kernels.
fn machine(files: &[(&str, Vec<u8>)]) -> Machine {
    let mut machine = Machine::bare();
    machine.install(&Driver::new("13.0", &[80]));
    fs::create_dir_all(machine.path("app/bin")).unwrap();
    fs::hard_link(&built().0, machine.path("app/bin/host")).unwrap();
    files.iter().for_each(|(path, bytes)| write(&machine.path(path), bytes));
    machine
}

fn run(machine: &Machine, args: &[&str]) -> Outcome {
    let mut command = machine.command(machine.path("app/bin/host"));
    let mut outcome = Outcome::of(command.args(args).current_dir(machine.path(""))).success();
    outcome.stdout = outcome.stdout.replace(machine.path("").to_str().unwrap(), "");
    outcome
}

fn found(outcome: &Outcome) -> Vec<&str> {
    let lines = outcome.stdout.lines().filter_map(|line| line.strip_prefix("found "));
    lines.map(|line| line.split(' ').next().unwrap()).collect()
}

#[test]
fn a_backend_is_created_by_name_or_index_and_keeps_its_state() {
    let machine = machine(&[("app/bin/backends/a.so", plugin(&[]))]);
    for which in ["Echo", "0"] {
        let outcome = run(&machine, &[which]);
        assert_contains(
            &outcome,
            "found echo for CUDA 13.0 (app/bin/backends/a.so)\nCUDA 13.0 (managed",
        );
        assert_contains(&outcome, "total 20\ntotal 42\ndropped\n");
    }
    for (which, headline) in [("hip", "named \"hip\""), ("1", "at index 1")] {
        let expected = format!(
            "NoBackend: there is no usable backend {headline}\n  searched app/bin/backends"
        );
        assert_contains(run(&machine, &[which]), &expected);
    }
}

#[test]
fn folders_are_read_in_order_once_each_and_never_the_working_one() {
    let mut machine = machine(&[
        ("app/bin/backends/z.so", named("one")),
        ("app/bin/backends/other.so.1", named("no")),
        ("app/lib/backends/a.so", named("one")),
        ("app/lib/backends/b.so", named("two")),
        ("app/bin/extra/a.so", named("three")),
        ("extra/a.so", named("no")),
        ("backends/a.so", named("no")),
    ]);
    symlink(&machine.path("app/bin/backends"), &machine.path("alias")).unwrap();
    machine.set("DIRS", format!("extra:backends:{}", machine.path("alias").display()));
    let outcome = run(&machine, &[]);
    assert_eq!(found(&outcome), ["one", "two", "three"]);
    assert_contains(&outcome, "skipped app/lib/backends/a.so: app/bin/backends/z.so serves `one`");
    assert_eq!(outcome.stdout.matches("skipped").count(), 1, "{outcome}");

    for name in ["", "..", "/usr/lib", "a/b"] {
        assert_contains(run(machine.set("NAME", name), &[]), "Input: ");
    }
}

#[test]
fn a_new_file_at_a_loaded_path_is_not_served_by_the_old_code() {
    for (update, expected) in [(named("new"), &["old"][..]), (named("old"), &["old", "old"])] {
        let mut machine = machine(&[("app/bin/backends/a.so", named("old")), ("update", update)]);
        let outcome = run(machine.set("UPDATE", "update"), &[]);
        assert_eq!(found(&outcome), expected);
        assert_eq!(outcome.stdout.contains("restart the program"), expected.len() == 1);
    }
}

#[test]
fn a_library_finds_the_plugins_beside_itself() {
    let mut machine =
        machine(&[("site/libuser.so", plugin(&[])), ("site/backends/a.so", named("near"))]);
    assert!(found(&run(&machine, &[])).is_empty());
    let library = machine.path("site/libuser.so");
    assert_eq!(found(&run(machine.set("LIBRARY", library), &[])), ["near"]);
}

#[test]
fn the_mask_hides_all_but_the_cpu_and_keeps_them_unloaded() {
    let files =
        ["cpu", "cuda", "hip"].map(|name| (format!("app/bin/backends/{name}.so"), named(name)));
    let mut machine =
        machine(&files.each_ref().map(|(path, bytes)| (path.as_str(), bytes.clone())));
    for (mask, expected) in [
        ("", &["cuda", "hip", "cpu"][..]),
        (" HIP ", &["hip", "cpu"]),
        ("hip;cuda,", &["cuda", "hip", "cpu"]),
        ("misspelt", &["cpu"]),
    ] {
        let outcome = run(machine.set("CUDA_PLATFORM_BACKENDS", mask), &[]);
        assert_eq!(found(&outcome), expected, "{mask}");
        assert_eq!(outcome.stderr.contains("backends/cuda.so"), expected.contains(&"cuda"));
    }
}

#[test]
fn a_file_that_is_not_for_us_is_skipped_unloaded_with_its_reason() {
    let whole = plugin(&[]);
    let cases = [
        ("abi", plugin(&[(ABI, &[9; 4])]), "it has plugin ABI"),
        ("empty", Vec::new(), "it is damaged"),
        ("half", whole[..whole.len() / 2].to_vec(), "it is damaged"),
        (
            "interface",
            plugin(&[(INTERFACE, b"counter/2")]),
            "it serves the interface \"counter/2\"",
        ),
        ("machine", [&whole[..18], &[0xfe, 0], &whole[20..]].concat(), "it does not load"),
        (
            "older",
            plugin(&[(RELEASE, &12040_u32.to_ne_bytes())]),
            "app/bin/backends/whole.so serves",
        ),
        (
            "size",
            plugin(&[(CALL_SIZE, &4_u32.to_ne_bytes())]),
            "it serves the interface \"counter/1\" (calls of 4 bytes)",
        ),
        ("text", b"INPUT(libc.so.6)\n".to_vec(), "it is damaged"),
    ];
    let machine = machine(&[("app/bin/backends/whole.so", whole)]);
    let path = |name: &str| machine.path(format!("app/bin/backends/{name}.so"));
    cases.iter().for_each(|(name, bytes, _)| write(&path(name), bytes));
    let aborts = "#include <stdlib.h>\n__attribute__((constructor)) void f(void) { abort(); }";
    shared_library(&path("foreign"), aborts, &[]);
    Outcome::of(Command::new("mkfifo").arg(path("pipe"))).success();
    symlink("nowhere".as_ref(), &path("dangling")).unwrap();

    let outcome = run(&machine, &["0"]);
    let others = [
        ("foreign", "it is not a plugin"),
        ("pipe", "it is not a file"),
        ("dangling", "it cannot be read"),
    ];
    for (name, reason) in cases.iter().map(|case| (case.0, case.2)).chain(others) {
        assert_contains(&outcome, &format!("skipped app/bin/backends/{name}.so: {reason}"));
    }
    assert_contains(&outcome, "total 42");
    assert_eq!(outcome.stderr.matches("/backends/").count(), 1, "{outcome}");
}

#[test]
fn errors_cross_the_boundary_and_panics_do_not() {
    let mut machine = machine(&[("app/bin/backends/a.so", plugin(&[]))]);
    for (fault, expected) in [
        ("error-in-check", "skipped app/bin/backends/a.so: refused in check"),
        ("panic-in-check", "skipped app/bin/backends/a.so: it panicked: on purpose in check"),
        ("error-in-create", "Backend: cannot create backend echo"),
        ("panic-in-create", "a.so): it panicked: on purpose in create"),
        (
            "error-in-call",
            "refused in call\nBackend: backend echo failed: refused in call\ndropped",
        ),
        (
            "panic-in-call",
            "on purpose in call\nBackend: backend echo failed: it panicked in an earlier call",
        ),
        ("panic-in-drop", "on purpose in drop"),
    ] {
        assert_contains(run(machine.set("FAULT", fault), &["0"]), expected);
    }
}

#[test]
#[ignore = "needs micromamba, for the nvcc of CUDA 12"]
fn tools_the_example_takes_the_newest_plugin_that_the_driver_can_run() {
    let mut project = Project::empty_on(Machine::bare());
    project.set("CUDA_PLATFORM_ARCHS", "sm_90");
    let program = build_backends(&project, &["12.9", "13.0"]).join("backends");
    let run = |machine: &Machine| Outcome::of(&mut machine.command(&program));
    let on_the_cpu = "cpu: the first 1000 squares add up to 333833500\n";

    let outcome = run(&project).success();
    assert_contains(&outcome, "cuda-13.0.so: no NVIDIA driver");
    assert_contains(&outcome, on_the_cpu);
    for (driver, chosen, other) in [
        ("12.4", "found cuda for CUDA 12.", "cuda-13.0.so: this program was built with CUDA 13.0"),
        ("13.0", "found cuda for CUDA 13.", "cuda-13.0.so serves `cuda`"),
    ] {
        project.install(&Driver::new(driver, &[90]).with("MODULES"));
        // The stand-in takes the kernel, but cannot run it.
        let outcome = run(&project).failure();
        for part in [chosen, other, "backend cuda failed: the driver returned"] {
            assert_contains(&outcome, part);
        }
    }
    project.set("CUDA_PLATFORM_BACKENDS", "cpu");
    assert_contains(run(&project).success(), on_the_cpu);
}
