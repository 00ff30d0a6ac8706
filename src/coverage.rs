//! Whether a toolkit's output runs on a driver and a GPU, and the explanation if it does not.

use cuda_platform_core::list;

use crate::{CONFIG, Code, Error, ErrorKind, Gpu, Release, Result};

/// The release that built this program.
pub(crate) fn toolkit() -> Result<Release> {
    CONFIG.version.map(|version| version.release).ok_or_else(|| {
        let message = format!("this program was built without CUDA ({})", CONFIG.why_none);
        Error::new(ErrorKind::NoCuda, message)
            .hint("rebuild it for Linux or Windows with CUDA_PLATFORM_SOURCE=auto")
    })
}

/// The release of the toolkit that built some code, and that of the driver that is to run it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Releases {
    pub toolkit: Release,
    pub driver: Release,
}

impl Releases {
    pub fn upgrade_hint(self) -> String {
        let Self { toolkit, driver } = self;
        format!(
            "upgrade to a driver for CUDA {toolkit} or later, or rebuild with \
             CUDA_PLATFORM_VERSION=\"<={driver}\""
        )
    }

    /// Fails for a GPU that the toolkit no longer supports, which its libraries refuse too.
    pub fn supports(self, gpu: &Gpu) -> Result<()> {
        match gpu.capability.lifetime() {
            Some((_, Some(dropped))) if dropped <= self.toolkit => {
                let message = format!(
                    "this program was built with CUDA {}, which does not support the GPU ({gpu}; \
                     dropped in {dropped})",
                    self.toolkit
                );
                Err(Error::new(ErrorKind::UnsupportedGpu, message).hint(format!(
                    "rebuild with CUDA_PLATFORM_VERSION={}, or hide that GPU with \
                     CUDA_VISIBLE_DEVICES",
                    dropped.major - 1
                )))
            }
            _ => Ok(()),
        }
    }

    /// Fails unless a program that was built for `archs`, and embeds `kernels`, runs on `gpu`.
    pub fn covers_program(
        self,
        archs: &[Code],
        kernels: &[(&str, Vec<Code>)],
        gpu: &Gpu,
    ) -> Result<()> {
        let is_for_gpu =
            |(_, codes): &&(_, Vec<Code>)| codes.iter().any(|code| code.runs_on(gpu.capability));
        // A kernel may skip a GPU on purpose, so a gap is an error only if `archs` has it too. And
        // `archs` need not cover a GPU that every kernel reaches through its PTX.
        if kernels.is_empty() || !kernels.iter().all(|kernel| is_for_gpu(&kernel)) {
            self.covers(archs, gpu)?;
        }
        kernels
            .iter()
            .filter(is_for_gpu)
            .try_for_each(|(name, codes)| self.covers_kernel(name, codes, gpu))
    }

    /// Fails unless one of the `codes` of the kernel `name` loads on `gpu`.
    pub fn covers_kernel(self, name: &str, codes: &[Code], gpu: &Gpu) -> Result<()> {
        self.covers(codes, gpu).map_err(|error| {
            let kind = error.kind();
            error.context(kind, format_args!("kernel `{name}` cannot run here"))
        })
    }

    fn covers(self, codes: &[Code], gpu: &Gpu) -> Result<()> {
        if codes.iter().any(|code| code.loads(gpu.capability, self.toolkit, Some(self.driver))) {
            Ok(())
        } else if codes.iter().any(|code| code.runs_on(gpu.capability)) {
            Err(self.ptx_too_new(codes, gpu))
        } else {
            Err(self.no_code(codes, gpu))
        }
    }

    pub fn ptx_too_new(self, codes: &[Code], gpu: &Gpu) -> Error {
        let message = format!(
            "the GPU needs PTX from CUDA {}, which a driver for CUDA {} cannot read",
            self.toolkit, self.driver
        );
        Error::new(ErrorKind::DriverTooOld, message)
            .details(self.comparison(codes, gpu))
            .hint(format!("{}, or embed a cubin for {}", self.upgrade_hint(), gpu.capability))
    }

    pub fn no_code(self, codes: &[Code], gpu: &Gpu) -> Error {
        Error::new(ErrorKind::UnsupportedGpu, "none of the embedded code runs on the GPU")
            .details(self.comparison(codes, gpu))
            .hint(format!(
                "rebuild with {} in CUDA_PLATFORM_ARCHS, or choose another GPU with \
                 CUDA_VISIBLE_DEVICES",
                gpu.capability
            ))
    }

    /// The lines of an error message that compare this machine with the build.
    pub fn comparison(self, codes: &[Code], gpu: &Gpu) -> [String; 3] {
        let codes = if codes.is_empty() { "nothing".to_owned() } else { list(codes) };
        [
            format!("GPU       {gpu}"),
            format!("driver    CUDA {}", self.driver),
            format!("embedded  {codes} (CUDA {})", self.toolkit),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_judged_by_its_kernels_as_well_as_its_archs() {
        let codes =
            |text: &str| text.split(' ').map(|name| name.parse().unwrap()).collect::<Vec<Code>>();
        let hopper = Gpu::new("H100".into(), crate::Capability::new(9, 0));
        for (archs, kernels, driver_minor, expected) in [
            ("sm_90", &[][..], 0, Ok(())),
            ("sm_80", &[], 2, Err(ErrorKind::UnsupportedGpu)),
            ("sm_80", &["compute_80"], 2, Ok(())),
            ("sm_80", &["sm_80", "sm_90a"], 2, Err(ErrorKind::UnsupportedGpu)),
            ("sm_90", &["sm_90", "sm_100a"], 0, Ok(())),
            ("sm_90", &["sm_90", "compute_90"], 0, Err(ErrorKind::DriverTooOld)),
        ] {
            let releases =
                Releases { toolkit: Release::new(13, 2), driver: Release::new(13, driver_minor) };
            let kernels: Vec<_> = kernels.iter().map(|text| ("k", codes(text))).collect();
            let verdict = releases.covers_program(&codes(archs), &kernels, &hopper);
            assert_eq!(verdict.map_err(|error| error.kind()), expected, "{archs} {kernels:?}");
        }
    }
}
