fn main() {
    // SAFETY: `cuInit` takes no pointer.
    println!("{:?}", unsafe { cuda_bindings::cuInit(0) });
}
