//! Only the build script is measured.
