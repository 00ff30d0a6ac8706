//! The compile engine, with the real nvcc and tiny kernels.

#![cfg(target_os = "linux")]

mod arguments;
mod differential;
mod equality;
mod faithful;
mod faults;
mod launcher;
mod rig;
mod schedule;
mod sharing;
mod staleness;
mod travel;
mod upkeep;
