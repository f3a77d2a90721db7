//! A shell that cleans up after this process, however that ends.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;

/// Only this process holds the other end of the shell's input, so that closes even on SIGKILL. A line cancels it.
const WAIT_FOR_END_OF_INPUT: &str = "trap '' HUP INT TERM; read -r _ && exit";

/// Runs its script when it is dropped, or when this process dies.
pub struct Guard(Child);

impl Guard {
    /// The script gets `arguments` as `$1` and so on, and of our variables only `PATH`.
    pub fn start(script: &str, arguments: &[&OsStr]) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("{WAIT_FOR_END_OF_INPUT}; {script}"), "sh"]).args(arguments);
        shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().map(Self).map_err(|error| io::Error::other(format!("/bin/sh: {error}")))
    }

    /// Its script will not run.
    pub fn cancel(&mut self) {
        // A shell that can no longer be written to has ended already.
        let _ = self.0.stdin.as_mut().map(|input| input.write_all(b"\n"));
    }

    /// The process group that it leads.
    pub(super) fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}
