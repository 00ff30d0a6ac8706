//! Rust's layouts of random structs, judged by nvcc and by launchers that are called with them.

use cuda_platform_build::Tool;
use cuda_platform_tests::random_kernels::RandomKernels;
use cuda_platform_tests::{Machine, Outcome, typed};

fn agrees_with_nvcc(version: &str, seeds: std::ops::Range<u64>) {
    let mut project = typed::project(Machine::bare());
    project.set("CUDA_PLATFORM_VERSION", version).set("CUDA_PLATFORM_ARCHS", "80, 90");
    let toolkit = project.resolve(&["kernels"]).unwrap().toolkit.unwrap();
    for seed in seeds {
        let random = RandomKernels::new(seed, 60);
        random.write_to(&project);
        let outcome = project.cargo("run").success();
        assert!(!outcome.stderr.contains("warning: typed"), "seed {seed}: {outcome}");
        assert_eq!(outcome.stderr.matches(" returned\n").count(), random.kernels);
        assert_eq!(outcome.stdout.lines().count(), random.facts);

        let judge = |assertions: &str| {
            project.write("judged.cu", format!("{}{assertions}", random.cuda));
            let mut nvcc = project.command(toolkit.tool(Tool::Nvcc).unwrap());
            Outcome::of(nvcc.current_dir(project.dir()).args([
                "-w",
                "-ptx",
                "-arch=sm_90",
                "judged.cu",
            ]))
        };
        judge(&outcome.stdout).success();
        judge(&outcome.stdout.replacen("== ", "== 1 + ", 1)).failure();
    }
}

#[test]
fn random_structs_and_parameters_agree_with_nvcc_13_0() {
    agrees_with_nvcc("13.0", 0..1);
}

#[test]
#[ignore = "needs micromamba"]
fn tools_random_structs_and_parameters_agree_with_nvcc_12_9() {
    agrees_with_nvcc("12.9", 1..2);
}

#[test]
#[ignore = "needs micromamba and some minutes"]
fn full_many_random_structs_agree_with_each_nvcc() {
    for version in ["12.4", "12.9", "13.0", "13.5"] {
        agrees_with_nvcc(version, 2..6);
    }
}
