//! The settings that every outgoing HTTP request starts from.

use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use ureq::config::ConfigBuilder;
use ureq::http::{HeaderMap, header};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::typestate::AgentScope;

/// A server that asks for a longer wait than this is asked again after this.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The certificates in the file that `SSL_CERT_FILE` names. Without one, Mozilla's are trusted.
pub fn own_certificates() -> Result<Option<Vec<Certificate<'static>>>, String> {
    let Some(path) = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    let pem = std::fs::read(&path).map_err(|error| format!("SSL_CERT_FILE {}: {error}", path.display()))?;
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    Ok(Some(parse_pem(&pem).filter_map(certificate).collect()))
}

pub fn crypto_provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks only post-quantum key exchange, and builds far more quickly")]
    rustls::crypto::ring::default_provider().into()
}

/// `timeout` covers a whole request. Any status is an answer, and not an error.
pub fn config(timeout: Duration) -> Result<ConfigBuilder<AgentScope>, String> {
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crypto_provider());
    let roots = own_certificates()?.map_or(RootCerts::WebPki, RootCerts::from);
    Ok(ureq::Agent::config_builder()
        .tls_config(tls.root_certs(roots).build())
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        .user_agent(concat!("wordstorm/", env!("CARGO_PKG_VERSION"))))
}

/// How long a server asks us to wait, in seconds or until a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let in_seconds = value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        date.duration_since(jiff::Timestamp::now()).try_into().ok()
    };
    Some(in_seconds.or_else(until_date)?.min(MAX_RETRY_AFTER))
}

#[test]
fn a_wait_is_read_in_seconds_or_as_a_date() {
    let wait = |value: &str| {
        retry_after(&HeaderMap::from_iter([(header::RETRY_AFTER, value.parse().unwrap())])).map(|wait| wait.as_secs())
    };
    let values = ["7", "Wed, 31 Dec 9000 23:59:59 GMT", "Sun, 06 Nov 1994 08:49:37 GMT", "soon", "-1"];
    assert_eq!(values.map(wait), [Some(7), Some(86_400), None, None, None]);
}
