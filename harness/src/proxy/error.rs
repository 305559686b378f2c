//! Why a proxy or a listener could not be made.

use std::{io, net::SocketAddr};

use crate::{access::AccessError, process::PortError};

/// Why a proxy or a listener could not be made.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("the proxy needs a tokio runtime: {0}")]
    Runtime(#[from] tokio::runtime::TryCurrentError),
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Port(#[from] PortError),
    #[error("the proxy cannot read a certificate or key of the cluster: {0}")]
    Pem(#[from] rustls::pki_types::pem::Error),
    #[error("the proxy cannot use a certificate or key of the cluster: {0}")]
    Tls(#[from] rustls::Error),
    #[error("the cluster's token has characters that no HTTP header can hold")]
    Token,
    #[error("the apiserver's host `{0}` is neither a DNS name nor an IP address")]
    Host(String),
    #[error("the proxy cannot connect to {url}: {source}")]
    Upstream { url: String, source: io::Error },
    #[error("the proxy cannot listen on {address}: {source}")]
    Listen { address: SocketAddr, source: io::Error },
    #[error("the proxy does not listen on every interface; give it one address")]
    EveryInterface,
}
