//! Requests, made once and filled in for each use.

use std::io::Write;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use http::{HeaderName, HeaderValue, Method, Uri};

use super::template::{Template, Values};
use super::tls::Tls;
use crate::support::secrets::{Redactor, hide_in_url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Connects to the first of a name's addresses that answers.
pub fn connect(host_and_port: &str) -> std::io::Result<TcpStream> {
    let mut last = Err(std::io::ErrorKind::AddrNotAvailable.into());
    for address in host_and_port.to_socket_addrs()? {
        last = last.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    last
}

/// What is remembered of a request until its response has come.
#[derive(Clone, Copy, Default)]
pub struct Asked {
    pub is_head: bool,
    pub is_idempotent: bool,
    /// It has the header `Connection: close`, which a server need not repeat before it closes.
    pub asks_to_close: bool,
    /// Its place in a mix.
    pub route: usize,
    /// The status that it got when it was logged.
    pub recorded_status: Option<u16>,
}

pub struct Request {
    method: Method,
    pub host_and_port: String,
    pub(super) tls: Option<Tls>,
    asks_to_close: bool,
    target: Template,
    headers: Template,
}

/// Escapes the bytes that may not stand in a request's target.
pub fn escaped(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"<>`\\^{|}".contains(&byte);
    text.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

impl Request {
    /// Each header is `Name: value`.
    pub fn new(method: &str, url: &str, headers: &[String]) -> Result<Self, String> {
        let method: Method = method.to_uppercase().parse().map_err(|_| format!("{method:?} is not a method"))?;
        let unusable = || format!("{} is not a URL such as http://127.0.0.1:8080/path, with no user", hide_in_url(url));
        let (scheme, rest) = url.split_once("://").ok_or_else(unusable)?;
        let (has_tls, usual_port) = match scheme.to_lowercase().as_str() {
            "http" => (false, 80),
            "https" => (true, 443),
            _ => return Err(unusable()),
        };
        let rest = rest.split('#').next().unwrap_or(rest);
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let uri: Uri = format!("http://{authority}").parse().map_err(|_| unusable())?;
        let host = uri.host().filter(|_| !authority.contains('@')).ok_or_else(unusable)?;
        let port = if authority == host { usual_port } else { uri.port_u16().ok_or_else(unusable)? };

        let target = format!("{}{target}", if target.starts_with('/') { "" } else { "/" });
        let mut head = String::new();
        let mut has_host = false;
        let mut asks_to_close = false;
        for header in headers {
            let parts = header.split_once(':').and_then(|(name, value)| {
                Some((
                    name.trim().parse::<HeaderName>().ok()?,
                    HeaderValue::from_str(value).ok().map(|_| value.trim())?,
                ))
            });
            let (name, value) = parts.ok_or_else(|| {
                format!(
                    "{:?} is not a header such as 'Accept: text/html', in ASCII and on one line",
                    Redactor::default().header(header)
                )
            })?;
            if name == "content-length" || name == "transfer-encoding" {
                return Err(format!("the header {name} follows from the body, so leave it out"));
            }
            asks_to_close |=
                name == "connection" && value.split(',').any(|item| item.trim().eq_ignore_ascii_case("close"));
            has_host |= name == "host";
            head += &format!("{}: {value}\r\n", header.split(':').next().unwrap_or_default().trim());
        }
        if !has_host {
            head += &format!("Host: {authority}\r\n");
        }
        Ok(Self {
            method,
            asks_to_close,
            host_and_port: format!("{host}:{port}"),
            tls: has_tls.then(|| Tls::new(host)).transpose()?,
            target: Template::escaping(&target, escaped),
            headers: Template::new(&head),
        })
    }

    /// The address at which the server answers now.
    pub fn address(&self) -> std::io::Result<SocketAddr> {
        connect(&self.host_and_port)?.peer_addr()
    }

    /// Fails if the server's certificate is refused. A server that cannot be reached is left for the caller to report.
    pub fn check_tls(&self) -> Result<(), String> {
        let Some(tls) = &self.tls else { return Ok(()) };
        let Ok(socket) = connect(&self.host_and_port) else { return Ok(()) };
        tls.check(socket).map_err(|fault| format!("{}: {fault}", self.host_and_port))
    }

    pub fn write(&self, values: Values<'_>, body: &[u8], bytes: &mut Vec<u8>) -> Asked {
        self.write_start(&self.method, values, bytes);
        self.write_rest(&self.method, values, body, bytes)
    }

    /// A request with these headers and no body, whose escaped `target` is added to this one's path.
    pub fn write_below(&self, method: &Method, target: &[u8], values: Values<'_>, bytes: &mut Vec<u8>) -> Asked {
        self.write_start(method, values, bytes);
        bytes.pop_if(|last| *last == b'/');
        bytes.extend_from_slice(target);
        self.write_rest(method, values, b"", bytes)
    }

    fn write_start(&self, method: &Method, values: Values<'_>, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(method.as_str().as_bytes());
        bytes.push(b' ');
        self.target.write(values, bytes);
    }

    fn write_rest(&self, method: &Method, values: Values<'_>, body: &[u8], bytes: &mut Vec<u8>) -> Asked {
        bytes.extend_from_slice(b" HTTP/1.1\r\n");
        self.headers.write(values, bytes);
        if !body.is_empty() || !method.is_safe() {
            write!(bytes, "Content-Length: {}\r\n", body.len()).expect("a vector takes any bytes");
        }
        bytes.extend_from_slice(b"\r\n");
        bytes.extend_from_slice(body);
        let is_idempotent = method.is_idempotent();
        Asked { is_head: method == Method::HEAD, is_idempotent, asks_to_close: self.asks_to_close, ..Asked::default() }
    }
}

#[test]
fn what_a_user_types_cannot_end_a_line_of_the_request() {
    let request = Request::new("post", "http://[::1]:81?q=é {key}\r\n#top", &["X-Key:  k{key}".into()]).unwrap();
    let mut bytes = Vec::new();
    request.write(Values { key: "7", number: "" }, b"hi", &mut bytes);
    let expected = "POST /?q=%C3%A9%207%0D%0A HTTP/1.1\r\nX-Key: k7\r\nHost: [::1]:81\r\nContent-Length: 2\r\n\r\nhi";
    assert_eq!((String::from_utf8(bytes).unwrap().as_str(), request.host_and_port.as_str()), (expected, "[::1]:81"));
    for url in ["ftp://a/", "a:80", "http://u:p@a/", "http://a:99999/", "http:///x"] {
        assert!(Request::new("GET", url, &[]).is_err(), "{url}");
    }
    assert!(Request::new("GET", "http://a", &["A: b\r\nC: d".into()]).is_err());
    assert!(Request::new("GET /x", "http://a", &[]).is_err());
}
