//! The names of a toolkit's parts.

pub mod table;

use std::fmt;
use std::str::FromStr;

use self::table::{ROWS, Row};
use crate::{ParseError, Release, missing};

/// A part of CUDA that a build can ask for. It displays as the name of its feature, such as
/// `cublas`.
///
/// ```
/// # use cuda_platform_core::Component;
/// assert_eq!("cuBLAS".parse(), Ok(Component::Cublas));
/// ```
// A library is declared after all that it needs, so sorting gives an order to load in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Component {
    /// The driver API, `cuda.h`.
    Driver,
    /// The runtime API, cudart.
    Runtime,
    /// The compiler. The feature `kernels` asks for it.
    Nvcc,
    /// The disassemblers, cuobjdump and nvdisasm.
    Tools,
    /// compute-sanitizer. It has no feature: `--with sanitizer` asks for it.
    Sanitizer,
    /// nvJitLink, the run-time linker.
    NvJitLink,
    /// NVRTC, the run-time compiler.
    Nvrtc,
    /// cuBLASLt.
    CublasLt,
    /// cuBLAS.
    Cublas,
    /// The static archives of cuBLAS and cuBLASLt. It has no feature: `--with cublas-static` asks
    /// for it.
    CublasStatic,
    /// cuSPARSE.
    Cusparse,
    /// cuSOLVER.
    Cusolver,
    /// cuFFT.
    Cufft,
    /// cuRAND.
    Curand,
    /// CUPTI, the profiling interface.
    Cupti,
    /// NVTX, for marks in a profile.
    Nvtx,
    /// cuDNN, which has its own versions.
    Cudnn,
    /// cuTENSOR, which has its own versions.
    Cutensor,
    /// NCCL, which has its own versions.
    Nccl,
    /// NVML, which monitors and manages GPUs. Its library comes with the driver.
    Nvml,
    /// The calls that start and stop a profiler.
    Profiler,
    /// NPP, for images and signals.
    Npp,
    /// nvJPEG.
    Nvjpeg,
    /// cuFile, for GPUDirect Storage.
    Cufile,
    /// The headers of CUTLASS and CuTe, which have their own versions.
    Cutlass,
    /// libNVVM, for device LTO and for compilers of Rust kernels. It has no feature: `--with nvvm`
    /// asks for it.
    Nvvm,
    /// The assembler of CUDA Tile. It has no feature: `--with tileiras` asks for it.
    Tileiras,
    /// cuVS, for vector search, which has its own versions. It has no feature: `--with cuvs` asks
    /// for it.
    Cuvs,
}

impl Component {
    /// Every component, in load order.
    #[doc(hidden)]
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        ROWS.iter().map(|row| row.component)
    }

    #[doc(hidden)]
    pub fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// The first header that a failed compiler's `output` names and that belongs to a component
    /// which the toolkit does not have, with that component.
    #[doc(hidden)]
    pub fn missing_in(output: &str, has: impl Fn(Self) -> bool) -> Option<(Self, &str)> {
        let is_header = |word: &&str| [".h", ".hpp", ".cuh"].iter().any(|end| word.ends_with(end));
        missing::names(output).filter(is_header).find_map(|header| {
            let owns = |component: &Self| {
                let mut starts = component.row().header_names.split_whitespace();
                starts.any(|start| header.starts_with(start))
            };
            Some((Self::all().find(owns).filter(|component| !has(*component))?, header))
        })
    }

    /// `components` and all that they need in `release`, in load order.
    #[doc(hidden)]
    pub fn with_needs(components: &[Self], release: Release) -> Vec<Self> {
        let mut all = components.to_vec();
        for component in Self::all().rev() {
            if all.contains(&component) {
                let needs = component.row().needs.iter();
                all.extend(needs.filter(|need| release.major >= need.row().since));
                let opens = component.row().opens.iter();
                let required = opens.filter(|(_, from)| from.is_some_and(|from| release >= from));
                all.extend(required.map(|(opened, _)| opened));
            }
        }
        all.sort();
        all.dedup();
        all
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.row().name)
    }
}

impl FromStr for Component {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let named = |name: &str| name.eq_ignore_ascii_case(text);
        Self::all()
            .find(|c| {
                named(c.row().name) || c.row().library.as_ref().is_some_and(|l| named(l.stem))
            })
            .ok_or_else(|| ParseError::new(text, format!("one of {}", crate::list(Self::all()))))
    }
}

/// A program or file of a toolkit. It displays as its name, such as `ptxas`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Tool {
    /// The compiler driver.
    Nvcc,
    /// The PTX assembler.
    Ptxas,
    /// Packs cubins and PTX into a fatbin.
    Fatbinary,
    /// The cubin disassembler.
    Nvdisasm,
    /// Lists and extracts the code in a binary.
    Cuobjdump,
    /// The device math library, as LLVM bitcode.
    Libdevice,
    /// The device runtime's static library.
    Cudadevrt,
    /// Finds memory errors and races in kernels.
    ComputeSanitizer,
    /// The assembler of CUDA Tile.
    Tileiras,
}

impl Tool {
    #[doc(hidden)]
    pub const ALL: [Self; 9] = [
        Self::Nvcc,
        Self::Ptxas,
        Self::Fatbinary,
        Self::Nvdisasm,
        Self::Cuobjdump,
        Self::Libdevice,
        Self::Cudadevrt,
        Self::ComputeSanitizer,
        Self::Tileiras,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Nvcc => "nvcc",
            Self::Ptxas => "ptxas",
            Self::Fatbinary => "fatbinary",
            Self::Nvdisasm => "nvdisasm",
            Self::Cuobjdump => "cuobjdump",
            Self::Libdevice => "libdevice",
            Self::Cudadevrt => "cudadevrt",
            Self::ComputeSanitizer => "compute-sanitizer",
            Self::Tileiras => "tileiras",
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Tool {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::ALL
            .into_iter()
            .find(|tool| tool.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| ParseError::new(text, format!("one of {}", crate::list(Self::ALL))))
    }
}

#[cfg(test)]
mod tests {
    use super::Component::{self, *};

    #[test]
    fn a_missing_header_is_known_in_each_compilers_words() {
        for (output, expected) in [
            ("a.cu:1:10: schwerwiegender Fehler: nvml.h: Datei nicht gefunden", Some(Nvml)),
            ("a.cu:1:10: fatal error: 'cute/tensor.hpp' file not found", Some(Cutlass)),
            ("a.cu(1): fatal error C1083: Cannot open include file: 'nppi.h': No such", Some(Npp)),
            ("a(1): catastrophic error: cannot open source file \"curand_kernel.h\"", Some(Curand)),
            ("a.cu:1:10: fatal error: cublas_v2.h: No such file or directory", None),
            ("a.cu:1:10: fatal error: cudnn_frontend.h: No such file or directory", None),
            ("In file included from cutlass/mine.h:3,\ncutlass/mine.h:3:1: error: no", None),
        ] {
            let found = Component::missing_in(output, |component| component == Cublas);
            assert_eq!(found.map(|(component, _)| component), expected, "{output}");
        }
    }
}
