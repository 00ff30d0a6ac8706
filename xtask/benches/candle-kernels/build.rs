//! Has cargo compile cudaforge, which candle-kernels needs, before the timed build.

fn main() {}
