//! The error that the library's users see.

/// A setting or an input that cannot be used, or a failure to read. Its text names the cause.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(super) crate::support::error::Error);

impl Error {
    pub(super) fn invalid(message: impl std::fmt::Display) -> Self {
        Self(crate::support::error::Error::invalid(message))
    }
}
