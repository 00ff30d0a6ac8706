//! Saved images: `kernels --save` and `--check`, and the builds that use them or must not.

use std::fs;

use cuda_platform_build::internal::prebuilt::Manifest;
use cuda_platform_tests::{
    Distribution, Driver, Machine, Outcome, Project, assert_contains, typed,
};

use crate::{inside, read};

/// The example with its images saved for `archs`, or for the default.
fn saved(version: &str, archs: Option<&str>) -> (Project, Outcome) {
    let mut project = typed::example(Machine::bare());
    project.set("CUDA_PLATFORM_VERSION", version).unset("CUDA_PLATFORM_ARCHS");
    archs.inspect(|archs| _ = project.set("CUDA_PLATFORM_ARCHS", archs));
    let outcome = inside(&project, "kernels --features cuda --save").success();
    project.unset("CUDA_PLATFORM_VERSION").unset("CUDA_PLATFORM_ARCHS");
    (project, outcome)
}

/// Gives `project` a driver and a GPU, and no way to get a toolkit.
fn without_toolkit(project: &mut Project, driver: &str, gpu: u32) {
    project.own_home();
    project.set("CUDA_PLATFORM_OFFLINE", "1").set("CUDA_PLATFORM_HOST_COMPILER", "/no/c++");
    project.install(&Driver::new(driver, &[gpu]).with("MODULES").with("LAUNCHES"));
}

#[test]
fn the_packaged_example_needs_no_toolkit_until_something_differs() {
    let (mut project, outcome) = saved("13.0", Some("sm_80, 90"));
    assert_contains(
        outcome,
        "sm_80, sm_90, compute_90, by CUDA 13.0.3, for drivers from CUDA 13.0 on",
    );
    typed::become_user_of_example(&project);
    without_toolkit(&mut project, "13.0", 86);
    let (package, home) = (project.dir().join("scale-1.0.0"), project.path("home"));
    let is_used = |project: &Project| {
        let outcome = project.cargo("build").success();
        assert!(!outcome.stderr.contains("warning") && !home.exists(), "{outcome}");
    };
    is_used(&project);
    assert!(project.cargo("build").success().scripts_run().is_empty());

    // The build then turns to compiling, for which it has no toolkit.
    let is_refused = |project: &Project, why: &str| {
        let said = format!("the images in prebuilt are not used, because {why}");
        assert_contains(project.cargo("build").failure(), &said);
    };
    type Change = dyn Fn(Vec<u8>) -> Vec<u8>;
    let changes: [(&str, &Change, &str); 5] = [
        ("kernels/ops.cu", &|old| [old, b"//".into()].concat(), "kernels/ops.cu has changed"),
        ("kernels/params.cuh", &|_| Vec::new(), "kernels/params.cuh has changed"),
        (
            "prebuilt/ops.instance-2.fatbin",
            &|old| old[1..].into(),
            "ops.instance-2.fatbin is damaged",
        ),
        ("prebuilt/images.json", &|old| replace(old, "\"f64\"", "\"f32\""), "cannot read"),
        ("build.rs", &|old| replace(old, "\"4\"", "\"8\""), "they were saved without `instantiate"),
    ];
    for (file, change, why) in changes {
        let (path, old) = (package.join(file), fs::read(package.join(file)).unwrap());
        fs::write(&path, change(old.clone())).unwrap();
        is_refused(&project, why);
        fs::write(&path, old).unwrap();
    }
    for (variable, value, why) in [
        ("NVCC_APPEND_FLAGS", "-DX", "they were saved without `-DX in NVCC_APPEND_FLAGS`"),
        (
            "CUDA_PLATFORM_DRIVER",
            "12.9",
            "they need a driver for CUDA 13.0, and the build is for 12.9",
        ),
        (
            "CUDA_PLATFORM_ARCHS",
            "75",
            "the build is for sm_75, and kernels/ops.cu has sm_80, sm_90",
        ),
        ("CUDA_PLATFORM_ARCHS", "portable", "the build is for sm_75"),
    ] {
        project.set(variable, value);
        is_refused(&project, why);
        project.unset(variable);
    }
    project.set("CUDA_PLATFORM_PREBUILT", "false");
    assert_contains(project.cargo("build").failure(), "no CUDA toolkit fits");
    project.unset("CUDA_PLATFORM_PREBUILT");

    // As git checks it out on Windows, and as an editor there saves it.
    for file in ["kernels/ops.cu", "kernels/params.cuh", "prebuilt/images.json"] {
        let text = read(package.join(file)).replace('\n', "\r\n");
        fs::write(package.join(file), format!("\u{feff}{text}")).unwrap();
    }
    let _ = fs::remove_dir_all(&home);
    is_used(&project);
    fs::write(package.join("cuda_runtime.h"), "").unwrap();
    is_refused(&project, "cuda_runtime.h has appeared");
}

fn replace(bytes: Vec<u8>, from: &str, to: &str) -> Vec<u8> {
    String::from_utf8(bytes).unwrap().replace(from, to).into_bytes()
}

#[test]
fn a_check_compiles_again_and_a_save_leaves_only_what_is_needed() {
    let (project, _) = saved("13.0", Some("sm_90"));
    let (dir, check) =
        (project.dir().join("prebuilt"), || inside(&project, "kernels --features cuda --check"));
    check().success();

    // Two images change places, and the manifest is made to agree.
    let (mut sets, text) = (Manifest::read(&dir).unwrap().sets, read(dir.join("images.json")));
    let [_, first, second, ..] = &mut sets[0].sources[0].images[..] else { panic!("{text}") };
    std::mem::swap(&mut first.file, &mut second.file);
    std::mem::swap(&mut first.digest, &mut second.digest);
    fs::write(dir.join("images.json"), Manifest::text_of(sets)).unwrap();
    assert_contains(check().failure(), "are not what its source gives");
    fs::write(dir.join("images.json"), text).unwrap();

    fs::write(dir.join("ops.fatbin"), "").unwrap();
    assert_contains(check().failure(), "are out of date: ops.fatbin is damaged");
    project.write("kernels/ops.cu", read(project.dir().join("kernels/ops.cu")) + "// A remark.\n");
    assert_contains(check().failure(), "are out of date: kernels/ops.cu has changed");

    project.write("prebuilt/notes.txt", "");
    project
        .write("build.rs", read(project.dir().join("build.rs")).replace("\"1\", \"4\"", "\"4\""));
    let mut project = project;
    project.set("CUDA_PLATFORM_VERSION", "13.0").set("CUDA_PLATFORM_ARCHS", "sm_90");
    inside(&project, "kernels --features cuda --save").success();
    let left = cuda_platform_core::files::walk(&dir).unwrap();
    let expected = "images.json notes.txt ops.fatbin ops.instance-0.fatbin ops.instance-1.fatbin";
    assert_eq!(Vec::from_iter(left.iter().map(|it| it.to_str().unwrap())).join(" "), expected);
    // The listing compiles, though the images would serve.
    assert_contains(
        inside(&project, "kernels --features cuda").success(),
        "scale<double, (unsigned int)4>(",
    );
}

#[test]
#[ignore = "needs micromamba"]
fn tools_images_are_portable_and_for_the_oldest_driver_that_the_settings_allow() {
    let mut project = typed::example(Machine::bare());
    project.set("CUDA_PLATFORM_VERSION", ">=12.9").unset("CUDA_PLATFORM_ARCHS");
    project.write("kernels/ops.cu", "__global__ void k() {}");
    let script = "cuda_platform_build::kernels().dir(\"kernels\").prebuilt(\"prebuilt\").fatbin()";
    project.write(
        "build.rs",
        format!("fn main() -> cuda_platform_build::Result<()> {{ {script}.map(drop) }}"),
    );
    project.write("src/lib.rs", "const _: () = assert!(cfg!(cuda));");
    let saved = inside(&project, "kernels --features cuda --save").success();
    assert_contains(saved, "sm_60, sm_70, sm_80, sm_90, sm_100, sm_120, compute_120, by CUDA 12.9");

    project.write("kernels/new.cu", "static_assert(__CUDACC_VER_MAJOR__ > 12);");
    fs::rename(project.dir().join("prebuilt"), project.path("older")).unwrap();
    let saved = inside(&project, "kernels --features cuda --save").success();
    assert_contains(&saved, "the images are not for CUDA 12");
    assert_contains(&saved, "for drivers from CUDA 13.0 on");

    fs::remove_file(project.dir().join("kernels/new.cu")).unwrap();
    fs::remove_dir_all(project.dir().join("prebuilt")).unwrap();
    fs::rename(project.path("older"), project.dir().join("prebuilt")).unwrap();
    project.unset("CUDA_PLATFORM_VERSION");
    without_toolkit(&mut project, "12.0", 70);
    project.cargo("build --features cuda").success();
    without_toolkit(&mut project, "12.4", 130);
    assert_contains(project.cargo("build --features cuda").failure(), "sm_130 would get PTX");
}

#[test]
#[ignore = "needs apt, micromamba, user namespaces and some minutes"]
fn full_the_packaged_example_is_built_and_run_in_a_root_with_only_rust_and_a_linker() {
    let (mut project, _) = saved("12", None);
    typed::become_user_of_example(&project);
    project.cargo("fetch").success();
    let home = project.own_home();
    project.install(&Driver::new("12.2", &[86]).with("MODULES").with("LAUNCHES"));
    let root = Distribution::with_only_a_linker();
    let in_root = |script: &str| {
        let mut shell = project.command("sh");
        shell.current_dir(project.dir()).args(["-c", script]);
        Outcome::of(&mut root.enter(&project, &shell))
    };
    let tools = "for it in c++ g++ pip python3 nvcc; do command -v $it; done
                 echo 'int x;' | cc -xc++ -c - -o /dev/null || echo no compiler";
    assert_eq!(in_root(tools).success().stdout, "no compiler\n");
    let ran = in_root("cargo run --offline").success();
    assert_eq!(ran.stderr.matches("stand-in: runs _Z5scale").count(), 4, "{ran}");
    assert!(!home.exists());
}
