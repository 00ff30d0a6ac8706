//! The components that join a toolkit, and the GPUs that they must run on.

mod cutlass;
mod gpus;
mod supplements;
use cuda_platform_select::{Candidate, Plan};
use cuda_platform_tests::{Machine, write};

/// A machine with an empty store on which both channels seem to work, for plans alone.
fn planner() -> Machine {
    let mut machine = Machine::bare();
    machine.own_home();
    machine.pretend_to_have("micromamba");
    machine
}

#[track_caller]
fn winner(plan: &Plan) -> &Candidate {
    plan.winner().unwrap_or_else(|| panic!("no winner: {:#?}", plan.candidates.first())).0
}

/// Gives `machine` a local toolkit of CUDA 13.0 that has only the runtime.
fn with_a_small_toolkit(mut machine: Machine) -> Machine {
    let root = machine.system().join("usr/local/cuda");
    write(&root.join("include/cuda.h"), "#define CUDA_VERSION 13000\n");
    write(&root.join("lib64/libcudart.so.13"), "");
    machine
}
