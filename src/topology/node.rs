//! Starts worker processes: for the supervisor on its own machine, and as `topology node` on others.

use std::io::Read;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::wire::{self, GREETING_BYTES, Request};
use super::worker::{KEY_VARIABLE, WORKER};
use crate::error::{Context, Result};
use crate::notice::Notify;

pub const TOKEN_VARIABLE: &str = "WORDSTORM_TOKEN";
const PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it kills the worker, and the programs that it runs.
pub struct Started {
    child: Child,
    pub address: SocketAddr,
}

impl Started {
    /// The worker gets its socket as its standard input, so its address is known at once and outlasts its restarts.
    /// On Linux it dies with the thread that calls this.
    pub fn new(address: SocketAddr, key: &str) -> std::io::Result<Self> {
        let (listener, mut command) = (TcpListener::bind(address)?, Command::new(std::env::current_exe()?));
        let address = listener.local_addr()?;
        command.args([super::JOB, WORKER]).env(KEY_VARIABLE, key).env_remove(TOKEN_VARIABLE).process_group(0);
        Ok(Self { child: command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).spawn()?, address })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        // It may have died already.
        let _ = killpg(Pid::from_raw(self.pid() as i32), signal);
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        let _ = self.child.wait();
    }
}

/// Never returns, unless the listener breaks.
pub fn serve(listener: &TcpListener, token: &str, notify: &Notify) -> Result<()> {
    std::thread::scope(|scope| {
        loop {
            let (stream, from) = listener.accept().context("waiting for a supervisor")?;
            scope.spawn(move || lease(stream, token, notify).inspect_err(|error| notify(format!("{from}: {error}"))));
        }
    })
}

fn lease(mut stream: TcpStream, token: &str, notify: &Notify) -> std::io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    let (request, here): (Request, _) = (wire::receive(&mut stream, GREETING_BYTES)?, stream.local_addr()?);
    let started = match request {
        _ if !wire::is_same_secret(&request.token, token) => Err("the token is wrong".to_owned()),
        _ if request.version != env!("CARGO_PKG_VERSION") => {
            Err(format!("the node has version {}", env!("CARGO_PKG_VERSION")))
        }
        Request { key, port, .. } => {
            Started::new(SocketAddr::new(here.ip(), port), &key).map_err(|error| format!("port {port}: {error}"))
        }
    };
    wire::send(&mut stream, &started.as_ref().map(|started| (started.address.port(), started.pid())))?;
    let (mut started, mut order) = (started.map_err(std::io::Error::other)?, [0]);
    notify(format!("process {} listens on {} for {}", started.pid(), started.address, stream.peer_addr()?.ip()));
    // With the link cut nothing is heard here, and the worker gives up by itself.
    while started.child.try_wait()?.is_none() {
        match stream.read(&mut order) {
            Ok(1) => started.signal(Signal::SIGSTOP),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
            _ => break,
        }
    }
    Ok(())
}
