//! A pool of connections to one server, each with at most one request at a time, all on the caller's thread.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Registry, Token};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::request::{Asked, Request};
use super::response::Response;
use super::socket::Socket;
use super::tls::Tls;
use crate::support::time::Micros;

/// Requests are checked against the timeout this often.
const TIMEOUT_CHECKS: Duration = Duration::from_millis(10);
/// The most that the bodies which are kept may take, on all connections together.
const MAX_KEPT_BYTES: usize = 128 << 20;
/// The files that the rest of the program may have open.
const SPARE_FILES: u64 = 32;

/// Raises this process's limit on open files, so that running out of them is not counted against the service.
pub fn allow_connections(connections: u64) -> Result<(), String> {
    let needed = connections + SPARE_FILES;
    let limit = getrlimit(Resource::Nofile);
    let Some(current) = limit.current.filter(|current| *current < needed) else { return Ok(()) };
    setrlimit(Resource::Nofile, Rlimit { current: Some(needed), ..limit }).map_err(|_| {
        let most = limit.maximum.unwrap_or(current);
        format!("{connections} connections need {needed} open files, and the limit is {most}: lower --connections, or raise ulimit -n")
    })
}

/// Whether this machine has run out of files or ports, which is no fault of the server.
fn is_own_limit(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::ADDRNOTAVAIL | Errno::NOBUFS))
}

fn no_response_within(timeout: Micros) -> String {
    format!("no response came within {timeout}")
}

#[derive(Default)]
struct Connection {
    stream: Option<Socket>,
    /// The caller's number for the request that is under way, and when that was sent.
    request: Option<(u64, Instant)>,
    asked: Asked,
    bytes: Vec<u8>,
    written: usize,
    response: Response,
    /// It has served a request before, so the server may have closed it for being idle.
    is_reused: bool,
}

impl Connection {
    fn open(&mut self, address: SocketAddr, tls: Option<&Tls>, registry: &Registry, place: usize) -> io::Result<()> {
        let mut stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        registry.register(&mut stream, Token(place), Interest::READABLE | Interest::WRITABLE)?;
        self.stream = Some(Socket { tcp: stream, session: tls.map(Tls::session).transpose()?.map(Box::new) });
        self.written = 0;
        self.is_reused = false;
        Ok(())
    }

    fn write(&mut self) -> io::Result<()> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        let mut write_all = || {
            while self.written < self.bytes.len() {
                self.written += stream.write(&self.bytes[self.written..])?;
            }
            stream.flush()
        };
        match write_all() {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::NotConnected) => Ok(()),
            other => other,
        }
    }

    fn read(&mut self, buffer: &mut [u8], timeout: Micros) -> io::Result<()> {
        while let Some(stream) = self.stream.as_mut().filter(|_| !self.response.is_complete()) {
            // A body with no end may come faster than it is read.
            if self.response.body_length > 0
                && self.request.is_some_and(|(_, sent)| sent.elapsed() >= timeout.duration())
            {
                return Err(io::Error::other(no_response_within(timeout)));
            }
            match stream.read(buffer) {
                Ok(0) => {
                    self.response.close();
                    let early = || io::Error::other("the server closed the connection before its response was whole");
                    return if self.response.is_complete() { Ok(()) } else { Err(early()) };
                }
                Ok(count) => self.response.take(&buffer[..count]).map_err(io::Error::other)?,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

pub struct Client {
    address: SocketAddr,
    tls: Option<Tls>,
    /// Without this, a body is counted and dropped as it comes.
    pub keeps_bodies: bool,
    kept_bytes: usize,
    /// A limit of our own that was reached. It ends the load.
    own_fault: Option<String>,
    timeout: Micros,
    poll: Poll,
    events: Events,
    connections: Vec<Connection>,
    /// The places of the connections with no request. The one that was used last is used next.
    idle: Vec<usize>,
    /// The requests that have ended since the last `wait`: their connections' places, and their errors.
    ended: Vec<(usize, Option<String>)>,
    buffer: Box<[u8]>,
    last_check: Instant,
}

impl Client {
    /// Connections are opened as they are needed.
    pub fn new(address: SocketAddr, request: &Request, connections: usize, timeout: Micros) -> io::Result<Self> {
        Ok(Self {
            address,
            tls: request.tls.clone(),
            keeps_bodies: false,
            kept_bytes: 0,
            own_fault: None,
            timeout,
            poll: Poll::new()?,
            events: Events::with_capacity(1024),
            connections: std::iter::repeat_with(Connection::default).take(connections).collect(),
            idle: (0..connections).collect(),
            ended: Vec::new(),
            buffer: vec![0; 64 << 10].into(),
            last_check: Instant::now(),
        })
    }

    pub fn has_room(&self) -> bool {
        !self.idle.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        self.idle.len() == self.connections.len()
    }

    /// There must be room. `write` gives the request's bytes.
    pub fn send(&mut self, number: u64, write: impl FnOnce(&mut Vec<u8>) -> Asked) {
        let place = self.idle.pop().expect("there is room");
        let connection = &mut self.connections[place];
        connection.bytes.clear();
        connection.asked = write(&mut connection.bytes);
        connection.response.reset(connection.asked.is_head, self.keeps_bodies);
        connection.request = Some((number, Instant::now()));
        connection.written = 0;
        let sent = match connection.stream {
            Some(_) => connection.write(),
            None => connection.open(self.address, self.tls.as_ref(), self.poll.registry(), place),
        };
        self.settle(place, sent);
    }

    /// Notes whether the connection's request has ended.
    fn settle(&mut self, place: usize, mut progress: io::Result<()>) {
        let connection = &mut self.connections[place];
        // A server may close an idle connection just as a request goes out. Only a harmless request is sent again.
        let may_have_been_idle = connection.is_reused && !connection.response.has_begun();
        if progress.is_err() && may_have_been_idle && connection.asked.is_idempotent {
            progress = connection.open(self.address, self.tls.as_ref(), self.poll.registry(), place);
        }
        match progress {
            Err(error) if is_own_limit(&error) => {
                let remedy = "lower --connections or --load, or keep connections open";
                self.own_fault = Some(format!("this machine cannot open another connection ({error}): {remedy}"));
            }
            Err(error) => self.end(place, Some(error.to_string())),
            Ok(()) if connection.response.is_complete() => self.end(place, None),
            Ok(()) => {}
        }
    }

    fn end(&mut self, place: usize, error: Option<String>) {
        let connection = &mut self.connections[place];
        let closes = connection.asked.asks_to_close || connection.response.closes;
        if error.is_some() || closes || connection.written < connection.bytes.len() {
            connection.stream = None;
        }
        connection.is_reused = true;
        self.ended.push((place, error));
    }

    /// Waits until something happens, or for `most`. Then gives each request that has ended to `take`.
    pub fn wait(
        &mut self,
        most: Duration,
        mut take: impl FnMut(u64, Asked, Result<&Response, String>),
    ) -> io::Result<()> {
        match self.poll.poll(&mut self.events, Some(if self.ended.is_empty() { most } else { Duration::ZERO })) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        let events = std::mem::replace(&mut self.events, Events::with_capacity(0));
        for event in &events {
            let place = event.token().0;
            let connection = &mut self.connections[place];
            if connection.request.is_none() {
                // The server has closed an idle connection, or has sent what nobody asked for.
                if event.is_readable() {
                    connection.stream = None;
                }
            } else if connection.stream.is_some() {
                let kept_before = connection.response.body.len();
                let progress = connection.read(&mut self.buffer, self.timeout).and_then(|()| connection.write());
                self.kept_bytes += connection.response.body.len() - kept_before;
                if self.kept_bytes > MAX_KEPT_BYTES {
                    let remedy = "lower --connections, or leave out --expect";
                    return Err(io::Error::other(format!("the bodies under way take over 128 MiB: {remedy}")));
                }
                connection.response.closes |= event.is_read_closed();
                self.settle(place, progress);
            }
        }
        self.events = events;
        if self.last_check.elapsed() >= TIMEOUT_CHECKS {
            self.last_check = Instant::now();
            for place in 0..self.connections.len() {
                let Connection { request, stream, response, .. } = &self.connections[place];
                let is_late = request.is_some_and(|(_, sent)| self.last_check - sent >= self.timeout.duration());
                if is_late && stream.is_some() && !response.is_complete() {
                    self.end(place, Some(no_response_within(self.timeout)));
                }
            }
        }
        for (place, error) in self.ended.drain(..) {
            let connection = &mut self.connections[place];
            let Some((number, _)) = connection.request.take() else { continue };
            take(number, connection.asked, error.map_or(Ok(&connection.response), Err));
            self.kept_bytes -= connection.response.body.len();
            connection.response.drop_body();
            self.idle.push(place);
        }
        self.own_fault.take().map_or(Ok(()), |fault| Err(io::Error::other(fault)))
    }
}
