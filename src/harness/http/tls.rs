//! Which servers are trusted, and why one is not.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::support::web_client::{crypto_provider, own_certificates};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// How to start a session with one server.
#[derive(Clone)]
pub struct Tls {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl Tls {
    pub fn new(host: &str) -> Result<Self, String> {
        let host = host.trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host.clone()).map_err(|_| format!("no certificate can be for {host:?}"))?;
        let mut roots = RootCertStore::empty();
        let own = own_certificates()?;
        let listed: Vec<_> = own.iter().flatten().map(|it| CertificateDer::from(it.der().to_vec())).collect();
        roots.add_parsable_certificates(listed.iter().cloned());
        if own.is_none() {
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        }
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), crypto_provider()).build();
        let usual = usual.map_err(|_| "SSL_CERT_FILE holds no certificate in PEM".to_owned())?;
        let builder = ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?.dangerous();
        let config =
            builder.with_custom_certificate_verifier(Arc::new(Verifier { usual, listed })).with_no_client_auth();
        Ok(Self { config: config.into(), name })
    }

    pub fn session(&self) -> io::Result<ClientConnection> {
        ClientConnection::new(self.config.clone(), self.name.clone()).map_err(io::Error::other)
    }

    /// Shakes hands once, so that a refusal is one error with its cause, and not an error of every request.
    pub fn check(&self, mut socket: TcpStream) -> Result<(), String> {
        let mut shake_hands = || {
            socket.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
            self.session()?.complete_io(&mut socket)
        };
        let Err(error) = shake_hands() else { return Ok(()) };
        Err(match error.get_ref().and_then(|cause| cause.downcast_ref::<Error>()) {
            Some(Error::InvalidCertificate(cause)) => format!(
                "its certificate is refused ({cause}): SSL_CERT_FILE may name a file of the authorities to trust, and \
                 the URL must have a name that the certificate is for"
            ),
            _ => format!("no TLS session could be started ({error}): is the URL's scheme right?"),
        })
    }
}

/// The usual checks refuse a server's certificate that is also an authority, as `openssl req -x509` makes them. Like
/// curl, this takes one that is itself listed in `SSL_CERT_FILE`.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    listed: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // The dates of a certificate are checked before its role, so that error means that they are good.
        let is_of_role = |error: &Error| format!("{error:?}").contains("CaUsedAsEndEntity");
        match self.usual.verify_server_cert(own, chain, name, ocsp, now) {
            Err(error) if is_of_role(&error) && self.listed.contains(own) => {
                verify_server_name(&ParsedCertificate::try_from(own)?, name).map(|()| ServerCertVerified::assertion())
            }
            Err(error) if is_of_role(&error) => Err(rustls::CertificateError::UnknownIssuer.into()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
