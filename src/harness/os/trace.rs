//! Follows a command's system calls with ptrace, to learn which files and sockets it uses.
//!
//! Each event is only looked at, and not collected. So the command's status is left for the launcher, and when the
//! tracing thread ends, the kernel lets every process go on as it would have.

use std::io;

use nix::sys::ptrace::{self, Options};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::Pid;

use super::launch::Ready;
use super::resources::Resources;
use super::system_call::SystemCall;

/// A system call stops twice, which takes some tens of microseconds.
const MAX_STOPS: usize = 400_000;

/// It must be made and used on a thread that has no children, and that ends afterwards.
pub struct Tracer(Pid);

impl Tracer {
    pub fn attach(ready: &Ready) -> Result<Self, String> {
        let pid = Pid::from_raw(ready.subshell().ok_or("that needs Linux")?.id() as i32);
        let children = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
        match ptrace::seize(pid, children | Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACESYSGOOD) {
            Ok(()) => Ok(Self(pid)),
            Err(errno) => Err(format!("this machine does not allow ptrace ({})", io::Error::from(errno))),
        }
    }

    /// Returns when the command has ended, or with the reason why it cannot be followed to its end.
    pub fn follow(self) -> Result<Resources, String> {
        let mut used = Resources::default();
        let of_tracees = WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD;
        for _ in 0..MAX_STOPS {
            let event = waitid(Id::All, of_tracees | WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT);
            let (thread, signal) = match event {
                Ok(WaitStatus::Exited(pid, _) | WaitStatus::Signaled(pid, ..)) if pid == self.0 => return Ok(used),
                Ok(WaitStatus::Exited(pid, _) | WaitStatus::Signaled(pid, ..)) => {
                    // This hands it to its parent.
                    let _ = waitpid(pid, Some(of_tracees));
                    continue;
                }
                Ok(WaitStatus::PtraceSyscall(thread)) => {
                    match SystemCall::of(thread) {
                        Some(call) if call.hides_others() => return Err("it uses io_uring".to_owned()),
                        Some(call) => call.record(&mut used),
                        None => {}
                    }
                    (thread, None)
                }
                // With no event, it is about to get a signal of its own.
                Ok(WaitStatus::PtraceEvent(thread, signal, 0)) => (thread, Some(signal)),
                Ok(WaitStatus::PtraceEvent(thread, ..)) => (thread, None),
                _ => return Err("it gets signals that cannot be passed on".to_owned()),
            };
            // It may have been killed meanwhile.
            let _ = ptrace::syscall(thread, signal);
        }
        Err(format!("it makes over {} system calls", MAX_STOPS / 2))
    }
}
