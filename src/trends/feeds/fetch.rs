//! One conditional request, which cannot be led to an address that is not public.

use std::io::Read;
use std::net::IpAddr;

use ureq::Agent;
use ureq::config::Config;
use ureq::http::{StatusCode, Uri, header};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::Polling;
use crate::units::Size;

const MAX_BYTES: u64 = 8 << 20;

/// Headers that ask for a feed only if it has changed.
#[derive(Clone, Default)]
pub struct Validators(Vec<(header::HeaderName, header::HeaderValue)>);

/// It judges the very addresses that are then dialled, also after a redirect, so no name can change in between.
#[derive(Debug)]
struct Guard {
    /// What the user listed may be anywhere.
    listed: Option<Uri>,
    allows_private: bool,
}

impl Resolver for Guard {
    fn resolve(&self, uri: &Uri, config: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        let is_listed = self.listed.as_ref().is_some_and(|listed| listed.authority() == uri.authority());
        match addresses.iter().find(|address| !is_public(address.ip()) && !is_listed && !self.allows_private) {
            Some(address) => Err(std::io::Error::other(format!(
                "{} is not a public address, and --allow-private is not given",
                address.ip()
            ))
            .into()),
            None => Ok(addresses),
        }
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..128, ..]
                | [169, 254, ..]
                | [172, 16..32, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18 | 19, ..]
        ),
        // Teredo and 6to4 addresses wrap IPv4 ones.
        IpAddr::V6(address) => !matches!(address.segments(), [..=0x1fff | 0x2002 | 0x4000.., ..] | [0x2001, 0, ..]),
    }
}

/// None if it has not changed.
pub fn fetch(
    url: &str,
    is_listed: bool,
    validators: &Validators,
    polling: &Polling,
) -> Result<Option<(Vec<u8>, Validators)>, String> {
    // Through a proxy, the guard would not see where a request goes.
    let config = Agent::config_builder()
        .proxy(None)
        .timeout_global(Some(polling.timeout))
        .user_agent(concat!("wordstorm/", env!("CARGO_PKG_VERSION")));
    let guard = Guard { listed: url.parse().ok().filter(|_| is_listed), allows_private: polling.allows_private };
    let request = Agent::with_parts(config.build(), DefaultConnector::default(), guard).get(url);
    let response = validators
        .0
        .iter()
        .fold(request, |request, (name, value)| request.header(name, value))
        .call()
        .map_err(|error| error.to_string())?;
    if response.status() == StatusCode::NOT_MODIFIED {
        return Ok(None);
    }
    let pairs = [(header::ETAG, header::IF_NONE_MATCH), (header::LAST_MODIFIED, header::IF_MODIFIED_SINCE)];
    let validators =
        pairs.into_iter().filter_map(|(given, asked)| Some((asked, response.headers().get(given)?.clone()))).collect();
    let mut body = Vec::new();
    match response
        .into_body()
        .into_reader()
        .take(MAX_BYTES + 1)
        .read_to_end(&mut body)
        .map_err(|error| error.to_string())? as u64
    {
        ..=MAX_BYTES => Ok(Some((body, Validators(validators)))),
        _ => Err(format!("it is larger than {}", Size(MAX_BYTES))),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_public_addresses_pass() {
        let is_public = |text: &str| super::is_public(text.parse().unwrap());
        let others = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.31.0.1 192.168.0.1 255.255.255.255 \
            :: ::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:a00:1:: fc00::1 fe80::1 ff02::1";
        assert_eq!(others.split(' ').filter(|text| is_public(text)).collect::<Vec<_>>(), [""; 0]);
        assert!("1.2.3.4 100.128.0.1 172.32.0.1 ::ffff:1.2.3.4 2a00::1".split(' ').all(is_public));
    }
}
