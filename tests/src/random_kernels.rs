//! Random structs and kernels, with a Rust program that uses their typed module.
//!
//! The program prints Rust's layouts as `static_assert`s, for nvcc to judge. It gives every number in
//! every argument a value of its own, and has a launcher send it back. With the argument `echo` a
//! kernel on the GPU does so too.

use std::fmt::Write;

use fastrand::Rng;

use crate::Project;

/// C++ and Rust spellings.
const NUMBERS: [(&str, &str); 18] = [
    ("bool", "bool"),
    ("char", "std::ffi::c_char"),
    ("signed char", "i8"),
    ("uint8_t", "u8"),
    ("short", "i16"),
    ("unsigned short", "u16"),
    ("int", "i32"),
    ("unsigned", "u32"),
    ("long long", "i64"),
    ("uint64_t", "u64"),
    ("size_t", "usize"),
    ("float", "f32"),
    ("double", "f64"),
    ("half", "Half"),
    ("__nv_bfloat16", "Bfloat16"),
    ("Small", "Small"),
    ("Large", "Large"),
    ("Floats", "*const f32"),
];
/// Each with the Rust type and the names of its members.
const VECTORS: [(&str, &str, &str); 5] = [
    ("float4", "f32", "xyzw"),
    ("float3", "f32", "xyz"),
    ("double2", "f64", "xy"),
    ("uchar2", "u8", "xy"),
    ("short4", "i16", "xyzw"),
];
const MOST_LEAVES: usize = 12;

const CUDA_START: &str = "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n\
    #include <stddef.h>\n#include <string.h>\n#include <stdint.h>\n\
    enum class Small : signed char { One = 1 };\nenum Large : uint64_t { Two = 2 };\n\
    typedef const float *Floats;\n\
    template <class T> __host__ __device__ void echo(uint64_t *out, T value) {\n\
        *out = 0;\nmemcpy(out, &value, sizeof value);\n}\n";

const RUST_START: &str = "#![allow(unused)]\n\
    use typed::ours::random::*;\n\
    /// The value with these low bits. It adds them to what the GPU must send back.\n\
    fn bits<T>(expected: &mut Vec<u64>, bits: u64) -> T {\n\
        expected.push(bits & u64::MAX >> (64 - 8 * size_of::<T>()));\n\
        unsafe { std::mem::transmute_copy(&bits) }\n}\n\
    fn main() -> Result<(), Box<dyn std::error::Error>> {\n";

#[derive(Clone)]
struct Type {
    cpp: String,
    rust: String,
    /// The way to each number in it, which is the same in both languages, and its Rust type.
    leaves: Vec<(String, &'static str)>,
    /// The names of a struct's fields, those of its bases included.
    fields: Vec<String>,
    is_packed: bool,
    /// Whether Rust may need a field for padding in it, which keeps a small one from a launcher.
    may_have_gap: bool,
}

/// The source `random.cu`, and the program.
pub struct RandomKernels {
    /// The kernels.
    pub cuda: String,
    /// `main.rs`.
    pub rust: String,
    /// How many assertions the program prints.
    pub facts: usize,
    /// How many kernels there are, and how many launchers.
    pub kernels: usize,
}

impl RandomKernels {
    /// `count` structs, and as many kernels and launchers.
    pub fn new(seed: u64, count: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut this =
            Self { cuda: CUDA_START.into(), rust: RUST_START.into(), facts: 0, kernels: count };
        let mut structs = Vec::new();
        for index in 0..count {
            structs.push(this.add_struct(&mut rng, index, &structs));
        }
        this.rust += "let gpu = (std::env::args().len() > 1).then(|| {\n\
                      let stream = cudarc::driver::CudaContext::new(0).unwrap().default_stream();\n\
                      (Module::load().unwrap(), stream.alloc_zeros::<u64>(1000).unwrap(), stream)\n\
                      });\n";
        for index in 0..count {
            this.add_kernel(&mut rng, index, &structs);
        }
        this.rust += "Ok(())\n}\n";
        this
    }

    /// Makes `project`, a copy of the typed fixture, build the source as an image and as a library.
    pub fn write_to(&self, project: &Project) {
        project.write("kernels/random.cu", &self.cuda);
        project.write("src/main.rs", &self.rust);
        project.write(
            "build.rs",
            "fn main() -> cuda_platform_build::Result<()> {
                 let mut kernels = cuda_platform_build::kernels();
                 kernels.dir(\"kernels\").flag(\"-w\").typed().fatbin()?;
                 kernels.static_lib(\"random\").map(drop)
             }",
        );
    }

    fn add_struct(&mut self, rng: &mut Rng, index: usize, earlier: &[Type]) -> Type {
        let name = format!("S{index}");
        let mut ty = Type {
            cpp: format!("n{index}::{name}"),
            rust: name.clone(),
            leaves: Vec::new(),
            fields: Vec::new(),
            is_packed: false,
            may_have_gap: false,
        };
        // Rust cannot pack what has an alignment of its own, so a packed struct has only numbers.
        let pack = (rng.u8(..6) == 0).then(|| 1 << rng.u8(..3));
        ty.is_packed = pack.is_some();
        let mut head = format!("struct {name}");
        // A base's fields become the struct's own, where Rust cannot keep them packed.
        let is_base = |base: &&Type| base.leaves.len() < MOST_LEAVES / 2 && !base.is_packed;
        match rng.choice(earlier).filter(is_base) {
            _ if pack.is_some() => {}
            Some(base) if rng.u8(..3) == 0 => {
                head += &format!(" : {}", base.cpp);
                (ty.leaves, ty.fields) = (base.leaves.clone(), base.fields.clone());
                ty.may_have_gap = true;
            }
            _ if rng.u8(..4) == 0 => {
                head = format!("struct __align__({}) {name}", 8 << rng.u8(..4))
            }
            _ => {}
        }
        let mut body = String::new();
        for at in 0..rng.usize(1..6) {
            let member = if pack.is_some() { number(rng) } else { any_type(rng, earlier) };
            let (field, length) =
                (format!("f{index}_{at}"), (rng.u8(..4) == 0).then(|| rng.usize(1..4)));
            let places = match length {
                Some(length) => (0..length).map(|at| format!(".{field}[{at}]")).collect(),
                None => vec![format!(".{field}")],
            };
            if at > 0 && ty.leaves.len() + places.len() * member.leaves.len() > MOST_LEAVES {
                continue;
            }
            let align = (pack.is_none() && rng.u8(..8) == 0).then(|| 4 << rng.u8(..4));
            ty.may_have_gap |= align.is_some() || member.may_have_gap;
            let align = align.map_or(String::new(), |align| format!("__align__({align})"));
            let bound = length.map_or(String::new(), |length| format!("[{length}]"));
            let _ = write!(body, "{} {field}{bound} {align}; ", member.cpp);
            for place in places {
                ty.leaves.extend(
                    member.leaves.iter().map(|(path, rust)| (format!("{place}{path}"), *rust)),
                );
            }
            ty.fields.push(field);
        }
        let pack = pack.map_or(String::new(), |pack| pack.to_string());
        let _ = writeln!(
            self.cuda,
            "#pragma pack({pack})\nnamespace n{index} {{ {head} {{ {body}}}; }}\n#pragma pack()"
        );

        let cpp = &ty.cpp;
        let mut facts = vec![
            (format!("sizeof({cpp})"), format!("size_of::<{name}>()")),
            (format!("alignof({cpp})"), format!("align_of::<{name}>()")),
        ];
        facts.extend(ty.fields.iter().map(|field| {
            (format!("offsetof({cpp}, {field})"), format!("std::mem::offset_of!({name}, {field})"))
        }));
        for (cpp, rust) in facts {
            let _ = writeln!(self.rust, "println!(\"static_assert({cpp} == {{}});\", {rust});");
            self.facts += 1;
        }
        ty
    }

    /// Each kernel takes its own struct, by value or else behind a pointer that it does not follow. A
    /// launcher takes the same, and returns the first.
    fn add_kernel(&mut self, rng: &mut Rng, index: usize, structs: &[Type]) {
        let mut types: Vec<Type> = (0..rng.usize(..5)).map(|_| any_type(rng, structs)).collect();
        let (own, mut pointer) = (&structs[index], (String::new(), String::new()));
        if rng.bool() {
            types.insert(rng.usize(..=types.len()), own.clone());
        } else {
            pointer =
                (format!(", const {} *", own.cpp), format!(", std::ptr::null::<{}>()", own.rust));
        }
        let (mut parameters, mut arguments, mut body) =
            (String::new(), String::new(), String::new());
        let (mut host_parameters, mut host_arguments) = (String::new(), String::new());
        self.rust += "let mut expected = Vec::new();\n";
        for (at, ty) in types.iter().enumerate() {
            let constant = if rng.u8(..4) == 0 { "const __grid_constant__ " } else { "" };
            let _ = write!(parameters, ", {constant}{} a{at}", ty.cpp);
            let _ = write!(arguments, ", a{at}");
            let by = if ty.may_have_gap { "&" } else { "" };
            let _ = write!(host_parameters, ", const {} {by}a{at}", ty.cpp);
            let _ = write!(host_arguments, ", {by}a{at}");
            let _ = writeln!(self.rust, "let mut a{at}: {} = Default::default();", ty.rust);
            for (path, rust) in &ty.leaves {
                let bits = if *rust == "bool" { rng.u64(..2) } else { rng.u64(..) };
                let _ = writeln!(self.rust, "a{at}{path} = bits::<{rust}>(&mut expected, {bits});");
                let _ = write!(body, "echo(out++, a{at}{path}); ");
            }
        }
        let linkage = if rng.bool() { "extern \"C\" " } else { "" };
        let _ = writeln!(
            self.cuda,
            "{linkage}__global__ void k{index}(uint64_t *out{parameters}{}) {{ {body}}}",
            pointer.0
        );
        let returned = types.first().filter(|ty| !ty.may_have_gap);
        let (result, value) = returned.map_or(("void", ""), |ty| (&ty.cpp, "a0"));
        let _ = writeln!(
            self.cuda,
            "extern \"C\" {result} launch{index}(uint64_t *out{host_parameters}{}) {{ {body}return {value}; }}",
            pointer.0
        );
        let _ = writeln!(
            self.rust,
            "let mut out = [0; 1000];\n\
             let returned = unsafe {{ launch{index}(out.as_mut_ptr(){host_arguments}{0}) }};\n\
             assert_eq!(out[..expected.len()], expected, \"launch{index}\");\n\
             assert_eq!(format!(\"{{returned:?}}\"), format!(\"{{:?}}\", {1}), \"launch{index}\");\n\
             eprintln!(\"launch{index} returned\");\n\
             if let Some((module, buffer, stream)) = &gpu {{\n\
             let out = cudarc::driver::DevicePtr::device_ptr(buffer, stream).0 as *mut u64;\n\
             unsafe {{ module.k{index}(cuda_platform::Launch::new(1, 1), out{arguments}{0})? }};\n\
             assert_eq!(stream.clone_dtoh(buffer)?[..expected.len()], expected, \"k{index}\");\n\
             println!(\"k{index} echoed {{}} values\", expected.len());\n}}",
            pointer.1,
            if returned.is_some() { "a0" } else { "()" }
        );
    }
}

fn number(rng: &mut Rng) -> Type {
    let (cpp, rust) = NUMBERS[rng.usize(..NUMBERS.len())];
    Type {
        cpp: cpp.into(),
        rust: rust.into(),
        leaves: vec![(String::new(), rust)],
        fields: Vec::new(),
        is_packed: false,
        may_have_gap: false,
    }
}

fn any_type(rng: &mut Rng, structs: &[Type]) -> Type {
    match (rng.u8(..6), rng.choice(structs)) {
        (0, _) => {
            let (name, rust, members) = VECTORS[rng.usize(..VECTORS.len())];
            let leaves = members.chars().map(|member| (format!(".{member}"), rust)).collect();
            Type {
                cpp: name.into(),
                rust: name.into(),
                leaves,
                fields: Vec::new(),
                is_packed: false,
                may_have_gap: false,
            }
        }
        (1 | 2, Some(ty)) if ty.leaves.len() <= MOST_LEAVES => ty.clone(),
        _ => number(rng),
    }
}
