//! Templates as generic methods, and constants.

use cuda_platform_tests::{Driver, Machine, Outcome, assert_contains, typed};

use crate::{calling, check};

#[test]
fn each_instance_is_reached_through_its_generic_method_and_a_new_one_compiles_alone() {
    let mut project = typed::case(Machine::bare(), "templates");
    project.own_caches("home");
    let built = project.cargo("build -vv").success();
    assert!(!built.stderr.contains("warning: typed"), "{built}");
    // `more.cu` has a variable. `ops.cu` has one of its three instances in the source.
    assert_contains(&built, ", images [1, 3]");

    project.set("TILES", "64 128");
    // The one instance is compiled once for its image, and once for its signature.
    assert_contains(project.cargo("build -vv").success(), "compiled 2, images [1, 4]");

    let refused = calling(
        "m.rms::<f32, 96>(l, null::<f32>(), null_mut(), 0.0);
                           m.rms::<f64, 64>(l, null::<f64>(), null_mut(), 0.0);
                           m.rms_dyn::<f64>(64, l, null::<f64>(), null_mut(), 0.0);",
    );
    let program = project.keep("typed", "templates");
    let refused = check(&project, &refused).failure();
    for arguments in ["f32, 96", "f64, 64", "f64"] {
        assert_contains(&refused, &format!("the kernel `rms` was not built for <{arguments}>"));
    }
    assert_contains(&refused, "it was built for <Half, 32>, <f32, 128>, <f32, 32>, <f32, 64>");

    project.install(&Driver::new("13.5", &[90]).with("MODULES").with("LAUNCHES"));
    let outcome = Outcome::of(&mut project.command(program)).success();
    let launched = outcome.stderr.lines().filter_map(|line| line.strip_prefix("stand-in: runs "));
    let names = launched.map(cuda_platform_build::internal::typed::demangle::name);
    let rms = ["float, 64", "__half, 32", "float, 32", "float, 32", "float, 64", "float, 128"];
    let fold = "ns::fold<int, (unsigned long)3, ns::Add, (ns::Mode)1, true>".to_owned();
    assert_eq!(Vec::from_iter(names), [&rms.map(|it| format!("rms<{it}>"))[..], &[fold]].concat());
    assert_contains(&outcome, "kernel `rms` was not built for 96\nhint: use one of [32, 64, 128]");
    assert_contains(&outcome, "kernel `rms` was not built for 96: it was built for [32, 64, 128]");
}

#[test]
fn a_mistake_in_a_template_or_its_arguments_is_named() {
    let project = typed::project(Machine::bare());
    let source =
        "template <class T, int N> __global__ void rms(T *x) {\nstatic_assert(N > 0, \"few\"); }";
    project.write("kernels/ops.cu", source);
    project.write("src/main.rs", "fn main() {}");
    let script = r#"fn main() -> cuda_platform_build::Result<()> {
        println!("cargo::rerun-if-env-changed=CALL");
        let (call, mut kernels) = (std::env::var("CALL").unwrap(), cuda_platform_build::kernels());
        let words = Vec::from_iter(call.split(' '));
        if let [name, arguments @ ..] = &words[1..] {
            let lists = Vec::from_iter(arguments.iter().map(|it| Vec::from_iter(it.split_terminator(','))));
            kernels.instantiate(*name, &Vec::from_iter(lists.iter().map(|it| &it[..])));
        }
        kernels.dir("kernels").typed().fatbin().map(drop)
    }"#;
    project.write("build.rs", script);
    let build = |call: &str| Outcome::of(project.cargo_command().arg("build").env("CALL", call));
    assert_contains(
        build("-").success(),
        "`rms` gets no method, because it is a template with no instance",
    );
    for (call, complaint) in [
        ("- rsm float 1", "no `__global__` template named `rsm`\n  hint: the sources have `rms`"),
        ("- rms float ", "cannot build `rms`: one of its lists is empty"),
        ("- rms flaot 1", "instantiate:1: error: identifier \"flaot\" is undefined"),
        ("- rms float 0", "kernels/ops.cu:2: error: static assertion failed"),
    ] {
        assert_contains(build(call).failure(), complaint);
    }
}
