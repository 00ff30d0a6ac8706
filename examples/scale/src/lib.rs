//! Computes `value * factor + offset` for many values: on the CPU, and with the feature `cuda` also
//! on a GPU. The feature `sum` adds them up there.

#[cfg(feature = "cuda")]
pub mod gpu;

/// Scales `values` in place.
///
/// ```
/// let mut values = [1.0, 2.0];
/// scale::on_cpu(&mut values, 10.0, 0.5);
/// assert_eq!(values, [10.5, 20.5]);
/// ```
pub fn on_cpu(values: &mut [f32], factor: f32, offset: f32) {
    values.iter_mut().for_each(|value| *value = value.mul_add(factor, offset));
}
