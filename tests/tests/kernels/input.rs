//! Users' text stays text, and what cannot be used is named.

use cuda_platform_tests::assert_contains;

use crate::script::{KERNEL, Script, compiled};

#[test]
fn odd_paths_work() {
    let mut script = Script::new();
    script.dir = script.path("it's a $HOME, \"é\"");
    script.out = script.dir.join("target/debug/out");
    script.write("-k, #1/-a b'c.cu", "#include <h.h>\n");
    script.write("-i, 'é'/h.h", KERNEL);
    let plan = format!(
        "dir :: -k, #1 | source :: -o x :: {KERNEL} | include :: -i, 'é' | fatbin | dir :: -k, #1 \
         | include :: -i, 'é' | static_lib :: lib-x"
    );
    for compiles in [3, 0] {
        let outcome = script.run(&plan).success();
        assert_eq!(compiled(&outcome), compiles);
        assert_contains(&outcome, "rerun-if-changed=-i, 'é'/h.h\n");
    }
    assert_contains(script.text("kernels.rs"), "pub const _A_B_C: Kernel");
    assert!(script.out.join("cuda-platform-archives/liblib-x.a").exists());
}

#[test]
fn a_macro_has_the_value_that_it_was_given() {
    let script = Script::new();
    let text = r#""a, 'b' \"c\" $HOME $(echo) `echo` \\ \n;""#;
    let check = format!(
        "constexpr bool same(const char *a, const char *b) {{ return *a == *b && (!*a || same(a + \
         1, b + 1)); }}
         static_assert(same(TEXT, {text}) && ADD(1, 2) == 3 && LETTER == 97 && FLAG == 1, \"\");"
    );
    let defines = format!(
        "define :: TEXT :: {text} | define :: ADD(a, b) :: a + b | define :: LETTER :: 'a' | \
         define :: FLAG"
    );
    assert_eq!(script.compiles(&format!("source :: a :: {check} | {defines} | fatbin")), 1);
}

#[test]
fn what_cannot_be_used_is_named_with_a_remedy() {
    let mut script = Script::new();
    for file in ["a.cu", "one/a.cu", "$(x).cu", "line\ncargo::rustc-cfg=x.cu"] {
        script.write(file, KERNEL);
    }
    script.write("empty/notes.txt", "");
    let utf16 = format!("\u{feff}{KERNEL}");
    script.write("wide.cu", Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)));
    script.write("user.cu", "#include \"wide.cu\"\n");
    for (plan, message) in [
        ("file :: b.cu | ptx", "b.cu\" is not a file"),
        ("file :: wide.cu | ptx", "hint: save wide.cu as UTF-8"),
        ("file :: user.cu | ptx", "hint: save wide.cu as UTF-8"),
        ("dir :: b | ptx", "b\" is not a folder"),
        ("dir :: empty | ptx", "there are no kernel sources"),
        (
            "file :: a.cu | dir :: one | ptx",
            "\"a.cu\" and \"one/a.cu\" would both be the constant A",
        ),
        ("file :: a.cu | ptx | dir :: one | ptx", "would both be the constant A"),
        ("file :: a.cu | ptx | file :: a.cu | archs :: 90 | ptx", "a.cu is built twice"),
        ("file :: $(x).cu | ptx", "$(x).cu\": it would let a shell interpret"),
        ("file :: line\ncargo::rustc-cfg=x.cu | ptx", "has a line break"),
        ("file :: a.cu | include :: `x` | ptx", "\"`x`\": it would let a shell interpret"),
        ("source :: ../a ::  | ptx", "\"../a\" cannot name an inline source"),
        ("file :: a.cu | define :: A B | ptx", "\"A B\" cannot name a macro"),
        ("file :: a.cu | define :: A :: 1\n2 | ptx", "has a line break"),
        ("file :: a.cu | flag :: -DA=$(x) | ptx", "would let a shell interpret the flag"),
        ("file :: a.cu | flag :: -arch=sm_90 | ptx", "hint: set CUDA_PLATFORM_ARCHS"),
        ("file :: a.cu | flag :: --nonsense | ptx", "Unknown option '--nonsense'"),
        ("file :: a.cu | static_lib :: a:b", "\"a:b\" cannot name a static library"),
        ("file :: a.cu | min_arch :: a.cu :: new | ptx", "`min_arch` cannot use \"new\""),
        ("file :: a.cu | exclude_archs :: native | ptx", "`exclude_archs` cannot use"),
        ("file :: a.cu | archs :: 70 | ptx", "cannot target sm_70 (dropped in 13.0)"),
        ("file :: a.cu | archs :: compute_80 | cubin", "`cubin()` has nothing to build"),
    ] {
        let outcome = script.run(plan).failure();
        assert_contains(&outcome.stderr, message);
        assert!(outcome.stderr.contains("hint: ") || plan.contains("nonsense"), "{outcome}");
        assert!(!outcome.stdout.contains("\ncargo::rustc-cfg=x"), "{outcome}");
    }
    script.dir = script.path("`x`");
    script.write("a.cu", KERNEL);
    assert_contains(
        script.run("file :: a.cu | ptx").failure(),
        "`x`/a.cu\": it would let a shell interpret",
    );
}

#[test]
fn a_folder_gives_sources_of_any_letter_case_less_what_a_pattern_excludes() {
    let script = Script::new();
    ["src/UP.CU", "src/old.cu", "src/a/b/old.cu"].iter().for_each(|it| script.write(it, KERNEL));
    let outcome = script.run("dir :: src | exclude :: src/**/old.cu | ptx").success();
    assert_eq!(outcome.stdout.matches("built ").count(), 1, "{outcome}");
    assert_contains(script.text("UP.ptx"), ".entry k");
}

#[test]
fn a_pattern_may_be_spelt_as_its_folder_was_and_one_for_a_shell_earns_a_warning() {
    let script = Script::new();
    let files = ["../shared/k/a.cu", "../shared/k/old.cu", "src/b.cu", "src/c.cu"];
    files.iter().for_each(|it| script.write(it, KERNEL));
    let plan = format!(
        "dir :: ../shared/k | dir :: src | exclude :: ../shared/k/old.cu | exclude :: {}/src/b.cu \
         | exclude :: tests | exclude :: {{a,c}}.cu | ptx",
        script.dir.display()
    );
    let outcome = script.run(&plan).success();
    assert_eq!(outcome.stdout.matches("built ").count(), 2, "{outcome}");
    assert_eq!(outcome.stdout.matches("is an ordinary character").count(), 1, "{outcome}");
    assert_contains(outcome, "`{` is an ordinary character in the pattern \"{a,c}.cu\"");
}
