//! The selection as one line of `links` metadata: the format's name, a space, and JSON.

use crate::inputs::env::Env;
use crate::select::Selection;
use crate::{Error, ErrorKind, Result};

const FORMAT: &str = "selection-2 ";
const EARLIER_FORMAT: &str = "selection-1;";

pub const KEY: &str = "selection";

/// Where cargo puts that metadata for the dependents of `cuda-platform` and `cuda-platform-sys`.
const VARIABLES: [&str; 2] = ["DEP_CUDA_PLATFORM_SELECTION", "DEP_CUDA_PLATFORM_SYS_SELECTION"];

/// The selection that a dependency forwarded; `None` if the script must make its own.
pub fn forwarded(env: &Env) -> Result<Option<Selection>> {
    let text =
        VARIABLES.iter().find_map(|name| env.unwatched(name)).map(|text| text.to_string_lossy());
    // A selection in the earlier format is ignored. The same inputs lead this script to the same
    // toolkit.
    text.filter(|text| !text.starts_with(EARLIER_FORMAT))
        .map(|text| Selection::decode(&text))
        .transpose()
}

impl Selection {
    pub fn encode(&self) -> Result<String> {
        let json = serde_json::to_string(self).map_err(|cause| {
            let message = format!("the chosen toolkit cannot be passed to cargo: {cause}");
            Error::new(ErrorKind::Input, message)
                .hint("rename the folder of the toolkit, the driver or the host compiler")
                .caused_by(cause)
        })?;
        Ok(format!("{FORMAT}{json}"))
    }

    pub fn decode(text: &str) -> Result<Self> {
        let unreadable = || {
            Error::new(
                ErrorKind::Input,
                "the selection that cuda-platform forwarded cannot be read",
            )
            .hint("use the same version of cuda-platform and cuda-platform-build")
        };
        let json = text.strip_prefix(FORMAT).ok_or_else(unreadable)?;
        // Each kind of input compiles the deserialisers once more, and files are read as bytes.
        serde_json::from_slice(json.as_bytes()).map_err(|cause| unreadable().caused_by(cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selection_in_the_earlier_format_is_made_again_and_an_unknown_one_is_refused() {
        let forwarded = |text: &str| forwarded(&[(VARIABLES[0], text)].into_iter().collect());
        let ours = Selection { why_none: "a test".to_owned(), ..Selection::default() };
        assert_eq!(forwarded(&ours.encode().unwrap()).unwrap(), Some(ours));
        assert_eq!(forwarded("selection-1;why_none,a%20test;end").unwrap(), None);
        assert_eq!(forwarded("selection-3 {}").unwrap_err().kind(), ErrorKind::Input);
    }
}
