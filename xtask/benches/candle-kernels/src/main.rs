//! Has cargo build candle's kernels, and uses none of them.

fn main() {}
