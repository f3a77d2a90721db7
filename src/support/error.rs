//! The one error type. Each message is a single line that says what to do.

use std::fmt::Display;
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting or an input that cannot be used.
    #[error("{0}")]
    Invalid(String),
    #[error("{what}: {source}")]
    Io { what: String, source: io::Error },
    #[error("a worker thread panicked: {0}")]
    Panic(String),
    /// A pass that assumed time order met a late record, and must start again.
    #[error("the input is not in time order")]
    Disordered,
    /// Another thread failed first, and holds the real cause.
    #[error("the run was stopped")]
    Stopped,
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn invalid(message: impl Display) -> Self {
        Self::Invalid(message.to_string())
    }

    pub fn at_line(file: impl Display, line: u64, message: impl Display) -> Self {
        Self::Invalid(format!("{file}:{line}: {message}"))
    }

    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe)
    }
}

/// Names the file or action that an I/O error came from.
pub trait Context<T> {
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|source| Error::Io { what: what.to_string(), source })
    }
}

/// The start of a user's value, quoted and escaped, for use in a message.
pub fn excerpt(value: &[u8]) -> String {
    const SHOWN: usize = 48;
    let more = if value.len() > SHOWN { "…" } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&value[..value.len().min(SHOWN)]))
}

/// What is wrong with a regular expression, without the lines in which the library repeats it.
pub fn regex_fault(error: &regex::Error) -> String {
    error.to_string().lines().last().unwrap_or_default().replace("error: ", "")
}
