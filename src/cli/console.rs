//! Standard output for results, and standard error for everything else.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use super::exit::Exit;
use crate::support::error::{Context, Result};
use crate::support::escape::for_terminal;
use crate::support::interrupt::Watched;
use crate::support::notice::Notify;
use crate::support::secrets::hide_in_text;

/// Every message passes here, also one in which a library or a program echoes a URL or a command line.
pub fn line(message: &str) -> String {
    format!("wordstorm: {}\n", for_terminal(&hide_in_text(message)))
}

pub fn say(message: &str) {
    // With standard error closed there is nobody to tell.
    let _ = Watched(std::io::stderr()).write_all(line(message).as_bytes());
}

/// Ends a process that was told to stop while its output is blocked.
pub fn abandon_output() -> ! {
    let message = line("stopped while nothing reads the output, so its last rows are not written");
    // Standard error may be blocked too, so another thread writes the message.
    let (said, wait) = crossbeam_channel::bounded::<()>(0);
    std::thread::spawn(move || {
        let _ = std::io::stderr().write_all(message.as_bytes());
        drop(said);
    });
    let _ = wait.recv_timeout(Duration::from_secs(1));
    std::process::exit(Exit::Interrupted as i32)
}

/// This is for bulk output, because `Stdout` would search every block for its last line break, and write it in two parts.
pub fn standard_output() -> Result<File> {
    std::io::stdout().as_fd().try_clone_to_owned().map(File::from).context("standard output")
}

/// The only handle to standard output, so that dropping it ends the stream for its reader.
pub fn take_standard_output() -> Result<File> {
    let output = standard_output()?;
    let nothing = File::create("/dev/null").context("/dev/null")?;
    rustix::stdio::dup2_stdout(nothing).map_err(std::io::Error::from).context("standard output")?;
    Ok(output)
}

pub fn notify() -> Notify {
    Arc::new(|message| say(&message))
}

pub fn lines_for_terminal(text: &str) -> String {
    let is_terminal = std::io::IsTerminal::is_terminal(&std::io::stdout());
    text.lines().map(|line| format!("{}\n", if is_terminal { for_terminal(line) } else { line.into() })).collect()
}

/// How many columns a table may take: those of `COLUMNS`, or else of the terminal. A file or a pipe has no limit.
pub fn width() -> Option<u16> {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    given.or_else(|| Some(rustix::termios::tcgetwinsize(std::io::stdout()).ok()?.ws_col)).filter(|columns| *columns > 0)
}

pub fn print(text: &str) -> Result<()> {
    std::io::stdout().write_all(text.as_bytes()).context("standard output")
}
