//! Every output with every toolkit that can be had, and real kernels.

use cuda_platform_tests::{Machine, assert_contains, candle};

use crate::outputs::{images, many_kernels};
use crate::script::{Script, toolkit};

/// Also checks that the number of job slots leaves no trace in the output.
fn builds_everything(version: &str) {
    let mut script = Script::new();
    script.set("CUDA_PLATFORM_ROOT", toolkit(version)).set("CUDA_PLATFORM_ARCHS", "8.0,90a");
    script.write("a.cu", format!("#include <cuda_fp16.h>\n{}", many_kernels()));
    script.set("CUDA_PLATFORM_CACHE_LIMIT", "0").set("CUDA_PLATFORM_LOG", "1");
    let [one, many] = ["1", "7"].map(|jobs| {
        script.set("NUM_JOBS", jobs);
        (script.run("file :: a.cu | fatbin").success().stderr, script.output("a.fatbin"))
    });
    assert!(one.1 == many.1, "CUDA {version}");
    assert_eq!(images(&one.1), [(2, 80), (2, 90), (1, 90)]);
    // The log has the option as ptxas takes it, or as cicc does.
    let splits = |log: &str| {
        let log = log.replace("-split-compile\", \"", "-split-compile=");
        (3..=7).any(|threads| log.contains(&format!("\"-split-compile={threads}\"")))
    };
    assert_eq!(splits(&many.0), version >= "12.9", "{}", many.0);
    assert!(!splits(&one.0), "{}", one.0);

    script.write("b.cu", crate::script::KERNEL);
    assert_eq!(
        script.compiles(
            "file :: b.cu | no_split | ptx | file :: b.cu | relocatable | static_lib :: b"
        ),
        2
    );
    assert_contains(script.text("b.ptx"), &format!("release {version}"));
}

#[test]
fn cuda_13_0_builds_everything() {
    builds_everything("13.0");
}

#[test]
#[ignore = "needs micromamba, for the nvcc of CUDA 12"]
fn tools_cuda_12_9_builds_everything() {
    builds_everything("12.9");
}

#[test]
#[ignore = "slow: downloads three more toolkits"]
fn full_other_toolkits_build_everything() {
    ["12.0", "12.4", "13.5"].into_iter().for_each(builds_everything);
}

#[test]
#[ignore = "slow: compiles all of candle-kernels"]
fn full_candle_builds() {
    let outcome = candle(Machine::bare().set("CUDA_PLATFORM_ARCHS", "90"), &[]).success();
    let has_both = |line: &&str| {
        line.contains(r#"for ["sm_90", "compute_90"], "#)
            && line.ends_with(r#"for ["compute_90"]]"#)
    };
    assert_eq!(outcome.stdout.lines().filter(has_both).count(), 11, "{outcome}");
}
