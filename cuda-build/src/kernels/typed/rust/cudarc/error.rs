// Joined to `module.rs`, which has the imports.

/// Why a module was not loaded, a kernel not launched or a variable not copied.
#[derive(Clone)]
pub struct Error {
    message: String,
    cause: Option<DriverError>,
}

impl Error {
    fn new(what: String, cause: Option<DriverError>, detail: Option<String>) -> Self {
        let status = cause.map_or(String::new(), |cause| format!(" ({:?})", cause.0));
        let detail = detail.map_or(String::new(), |detail| format!(": {}", detail));
        Self { message: what + &status + &detail, cause }
    }

    /// What the driver returned, if it was asked.
    pub fn driver_error(&self) -> Option<DriverError> {
        self.cause
    }
}

impl ::core::fmt::Display for Error {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        f.write_str(&self.message)
    }
}

impl ::core::fmt::Debug for Error {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        f.write_str(&self.message)
    }
}

impl ::std::error::Error for Error {}

/// Lets `?` be used in a function that returns cudarc's error, at the cost of the message.
impl From<Error> for DriverError {
    fn from(error: Error) -> Self {
        error.cause.unwrap_or(DriverError(sys::CUresult::CUDA_ERROR_INVALID_VALUE))
    }
}
