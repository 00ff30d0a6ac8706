//! Writes the header that bindgen is run on, and stand-ins for the system's headers.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Result, Toolkit};
use cuda_platform_core::{Component, files};
use cuda_platform_select::Context;

/// The system headers that our `libc.h` replaces. cuTENSOR 1 includes `cstdint` even in C.
const SYSTEM_HEADERS: &str = "assert.h cstdint ctype.h errno.h float.h inttypes.h limits.h \
                              malloc.h math.h memory.h stdalign.h stdarg.h stdbool.h stddef.h \
                              stdint.h stdio.h stdlib.h string.h sys/types.h time.h wchar.h \
                              windows.h";

/// Only cuFile includes these, and it relies on the types that they bring with them.
const POSIX_HEADERS: [&str; 2] = ["arpa/inet.h", "sys/socket.h"];

/// Headers that come with the compiler, which PyTorch's wheels and other sets of libraries lack.
const COMPILER_HEADERS: [(&str, &str); 3] = [
    ("crt/host_defines.h", include_str!("host_defines.h")),
    ("crt/host_config.h", ""),
    ("nv/target", ""),
];

/// Writes the files to `dir`, and returns the header that includes those of `modules`.
pub fn write(dir: &Path, toolkit: &Toolkit, modules: &[Component]) -> Result<PathBuf> {
    for name in SYSTEM_HEADERS.split(' ') {
        files::write_if_changed(&dir.join(name), "/* The wrapper declares its contents. */\n")?;
    }
    for name in POSIX_HEADERS {
        files::write_if_changed(&dir.join(name), include_str!("posix.h"))?;
    }
    for (name, stand_in) in COMPILER_HEADERS {
        let path = dir.join(name);
        if toolkit.layout().header(name).is_none() {
            files::write_if_changed(&path, stand_in)?;
        } else if path.exists() {
            fs::remove_file(&path).cannot("remove", &path)?;
        }
    }
    let mut source = include_str!("libc.h").to_owned();
    // Selection has checked each component's first header. A release may drop one of the others.
    let headers = modules.iter().flat_map(|module| module.row().headers);
    let headers = headers.filter(|header| toolkit.layout().header(header).is_some());
    source.extend(headers.map(|header| format!("#include <{header}>\n")));
    if modules.contains(&Component::Cublas)
        && let Some(header) = toolkit.layout().header("cublas_api.h")
    {
        source +=
            &half_functions(&String::from_utf8_lossy(&fs::read(&header).cannot("read", &header)?));
    }
    let wrapper = dir.join("bindings.h");
    files::write_if_changed(&wrapper, source)?;
    Ok(wrapper)
}

/// cuBLAS declares `cublasHgemm` and similar functions only for C++, because their 16-bit floats
/// are classes. They take them by pointer, so the declarations serve C too, with integers for the
/// floats.
fn half_functions(header: &str) -> String {
    let blocks = header.split("\n#").filter_map(|block| {
        let (condition, body) = block.split_once('\n')?;
        let is_for_cpp = condition.trim() == "if defined(__cplusplus)";
        (is_for_cpp && body.contains("CUBLASWINAPI") && !body.contains('{')).then_some(body)
    });
    let blocks: String = blocks.collect();
    format!("#define __half uint16_t\n#define __nv_bfloat16 uint16_t\n{blocks}\n")
}
