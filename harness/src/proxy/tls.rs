//! What the two sides of the proxy share of TLS and HTTP.

use std::sync::Arc;

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

use super::error::ProxyError;
use crate::access::{CertifiedKey, tls_provider};

/// HTTP/2's name in a TLS handshake.
pub const HTTP2: &[u8] = b"h2";

/// As much as Go allows. Long label selectors, and replies with many warnings, need more than hyper's default.
pub const LARGEST_HEADERS: u32 = 1 << 20;

/// The protocols to offer, best first.
pub fn protocols() -> Vec<Vec<u8>> {
    vec![HTTP2.to_vec(), b"http/1.1".to_vec()]
}

/// A certificate chain and its key, as rustls takes them.
pub fn decode(certified: &CertifiedKey) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), ProxyError> {
    let chain = CertificateDer::pem_slice_iter(certified.certificate.as_bytes()).collect::<Result<_, _>>()?;
    Ok((chain, PrivateKeyDer::from_pem_slice(certified.key.as_bytes())?))
}

/// The server's side of a handshake.
pub fn acceptor(certified: &CertifiedKey) -> Result<TlsAcceptor, ProxyError> {
    let (chain, key) = decode(certified)?;
    let mut config = ServerConfig::builder_with_provider(tls_provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    config.alpn_protocols = protocols();
    Ok(Arc::new(config).into())
}
