//! No stage runs twice for the same result, and what is shared is right for its new place.

use cuda_platform_nvcc::{MissReason, Tool};
use cuda_platform_tests::assert_contains;

use crate::rig::{BARE, LAUNCHING, Rig, ran, stderr, storing, toolkit};

const SM_80: &str = "-gencode=arch=compute_80,code=sm_80";
const SM_90: &str = "-gencode=arch=compute_90,code=sm_90";

/// Asserts that `output` is what an engine without a cache makes.
#[track_caller]
fn assert_as_uncached(rig: &mut Rig, line: &str, output: &str) {
    let (cached, home) = (rig.read(output), rig.options.home.take());
    rig.run(line);
    rig.options.home = home;
    assert!(rig.read(output) == cached, "{line}");
}

#[test]
fn an_object_repeats_only_the_stages_that_a_change_reaches() {
    let mut rig = Rig::new();
    rig.write("a.cu", LAUNCHING);
    rig.run(&format!("-c -g a.cu {SM_80}"));
    let line = format!("-c -g a.cu {SM_80} {SM_90}");
    let outcome = rig.run(&line);
    assert_eq!(
        (ran(&outcome, Tool::Cicc), ran(&outcome, Tool::Ptxas)),
        (vec!["compute_90"], vec!["sm_90"])
    );

    rig.write("a.cu", format!("// moves the lines\n\n#define UNUSED\n{LAUNCHING}"));
    let outcome = rig.run(&format!("{line} -DALSO_UNUSED"));
    assert_eq!((ran(&outcome, Tool::Cicc), ran(&outcome, Tool::Ptxas)), (vec![], vec![]));
    assert_as_uncached(&mut rig, &line, "a.o");

    rig.write("a.cu", LAUNCHING.replace("return 1", "return 2"));
    let outcome = rig.run(&line);
    assert_eq!((ran(&outcome, Tool::HostCompiler).len(), ran(&outcome, Tool::Ptxas).len()), (1, 0));
}

#[test]
fn another_checkout_or_profile_compiles_nothing() {
    let mut rig = Rig::new();
    rig.write("a.cu", LAUNCHING);
    rig.write("debug/.keep", "");
    rig.write("release/.keep", "");
    rig.settle("-c a.cu -o debug/a.o -MD");
    let outcome = rig.run("-c a.cu -o release/a.o -MD");
    assert!(outcome.stages.iter().all(|stage| stage.cached) && !outcome.compile_time().is_zero());
    assert!(rig.text("release/a.d").starts_with("release/a.o : a.cu \\\n"));
    assert!(rig.read("release/a.o") == rig.read("debug/a.o"));

    rig.move_to("second");
    assert!(!rig.run("-c a.cu -I@DIR@/release").compiled());
    // With absolute paths, only cudafe++ sees a difference.
    let outcome = rig.run("-c @DIR@/a.cu");
    let compilers = [Tool::Cicc, Tool::Ptxas, Tool::HostCompiler];
    assert!(compilers.iter().all(|tool| ran(&outcome, *tool).is_empty()), "{:?}", outcome.stages);
    assert_as_uncached(&mut rig, "-c @DIR@/a.cu", "a.o");
}

#[test]
fn ptx_cubins_and_fatbins_share_their_stages() {
    let rig = Rig::new();
    rig.write("a.cu", storing("7001"));
    rig.run(&format!("-ptx {BARE} a.cu -arch=sm_80"));
    assert_eq!(ran(&rig.run(&format!("-cubin {BARE} a.cu {SM_80}")), Tool::Cicc), [""; 0]);
    let outcome = rig.run(&format!("-fatbin {BARE} a.cu {SM_80} {SM_90}"));
    assert_eq!(
        (ran(&outcome, Tool::Cicc), ran(&outcome, Tool::Ptxas)),
        (vec!["compute_90"], vec!["sm_90"])
    );
}

#[test]
fn code_that_shows_its_path_or_lines_is_not_shared() {
    let internal = "namespace { __attribute__((device)) int hidden; }\n";
    for (flags, code) in [
        ("", storing("__FILE__[*x]")),
        ("", storing("__builtin_FILE()[*x] + __builtin_LINE()")),
        ("", format!("{internal}{}", storing("hidden"))),
        ("-rdc=true", format!("static __attribute__((device)) int own;\n{}", storing("own"))),
        ("-lineinfo", storing("1")),
        ("-G", storing("1")),
    ] {
        let mut rig = Rig::new();
        let line = format!("-ptx {BARE} @DIR@/a.cu {flags}");
        rig.write("a.cu", &code);
        rig.run(&line);
        rig.move_to("second");
        for prefix in ["", "\n\n"] {
            rig.write("a.cu", format!("{prefix}{code}"));
            rig.run(&line);
            let ours = rig.text("a.ptx");
            assert!(rig.plain(&line).status.success());
            assert_eq!(ours, rig.text("a.ptx"), "{flags} {code}");
        }
    }
}

#[test]
fn debug_paths_can_be_ignored_without_harm_to_other_commands() {
    let mut rig = Rig::new();
    rig.write("a.cu", storing("1"));
    let line = format!("-ptx -G {BARE} @DIR@/a.cu");
    let compiles = |rig: &Rig| {
        let mut invocation = rig.invocation(&line);
        invocation.ignore_debug_paths = true;
        rig.engine().run(&invocation).unwrap().compiled()
    };
    assert!(compiles(&rig));
    rig.move_to("second");
    assert!(!compiles(&rig));
    assert!(rig.run(&line).compiled());
    assert_contains(rig.text("a.ptx"), "second/a.cu");
}

#[test]
fn a_replayed_warning_names_the_present_file_and_line() {
    let simple = storing("1; int idle; (void)\"<out> a.cu\"");
    let template = format!(
        "template <class T> __attribute__((device)) T f() {{ int idle; return 1; }}\n{}",
        storing("f<int>()")
    );
    for (code, is_movable) in [(simple, true), (template, false)] {
        let mut rig = Rig::new();
        let line = format!("-ptx {BARE} @DIR@/a.cu");
        rig.write("a.cu", &code);
        assert_contains(stderr(&rig.settle(&line)), "project/a.cu(1): warning #177-D");
        rig.move_to("second");
        rig.write("a.cu", format!("/* two\nlines */\n{code}"));
        let outcome = rig.run(&line);
        assert_contains(stderr(&outcome), "second/a.cu(3): warning #177-D");
        assert_eq!(outcome.stderr, rig.plain(&line).stderr);
        assert!(!is_movable || !outcome.compiled());
    }
}

/// nvcc puts a process id into the symbols of a source that has only templates.
pub fn assert_reproducible(mut rig: Rig) {
    rig.options.home = None;
    let code = "namespace { __device__ int hidden; }\n\
                template <int N> __global__ void k(int *x) { *x = hidden + N; }\n\
                template __global__ void k<VALUE>(int *);\n";
    rig.write("a.cu", code);
    let build = |line: &str| {
        rig.run(&format!("{line} a.cu -o made"));
        rig.read("made")
    };
    for kind in ["-ptx", "-dc -G -g"] {
        let line = format!("{kind} -DVALUE=1");
        assert!(build(&line) == build(&line), "{kind}");
    }
    // Objects made from one file with different macros can be linked together.
    let id = |value| {
        let ptx = String::from_utf8(build(&format!("-ptx -DVALUE={value}"))).unwrap();
        ptx.lines().find(|line| line.contains("_GLOBAL__N_")).unwrap().to_owned()
    };
    assert_ne!(id(1), id(2));
}

#[test]
fn outputs_are_reproducible() {
    assert_reproducible(Rig::new());
}

#[test]
#[ignore = "needs micromamba"]
fn tools_outputs_are_reproducible_where_nvcc_has_no_seed() {
    assert_reproducible(Rig::with(toolkit("12.4")));
}

#[test]
fn the_statistics_say_why_each_miss_missed() {
    let rig = Rig::new();
    rig.write("a.cu", format!("#include \"v.h\"\n{}", storing("VALUE + EXTRA")));
    let run = |flags: &str| drop(rig.attempt(&format!("-fatbin {BARE} a.cu {SM_80} {flags}")));
    rig.write("v.h", "#define VALUE 1");
    run("-DEXTRA=1");
    run("-DEXTRA=1");
    rig.write("v.h", "#define VALUE 2");
    run("-DEXTRA=1");
    run("-DEXTRA=5");
    run(&format!("-DEXTRA=5 {SM_90}"));
    run("--version");
    let stats = rig.cache().stats();
    assert_eq!((stats.hits, stats.misses, stats.declined), (1, 4, 1));
    assert!(!stats.saved.is_zero());
    assert_eq!(stats.last_misses[0].tools, [Tool::Cicc, Tool::Ptxas]);
    assert_eq!(
        Vec::from_iter(stats.last_misses.into_iter().map(|miss| miss.reason)),
        [
            MissReason::FirstCompile,
            MissReason::FilesChanged(vec![rig.dir.join("v.h")]),
            MissReason::FlagsChanged {
                added: vec!["-DEXTRA=5".into()],
                removed: vec!["-DEXTRA=1".into()]
            },
            MissReason::NewArchs(vec!["compute_90".into(), "sm_90".into()]),
        ]
    );
}
