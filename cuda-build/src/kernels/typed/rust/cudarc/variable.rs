// Joined to `module.rs`, which has the imports.

/// A `__device__`, `__constant__` or `__managed__` variable. A copy waits for its stream.
#[derive(Debug)]
pub struct Variable<'a, T> {
    name: &'static str,
    address: u64,
    module: PhantomData<&'a ::core::cell::Cell<T>>,
}

impl<T> Variable<'_, T> {
    /// Copies the variable from the GPU.
    pub fn read(&self, stream: &CudaStream) -> Result<T> {
        let mut value = MaybeUninit::uninit();
        // SAFETY: the pointer is to room for a `T`, which a copy that succeeds has filled.
        unsafe { self.copy_to(stream, value.as_mut_ptr()).map(|()| value.assume_init()) }
    }

    /// As [`read`](Self::read), for a value that is too large for the stack.
    pub fn read_into(&self, stream: &CudaStream, value: &mut T) -> Result<()> {
        // SAFETY: a reference points to room for a `T`.
        unsafe { self.copy_to(stream, value) }
    }

    /// Copies `value` to the GPU.
    pub fn write(&self, stream: &CudaStream, value: &T) -> Result<()> {
        let host = (value as *const T).cast();
        // SAFETY: both sides have the size of a `T`, and `copy` waits for the end.
        self.copy(stream, "written", |stream| unsafe {
            sys::cuMemcpyHtoDAsync_v2(self.address, host, size_of::<T>(), stream)
        })
    }

    /// The address on the device, which is valid while the module is.
    pub fn as_ptr(&self) -> *mut T {
        self.address as *mut T
    }

    unsafe fn copy_to(&self, stream: &CudaStream, host: *mut T) -> Result<()> {
        // SAFETY: the caller gives room for a `T`, and `copy` waits for the end.
        self.copy(stream, "read", |stream| unsafe {
            sys::cuMemcpyDtoHAsync_v2(host.cast(), self.address, size_of::<T>(), stream)
        })
    }

    fn copy(
        &self,
        stream: &CudaStream,
        participle: &str,
        start: impl FnOnce(sys::CUstream) -> sys::CUresult,
    ) -> Result<()> {
        let copied = stream.context().bind_to_thread().and_then(|()| {
            start(stream.cu_stream()).result()?;
            // `CudaStream::synchronize` would not wait if another thread had recorded an error.
            // SAFETY: the stream is live.
            unsafe { driver::result::stream::synchronize(stream.cu_stream()) }
        });
        copied.map_err(|cause| {
            let what = format!("variable `{}` could not be {}", self.name, participle);
            Error::new(what, Some(cause), None)
        })
    }
}
