//! The ways in which lines reach a system, and in which its rows come back.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    /// Its standard input, or its standard output.
    Standard,
    /// We connect to this host and port.
    Connect(String),
    /// It connects to us.
    Listen(String),
    Post(String),
    Topic(String),
    File(PathBuf),
}

impl Endpoint {
    fn parse(text: &str) -> Option<Self> {
        Some(match text.split_once("://")? {
            ("tcp", address) => Self::Connect(address.trim_end_matches('/').to_owned()),
            ("listen", address) => Self::Listen(address.trim_end_matches('/').to_owned()),
            ("http" | "https", _) => Self::Post(text.to_owned()),
            ("kafka", _) => Self::Topic(text.to_owned()),
            ("file", path) => Self::File(path.into()),
            _ => return None,
        })
    }

    pub fn for_input(text: &str) -> Result<Self, String> {
        match Self::parse(text) {
            None if text == "stdin" => Ok(Self::Standard),
            None | Some(Self::File(_)) => {
                Err(format!("send = {text:?} is not stdin, or a tcp, listen, http or kafka URL"))
            }
            Some(endpoint) => Ok(endpoint),
        }
    }

    pub fn for_rows(text: &str) -> Result<Self, String> {
        match Self::parse(text) {
            None if text == "stdout" => Ok(Self::Standard),
            None | Some(Self::Post(_)) => {
                Err(format!("receive = {text:?} is not stdout, or a tcp, listen, file or kafka URL"))
            }
            Some(endpoint) => Ok(endpoint),
        }
    }
}
