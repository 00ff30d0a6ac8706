//! The calls into NVRTC.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use cuda_platform_core::dylib::Dylib;
use cuda_platform_core::{call, list};

use super::lookups::Lookups;
use super::{Binary, Program};
use crate::sys::LOADER;
use crate::{Capability, Code, Component, Error, ErrorKind, Release, Result};

/// The file in which NVRTC's log places the names that it was asked to mangle.
const NAME_MAP: &str = "__nv_name_map";

/// The path of NVRTC's library. It is loaded only if the system's loader has to find it.
pub(super) fn file() -> Option<PathBuf> {
    let expected = LOADER.file(Component::Nvrtc)?;
    match Dylib::already_open(expected.file_name()?) {
        Some(loaded) => loaded.path(),
        None if expected.is_absolute() => Some(expected),
        None => LOADER.library(Component::Nvrtc).ok()?.path(),
    }
}

pub(super) struct Compiler {
    library: &'static Dylib,
    release: Release,
}

impl Compiler {
    pub fn open() -> Result<Self> {
        let library = LOADER.library(Component::Nvrtc)?;
        // All minors share one soname, so this library's release may differ from the build's.
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the signature is the one in `nvrtc.h`, and each pointer is to a live local.
        let _ = unsafe {
            call!(library, c"nvrtcVersion"(&mut major => *mut c_int, &mut minor => *mut c_int))
        };
        Ok(Self { library, release: Release::new(major.unsigned_abs(), minor.unsigned_abs()) })
    }

    pub fn best_for(&self, gpu: Capability) -> Result<Code> {
        let targets = self.targets().unwrap_or_else(|| Capability::targeted_by(self.release));
        let best = Code::best_for(gpu, &targets).ok_or_else(|| {
            let message = format!(
                "NVRTC of CUDA {} cannot target {gpu}, only {}",
                self.release,
                list(&targets)
            );
            Error::new(ErrorKind::UnsupportedGpu, message)
                .hint("rebuild with an older toolkit in CUDA_PLATFORM_VERSION")
        })?;
        // Before 11.1, NVRTC makes only PTX.
        let makes_cubins = self.library.symbol(c"nvrtcGetCUBIN").is_some();
        Ok(if makes_cubins { best } else { Code::Ptx(best.arch()) })
    }

    /// `None` before 11.2, which cannot be asked.
    fn targets(&self) -> Option<Vec<Capability>> {
        let mut count = 0;
        // SAFETY: the signatures are those in `nvrtc.h`, and the list has the length that it gave.
        unsafe {
            call!(self.library, c"nvrtcGetNumSupportedArchs"(&mut count => *mut c_int)).ok()?;
            let mut numbers: Vec<c_int> = vec![0; count.try_into().ok()?];
            call!(self.library, c"nvrtcGetSupportedArchs"(numbers.as_mut_ptr() => *mut c_int))
                .ok()?;
            Some(numbers.iter().map(|sm| Capability::from_sm(sm.unsigned_abs())).collect())
        }
    }

    /// Also gives the files that the result depends on, if those are known for certain.
    pub fn compile(
        &self,
        program: &Program,
        code: Code,
        toolkit_dirs: &[PathBuf],
    ) -> Result<(Binary, Option<Lookups>)> {
        let name = &program.source.name;
        let mut options = vec![c_string(format!("--gpu-architecture={code}"))?];
        // From 12.9 on NVRTC has a cache of its own, for which it loads and starts the system's
        // driver. That driver may be broken, and would keep a compat driver from being used.
        options.extend((self.release >= Release::new(12, 9)).then(|| c"--no-cache".to_owned()));
        options.extend(c_strings(&program.options)?);
        for dir in program.include_dirs.iter().chain(toolkit_dirs) {
            options
                .push(c_string([b"--include-path=", dir.as_os_str().as_encoded_bytes()].concat())?);
        }
        let functions = c_strings(&program.functions)?;
        let unit = Unit::new(self.library, program)?;
        #[cfg(watches_nvrtc)]
        let (compiled, lookups) =
            super::watch::record(self.library, || unit.compile(&functions, &options));
        #[cfg(not(watches_nvrtc))]
        let (compiled, lookups) = (unit.compile(&functions, &options), None);
        let lookups = lookups.or_else(|| program.is_self_contained().then(Lookups::default));
        let log = unit.output(c"nvrtcGetProgramLogSize", c"nvrtcGetProgramLog").unwrap_or_default();
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let log = log.trim_end().to_owned();
        let failed = |status| {
            let headline =
                format!("`{name}` did not compile as {code} ({})", describe(self.library, status));
            explain(headline, &log, toolkit_dirs)
        };
        compiled.map_err(failed)?;
        let image = match code.is_cubin() {
            true => unit.output(c"nvrtcGetCUBINSize", c"nvrtcGetCUBIN"),
            false => unit.output(c"nvrtcGetPTXSize", c"nvrtcGetPTX"),
        };
        let image = image.map_err(failed)?;
        if image.len() <= 1 {
            return Err(Error::new(ErrorKind::Input, format!("NVRTC made no {code} of `{name}`"))
                .hint("leave out flags that change the kind of output, such as -dlto"));
        }
        let mangled = program.functions.iter().zip(&functions);
        let symbols = mangled.map(|(name, text)| Ok((name.clone(), unit.mangled(text)?)));
        let symbols = symbols.collect::<Result<_, _>>().map_err(failed)?;
        Ok((Binary { name: name.clone(), code, image, log, symbols, is_cached: false }, lookups))
    }
}

/// The error for a compilation that failed with `log`.
fn explain(headline: String, log: &str, toolkit_dirs: &[PathBuf]) -> Error {
    let mut errors =
        log.lines().filter(|line| line.contains("error:") || line.contains("error #")).peekable();
    if errors.peek().is_some() && errors.all(|line| line.starts_with(NAME_MAP)) {
        return Error::new(
            ErrorKind::NoFunction,
            format!("{headline}: it lacks a function that was named"),
        )
        .details([log])
        .hint(
            "give `Program::function` the name of a `__global__` function, with its namespace and \
             template arguments",
        );
    }
    let error = Error::new(ErrorKind::Compile, headline).details([log]);
    let is_missing = log.contains("open source file");
    let lacking =
        Component::missing_in(log, |it| it == Component::Sanitizer || crate::CONFIG.has(it));
    if let Some((component, header)) = lacking.filter(|_| is_missing && !toolkit_dirs.is_empty()) {
        return error.hint(format!(
            "turn on the `{component}` feature of cuda-platform, which brings {header}"
        ));
    }
    match is_missing {
        false => error,
        true if toolkit_dirs.is_empty() => error.hint(
            "the toolkit's headers are not on this machine; set CUDA_PLATFORM_ROOT to a toolkit, \
             or use `Program::header`",
        ),
        true => error.hint(
            "use `Program::include` or `Program::header`; NVRTC has `<cuda/std/...>` in place of \
             the standard headers",
        ),
    }
}

/// An `nvrtcProgram`.
struct Unit {
    library: &'static Dylib,
    handle: *mut c_void,
}

impl Unit {
    fn new(library: &'static Dylib, program: &Program) -> Result<Self> {
        let (name, source) = (c_string(&*program.source.name)?, c_string(&*program.source.code)?);
        let names = c_strings(program.headers.iter().map(|header| &header.name))?;
        let headers = c_strings(program.headers.iter().map(|header| &header.code))?;
        let (name_list, header_list) = (pointers(&names), pointers(&headers));
        let mut handle = null_mut();
        // SAFETY: the signature is the one in `nvrtc.h`, both lists have the length that is passed,
        // and NVRTC copies the strings.
        let created = unsafe {
            call!(library, c"nvrtcCreateProgram"(
                &mut handle => *mut *mut c_void,
                source.as_ptr() => *const c_char,
                name.as_ptr() => *const c_char,
                headers.len() as c_int => c_int,
                header_list.as_ptr() => *const *const c_char,
                name_list.as_ptr() => *const *const c_char
            ))
        };
        created.map(|()| Self { library, handle }).map_err(|status| {
            let status = describe(library, status);
            Error::new(
                ErrorKind::Compile,
                format!("NVRTC refused `{}` ({status})", program.source.name),
            )
        })
    }

    fn compile(&self, functions: &[CString], options: &[CString]) -> Result<(), c_int> {
        let option_list = pointers(options);
        // SAFETY: the signatures are those in `nvrtc.h`, and the list has the length that is
        // passed.
        unsafe {
            for name in functions {
                call!(self.library, c"nvrtcAddNameExpression"(
                    self.handle => *mut c_void,
                    name.as_ptr() => *const c_char
                ))?;
            }
            call!(self.library, c"nvrtcCompileProgram"(
                self.handle => *mut c_void,
                options.len() as c_int => c_int,
                option_list.as_ptr() => *const *const c_char
            ))
        }
    }

    /// Calls one of NVRTC's pairs of functions that give a size and fill a buffer of that size.
    fn output(&self, measure: &CStr, fill: &CStr) -> Result<Vec<u8>, c_int> {
        let mut size = 0;
        // SAFETY: every such pair in `nvrtc.h` has these signatures.
        unsafe {
            call!(self.library, measure(self.handle => *mut c_void, &mut size => *mut usize))?;
            let mut bytes = vec![0; size];
            if size > 0 {
                call!(self.library, fill(
                    self.handle => *mut c_void,
                    bytes.as_mut_ptr() => *mut u8
                ))?;
            }
            Ok(bytes)
        }
    }

    fn mangled(&self, name: &CStr) -> Result<String, c_int> {
        let mut symbol = null();
        // SAFETY: the signature is the one in `nvrtc.h`, and on success the symbol is a C string
        // that lives as long as the program.
        unsafe {
            call!(self.library, c"nvrtcGetLoweredName"(
                self.handle => *mut c_void,
                name.as_ptr() => *const c_char,
                &mut symbol => *mut *const c_char
            ))?;
            Ok(CStr::from_ptr(symbol).to_string_lossy().into_owned())
        }
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        // SAFETY: the signature is the one in `nvrtc.h`, and the handle is not used again.
        let _ = unsafe {
            call!(self.library, c"nvrtcDestroyProgram"(&mut self.handle => *mut *mut c_void))
        };
    }
}

fn describe(library: &Dylib, status: c_int) -> String {
    // SAFETY: the signature is the one in `nvrtc.h`, which promises a static C string for any
    // status.
    unsafe {
        match library
            .function::<unsafe extern "C" fn(c_int) -> *const c_char>(c"nvrtcGetErrorString")
        {
            Some(name) => CStr::from_ptr(name(status)).to_string_lossy().into_owned(),
            None => format!("error {status}"),
        }
    }
}

fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|error| {
        let end = error.nul_position();
        let before = error.into_vec()[end.saturating_sub(30)..end].escape_ascii().to_string();
        Error::new(ErrorKind::Input, format!("NVRTC cannot take the NUL after `{before}`"))
            .hint("remove it from the source, name or flag")
    })
}

fn c_strings<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<Vec<CString>> {
    texts.into_iter().map(|text| c_string(text.as_str())).collect()
}

fn pointers(texts: &[CString]) -> Vec<*const c_char> {
    texts.iter().map(|text| text.as_ptr()).collect()
}
