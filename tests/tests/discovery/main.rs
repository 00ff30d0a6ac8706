//! Finding local toolkits: real installs where they can be had, and made-up trees for the rest.

mod drivers;
mod host_compilers;
mod layouts;
mod managed_compiler;
mod real;
mod search;
mod tree;
