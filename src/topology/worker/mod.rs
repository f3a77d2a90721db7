//! A worker process.
//!
//! Timely cannot lose a peer and go on. So at any fault, and whenever the supervisor hangs up, a worker replaces itself
//! with a fresh image of this program. It keeps its process id and its listening socket, and waits to be told again.

mod dataflow;
mod host;
mod router;

use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, unbounded};

use super::operators::end_programs;
use super::wire::{self, Assignment, GREETING_BYTES, Greeting, Order, Report};
use crate::engine::MakeParts;
use crate::error::{Context, Error, Result};
use crate::sync::lock;

/// The hidden subcommand that calls [`work`].
pub const WORKER: &str = "worker";
pub const KEY_VARIABLE: &str = "WORDSTORM_RUN_KEY";
pub const BEAT: Duration = Duration::from_millis(50);
/// After this long without a word from the supervisor, a worker gives up.
const ABANDONED: Duration = Duration::from_secs(15);

fn restart() -> ! {
    end_programs();
    let _ =
        std::env::current_exe().map(|program| std::process::Command::new(program).args([super::JOB, WORKER]).exec());
    std::process::exit(2)
}

#[derive(Clone)]
pub struct Reporter(Arc<Mutex<TcpStream>>);

impl Reporter {
    pub fn send(&self, report: &Report) {
        if wire::send(&mut *lock(&self.0), report).is_err() {
            restart();
        }
    }

    /// The supervisor will hang up, and that restarts the process.
    pub fn give_up(&self, report: &Report) -> ! {
        self.send(report);
        loop {
            std::thread::park();
        }
    }
}

type Caller = (Option<(u64, usize)>, TcpStream);

/// Gives the connections that show the run's key.
fn callers(listener: TcpListener, key: String) -> Receiver<Caller> {
    let (sender, callers) = unbounded();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (sender, key) = (sender.clone(), key.clone());
            std::thread::spawn(move || {
                let greeting = stream
                    .set_read_timeout(Some(ABANDONED))
                    .and_then(|()| wire::receive::<Greeting>(&mut stream, GREETING_BYTES));
                greeting
                    .ok()
                    .filter(|greeting| wire::is_same_secret(&greeting.key, &key))
                    .map(|greeting| sender.send((greeting.peer, stream)).is_ok())
            });
        }
    });
    callers
}

pub fn work(parts: MakeParts) -> Result<()> {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    let key = std::env::var(KEY_VARIABLE)
        .map_err(|_| Error::invalid("a worker is started by `topology run` or `topology node`"))?;
    let callers =
        callers(std::io::stdin().as_fd().try_clone_to_owned().context("the worker's socket")?.into(), key.clone());
    let Some((_, mut control)) =
        std::iter::from_fn(|| callers.recv_timeout(ABANDONED).ok()).find(|(peer, _)| peer.is_none())
    else {
        return Ok(());
    };
    let reporter = Reporter(Arc::new(Mutex::new(
        control.set_nodelay(true).and_then(|()| control.try_clone()).context("the supervisor")?,
    )));
    let (beating, on_panic, (sender, orders), main) =
        (reporter.clone(), reporter.clone(), unbounded(), std::thread::current());
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(message) if message.starts_with("timely communication error") => restart(),
        _ => on_panic.give_up(&Report::Fatal(format!("a worker {panic}"))),
    }));
    std::thread::spawn(move || {
        loop {
            beating.send(&Report::Beat);
            std::thread::sleep(BEAT);
        }
    });
    std::thread::spawn(move || {
        while let Ok(order) = wire::receive(&mut control, u64::MAX) {
            if !matches!(order, Order::Ping) && sender.send(order).is_ok() {
                main.unpark();
            }
        }
        restart()
    });
    let Ok(Order::Begin(assignment)) = orders.recv() else { restart() };
    let peers =
        connect(&assignment, &callers, &key).unwrap_or_else(|peer| reporter.give_up(&Report::Unreachable(peer)));
    let Err(trouble) = dataflow::run(assignment, peers, &orders, &reporter, parts);
    reporter.give_up(&trouble)
}

/// Timely's own way to connect sleeps for a second at a time, so it is given ready sockets. Fails with the peer to blame.
fn connect(assignment: &Assignment, callers: &Receiver<Caller>, key: &str) -> Result<Vec<Option<TcpStream>>, usize> {
    let Assignment { generation, process, addresses, timeout, .. } = assignment;
    let mut peers: Vec<_> = addresses.iter().map(|_| None).collect();
    for (peer, address) in addresses.iter().enumerate().take(*process) {
        let greeting = Greeting { key: key.to_owned(), peer: Some((*generation, *process)) };
        let stream = TcpStream::connect_timeout(address, *timeout)
            .and_then(|mut stream| wire::send(&mut stream, &greeting).map(|()| stream));
        peers[peer] = Some(stream.map_err(|_| peer)?);
    }
    while peers[process + 1..].iter().any(Option::is_none) {
        if let Ok((Some((of, peer)), stream)) = callers.recv()
            && of == *generation
            && peer < peers.len()
        {
            peers[peer] = Some(stream);
        }
    }
    for (peer, stream) in peers.iter().enumerate().filter_map(|(peer, stream)| Some((peer, stream.as_ref()?))) {
        // A link that is cut between two workers would otherwise stall them while both still beat.
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_user_timeout(stream, 2 * timeout.as_millis().min(1 << 29) as u32);
        stream.set_nodelay(true).and_then(|()| stream.set_read_timeout(None)).map_err(|_| peer)?;
    }
    Ok(peers)
}
