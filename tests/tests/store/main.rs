//! The store and the channels, when things go well and when they do not.
//!
//! NVIDIA's server is never contacted: the `nvidia` channel gets a mirror on loopback or in a
//! folder.

mod channels;
mod clients;
mod faults;
mod mirror;
mod server;
