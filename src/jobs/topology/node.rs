//! Starts worker processes: for the supervisor on its own machine, and as `topology node` on others.

use std::io::Read;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::wire::{self, KEY_VARIABLE, MAX_CONNECTIONS, MAX_HANDSHAKE_BYTES, SpawnRequest, WORKER};
use crate::support::listen::accept_each;
use crate::support::notice::Notify;

pub const TOKEN_VARIABLE: &str = "WORDSTORM_TOKEN";
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// A worker process. Dropping this kills the worker, and its programs then end too.
pub struct WorkerProcess {
    child: Child,
    pub address: SocketAddr,
}

impl WorkerProcess {
    /// The listening socket is passed as the worker's standard input, so that the address is known at once and survives
    /// the worker's restarts. On Linux the worker dies with the thread that calls this.
    pub fn new(address: SocketAddr, key: &str) -> std::io::Result<Self> {
        let (listener, mut command) = (TcpListener::bind(address)?, Command::new(std::env::current_exe()?));
        let address = listener.local_addr()?;
        command.args(["topology", WORKER]).env(KEY_VARIABLE, key).env_remove(TOKEN_VARIABLE).process_group(0);
        Ok(Self { child: command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).spawn()?, address })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        // The worker may have died already.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.child.wait();
    }
}

/// Starts workers for supervisors that present the token.
pub fn serve(listener: &TcpListener, token: &str, notify: &Notify) -> ! {
    accept_each(listener, MAX_CONNECTIONS, |stream, from| {
        if let Err(error) = lease(stream, token, notify) {
            notify(format!("{from}: {error}"));
        }
    })
}

/// Runs one worker until it exits or the supervisor disconnects. A byte from the supervisor stops it with SIGSTOP.
fn lease(mut stream: TcpStream, token: &str, notify: &Notify) -> std::io::Result<()> {
    stream.set_read_timeout(Some(READ_TIMEOUT))?;
    let (request, local): (SpawnRequest, _) = (wire::receive(&mut stream, MAX_HANDSHAKE_BYTES)?, stream.local_addr()?);
    let worker = match request {
        _ if !wire::is_same_secret(&request.token, token) => Err("the token is wrong".to_owned()),
        _ if request.version != env!("CARGO_PKG_VERSION") => {
            Err(format!("the node has version {}", env!("CARGO_PKG_VERSION")))
        }
        SpawnRequest { key, port, .. } => {
            WorkerProcess::new(SocketAddr::new(local.ip(), port), &key).map_err(|error| format!("port {port}: {error}"))
        }
    };
    wire::send(&mut stream, &worker.as_ref().map(|worker| (worker.address.port(), worker.pid())))?;
    let (mut worker, mut byte) = (worker.map_err(std::io::Error::other)?, [0]);
    notify(format!("process {} listens on {} for {}", worker.pid(), worker.address, stream.peer_addr()?.ip()));
    // If the network is cut, this read only times out. The worker then exits by its own timeout.
    while worker.child.try_wait()?.is_none() {
        match stream.read(&mut byte) {
            Ok(1) => worker.signal(Signal::STOP),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
            _ => break,
        }
    }
    Ok(())
}
