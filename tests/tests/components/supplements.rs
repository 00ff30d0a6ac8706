//! A small component is added to the toolkit that would win without it.

use cuda_platform_build::{Component, Origin};
use cuda_platform_tests::{HOST, Machine, assert_contains, notes};

use crate::{planner, winner, with_a_small_toolkit};

const SMALL: [&str; 5] = ["nvml", "profiler", "nvjpeg", "npp", "cutlass"];

#[test]
fn asking_for_one_moves_neither_the_release_nor_the_channel() {
    let mut machine = planner();
    for driver in ["12.0", "12.4", "12.9", "13.0", "13.5"] {
        machine.set("CUDA_PLATFORM_DRIVER", driver);
        let without = winner(&machine.plan_for(HOST, &["kernels"])).to_string();
        let with = machine.plan_for(HOST, &[&SMALL[..], &["kernels"]].concat());
        assert_eq!(winner(&with).to_string(), without);
    }

    // conda-forge has no NVML for 13.0, and the wheels of 13.0 have no disassemblers.
    machine.set("CUDA_PLATFORM_DRIVER", "13.0");
    for (channels, feature, expected) in
        [("conda,pip", "nvml", ["conda", "pip"]), ("pip,conda", "tools", ["pip", "conda"])]
    {
        let plan =
            machine.set("CUDA_PLATFORM_CHANNELS", channels).plan_for(HOST, &["kernels", feature]);
        let chosen = winner(&plan);
        assert_eq!(chosen.to_string(), format!("13.0 from {}", expected[0]));
        assert_eq!(chosen.awaited[0].channel.to_string(), expected[1]);
    }
}

#[test]
fn a_local_toolkit_is_kept_and_given_what_it_lacks() {
    let mut machine = with_a_small_toolkit(Machine::bare());
    let features = ["nvml", "profiler", "nvjpeg"];
    let toolkit = machine.resolve(&features).unwrap().toolkit.unwrap();
    assert_eq!(toolkit.origin(), Origin::Local);
    for header in ["nvml.h", "cuda_profiler_api.h"] {
        assert_contains(toolkit.layout().header(header).unwrap().display(), "store-v1");
    }
    assert!(toolkit.library(Component::Nvjpeg).unwrap().ends_with("libnvjpeg.so.13"));

    machine.set("CUDA_PLATFORM_OFFLINE", "1");
    assert_eq!(machine.resolve(&features).unwrap().toolkit.unwrap(), toolkit);
}

#[test]
fn one_that_a_channel_fails_to_deliver_comes_from_the_next_with_a_warning() {
    let mut machine = with_a_small_toolkit(planner());
    let selection =
        machine.set("CUDA_PLATFORM_CHANNELS", "conda,pip").resolve(&["profiler"]).unwrap();
    assert_contains(notes(&selection), "profiler comes from pip, because micromamba");
    assert_eq!(selection.origin(), Origin::Local);
}

#[test]
fn one_that_cannot_be_added_is_named_with_a_remedy() {
    let mut machine = with_a_small_toolkit(planner());
    machine.set("CUDA_PLATFORM_SOURCE", "local");
    let error = machine.resolve(&["nvml"]).unwrap_err();
    assert_contains(&error, "has no nvml, and `source` forbids a download");
    assert_contains(&error, "CUDA_PLATFORM_SOURCE=auto");

    machine.unset("CUDA_PLATFORM_SOURCE").set("CUDA_PLATFORM_OFFLINE", "1");
    let error = machine.resolve(&["cutlass"]).unwrap_err();
    assert_contains(&error, "`cargo cuda-platform fetch` while online, or set CUTLASS_DIR");

    machine.set("CUDA_PLATFORM_SOURCE", "if-installed");
    assert_eq!(machine.resolve(&["cutlass"]).unwrap().toolkit, None);
}
