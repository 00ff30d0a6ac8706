//! `kernels` and `compile-commands`.

mod prebuilt;

use std::os::unix::fs::symlink;

use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, typed};
use serde_json::json;

use crate::{inside, json, read};

const OPS: &str = "struct Params { float by; };
__global__ void scale(Params p, float *y) { __shared__ float s[64]; s[threadIdx.x] = p.by; __syncthreads(); *y = s[1]; }
extern \"C\" __global__ void __launch_bounds__(1024, 2) crowded(volatile float *x) {
    float held[64];
    _Pragma(\"unroll\") for (int i = 0; i < 64; i++) held[i] = x[i];
    _Pragma(\"unroll\") for (int i = 0; i < 64; i++) x[i] = held[63 - i];
}
#if __CUDA_ARCH__ >= 900
__global__ void hopper(int) {}
#endif\n";

fn project(calls: &str) -> Project {
    let mut project = typed::project(Machine::bare());
    project.set("CUDA_PLATFORM_ARCHS", "80, 90");
    project.write("kernels/ops.cu", OPS);
    project.write("build.rs", read(project.dir().join("build.rs")).replace(".typed()", calls));
    project
}

#[test]
fn each_kernel_is_listed_even_if_untyped_and_its_callers_are_broken() {
    let project = project("");
    project.write("src/main.rs", "fn main() { broken }");
    let listed = json(&inside(&project, "kernels --json").success());
    let source = &listed["sources"][0];
    assert_eq!(
        (&listed["format"], &source["archs"]),
        (&json!(1), &json!(["sm_80", "compute_80", "sm_90", "compute_90"]))
    );
    assert!(source["compile_seconds"].as_f64().unwrap() > 0.0);
    let [crowded, hopper, scale] = &source["kernels"].as_array().unwrap()[..] else {
        panic!("{listed}")
    };
    assert_eq!(scale["parameters"][1], json!({"name": "y", "type": "*mut f32"}));
    assert_eq!(
        (&scale["method"], &scale["archs"][1]["shared_memory"]),
        (&json!("scale"), &json!(256))
    );
    assert_eq!(crowded["archs"][0]["registers"], 32);
    assert!(crowded["archs"][0]["spill_stores"].as_u64().unwrap() > 0);
    assert_eq!(hopper["archs"].as_array().unwrap().len(), 1);

    let text = inside(&project, "kernels").success().stdout;
    assert_contains(&text, "kernels/ops.cu: sm_80, compute_80, sm_90, compute_90; compiled in ");
    assert_contains(&text, "  scale(p: Params, y: *mut f32)\n    sm_80  ");
    assert_contains(&text, "256 B shared");
    assert_contains(inside(&project, "kernels --save").failure(), "no build script names");
    project.write("kernels/ops.cu", "not CUDA");
    assert_contains(inside(&project, "kernels").failure(), "could not compile kernels/ops.cu");
}

#[test]
fn saved_signatures_serve_other_architectures_and_builds_without_cuda() {
    let mut project = project(".signatures(\"signatures.json\")");
    project.write("src/main.rs", "fn main() { let _ = typed::ours::ops::Module::hopper; }");
    assert_contains(
        inside(&project, "kernels --check").failure(),
        "cannot read the signature file",
    );
    inside(&project, "kernels --save").success();
    let saved = read(project.dir().join("signatures.json"));

    project.set("CUDA_PLATFORM_ARCHS", "80");
    let built = project.cargo("check").success();
    assert!(!built.stderr.contains("warning"), "{built}");
    inside(&project, "kernels --check").success();
    inside(&project, "kernels --save").success();
    assert_eq!(read(project.dir().join("signatures.json")), saved);

    project.write("kernels/ops.cu", OPS.replace("float by", "int by"));
    assert_contains(inside(&project, "kernels --check").failure(), "is out of date, in scale");
    project.set("CUDA_PLATFORM_SOURCE", "none");
    project.cargo("check").success();
}

#[test]
fn a_link_in_place_of_a_file_that_we_write_stays_a_link() {
    let project = project(".signatures(\"signatures.json\")");
    project.write("build/compile_commands.json", r#"[{"file": "/a.c"}]"#);
    project.write("build/signatures.json", "<<<<<<< HEAD\n");
    let links = ["compile_commands.json", "signatures.json"].map(|name| {
        symlink(format!("build/{name}"), project.dir().join(name)).unwrap();
        project.dir().join(name)
    });
    inside(&project, "compile-commands").success();
    let saved = inside(&project, "kernels --save").success();
    assert_contains(saved, "the new file has only the kernels of this build's architectures");
    assert!(links.iter().all(|link| link.is_symlink()));
    ["/a.c", "ops.cu"].iter().for_each(|file| assert_contains(read(&links[0]), file));
    assert_contains(read(&links[1]), "crowded");

    let link = project.path("stdout");
    symlink("/proc/self/fd/1", &link).unwrap();
    let printed = inside(&project, &format!("compile-commands --output {}", link.display()));
    assert_eq!(json(&printed.success())[0]["file"], json!(project.dir().join("kernels/ops.cu")));
}

#[test]
#[ignore = "needs clangd"]
fn tools_clangd_reads_the_kernels_without_errors() {
    let project = project(
        ".include(\"my headers\").define(\"TILE\", \"4\").define_for(\">=90\", \"NEW\", None)",
    );
    project.write(
        "my headers/tile.cuh",
        "#include <cuda_bf16.h>\nstruct Tile { __nv_bfloat16 v[TILE]; };",
    );
    let source = "#include <cooperative_groups.h>\n#include <cstdio>\n#include \"tile.cuh\"
        #if __CUDA_ARCH__ == 900 && !defined(NEW)\n#error\n#endif
        __global__ void k(const __grid_constant__ Tile t, float *y) {
            cooperative_groups::this_thread_block().sync();
            atomicAdd(y + threadIdx.x, __shfl_xor_sync(~0u, expf(__bfloat162float(t.v[0])), 1));
        }
        void go() { k<<<1, 1>>>(Tile{}, nullptr); }\n";
    project.write("kernels/ops.cu", source);
    project
        .write("compile_commands.json", r#"[{"directory": "/", "file": "/a.c", "command": "cc"}]"#);
    inside(&project, "compile-commands").success();
    assert_contains(read(project.dir().join("compile_commands.json")), "\"/a.c\"");
    let check = || {
        let mut clangd = project.command("clangd");
        Outcome::of(
            clangd.current_dir(project.dir()).args(["--check=kernels/ops.cu", "--check-lines=1"]),
        )
    };
    assert_contains(check().success(), "0 errors");
    project.write("kernels/ops.cu", format!("{source}int x = planted;"));
    assert_contains(check().failure(), "undeclared identifier 'planted'");
}

#[test]
fn a_folder_with_quotes_and_dollars_stays_text_in_the_compilation_database() {
    let project = project("");
    let moved = project.path("it's a \"b\" $HOME");
    std::fs::rename(project.dir(), &moved).unwrap();
    cuda_platform_core::files::symlink(&moved, &project.dir()).unwrap();
    inside(&project, "compile-commands").success();
    let entries: serde_json::Value =
        serde_json::from_str(&read(moved.join("compile_commands.json"))).unwrap();
    let source = json!(moved.join("kernels/ops.cu"));
    assert_eq!((&entries[0]["directory"], &entries[0]["file"]), (&json!(moved), &source));
    assert_eq!(entries[0]["arguments"].as_array().unwrap().last(), Some(&source));
}
