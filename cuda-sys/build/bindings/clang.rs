//! Runs bindgen, and turns each way in which it fails into an error.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use cuda_platform_build::internal::{Directive, path_text};
use cuda_platform_build::{Cuda, Error, ErrorKind, Result, Toolkit};
use cuda_platform_core::Component;

use super::observer::{Observations, Observer};
use super::wrapper;

/// bindgen's output for the headers of `modules`, and what its callbacks recorded.
pub fn run(
    cuda: &Cuda,
    toolkit: &Toolkit,
    modules: &[Component],
) -> Result<(String, Observations)> {
    let dir = cuda.out_dir()?.join("include");
    let wrapper = wrapper::write(&dir, toolkit, modules)?;

    let observer = Observer::default();
    let mut builder = builder().header(path_text(&wrapper)?);
    builder = builder.parse_callbacks(Box::new(observer.clone()));
    for dir in [&dir].into_iter().chain(toolkit.include_dirs()) {
        builder = builder.clang_arg(format!("-I{}", path_text(dir)?));
    }

    let libclang = cuda.libclang()?;
    // SAFETY: this is the only way to name the library to bindgen. The script's other threads have
    // ended or wait on a child's pipe, so none of them reads the environment.
    unsafe { std::env::set_var("LIBCLANG_PATH", &libclang) };
    let output = generate(builder).map_err(|failure| {
        let root = toolkit.root().display();
        let message = format!("cannot generate bindings for CUDA {} at {root}", toolkit.version());
        Error::new(ErrorKind::Compile, message)
            .details(failure.text().lines().take(20))
            .details([format!("libclang: {}", libclang.display())])
            .hint(hint(cuda, &failure))
    })?;

    let seen = observer.finish();
    for name in &seen.variables {
        cuda.env().get(name);
    }
    // Files in the store never change. Files that this run wrote are newer than its start, so
    // watching them would make cargo run the script again.
    let is_ours = |header: &Path| {
        header.starts_with(&dir)
            || cuda.selection().home.as_ref().is_some_and(|home| header.starts_with(home))
    };
    let watched = seen.headers.iter().filter(|header| !is_ours(header));
    cuda.emit(watched.cloned().map(Directive::RerunIfChanged).collect())?;
    Ok((output, seen))
}

fn builder() -> bindgen::Builder {
    bindgen::builder()
        .clang_args(["-xc", "-std=gnu11", "-nostdinc", "-w"])
        // The bodies of inline functions call the C library, which `libc.h` does not declare.
        .clang_arg("-Wno-implicit-function-declaration")
        .clang_args(["-DNVTX_NO_IMPL", "-DNVJITLINK_NO_INLINE"])
        .detect_include_paths(false)
        .use_core()
        .default_enum_style(bindgen::EnumVariation::Consts)
        .translate_enum_integer_types(true)
        .prepend_enum_name(false)
        .derive_default(true)
        .generate_cstr(true)
        // NVIDIA's comments are most of the headers' size, and would be run as doctests.
        .generate_comments(false)
        .layout_tests(false)
        .disable_header_comment()
        .formatter(bindgen::Formatter::None)
}

/// How bindgen failed, with its message.
enum Failure {
    /// It panicked, as it does when libclang will not load or lacks a function.
    Panic(String),
    /// It could not use the headers.
    Headers(String),
}

impl Failure {
    fn text(&self) -> &str {
        let (Self::Panic(text) | Self::Headers(text)) = self;
        text
    }
}

fn generate(builder: bindgen::Builder) -> Result<String, Failure> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| builder.generate()));
    panic::set_hook(hook);
    match outcome {
        Ok(Ok(bindings)) => Ok(bindings.to_string()),
        Ok(Err(bindgen::BindgenError::ClangDiagnostic(diagnostics))) => {
            Err(Failure::Headers(diagnostics))
        }
        Ok(Err(error)) => Err(Failure::Headers(error.to_string())),
        Err(payload) => Err(Failure::Panic(panic_message(&*payload).to_owned())),
    }
}

fn panic_message(payload: &dyn Any) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("bindgen stopped")
}

fn hint(cuda: &Cuda, failure: &Failure) -> &'static str {
    if matches!(failure, Failure::Panic(_)) {
        "set LIBCLANG_PATH to a libclang of version 11 or later that runs on this machine"
    } else if cuda.env().names().any(|name| name.starts_with("BINDGEN_EXTRA_CLANG_ARGS")) {
        "unset BINDGEN_EXTRA_CLANG_ARGS, whose flags also apply to CUDA's headers"
    } else {
        "repair the toolkit's headers, or set CUDA_PLATFORM_SOURCE=managed to download a whole set"
    }
}
