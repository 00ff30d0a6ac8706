//! The backend that runs anywhere.

use backends::{Square, Values};
use cuda_platform::plugin::{Backend, BackendError};

struct Cpu;

impl Backend for Cpu {
    type Interface = Square;
    const NAME: &str = "cpu";
    const NEEDS_CUDA: bool = false;

    fn create() -> Result<Self, BackendError> {
        Ok(Self)
    }

    fn call(&mut self, values: &mut Values<'_>) -> Result<(), BackendError> {
        values.as_mut_slice().iter_mut().for_each(|value| *value *= *value);
        Ok(())
    }
}

cuda_platform::export_backend!(Cpu);
