//! Kinds of declaration that NVIDIA's headers may come to use.

use cuda_platform_tests::{Outcome, Project, assert_contains, shared_library, write};

use crate::{bare_command, build, linked_toolkit};

const HEADER: &str = r#"
    int cuRenamed(void) __asm__("cuRenamed_v7");
    int cuSum(int count, ...);
    int cudaRenamed(void) __asm__("cudaRenamed_v7");
    int cudaSum(int count, ...);
"#;

const DRIVER: &str = "#include <stdarg.h>
    int cuDriverGetVersion(int *version) { *version = 13020; return 0; }
    int cuRenamed(void) { return 1; }
    int cuRenamed_v7(void) { return 7; }
    int cuSum(int count, ...) {
        va_list rest;
        va_start(rest, count);
        double sum = 0;
        while (count--) sum += va_arg(rest, double);
        return sum;
    }";

const PROGRAM: &str = r#"
    use cuda_platform_sys::driver::{cuRenamed, cuSum};
    fn main() {
        unsafe { print!("{} {} {}", cuRenamed(), cuSum(0), cuSum(2, 40.5, 1.5)) }
    }
"#;

#[test]
fn a_renamed_symbol_and_a_variadic_function_are_called_as_in_c() {
    let mut project = Project::fixture("names");
    let root = linked_toolkit(project.path("cuda"), &[], |file| !file.ends_with("library_types.h"));
    write(&root.join("include/library_types.h"), HEADER);
    project.set("CUDA_PLATFORM_ROOT", root).set("CUDA_PLATFORM_CUDART", "static");
    project.write("src/main.rs", PROGRAM);
    let bindings = build(&project, "build");
    assert_contains(&bindings, r#"#[link_name = "cudaRenamed_v7"] pub fn cudaRenamed()"#);
    assert_contains(&bindings, "pub fn cudaSum(count: :: core :: ffi :: c_int, ...)");

    shared_library(&project.path("driver/libcuda.so.1"), DRIVER, &[]);
    let mut program = bare_command(&project, "names");
    let outcome = Outcome::of(program.env("LD_LIBRARY_PATH", project.path("driver"))).success();
    assert_eq!(outcome.stdout, "7 0 42");
}
