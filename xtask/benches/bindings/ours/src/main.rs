fn main() {
    // SAFETY: `cuInit` takes no pointer.
    println!("{:?}", unsafe { cuda_platform::sys::driver::cuInit(0) });
}
