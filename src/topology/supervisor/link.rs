//! The supervisor's connection to one worker. Neither direction can block the supervisor.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

use crate::sync::lock;
use crate::topology::wire::{self, Greeting, Order, Report};

/// A generation, a process in it, and what it said. None means that it hung up.
pub type News = (u64, usize, Option<Report>);

pub struct Link {
    stream: TcpStream,
    orders: Sender<Order>,
    heard: Arc<Mutex<Instant>>,
    /// Nothing is sent. It closes when the worker has.
    closed: Receiver<()>,
}

/// Any byte counts as a heartbeat, so a large snapshot on a slow link is no silence.
struct Listening(TcpStream, Arc<Mutex<Instant>>);

impl Read for Listening {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|_| *lock(&self.1) = Instant::now())
    }
}

/// Returns once the worker has answered.
pub fn dial(address: SocketAddr, key: &str, patience: Duration) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect_timeout(&address, patience)?;
    stream.set_nodelay(true).and(stream.set_read_timeout(Some(patience)))?;
    wire::send(&mut stream, &Greeting { key: key.to_owned(), peer: None })?;
    wire::receive::<Report>(&mut stream, wire::GREETING_BYTES)?;
    stream.set_read_timeout(None).map(|()| stream)
}

impl Link {
    pub fn new(stream: TcpStream, generation: u64, process: usize, news: Sender<News>) -> io::Result<Self> {
        let ((orders, to_write), (open, closed), heard) =
            (unbounded(), bounded(0), Arc::new(Mutex::new(Instant::now())));
        let (mut writing, mut listening) = (stream.try_clone()?, Listening(stream.try_clone()?, heard.clone()));
        std::thread::spawn(move || {
            let next = || {
                to_write
                    .recv_timeout(Duration::from_secs(1))
                    .or_else(|why| if why.is_timeout() { Ok(Order::Ping) } else { Err(why) })
                    .ok()
            };
            std::iter::from_fn(next).try_for_each(|order| wire::send(&mut writing, &order))
        });
        std::thread::spawn(move || {
            let reports = std::iter::from_fn(|| wire::receive(&mut listening, u64::MAX).ok())
                .filter(|report| !matches!(report, Report::Beat));
            // Nobody listens once the run has ended.
            let _ = reports
                .map(Some)
                .chain([None])
                .try_for_each(|report| news.send((generation, process, report)).map_err(drop));
            drop(open);
        });
        Ok(Self { stream, orders, heard, closed })
    }

    pub fn send(&self, order: Order) {
        // If the worker has gone, the other direction tells.
        let _ = self.orders.send(order);
    }

    pub fn silence(&self) -> Duration {
        lock(&self.heard).elapsed()
    }

    pub fn hang_up(&self) {
        let _ = self.stream.shutdown(Shutdown::Write);
    }

    pub fn is_closed_by(&self, deadline: Instant) -> bool {
        self.closed.recv_deadline(deadline) == Err(RecvTimeoutError::Disconnected)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}
