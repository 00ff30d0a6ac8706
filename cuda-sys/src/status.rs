//! A launcher's status beside the runtime's own type for it.

use cuda_platform_core::launch::Status;

use crate::runtime::cudaError_t;

impl From<Status> for cudaError_t {
    fn from(status: Status) -> Self {
        Self(status.code())
    }
}

impl PartialEq<cudaError_t> for Status {
    fn eq(&self, other: &cudaError_t) -> bool {
        self.code() == other.0
    }
}
