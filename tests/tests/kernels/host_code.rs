//! Host code is compiled and linked as the user has set C++ up.

use cuda_platform_tests::installs::conda_packages;
use cuda_platform_tests::{HOST, Machine, Project, assert_contains};

use crate::script::{KERNEL, Script};

const LIBRARY: &str = "file :: a.cu | static_lib :: a";

fn archive(script: &Script) -> String {
    script.text("cuda-platform-archives/liba.a")
}

#[test]
fn cxxflags_reach_host_code_as_text_and_leave_images_alone() {
    let mut script = Script::new();
    script.write(
        "a.cu",
        "#include <string>\n\
         #if defined(TEXT) && __cplusplus < 202002L\n#error the standard was lost\n#endif\n\
         #ifndef TEXT\n#define TEXT \"unset\"\n#endif\n\
         std::string text() { return TEXT; }\n",
    );
    script.write("k.cu", format!("#ifdef TEXT\n#error only for host code\n#endif\n{KERNEL}"));
    let text = r#"a,b;$(c)`d`'e\\f_is_longer_than_a_register"#;
    script.set("CXXFLAGS", "-D_GLIBCXX_USE_CXX11_ABI=0 -Wall -Werror -pedantic -flto -std=gnu++20");
    script.set(&format!("CXXFLAGS_{}", HOST.replace('-', "_")), format!("-O0 -DTEXT=\"{text}\""));
    let output = script.run(&format!("{LIBRARY} | file :: k.cu | ptx")).success();
    assert_contains(output, "cargo:rerun-if-env-changed=CXXFLAGS\n");
    assert!(archive(&script).contains(&text.replace(r"\\", r"\")));
    assert!(archive(&script).contains("_Z4textv"), "the new ABI would tag the name");
}

#[test]
fn host_code_is_optimised_unless_a_flag_gives_the_level() {
    let mut script = Script::new();
    let text = "#ifdef __OPTIMIZE__\n\"is optimised\"\n#else\n\"is as written\"\n#endif\n";
    script.write("a.cu", format!("const char *text() {{ return\n{text}; }}"));
    script.run(LIBRARY).success();
    assert!(archive(&script).contains("is optimised"));
    script.set("CXXFLAGS", "-O0");
    script.run(LIBRARY).success();
    assert!(archive(&script).contains("is as written"));
}

#[test]
fn a_ccbin_in_nvccs_flags_draws_no_warning_and_an_empty_cxxstdlib_links_none() {
    let mut script = Script::new();
    script.write("a.cu", KERNEL);
    script.set("NVCC_PREPEND_FLAGS", " -ccbin=g++");
    let output = script.run(LIBRARY).success().to_string();
    assert!(output.contains("rustc-link-lib=stdc++\n") && !output.contains("warning"), "{output}");
    script.set("CXXSTDLIB", "");
    let output = script.run(LIBRARY).success().stdout;
    assert!(!output.contains("stdc++") && !output.contains("rustc-link-lib=\n"), "{output}");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs micromamba"]
fn tools_a_gcc_that_is_newer_than_the_linkers_brings_its_own_library() {
    let gcc = conda_packages("gcc-15", "gxx_impl_linux-64=15 sysroot_linux-64=2.28");
    let mut project = Project::fixture_on(Machine::bare(), "kernels");
    project.set("CUDA_PLATFORM_ARCHS", "80");
    project.set("CUDA_PLATFORM_HOST_COMPILER", gcc.join("bin/x86_64-conda-linux-gnu-g++"));
    project.write("plan.txt", LIBRARY);
    // From gcc 14 on, this calls `__cxa_call_terminate`.
    project.write(
        "a.cu",
        "#include <string>\n\
         struct Guard { ~Guard(); }; __attribute__((noinline)) Guard::~Guard() { asm(\"\"); }\n\
         extern \"C\" int number(const char *text) noexcept { Guard guard; return std::stoi(text); }",
    );
    project.write(
        "src/main.rs",
        "unsafe extern \"C\" { safe fn number(text: *const u8) -> i32; }\n\
         fn main() { print!(\"{}\", number(b\"42\\0\".as_ptr())) }",
    );
    assert_eq!(project.cargo("run").success().stdout, "42");
}
