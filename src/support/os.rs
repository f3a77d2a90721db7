//! Calls that only Linux offers. On other systems each of these does nothing, or the nearest thing.

use std::net::TcpStream;
use std::os::fd::AsFd;
use std::sync::LazyLock;
use std::time::Duration;

/// Whether processes are started and followed in Linux's own way. The tests set the variable to run the other way here.
pub fn is_linux() -> bool {
    static IS_LINUX: LazyLock<bool> =
        LazyLock::new(|| cfg!(target_os = "linux") && std::env::var_os("WORDSTORM_TEST_WITHOUT_LINUX").is_none());
    *IS_LINUX
}

/// With a pipe's usual 64 KiB, its writer and its reader must take turns for every chunk.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn widen_pipe(pipe: impl AsFd) {
    // It fails if this is no pipe, or if the user's pipes are at their limit. Neither does any harm.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
}

pub fn die_with_parent() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
}

/// Breaks the connection once something that was sent has gone unacknowledged for this long.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn give_up_after(tcp: &TcpStream, timeout: Duration) {
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(tcp, timeout.as_millis().min(1 << 30) as u32);
}

/// Lowers the priority of this thread, and of the threads that it starts later.
pub fn lower_this_thread() {
    // Elsewhere this would lower the whole process. If it fails, all threads keep the same priority.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

/// A field of this process's status, such as `VmHWM`. `sysinfo` reads neither that nor the ignored signals.
pub fn own_status(field: &str) -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
}
