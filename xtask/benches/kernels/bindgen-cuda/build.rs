#[path = "../shared.rs"]
mod shared;

use bindgen_cuda::Builder;

fn main() {
    shared::measure(|sources| {
        shared::FLAGS
            .into_iter()
            .fold(Builder::default().kernel_paths(sources), Builder::arg)
            .build_ptx()
            .unwrap();
        String::new()
    });
}
