// Joined to `module.rs`, which has the imports.

// Each attribute that `submit` asks for is a variant of cudarc's enums from `cuda-11080` on, which
// makes the transmutes sound. With an older feature there is no `cuLaunchKernelEx` to compile.
impl Driver for CudaContext {
    #[inline]
    unsafe fn launch(
        &self,
        function: *mut c_void,
        config: &Config,
        arguments: *mut *mut c_void,
    ) -> Result<(), i32> {
        let Config { grid: [gx, gy, gz], block: [bx, by, bz], shared_memory: shared, .. } = *config;
        let (f, stream, extra) = (function.cast(), config.stream.cast(), null_mut());
        // SAFETY: the caller vouches for the handles and arguments; `Config` is `CUlaunchConfig`.
        let status = unsafe {
            if config.attribute_count == 0 {
                sys::cuLaunchKernel(f, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra)
            } else {
                sys::cuLaunchKernelEx((config as *const Config).cast(), f, arguments, extra)
            }
        };
        status.result().map_err(|error| error.0 as i32)
    }

    unsafe fn function_attribute(&self, function: *mut c_void, attribute: u32) -> Option<u32> {
        let mut value = 0;
        // SAFETY: the caller vouches for the function.
        let status =
            unsafe { sys::cuFuncGetAttribute(&mut value, transmute(attribute), function.cast()) };
        status.result().ok().map(|()| value as u32)
    }

    unsafe fn set_function_attribute(&self, function: *mut c_void, attribute: u32, value: u32) {
        // SAFETY: the caller vouches for the function. A failure shows in the launch that follows.
        let _ =
            unsafe { sys::cuFuncSetAttribute(function.cast(), transmute(attribute), value as i32) };
    }

    unsafe fn occupancy(&self, function: *mut c_void, threads: u32, shared: usize) -> Option<u32> {
        let mut blocks = 0;
        // SAFETY: the caller vouches for the function.
        let status = unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function.cast(),
                threads as i32,
                shared,
            )
        };
        status.result().ok().map(|()| blocks as u32)
    }

    unsafe fn largest_cluster(&self, function: *mut c_void, config: &Config) -> Option<u32> {
        let (mut blocks, config) = (0, (config as *const Config).cast());
        // SAFETY: the caller vouches for the function, and `Config` is `CUlaunchConfig`.
        let status =
            unsafe { sys::cuOccupancyMaxPotentialClusterSize(&mut blocks, function.cast(), config) };
        status.result().ok().map(|()| blocks as u32)
    }

    fn device_attribute(&self, attribute: u32) -> Option<u32> {
        // SAFETY: see the note on this block.
        self.attribute(unsafe { transmute(attribute) }).ok().map(|value| value as u32)
    }
}
