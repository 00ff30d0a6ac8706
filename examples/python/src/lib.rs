//! A Python extension that calls cuBLAS. It finds NVIDIA's wheel in its own environment.

use std::ffi::c_int;
use std::fmt::Debug;
use std::ptr::null_mut;

use cuda_platform::sys::cublas::{self, *};
use cuda_platform::sys::runtime::*;
use pyo3::exceptions::{PyImportError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// The version of the cuBLAS that was loaded. This needs no GPU.
#[pyfunction]
fn cublas_version() -> PyResult<(c_int, c_int)> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: each call stores one integer.
    unsafe {
        check(cublasGetProperty(MAJOR_VERSION, &mut major), CUBLAS_STATUS_SUCCESS)?;
        check(cublasGetProperty(MINOR_VERSION, &mut minor), CUBLAS_STATUS_SUCCESS)?;
    }
    Ok((major, minor))
}

/// The dot product of two lists, computed on the GPU.
#[pyfunction]
fn dot(x: Vec<f32>, y: Vec<f32>) -> PyResult<f32> {
    if x.len() != y.len() {
        return Err(PyValueError::new_err("the lists differ in length"));
    }
    cuda_platform::check().map_err(|why| PyRuntimeError::new_err(why.to_string()))?;
    let count = c_int::try_from(x.len())?;
    let (x, y) = (Buffer::of(&x)?, Buffer::of(&y)?);
    let (mut handle, mut result) = (null_mut(), 0.0);
    // SAFETY: both buffers hold `count` floats, and the handle is destroyed after its one use.
    unsafe {
        check(cublasCreate(&mut handle), CUBLAS_STATUS_SUCCESS)?;
        let status = cublasSdot(handle, count, x.0, 1, y.0, 1, &mut result);
        cublasDestroy(handle);
        check(status, CUBLAS_STATUS_SUCCESS)?;
    }
    Ok(result)
}

/// Floats on the GPU.
struct Buffer(*mut f32);

impl Buffer {
    fn of(values: &[f32]) -> PyResult<Self> {
        let (mut buffer, bytes) = (Self(null_mut()), size_of_val(values));
        // SAFETY: the allocation has the size of `values`.
        unsafe {
            check(cudaMalloc((&raw mut buffer.0).cast(), bytes), cudaSuccess)?;
            let (to, from) = (buffer.0.cast(), values.as_ptr().cast());
            check(cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice), cudaSuccess)?;
        }
        Ok(buffer)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the pointer is null or from `cudaMalloc`.
        unsafe { cudaFree(self.0.cast()) };
    }
}

fn check<Status: PartialEq + Debug>(status: Status, success: Status) -> PyResult<()> {
    if status == success { Ok(()) } else { Err(PyRuntimeError::new_err(format!("{status:?}"))) }
}

#[pymodule]
fn gpu_dot(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // The error names the wheel to install.
    cublas::load().map_err(|why| PyImportError::new_err(why.to_string()))?;
    module.add_function(wrap_pyfunction!(cublas_version, module)?)?;
    module.add_function(wrap_pyfunction!(dot, module)?)
}
