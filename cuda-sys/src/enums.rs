//! C enums as newtypes, since a newer library may return a value that the headers do not name.

use std::fmt;

/// Declares an enum with its values, which are both free and associated constants.
macro_rules! c_enum {
    ($name:ident($integer:ty), $labels:literal, $($label:ident = $value:literal)*) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $integer);

        $(pub const $label: $name = $name($value);)*

        impl $name {
            $(pub const $label: Self = Self($value);)*
        }

        impl ::core::fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                $crate::enums::debug(f, stringify!($name), self.0 as u64, $labels, &[$($value),*])
            }
        }
    };
}

/// Writes `CUDA_ERROR_NO_DEVICE(100)`, with the type's name for a value that has no label.
///
/// The labels are one string with spaces between them, which compiles faster than an array.
pub fn debug(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    value: u64,
    labels: &str,
    values: &[u64],
) -> fmt::Result {
    let label = labels.split(' ').zip(values).find(|(_, known)| **known == value);
    write!(f, "{}({value})", label.map_or(name, |(label, _)| label))
}
