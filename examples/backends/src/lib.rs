//! What the program and its plugins agree on.

use std::marker::PhantomData;

use cuda_platform::plugin::Interface;

/// A backend that squares numbers in place.
#[derive(Debug)]
pub struct Square;

// SAFETY: `Values` is a pointer and a length in C's layout, and owns nothing.
unsafe impl Interface for Square {
    const ID: &str = "square/1";
    type Call<'a> = Values<'a>;
}

/// A `&mut [f32]` whose layout does not depend on the compiler.
#[repr(C)]
pub struct Values<'a> {
    start: *mut f32,
    length: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

impl<'a> Values<'a> {
    /// Borrows `values`.
    pub fn new(values: &'a mut [f32]) -> Self {
        Self { start: values.as_mut_ptr(), length: values.len(), borrow: PhantomData }
    }

    /// The numbers.
    pub fn as_mut_slice(&mut self) -> &mut [f32] {
        // SAFETY: these are the parts of the slice that `new` borrowed.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}
