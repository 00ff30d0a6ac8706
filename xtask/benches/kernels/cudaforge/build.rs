#[path = "../shared.rs"]
mod shared;

fn main() {
    shared::measure(|sources| {
        cudaforge::KernelBuilder::new()
            .source_files(sources)
            .args(shared::FLAGS)
            .build_ptx()
            .unwrap();
        String::new()
    });
}
