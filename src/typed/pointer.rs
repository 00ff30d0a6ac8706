//! What a typed kernel takes for a pointer parameter.

use std::ptr::NonNull;

/// Something that points to values of type `T` in memory that a kernel can read.
///
/// Raw pointers are device pointers, so a `CUdeviceptr` is passed as `address as *const f32`.
/// Implement this for your own buffer type, and references to it can be passed too:
///
/// ```
/// use cuda_platform::{DevicePtr, DevicePtrMut};
///
/// struct Buffer<T>(*mut T);
///
/// impl<T> DevicePtr<T> for Buffer<T> {
///     fn device_ptr(&self) -> *const T {
///         self.0
///     }
/// }
///
/// impl<T> DevicePtrMut<T> for Buffer<T> {
///     fn device_ptr_mut(&mut self) -> *mut T {
///         self.0
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "the kernel takes a device pointer to `{T}` here, and `{Self}` is not one",
    note = "pass a `*const {T}`, or a reference to a type that implements `DevicePtr<{T}>`"
)]
pub trait DevicePtr<T> {
    /// The address on the device.
    fn device_ptr(&self) -> *const T;
}

/// Something that points to values of type `T` in memory that a kernel can also write.
///
/// A parameter that is not a pointer to `const` needs one. See [`DevicePtr`].
#[diagnostic::on_unimplemented(
    message = "the kernel takes a mutable device pointer to `{T}` here, and `{Self}` is not one",
    note = "pass a `*mut {T}`, or `&mut` of a type that implements `DevicePtrMut<{T}>`",
    note = "if the kernel only reads through this parameter, make it a pointer to `const`"
)]
pub trait DevicePtrMut<T> {
    /// The address on the device.
    fn device_ptr_mut(&mut self) -> *mut T;
}

impl<T> DevicePtr<T> for *const T {
    fn device_ptr(&self) -> *const T {
        *self
    }
}

impl<T> DevicePtr<T> for *mut T {
    fn device_ptr(&self) -> *const T {
        *self
    }
}

impl<T> DevicePtrMut<T> for *mut T {
    fn device_ptr_mut(&mut self) -> *mut T {
        *self
    }
}

impl<T> DevicePtr<T> for NonNull<T> {
    fn device_ptr(&self) -> *const T {
        self.as_ptr()
    }
}

impl<T> DevicePtrMut<T> for NonNull<T> {
    fn device_ptr_mut(&mut self) -> *mut T {
        self.as_ptr()
    }
}

impl<T, P: DevicePtr<T> + ?Sized> DevicePtr<T> for &P {
    fn device_ptr(&self) -> *const T {
        P::device_ptr(self)
    }
}

impl<T, P: DevicePtr<T> + ?Sized> DevicePtr<T> for &mut P {
    fn device_ptr(&self) -> *const T {
        P::device_ptr(self)
    }
}

impl<T, P: DevicePtrMut<T> + ?Sized> DevicePtrMut<T> for &mut P {
    fn device_ptr_mut(&mut self) -> *mut T {
        P::device_ptr_mut(self)
    }
}
