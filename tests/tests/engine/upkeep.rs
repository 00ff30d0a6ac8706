//! The cache's limit, and caches that are damaged or cannot be written.

use std::fs;

use cuda_platform_core::files;
use cuda_platform_tests::{assert_contains, write};

use crate::rig::{BARE, Rig, eventually, storing};

#[test]
fn a_damaged_cache_costs_a_compile_and_one_warning() {
    let rig = Rig::new();
    let line = format!("-fatbin {BARE} a.cu");
    rig.write("a.cu", storing("1"));
    rig.settle(&line);
    let (cache, good) = (rig.cache(), rig.read("a.fatbin"));
    let entries = cache.size().entries;
    for (index, path) in files::walk(cache.dir()).unwrap().iter().enumerate() {
        let mut bytes = fs::read(cache.dir().join(path)).unwrap();
        let last = bytes.pop().unwrap();
        bytes.extend((index % 2 == 0).then_some(last ^ 1));
        fs::write(cache.dir().join(path), bytes).unwrap();
    }
    assert_eq!((cache.verify().sound, cache.verify().damaged.len()), (0, entries));
    let outcome = rig.run(&line);
    assert!(outcome.compiled() && rig.read("a.fatbin") == good);
    assert_eq!(outcome.warnings.len(), 1);
    assert_contains(&outcome.warnings[0], "was damaged");
    assert_eq!((cache.verify().sound, cache.verify().damaged.len()), (entries, 0));
}

#[test]
fn an_unwritable_cache_costs_a_compile_and_one_warning() {
    let rig = Rig::new();
    rig.write("a.cu", storing("1"));
    // Unlike a permission, a file in the directory's place also stops root.
    write(rig.cache().dir(), "");
    let (engine, invocation) = (rig.engine(), rig.invocation(&format!("-fatbin {BARE} a.cu")));
    let outcomes = [(); 2].map(|()| engine.run(&invocation).unwrap());
    assert!(outcomes.iter().all(|outcome| outcome.success() && outcome.compiled()));
    assert_eq!(outcomes.each_ref().map(|outcome| outcome.warnings.len()), [1, 0]);
    assert_contains(&outcomes[0].warnings[0], "not being cached");
}

#[test]
fn the_entries_used_longest_ago_make_room() {
    let mut rig = Rig::new();
    for name in ["a", "b", "c"] {
        // The PTX is large, so that it and not the records decide what fits.
        rig.write(&format!("{name}.cu"), storing(&format!("{:?}[*x]", name.repeat(60_000))));
    }
    let line = |name: &str| format!("-ptx {BARE} {name}.cu");
    rig.settle(&line("a"));
    let one = rig.cache().size().bytes;
    rig.settle(&line("b"));
    let two = rig.cache().size().bytes;
    rig.options.cache_limit = two + (two - one) / 2;
    assert_eq!(["a", "c", "a"].map(|name| rig.run(&line(name)).compiled()), [false, true, false]);
    assert!(rig.cache().size().bytes <= rig.options.cache_limit);
    assert!(rig.run(&line("b")).compiled());

    rig.options.cache_limit = 0;
    assert!(rig.run(&line("b")).compiled());
}

#[test]
fn cleaning_removes_only_what_is_the_caches_own() {
    let rig = Rig::new();
    rig.write("a.cu", storing("1"));
    rig.run(&format!("-ptx {BARE} a.cu"));
    let cache = rig.cache();
    let foreign = ["notes.txt", "entries/00/notes.txt"].map(|name| cache.dir().join(name));
    foreign.iter().for_each(|path| write(path, "mine"));
    let before = cache.size();
    assert!(before.entries > 0 && cache.stats().misses == 1);
    assert_eq!(cache.clean().unwrap(), before);
    assert_eq!((cache.size().entries, cache.stats().misses), (0, 0));
    assert!(foreign.iter().all(|path| path.exists()));
}

#[test]
fn cleaning_does_not_disturb_a_build_that_is_running() {
    let mut rig = Rig::new();
    let line = format!("-fatbin {BARE} a.cu");
    rig.write("a.cu", storing("1"));
    let hold = r#"touch "$HERE/held"; while [ ! -e "$HERE/go" ]; do sleep 0.05; done"#;
    rig.wrap("bin/ptxas", &format!("{hold}\nexec \"$REAL\" \"$@\""));
    let (cleaned, outcome) = std::thread::scope(|scope| {
        let build = scope.spawn(|| rig.run(&line));
        eventually(|| rig.path("held").exists());
        let cleaned = rig.cache().clean();
        write(&rig.path("go"), "");
        (cleaned.unwrap(), build.join().unwrap())
    });
    assert!(cleaned.entries > 0, "cicc's result was stored by then");
    assert_eq!(outcome.warnings, [""; 0]);
    let built = rig.read("a.fatbin");
    rig.run(&line);
    assert!(rig.read("a.fatbin") == built && rig.cache().verify().damaged.is_empty());
}
