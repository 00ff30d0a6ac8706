//! Selects as a build script would, for tests that must kill it or run many at once.
//! The arguments are features of the build crate. Prints the toolkit's root.

use cuda_platform_build::internal::features_named;
use cuda_platform_select::{Env, Request, Selection};
use cuda_platform_tests::HOST;

fn main() -> cuda_platform_build::Result<()> {
    let (env, features) = (Env::current(), std::env::args().skip(1).collect::<Vec<_>>());
    let request =
        Request::gather(&env, features_named(features.iter().map(String::as_str)), HOST, HOST)?;
    if let Some(toolkit) = Selection::make(&request, &|_| {})?.toolkit {
        println!("{}", toolkit.root().display());
    }
    Ok(())
}
