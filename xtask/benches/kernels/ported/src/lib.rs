//! Only the build script is of interest.
