//! Where lines are written to. No call waits for long, so that a system that does not read never stops the schedule.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::harness::http::client::Client;
use crate::harness::http::request::Request;
use crate::harness::http::template::Values;
use crate::support::time::Micros;

const WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };
/// A trial is given up long before a batch could time out.
const POST_TIMEOUT: Micros = Micros::seconds(3600);

pub enum Outlet {
    /// Neither this nor the socket blocks.
    Pipe(File),
    Socket(TcpStream),
    Post(Box<Post>),
    Topic(Box<dyn Write + Send>),
}

/// Posts one batch at a time, so that batches arrive in order.
pub struct Post {
    request: Request,
    client: Client,
    /// The outcome of the batch that was sent, once it has one.
    outcome: Option<Result<(), String>>,
}

impl Post {
    pub fn new(url: &str) -> io::Result<Self> {
        let content_type = "Content-Type: text/plain; charset=utf-8".to_owned();
        let request = Request::new("POST", url, &[content_type]).map_err(io::Error::other)?;
        request.check_tls().map_err(io::Error::other)?;
        let client = Client::new(request.address()?, &request, 1, POST_TIMEOUT)?;
        Ok(Self { request, client, outcome: None })
    }

    fn wait(&mut self, most: Duration) {
        let waited = self.client.wait(most, |_, _, response| {
            self.outcome = Some(response.and_then(|response| match response.status {
                200..300 => Ok(()),
                status => Err(format!("a batch got the status {status}")),
            }));
        });
        if let Err(error) = waited {
            self.outcome = Some(Err(error.to_string()));
        }
    }

    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        // This notices an idle connection that the server has closed.
        self.wait(Duration::ZERO);
        if let Some(outcome) = self.outcome.take() {
            return outcome.map(|()| lines.len()).map_err(io::Error::other);
        } else if self.client.has_room() {
            self.client.send(0, |bytes| self.request.write(Values::default(), lines, bytes));
        }
        Err(ErrorKind::WouldBlock.into())
    }
}

fn wait_for_room(file: &impl AsFd) {
    // A failure shows in the next write.
    let _ = poll(&mut [PollFd::new(file, PollFlags::OUT)], Some(&WAIT));
}

impl Outlet {
    /// After `WouldBlock`, the same lines must be given again.
    pub fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        match self {
            Self::Pipe(pipe) => pipe.write(lines),
            Self::Socket(socket) => socket.write(lines),
            Self::Post(post) => post.write(lines),
            Self::Topic(topic) => topic.write_all(lines).and_then(|()| topic.flush()).map(|()| lines.len()),
        }
    }

    /// Waits for a millisecond, or until more can be written.
    pub fn wait(&mut self) {
        match self {
            Self::Pipe(pipe) => wait_for_room(pipe),
            Self::Socket(socket) => wait_for_room(socket),
            Self::Post(post) => post.wait(Duration::from_millis(1)),
            Self::Topic(_) => {}
        }
    }

    /// How many of the bytes that were written are known not to have been read.
    pub fn unread(&self) -> u64 {
        if let Self::Pipe(pipe) = self { rustix::io::ioctl_fionread(pipe).unwrap_or(0) } else { 0 }
    }
}
