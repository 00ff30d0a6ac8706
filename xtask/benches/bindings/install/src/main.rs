//! Installs the features that its arguments name, as a build script would. Prints its own peak
//! memory in kB, then the packages as pip's requirements.

use std::cell::RefCell;

use cuda_platform_build::internal::features_named;
use cuda_platform_select::{Env, Progress, Request, Selection};

fn main() -> cuda_platform_build::Result<()> {
    let (env, names) = (Env::current(), std::env::args().skip(1).collect::<Vec<_>>());
    let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let features = features_named(names.iter().map(String::as_str));
    let pins = RefCell::new(String::new());
    Selection::make(&Request::gather(&env, features, &triple, &triple)?, &|step| {
        let Progress::Fetching { packages, .. } = step else { return };
        for package in packages {
            let hashes = package.sha256.replace(',', " --hash=sha256:");
            let pin = format!("{}=={} --hash=sha256:{hashes}\n", package.name, package.version);
            pins.borrow_mut().push_str(&pin);
        }
    })?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    print!("{}\n{}", peak.unwrap_or_default(), pins.borrow());
    Ok(())
}
