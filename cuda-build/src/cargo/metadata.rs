//! The `links` metadata in which a script forwards the selection to its dependents.

use cuda_platform_select::{Env, Selection};

use crate::Result;

pub const KEY: &str = "selection";

/// Where cargo puts that metadata for the dependents of `cuda-platform` and `cuda-platform-sys`.
const VARIABLES: [&str; 2] = ["DEP_CUDA_PLATFORM_SELECTION", "DEP_CUDA_PLATFORM_SYS_SELECTION"];

/// The selection that a dependency forwarded; `None` if the script must make its own.
pub fn forwarded(env: &Env) -> Result<Option<Selection>> {
    let text = VARIABLES.iter().find_map(|name| env.unwatched(name));
    text.map(|text| Selection::decode(&text.to_string_lossy())).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_selection_in_another_format_is_refused() {
        let forwarded = |text: &str| forwarded(&[(VARIABLES[0], text)].into_iter().collect());
        let ours = Selection { why_none: "a test".to_owned(), ..Selection::default() };
        assert_eq!(forwarded(&ours.encode().unwrap()).unwrap(), Some(ours));
        assert_eq!(
            forwarded("selection-1;why_none,a%20test;end").unwrap_err().kind(),
            ErrorKind::Input
        );
        assert_eq!(forwarded("selection-3 {}").unwrap_err().kind(), ErrorKind::Input);
    }
}
