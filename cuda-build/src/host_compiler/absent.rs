//! Takes the place of `find.rs` without the `kernels` feature, so that `cc` is not compiled.

use std::convert::Infallible;

use cuda_platform_core::Release;

use super::HostCompiler;
use crate::Toolkit;
use crate::inputs::request::Request;

/// Has no value: such a build never asks for nvcc.
pub struct Compilers<'a>(&'a Infallible);

impl<'a> Compilers<'a> {
    pub fn if_needed(_: &'a Request<'a>) -> Option<Self> {
        None
    }

    pub fn expect(&self, _: Release) -> Result<HostCompiler, String> {
        match *self.0 {}
    }

    pub fn prove(&self, _: &Toolkit) -> Result<HostCompiler, String> {
        match *self.0 {}
    }

    pub fn first(&self) -> &Result<HostCompiler, String> {
        match *self.0 {}
    }

    pub fn difference(&self, _: &HostCompiler) -> Option<String> {
        match *self.0 {}
    }
}
