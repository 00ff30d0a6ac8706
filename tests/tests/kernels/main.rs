//! `cuda.kernels()` with real nvcc: through cargo where cargo matters, else by running the script.

mod cache;
mod cargo;
mod faults;
mod host_code;
mod input;
mod outputs;
mod plain_nvcc;
mod ports;
mod relocatable;
mod reruns;
mod script;
mod stale;
mod toolkits;
