//! `cargo cuda-platform`, and the nvcc front. The library has all the code.

fn main() -> std::process::ExitCode {
    cargo_cuda_platform::main()
}
