//! A connection that never blocks, with or without TLS.

use std::io::{self, ErrorKind, Read, Write};

use mio::net::TcpStream;
use rustls::ClientConnection;

pub struct Socket {
    pub tcp: TcpStream,
    pub session: Option<Box<ClientConnection>>,
}

/// Sends what the session has ready, as far as there is room.
fn send_records(session: &mut ClientConnection, tcp: &mut TcpStream) -> io::Result<()> {
    while session.wants_write() {
        session.write_tls(tcp)?;
    }
    Ok(())
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(session) = &mut self.session else { return self.tcp.read(buffer) };
        loop {
            match session.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // Many servers close without saying so in TLS. A response that is cut short shows that itself.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(0),
                read => return read,
            }
            session.read_tls(&mut self.tcp)?;
            session.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

impl Write for Socket {
    /// During the handshake, a session holds the bytes back. They go out with a later `flush`.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(session) = &mut self.session else { return self.tcp.write(bytes) };
        send_records(session, &mut self.tcp)?;
        match session.writer().write(bytes)? {
            0 => Err(ErrorKind::WouldBlock.into()),
            taken => Ok(taken),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.session.as_mut().map_or(Ok(()), |session| send_records(session, &mut self.tcp))
    }
}
