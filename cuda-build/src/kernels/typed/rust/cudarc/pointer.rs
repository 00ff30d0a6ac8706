// Joined to `module.rs`, which has the imports.

/// An address, and the guard that records its use when it is dropped after the launch.
type Lent<'a> = (u64, Option<SyncOnDrop<'a>>);

/// What a pointer to `const T` takes: a reference to a slice or view, or a raw device pointer.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a device pointer to `{T}` here, and `{Self}` is not one",
    note = "pass a `&CudaSlice<{T}>`, a `&CudaView<{T}>` or a `*const {T}`"
)]
pub trait DevicePtr<T> {
    /// Makes `stream` wait for earlier writes, and gives the address.
    fn lend<'a>(&'a self, stream: &'a CudaStream) -> Lent<'a>;
}

/// What a pointer to `T` takes: `&mut` of a slice or view, or a raw mutable device pointer.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a mutable device pointer to `{T}` here, and `{Self}` is not one",
    note = "pass a `&mut CudaSlice<{T}>`, a `&mut CudaViewMut<{T}>` or a `*mut {T}`",
    note = "if the kernel only reads through this parameter, make it a pointer to `const`"
)]
pub trait DevicePtrMut<T> {
    /// Makes `stream` wait for earlier reads and writes, and gives the address.
    fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> Lent<'a>;
}

impl<T, P: driver::DevicePtr<T>> DevicePtr<T> for &P {
    fn lend<'a>(&'a self, stream: &'a CudaStream) -> Lent<'a> {
        let (address, guard) = P::device_ptr(self, stream);
        (address, Some(guard))
    }
}

impl<T, P: driver::DevicePtr<T>> DevicePtr<T> for &mut P {
    fn lend<'a>(&'a self, stream: &'a CudaStream) -> Lent<'a> {
        let (address, guard) = P::device_ptr(self, stream);
        (address, Some(guard))
    }
}

impl<T, P: driver::DevicePtrMut<T>> DevicePtrMut<T> for &mut P {
    fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> Lent<'a> {
        let (address, guard) = P::device_ptr_mut(self, stream);
        (address, Some(guard))
    }
}

impl<T> DevicePtr<T> for *const T {
    fn lend<'a>(&'a self, _: &'a CudaStream) -> Lent<'a> {
        (*self as u64, None)
    }
}

impl<T> DevicePtr<T> for *mut T {
    fn lend<'a>(&'a self, _: &'a CudaStream) -> Lent<'a> {
        (*self as u64, None)
    }
}

impl<T> DevicePtrMut<T> for *mut T {
    fn lend_mut<'a>(&'a mut self, _: &'a CudaStream) -> Lent<'a> {
        (*self as u64, None)
    }
}
