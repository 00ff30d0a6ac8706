//! What each kind of C++ declaration becomes.

use cuda_platform_tests::{Machine, assert_contains, typed};

use crate::{calling, check};

#[test]
fn every_kind_of_kernel_and_type_has_its_rust_form() {
    check_every_kind(Machine::bare());
}

fn check_every_kind(machine: Machine) {
    let mut project = typed::case(machine, "kinds");
    // From Blackwell on, another LLVM writes the debug information.
    project.set("CUDA_PLATFORM_ARCHS", "80, 100");
    let outcome = project.cargo("run").success();
    assert!(!outcome.stderr.contains("warning: typed"), "{outcome}");

    // Generated code is compiled in its user's edition.
    let manifest = std::fs::read_to_string(project.dir().join("Cargo.toml")).unwrap();
    project.write("Cargo.toml", manifest.replace("\"2024\"", "\"2018\""));
    project.cargo("build --lib").success();
}

#[test]
fn what_rust_cannot_express_is_named_and_stops_nothing_else() {
    check_what_rust_cannot_express(Machine::bare());
}

fn check_what_rust_cannot_express(machine: Machine) {
    let mut project = typed::project(machine);
    project.set("CUDA_PLATFORM_ARCHS", "80, 90");
    project.write(
        "kernels/ops.cu",
        "struct Owner { int *p; __host__ __device__ ~Owner() {} };
         struct Holder { Owner owners[2]; };
         struct Flags { unsigned a : 3, b : 5; };
         struct Shape { __device__ virtual float area() { return 0; } };
         struct __attribute__((packed)) Tight { char c; float4 v; };
         struct Huge { long double d; };
         __global__ void owns(Owner owner) {}
         __global__ void holds(Holder holder) {}
         __global__ void lends(Owner *owner, Shape *shape, Huge *huge) {}
         __global__ void bytes(Flags flags, Tight *tight) {}
         __global__ void huge(Huge huge) {}
         namespace { __global__ void hidden() {} }
         void keep() { hidden<<<1, 1>>>(); }

         #define OPEN(name) namespace name {
         OPEN(far) struct Lost { int x; }; extern \"C\" __global__ void lost(Lost lost) {} }
         /* namespace misleading { */

         #if __CUDA_ARCH__ >= 900
         typedef float real;
         struct alignas(8) Cell { int a, b; };
         __global__ void hopper(int x) {}
         #else
         typedef int real;
         struct Cell { int a, b; };
         #endif
         extern \"C\" __global__ void same_size(real x) {}
         __global__ void mangled(real x) {}
         __global__ void aligned(Cell *cell) {}
         __device__ real varying;

         #ifdef __CUDACC_DEBUG__
         typedef char count;
         #else
         typedef long long count;
         #endif
         struct Fine { count n; };
         extern \"C\" __global__ void fine(Fine fine) {}",
    );
    let outcome = check(
        &project,
        &calling(
            "m.fine(l, Fine { n: 1_i64 });
             m.hopper(l, 1);
             m.lends(l, null_mut::<Owner>(), null_mut::<Shape>(), null_mut::<Huge>());
             m.bytes(l, Flags { bytes: [0; 4] }, null_mut::<Tight>());
             const { assert!(size_of::<Owner>() == 8 && size_of::<Tight>() == 17) };",
        ),
    )
    .success();
    let differ = "its types differ between architectures (compute_80, compute_90)";
    let left_out = [
        ("owns", "`Owner` has a destructor"),
        ("holds", "`Holder` has a destructor"),
        ("huge", "`Huge` is or contains a type that Rust has no equal of"),
        ("(anonymous namespace)::hidden", "it is private to its file"),
        ("lost", "`Lost` cannot be named"),
        ("same_size", differ),
        ("mangled", differ),
        ("aligned", differ),
        ("varying", differ),
    ];
    for (name, reason) in left_out {
        assert_contains(&outcome, &format!("ops.cu: `{name}` gets no method, because {reason}"));
    }
    for (name, reason) in
        [("Flags", "has bit fields"), ("Shape", "has virtual"), ("Tight", "is packed")]
    {
        assert_contains(&outcome, &format!("`{name}` is opaque in Rust, because it {reason}"));
    }
    let names = ["owns", "holds", "huge", "lost", "same_size", "mangled", "mangled_int", "aligned"];
    let refused =
        check(&project, &calling(&names.map(|name| format!("m.{name}();")).concat())).failure();
    for name in names {
        assert_contains(&refused, &format!("no method named `{name}`"));
    }
}

#[test]
fn a_type_can_be_mapped_to_one_of_the_same_layout() {
    let project = typed::project(Machine::bare());
    project.write(
        "kernels/ops.cu",
        "#include <cuda_fp16.h>\n__global__ void fill(half *to, half value) {}",
    );
    let script = std::fs::read_to_string(project.dir().join("build.rs")).unwrap();
    let map = |to: &str| {
        project.write(
            "build.rs",
            script.replace("typed()", &format!("typed().map_type(\"__half\", {to:?})")),
        );
        check(&project, &calling("m.fill(l, null_mut::<i16>(), 1_i16);"))
    };
    map("i16").success();
    assert_contains(
        map("f32").failure(),
        "Rust's type for `__half` differs: for nvcc its size is 2",
    );
}

#[test]
#[ignore = "slow: downloads one more toolkit, whose debug information differs"]
fn full_the_newest_release_gives_the_same_forms() {
    for check in [check_every_kind, check_what_rust_cannot_express] {
        let mut machine = Machine::bare();
        machine.set("CUDA_PLATFORM_VERSION", "13.5");
        check(machine);
    }
}

#[test]
fn signatures_are_those_of_the_real_build_and_no_method_passes_to_another_kernel() {
    let mut project = typed::project(Machine::bare());
    project.set("CUDA_PLATFORM_ARCHS", "80, 90");
    project.write(
        "kernels/ops.cu",
        "#include <thrust/complex.h>
         __global__ void complex(thrust::complex<float> *z) {}
         template <class T> __global__ void any(T *z) {}
         template __global__ void any(thrust::complex<float> *);
         constexpr int ARCHS[] = {__CUDA_ARCH_LIST__};
         struct Each { int of[sizeof ARCHS / sizeof *ARCHS]; };
         __global__ void sized(Each each) {}

         struct Big { float v[64]; };
         __global__ void unused(int n, Big big, size_t *y) { *y = n; }
         extern \"C\" __global__ void second(Big ignored, Big used, float *y) { *y = used.v[1]; }

         template <class T> __global__ void scale(T *x) {}
         template __global__ void scale(float *);
         __global__ void scale_float(float *x) {}
         namespace ns { __global__ void fill(float *x) {} }
         __global__ void ns_fill(float *x, int n) {}",
    );
    let calls = "m.complex(l, null_mut::<complex_float>());
                 m.any::<complex_float>(l, null_mut());
                 m.any_thrust_complex_float(l, null_mut());
                 m.sized(l, Each { of: [80, 90] });
                 m.unused(l, 1, Big::default(), null_mut::<usize>());
                 m.second(l, Big::default(), Big::default(), null_mut::<f32>());
                 m.scale::<f32>(l, null_mut());
                 m.ns_fill(l, null_mut(), 1);";
    let outcome = check(&project, &calling(calls)).success();
    for (name, usual) in
        [("scale<float>", "scale_float"), ("scale_float", "scale_float"), ("ns::fill", "ns_fill")]
    {
        assert_contains(&outcome, &format!("ops.cu: `{name}` is `{usual}_"));
    }
    let refused = check(&project, &calling("m.scale_float(l, null_mut());")).failure();
    assert_contains(refused, "no method named `scale_float`");
}

#[test]
fn a_method_whose_symbol_is_not_in_the_image_is_left_out_even_if_that_is_compressed() {
    let project = typed::project(Machine::bare());
    // Only the file that reads the signatures includes the source.
    project.write(
        "kernels/ops.cu",
        "__global__ void real() {}\n#if __INCLUDE_LEVEL__\n__global__ void ghost() {}\n#endif",
    );
    let script = std::fs::read_to_string(project.dir().join("build.rs")).unwrap();
    let compressed = "flags([\"-Xfatbin=-compress-all\", \"--compress-mode=size\"]).typed()";
    for calls in ["typed()", compressed] {
        project.write("build.rs", script.replace("typed()", calls));
        let outcome = check(&project, &calling("m.real(l);")).success();
        assert_contains(
            &outcome,
            "`ghost` gets no method, because the compiled code does not have",
        );
        assert_eq!(outcome.stderr.matches("warning: typed").count(), 1, "{outcome}");
    }
}
