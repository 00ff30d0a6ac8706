//! The selection as one line of text: the format's name, a space, and JSON.

use super::Selection;
use crate::{Error, ErrorKind, Result};

const FORMAT: &str = "selection-2 ";

impl Selection {
    /// The line that [`decode`](Self::decode) reads. It fails for a path that is not UTF-8.
    pub fn encode(&self) -> Result<String> {
        let json = serde_json::to_string(self).map_err(|cause| {
            let message = format!("the chosen toolkit cannot be passed to cargo: {cause}");
            Error::new(ErrorKind::Input, message)
                .hint("rename the folder of the toolkit, the driver or the host compiler")
                .caused_by(cause)
        })?;
        Ok(format!("{FORMAT}{json}"))
    }

    /// Reads what [`encode`](Self::encode) wrote.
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
