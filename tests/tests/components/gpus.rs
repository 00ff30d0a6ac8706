//! What is chosen must run on the GPUs that it is for.

use cuda_platform_build::internal::features_named;
use cuda_platform_select::{Location, Plan, Request};
use cuda_platform_tests::{HOST, Machine, assert_contains};

use crate::{planner, winner};

const ARM: &str = "aarch64-unknown-linux-gnu";

/// The winner, the packages of `library` that it would download, and the warnings.
fn outline(machine: &Machine, target: &str, features: &[&str], library: &str) -> (String, String) {
    let (env, features) = (machine.env(), features_named(features.iter().copied()));
    let request = Request::gather(&env, features, target, HOST).unwrap();
    let plan = Plan::preview(&request).unwrap();
    let chosen = winner(&plan);
    let Location::Managed { set, .. } = &chosen.location else { panic!("{chosen} is local") };
    let packages = [set].into_iter().chain(&chosen.awaited).flat_map(|set| &set.packages);
    let package = packages.into_iter().find(|package| package.name.contains(library)).unwrap();
    let notes = cuda_platform_core::list(plan.notes(&request));
    (format!("{chosen}: {} from {}", package.version, package.channel), notes)
}

#[test]
fn an_old_gpu_gets_the_last_version_with_code_for_it_from_any_channel() {
    let mut machine = planner();
    machine.set("CUDA_PLATFORM_DRIVER", "13.0");
    for (archs, features, expected) in [
        ("70", &["cutensor"][..], "12.9 from pip: 2.2.0 from pip"),
        ("70", &["cutensor", "kernels"], "12.9 from conda: 2.2.0 from pip"),
        ("75", &["cutensor"], "13.0 from pip: 2.9.0 from pip"),
        ("52", &["nccl", "kernels"], "12.9 from conda: 2.27.7 from pip"),
        ("61", &["nccl"], "12.9 from pip: 2.32.7 from pip"),
        ("61", &["cudnn"], "12.9 from pip: 9.10.2.21 from pip"),
    ] {
        machine.set("CUDA_PLATFORM_ARCHS", archs);
        assert_eq!(outline(&machine, HOST, features, features[0]).0, expected, "sm_{archs}");
    }
}

#[test]
fn portable_kernels_get_a_library_that_reaches_as_far_or_a_warning() {
    let mut machine = planner();
    machine.set("CUDA_PLATFORM_DRIVER", "12.4").set("CUDA_PLATFORM_ARCHS", "portable");
    let (chosen, notes) = outline(&machine, HOST, &["cudnn"], "cudnn");
    assert_eq!((&*chosen, &*notes), ("12.4 from pip: 9.10.2.21 from pip", ""));

    machine.set("CUDA_PLATFORM_CUDNN_VERSION", "9.14");
    let (_, notes) = outline(&machine, HOST, &["cudnn"], "cudnn");
    assert_contains(notes, "kernels are built from sm_60 on, but cudnn 9.14.0 needs sm_75");

    // No cuTENSOR has code for Maxwell, and that is no reason to go back to version 1.
    machine.set("CUDA_PLATFORM_ARCHS", "all");
    let (chosen, notes) = outline(&machine, HOST, &["cutensor"], "cutensor");
    assert_contains(chosen, ": 2.");
    assert_contains(notes, "kernels are built from sm_50 on, but cutensor 2.");
}

#[test]
fn orin_never_gets_an_arm_server_toolkit_that_leaves_it_out() {
    let mut machine = planner();
    let mirror = machine.path("mirror");
    std::fs::create_dir(&mirror).unwrap();
    machine.set("CUDA_PLATFORM_MIRROR", mirror);
    for (channels, archs, expected) in [
        ("pip,nvidia", "87", "12.0 from nvidia"),
        ("pip", "87", "13.2 from pip"),
        ("pip,nvidia", "87,110", "13.2 from pip"),
        ("pip,nvidia", "87,90", "13.2 from pip"),
        ("pip,nvidia", "110", "13.0 from pip"),
    ] {
        machine.set("CUDA_PLATFORM_CHANNELS", channels).set("CUDA_PLATFORM_ARCHS", archs);
        assert_eq!(winner(&machine.plan_for(ARM, &[])).to_string(), expected, "{archs}");
    }

    machine.set("CUDA_PLATFORM_VERSION", "13.0").set("CUDA_PLATFORM_ARCHS", "87");
    let error = machine.resolve_for(ARM, &[]).unwrap_err();
    assert_contains(error, "its libraries do not run on a Jetson with sm_87");
    machine.set("CUDA_PLATFORM_ARCHS", "80,87,90");
    assert_contains(outline(&machine, ARM, &[], "runtime").1, "does not run on that Jetson");
}
