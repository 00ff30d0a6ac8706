//! With no argument, never touches CUDA. With one, prints the seconds that it takes to get a
//! run-time kernel: loaded if there is a GPU, else only compiled.

use std::time::Instant;

use cuda_platform::Capability;
use cuda_platform::nvrtc::Program;
use cuda_platform::sys::runtime;

const SOURCE: &str = r#"
template <typename T> __global__ void saxpy(unsigned n, T a, const T *x, T *y) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"#;

fn main() -> cuda_platform::Result<()> {
    if std::env::args_os().len() == 1 {
        return Ok(());
    }
    // SAFETY: freeing a null pointer only makes the runtime create its context.
    let has_gpu = cuda_platform::functional()
        && unsafe { runtime::cudaFree(std::ptr::null_mut()) } == runtime::cudaSuccess;
    let start = Instant::now();
    let mut program = Program::new("saxpy.cu", SOURCE);
    program.function("saxpy<float>");
    if has_gpu {
        let _function = program.load()?.function("saxpy<float>")?;
        println!("{} loaded", start.elapsed().as_secs_f64());
    } else {
        program.compile(Capability::new(9, 0))?;
        println!("{} compiled", start.elapsed().as_secs_f64());
    }
    Ok(())
}
