//! Commands and files on which the engine could most easily differ from nvcc.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use cuda_platform_core::files::walk;
use cuda_platform_tests::{Outcome, assert_contains, write_script};

use crate::rig::{BARE, LAUNCHING, Rig, stderr, storing};

/// `text` without the number of the process in the names of temporary files.
pub fn without_process(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    let mut parts = text.split("tmpxft_");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| all + part.get(8..).unwrap_or(part))
}

#[test]
fn verbose_is_cached_and_prints_what_nvcc_would() {
    let rig = Rig::new();
    rig.write("a.cu", format!("{LAUNCHING} __global__ void noisy() {{ int idle; }}"));
    rig.write("bad.cu", "bad");
    for (line, is_good) in [("--verbose -c a.cu -MD -o one.o", true), ("-v -c bad.cu", false)] {
        let plain = rig.plain(line);
        for run in 0..3 {
            let outcome = rig.attempt(line);
            assert_eq!((&outcome.declined, outcome.status), (&None, plain.status));
            assert_eq!(without_process(&outcome.stderr), without_process(&plain.stderr));
            assert_eq!(outcome.stdout, plain.stdout);
            assert!(!is_good || outcome.compiled() == (run == 0));
        }
    }
    assert_contains(stderr(&rig.settle("--verbose -c a.cu -o two.o")), "-o \"two.o\"");
}

/// What `f` returns in the object `a.o`.
fn value_in_object(rig: &Rig) -> i32 {
    rig.write("main.cpp", "int f(); int main() { return f(); }");
    let mut link = std::process::Command::new("c++");
    Outcome::of(link.current_dir(&rig.dir).args(["main.cpp", "a.o"])).success();
    std::process::Command::new(rig.dir.join("a.out")).status().unwrap().code().unwrap()
}

#[test]
fn a_precompiled_header_counts_when_it_comes_changes_and_goes() {
    let rig = Rig::new();
    rig.write("a.cpp", "#include \"v.h\"\nint f() { return V; }");
    rig.write("v.h", "#define V 1\n");
    rig.settle("-c a.cpp");
    for value in [2, 3, 1] {
        rig.write("other.h", format!("#define V {value}\n"));
        let mut precompile = std::process::Command::new("c++");
        Outcome::of(precompile.current_dir(&rig.dir).args(["other.h", "-o", "v.h.gch"])).success();
        (value == 1).then(|| fs::remove_file(rig.dir.join("v.h.gch")).unwrap());
        for _ in 0..2 {
            rig.run("-c a.cpp");
            assert_eq!(value_in_object(&rig), value);
        }
    }
}

#[test]
fn what_a_wrapper_adds_from_a_file_counts() {
    for only_for in ["*", "*' -c '*"] {
        let rig = Rig::new();
        let add = format!(
            "case \" $* \" in {only_for}) set -- $(cat flags) \"$@\";; esac\nexec c++ \"$@\""
        );
        write_script(&rig.dir.join("cxx"), &add);
        rig.write("a.cpp", "int f() { return V; }");
        for value in [1, 2] {
            rig.write("flags", format!("-DV={value}"));
            rig.settle("-ccbin @DIR@/cxx -c a.cpp");
            assert_eq!(value_in_object(&rig), value, "{only_for}");
        }
    }
}

#[test]
fn a_source_that_is_changed_and_changed_back_during_its_compile_is_not_cached() {
    let rig = Rig::new();
    let meddle = r#"case " $* " in *" -c "*a.cpp*) if [ -e meddle ]; then
        cp a.cpp kept; echo 'int f() { return 2; }' > a.cpp; c++ "$@"; exec cp kept a.cpp; fi;; esac
        exec c++ "$@""#;
    write_script(&rig.dir.join("cxx"), meddle);
    rig.write("a.cpp", "int f() { return 1; }");
    rig.write("meddle", "");
    rig.run("-ccbin @DIR@/cxx -c a.cpp");
    assert_eq!(value_in_object(&rig), 2);
    fs::remove_file(rig.dir.join("meddle")).unwrap();
    rig.run("-ccbin @DIR@/cxx -c a.cpp");
    assert_eq!(value_in_object(&rig), 1);
}

#[test]
fn outputs_are_put_in_place_as_the_tools_put_them() {
    let rig = Rig::new();
    rig.write("a.cu", storing("1"));
    rig.write("a.cpp", "int f() { return 1; }");
    assert!(!rig.attempt("-c a.cpp -o a.cpp").success());
    assert_eq!(rig.text("a.cpp"), "int f() { return 1; }");
    for line in [format!("-ptx {BARE} a.cu -o out"), "-c a.cpp -o out".to_owned()] {
        for has_second_name in [false, true] {
            let after = |run: &dyn Fn()| {
                ["out", "twin"].iter().for_each(|name| drop(fs::remove_file(rig.dir.join(name))));
                rig.write("out", "old");
                fs::set_permissions(rig.dir.join("out"), Permissions::from_mode(0o600)).unwrap();
                has_second_name.then(|| fs::hard_link(rig.dir.join("out"), rig.dir.join("twin")));
                run();
                let metadata = rig.dir.join("out").metadata().unwrap();
                (metadata.mode(), metadata.nlink(), rig.read("out"))
            };
            assert_eq!(
                after(&|| drop(rig.run(&line))),
                after(&|| drop(rig.plain(&line))),
                "{line}"
            );
        }
    }
}

#[test]
fn streams_and_odd_phases_are_left_to_nvcc_and_the_statistics_say_why() {
    let rig = Rig::new();
    rig.write("a.cu", storing("1"));
    rig.write("b.cu", "#include \"/dev/stdin\"\n");
    for line in ["-ptx a.cu -o -", "-cuda a.cu", "-ptx -include /dev/stdin a.cu", "-ptx b.cu"] {
        let outcome = rig.attempt(line);
        assert!(outcome.declined.is_some(), "{line}");
        assert_eq!(outcome.status, rig.plain(line).status, "{line}");
    }
    assert!(!rig.dir.join("-").exists());
    let last = rig.cache().stats().last_declined.pop().unwrap();
    assert_eq!(last, ("b.cu".to_owned(), "it includes /dev/stdin".to_owned()));
}

#[test]
fn objects_of_one_source_that_differ_only_on_the_device_link_together() {
    let rig = Rig::new();
    rig.write(
        "a.cu",
        "static __global__ void k(int *x) {\n#ifdef __CUDA_ARCH__\n*x = V;\n#endif\n}\n\
                       static struct S { S() { k<<<1, 1>>>(0); } } s;",
    );
    rig.run("-dc a.cu -DV=1 -o one.o");
    rig.run("-dc a.cu -DV=2 -o two.o");
    rig.write("main.cpp", "int main() {}");
    let linked = rig.plain(&format!("one.o two.o main.cpp -L{}/lib", rig.root.display()));
    assert!(linked.status.success(), "{}", String::from_utf8_lossy(&linked.stderr));
}

#[test]
fn only_those_who_may_write_to_home_can_read_what_is_cached() {
    for (home_mode, entry_mode) in [(0o755, 0o600), (0o775, 0o640)] {
        let rig = Rig::new();
        let home = rig.options.home.clone().unwrap();
        fs::create_dir(&home).unwrap();
        fs::set_permissions(&home, Permissions::from_mode(home_mode)).unwrap();
        rig.write("a.cu", storing("SECRET"));
        for secret in ["123456", "654321"] {
            rig.run(&format!("-ptx {BARE} a.cu -DSECRET={secret}"));
        }
        let files = walk(&home).unwrap().into_iter().map(|file| home.join(file));
        let has_secret =
            |file: &_| String::from_utf8_lossy(&fs::read(file).unwrap()).contains("654321");
        let modes = Vec::from_iter(
            files.filter(has_secret).map(|it| it.metadata().unwrap().mode() & 0o757),
        );
        assert!(!modes.is_empty() && modes.iter().all(|mode| *mode == entry_mode), "{modes:?}");
    }
}

#[test]
fn several_sources_an_archive_and_a_shared_library_are_cached() {
    let rig = Rig::new();
    rig.write("a.cu", LAUNCHING);
    rig.write("b.cpp", "int from_cpp() { return 1; }");
    let shared = format!("-shared -Xcompiler=-fPIC a.cu b.cpp -o out -L{}/lib", rig.root.display());
    for (line, outputs) in
        [("-c a.cu b.cpp", "a.o b.o"), ("-lib a.cu b.cpp -o out", "out"), (&shared, "out")]
    {
        for may_compile in [true, false] {
            let outcome = rig.engine().try_run(&rig.invocation(line)).unwrap();
            assert!(
                outcome.success() && (may_compile || !outcome.compiled()),
                "{line}: {outcome:?}"
            );
            let mut nm = std::process::Command::new("nm");
            let symbols = Outcome::of(nm.current_dir(&rig.dir).args(outputs.split(' '))).success();
            ["launch", "from_cpp"].iter().for_each(|name| assert_contains(&symbols, name));
            outputs.split(' ').for_each(|name| fs::remove_file(rig.dir.join(name)).unwrap());
        }
    }
    rig.write("a.cu", "bad");
    let failed = rig.engine().try_run(&rig.invocation("-c a.cu b.cpp")).unwrap();
    assert_eq!(failed.status, rig.plain("-c a.cu b.cpp").status);
    assert!(!rig.dir.join("b.o").exists());
}
