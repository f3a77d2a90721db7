//! A worker process.
//!
//! Timely cannot survive the loss of a peer. So after any fault, and whenever the supervisor disconnects, a worker
//! replaces itself with a fresh image of this program. It keeps its process id and its listening socket, and waits for
//! a new assignment.

mod dataflow;
mod host;
mod replica;
mod reporter;
mod router;

use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, unbounded};

use super::wire::{
    self, Assignment, Handshake, Instruction, KEY_VARIABLE, MAX_CONNECTIONS, MAX_HANDSHAKE_BYTES, Report,
};
use crate::support::error::{Context, Error, Result};
use crate::support::listen::accept_each;
use reporter::{Reporter, restart};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);
/// A worker restarts if its supervisor is silent for this long, and exits if none connects for this long. The
/// supervisor sends pings so that an idle connection is not silent.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(15);

/// An authenticated connection, with the `peer` of its handshake.
type Incoming = (Option<(u64, usize)>, TcpStream);

/// Accepts connections in the background, and delivers those that present the run's key.
fn accept(listener: TcpListener, key: String) -> Receiver<Incoming> {
    let (sender, connections) = unbounded();
    std::thread::spawn(move || {
        accept_each(&listener, MAX_CONNECTIONS, |mut stream, _| {
            if stream.set_read_timeout(Some(SILENCE_TIMEOUT)).is_ok()
                && let Ok(handshake) = wire::receive::<Handshake>(&mut stream, MAX_HANDSHAKE_BYTES)
                && wire::is_same_secret(&handshake.key, &key)
            {
                let _ = sender.send((handshake.peer, stream));
            }
        })
    });
    connections
}

pub fn work() -> Result<()> {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    let key = std::env::var(KEY_VARIABLE)
        .map_err(|_| Error::invalid("a worker is started by `topology run` or `topology node`"))?;
    let socket = std::io::stdin().as_fd().try_clone_to_owned().context("the worker's socket")?;
    let connections = accept(socket.into(), key.clone());
    let mut incoming = std::iter::from_fn(|| connections.recv_timeout(SILENCE_TIMEOUT).ok());
    let Some((_, mut control)) = incoming.find(|(peer, _)| peer.is_none()) else { return Ok(()) };
    let reports = control.set_nodelay(true).and_then(|()| control.try_clone()).context("the supervisor")?;
    let reporter = Reporter(Arc::new(Mutex::new(reports)));
    let (heartbeats, on_panic) = (reporter.clone(), reporter.clone());
    let ((sender, instructions), main) = (unbounded(), std::thread::current());
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(message) if message.starts_with("timely communication error") => restart(),
        _ => on_panic.fail(&Report::Fatal(format!("a worker {panic}"))),
    }));
    std::thread::spawn(move || {
        loop {
            heartbeats.send(&Report::Heartbeat);
            std::thread::sleep(HEARTBEAT_INTERVAL);
        }
    });
    std::thread::spawn(move || {
        while let Ok(instruction) = wire::receive(&mut control, u64::MAX) {
            if !matches!(instruction, Instruction::Ping) && sender.send(instruction).is_ok() {
                main.unpark();
            }
        }
        restart()
    });
    let Ok(Instruction::Begin(assignment)) = instructions.recv() else { restart() };
    let peers =
        connect(&assignment, &connections, &key).unwrap_or_else(|peer| reporter.fail(&Report::Unreachable(peer)));
    let Err(failure) = dataflow::run(assignment, peers, &instructions, &reporter);
    reporter.fail(&failure)
}

/// Connects to the other workers, because timely's own code for that sleeps for a second at a time. The error is the
/// index of the peer that could not be reached.
fn connect(
    assignment: &Assignment,
    connections: &Receiver<Incoming>,
    key: &str,
) -> Result<Vec<Option<TcpStream>>, usize> {
    let Assignment { generation, process, addresses, timeout, .. } = assignment;
    let mut peers: Vec<_> = addresses.iter().map(|_| None).collect();
    for (peer, address) in addresses.iter().enumerate().take(*process) {
        let handshake = Handshake { key: key.to_owned(), peer: Some((*generation, *process)) };
        let stream = TcpStream::connect_timeout(address, *timeout)
            .and_then(|mut stream| wire::send(&mut stream, &handshake).map(|()| stream));
        peers[peer] = Some(stream.map_err(|_| peer)?);
    }
    while peers[process + 1..].iter().any(Option::is_none) {
        if let Ok((Some((of, peer)), stream)) = connections.recv()
            && of == *generation
            && peer < peers.len()
        {
            peers[peer] = Some(stream);
        }
    }
    for (peer, stream) in peers.iter().enumerate().filter_map(|(peer, stream)| Some((peer, stream.as_ref()?))) {
        // Without this timeout, a cut between two workers would stall them while both still send heartbeats.
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_user_timeout(stream, 2 * timeout.as_millis().min(1 << 29) as u32);
        stream.set_nodelay(true).and_then(|()| stream.set_read_timeout(None)).map_err(|_| peer)?;
    }
    Ok(peers)
}
