//! The exit status.

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    CheckFailed = 1,
    Error = 2,
    Undecided = 3,
    /// What a shell reports for a command that Ctrl-C ended.
    Interrupted = 130,
}
