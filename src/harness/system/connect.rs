//! Starts a system, and opens the way in and the way out.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::endpoint::Endpoint;
use super::inlet::{Followed, Inlet, Polled};
use super::outlet::{Outlet, Post};
use super::running::System;
use super::stream::Topics;
use crate::harness::http::request::{Request, connect};
use crate::harness::{Command, Failure};
use crate::support::error::{Context, Result};
use crate::support::listen::listen;

/// Starting a process takes a moment, which the first lines should not be charged for.
const START_UP: Duration = Duration::from_millis(100);

pub struct Connector {
    send: Endpoint,
    receive: Endpoint,
    topics: Topics,
    /// For the endpoints at which the system connects to us.
    send_listener: Option<TcpListener>,
    receive_listener: Option<TcpListener>,
    /// How often the system has been started.
    lives: u32,
}

/// The ways in and out that are new in this life of the system.
pub struct Opened {
    pub outlet: Option<Outlet>,
    pub inlet: Option<Inlet>,
}

/// We open it for both reading and writing, so that opening never waits for the other side.
fn named_pipe(path: &Path) -> Result<File> {
    std::process::Command::new("mkfifo").arg(path).status().context("running mkfifo")?;
    let flags = rustix::fs::OFlags::NONBLOCK.bits() as i32;
    let pipe = File::options().read(true).write(true).custom_flags(flags).open(path).context(path.display())?;
    crate::support::os::widen_pipe(&pipe);
    Ok(pipe)
}

fn listener_for(endpoint: &Endpoint) -> Result<Option<TcpListener>> {
    let Endpoint::Listen(address) = endpoint else { return Ok(None) };
    let listener = listen(address)?;
    listener.set_nonblocking(true).context(address)?;
    Ok(Some(listener))
}

/// The host and port at which the system itself listens for this endpoint.
fn system_address(endpoint: &Endpoint) -> Result<Option<String>, Failure> {
    Ok(match endpoint {
        Endpoint::Connect(address) => Some(address.clone()),
        Endpoint::Post(url) => Some(Request::new("POST", url, &[]).map_err(Failure::Skipped)?.host_and_port),
        _ => None,
    })
}

/// Gives `None` for an endpoint that is no socket.
fn socket_for(
    endpoint: &Endpoint,
    listener: Option<&TcpListener>,
    system: &mut System<'_>,
) -> Result<Option<TcpStream>, Failure> {
    let socket = match (endpoint, listener) {
        (Endpoint::Listen(address), Some(listener)) => {
            system.wait_for(&format!("waiting for it to connect to {address}"), || Ok(listener.accept()?.0))?
        }
        (Endpoint::Connect(address), _) => system.wait_for(&format!("connecting to {address}"), || connect(address))?,
        _ => return Ok(None),
    };
    socket.set_nodelay(true).context("a socket")?;
    // On macOS a single call cannot be kept from blocking, and an accepted socket has its listener's mode anyway.
    socket.set_nonblocking(true).context("a socket")?;
    Ok(Some(socket))
}

impl Connector {
    pub fn new(command: &Command, system: &System<'_>, topics: Topics) -> Result<Self, Failure> {
        let send = system.fill(command.send.as_deref().unwrap_or("stdin"))?;
        let send = Endpoint::for_input(&send).map_err(Failure::Skipped)?;
        let usual = if command.mentions("{output}") { "file://{output}" } else { "stdout" };
        let receive = system.fill(command.receive.as_deref().unwrap_or(usual))?;
        let receive = Endpoint::for_rows(&receive).map_err(Failure::Skipped)?;

        let needs_pipes = send == Endpoint::Standard || receive == Endpoint::Standard;
        if system.is_attached() && needs_pipes {
            return Err(Failure::Skipped("it has no args, so it needs both send and receive".to_owned()));
        }
        // A URL that cannot be posted to is refused before anything is opened.
        system_address(&send)?;
        let send_listener = listener_for(&send)?;
        let receive_listener = if receive == send { None } else { listener_for(&receive)? };
        Ok(Self { send, receive, topics, send_listener, receive_listener, lives: 0 })
    }

    /// A topic takes lines also while the system is down.
    pub fn outlet_outlives_system(&self) -> bool {
        matches!(self.send, Endpoint::Topic(_))
    }

    /// Starts the system, and waits until it is ready. After a restart, what outlives the system is not opened again.
    pub fn start(&mut self, system: &mut System<'_>) -> Result<Opened, Failure> {
        let is_first = self.lives == 0;
        self.lives += 1;
        let mut opened = Opened { outlet: None, inlet: None };
        if is_first {
            self.open_lasting(&mut opened)?;
            for endpoint in [&self.send, &self.receive] {
                if let Some(address) = system_address(endpoint)? {
                    system.will_listen_at(&address);
                }
            }
        }
        let pipes = self.open_pipes(system.folder(), &mut opened)?;
        system.start(pipes)?;
        system.wait_until_ready()?;
        if is_first {
            std::thread::sleep(START_UP);
        }
        self.open_connections(system, &mut opened)?;
        system.require_own_addresses()?;
        Ok(opened)
    }

    /// Opens the topics and the file, which outlive the system.
    fn open_lasting(&self, opened: &mut Opened) -> Result<()> {
        if let Endpoint::Topic(url) = &self.send {
            opened.outlet = Some(Outlet::Topic((self.topics.writer)(url)?));
        }
        match &self.receive {
            Endpoint::Topic(url) => opened.inlet = Some((self.topics.reader)(url)?),
            Endpoint::File(path) => opened.inlet = Some(Box::new(Followed::new(path.clone()))),
            _ => {}
        }
        Ok(())
    }

    /// Gives the paths for the system's standard input and output.
    fn open_pipes(&self, folder: &Path, opened: &mut Opened) -> Result<[Option<PathBuf>; 2]> {
        let path_for = |endpoint: &Endpoint, name: &str| {
            (*endpoint == Endpoint::Standard).then(|| folder.join(format!("{name}-{}", self.lives)))
        };
        let input = path_for(&self.send, "input");
        let output = path_for(&self.receive, "output");
        if let Some(path) = &input {
            opened.outlet = Some(Outlet::Pipe(named_pipe(path)?));
        }
        if let Some(path) = &output {
            opened.inlet = Some(Box::new(Polled(named_pipe(path)?)));
        }
        Ok([input, output])
    }

    /// For once the system runs.
    fn open_connections(&self, system: &mut System<'_>, opened: &mut Opened) -> Result<(), Failure> {
        if let Endpoint::Post(url) = &self.send {
            let post = system.wait_for(&format!("connecting to {url}"), || Post::new(url))?;
            opened.outlet = Some(Outlet::Post(Box::new(post)));
        }
        let sending = socket_for(&self.send, self.send_listener.as_ref(), system)?;
        let receiving = match &sending {
            Some(shared) if self.receive == self.send => Some(shared.try_clone().context("a socket")?),
            _ => socket_for(&self.receive, self.receive_listener.as_ref(), system)?,
        };
        if let Some(socket) = sending {
            opened.outlet = Some(Outlet::Socket(socket));
        }
        if let Some(socket) = receiving {
            opened.inlet = Some(Box::new(Polled(socket)));
        }
        Ok(())
    }
}
