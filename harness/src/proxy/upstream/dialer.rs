//! Opens TLS connections to the apiserver, and so learns whether it is up.

use std::{io, sync::Arc, time::Duration};

use http::HeaderValue;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};
use tokio::{
    net::TcpStream,
    sync::{Notify, watch},
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::access::{Credentials, Endpoint, tls_provider};
use crate::proxy::{error::ProxyError, tls};

/// The least time between two probes.
const PROBE_GAP: Duration = Duration::from_millis(50);

/// Who the proxy says it is.
#[derive(Clone)]
pub struct Identity {
    any_protocol: TlsConnector,
    http1: TlsConnector,
    pub(super) authorization: Option<HeaderValue>,
}

impl Identity {
    /// With no `credentials`, a request must bring its own.
    pub fn new(endpoint: &Endpoint, credentials: Option<&Credentials>) -> Result<Self, ProxyError> {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(endpoint.authority.as_bytes()) {
            roots.add(certificate?)?;
        }
        let builder = ClientConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let mut authorization = None;
        let mut config = match credentials {
            Some(Credentials::Certificate(certified)) => {
                let (chain, key) = tls::decode(certified)?;
                builder.with_client_auth_cert(chain, key)?
            }
            Some(Credentials::Token(token)) => {
                let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| ProxyError::Token)?;
                value.set_sensitive(true);
                authorization = Some(value);
                builder.with_no_client_auth()
            }
            None => builder.with_no_client_auth(),
        };
        let http1 = Arc::new(config.clone()).into();
        config.alpn_protocols = tls::protocols();
        Ok(Self { any_protocol: Arc::new(config).into(), http1, authorization })
    }
}

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("nothing serves at the apiserver's address")]
    Down,
    /// The trouble is here, as with too many open files or a certificate that is not trusted.
    #[error("cannot connect to the apiserver: {0}")]
    Local(io::Error),
}

/// What is known of the apiserver.
#[derive(Clone, Copy, Debug)]
pub struct Health {
    pub up: bool,
    /// Counts the news, so that a slow dial cannot overrule what was learnt after it began.
    edition: u64,
    /// It was declared down, and no dial has failed since. One that succeeds has only met it on its way out.
    is_leaving: bool,
}

/// Dials one apiserver.
pub struct Dialer {
    endpoint: Endpoint,
    name: ServerName<'static>,
    anonymous: Identity,
    health: watch::Sender<Health>,
    suspicion: Notify,
}

impl Dialer {
    /// The server counts as up until a dial fails.
    pub fn new(endpoint: Endpoint) -> Result<Self, ProxyError> {
        Ok(Self {
            name: endpoint.host.clone().try_into().map_err(|_| ProxyError::Host(endpoint.host.clone()))?,
            anonymous: Identity::new(&endpoint, None)?,
            endpoint,
            health: watch::Sender::new(Health { up: true, edition: 0, is_leaving: false }),
            suspicion: Notify::new(),
        })
    }

    /// Where it dials.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The identity that lends nothing.
    pub fn anonymous(&self) -> &Identity {
        &self.anonymous
    }

    /// Follows the server's health.
    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    /// Takes someone's word for it.
    pub fn declare(&self, up: bool) {
        self.health.send_modify(|health| *health = Health { up, edition: health.edition + 1, is_leaving: !up });
    }

    /// Asks for a probe, since a connection ended.
    pub(super) fn suspect(&self) {
        self.suspicion.notify_one();
    }

    /// Probes for as long as the server is down, and whenever it may have gone. Never returns.
    pub async fn keep_watch(&self) {
        let mut health = self.health();
        loop {
            tokio::select! {
                _ = health.wait_for(|health| !health.up) => {}
                () = self.suspicion.notified() => {}
            }
            // A request that meets a local failure reports it.
            let _ = self.probe().await;
            tokio::time::sleep(PROBE_GAP).await;
        }
    }

    /// Finds out whether the server is up. It takes a handshake, since a port that Docker forwards always accepts.
    pub async fn probe(&self) -> Result<(), DialError> {
        self.dial(&self.anonymous, true).await.map(drop)
    }

    pub(super) async fn dial(&self, identity: &Identity, http1_only: bool) -> Result<TlsStream<TcpStream>, DialError> {
        let edition = self.health.borrow().edition;
        let connector = if http1_only { &identity.http1 } else { &identity.any_protocol };
        let attempt = async {
            let socket = TcpStream::connect((self.endpoint.host.as_str(), self.endpoint.port)).await?;
            socket.set_nodelay(true)?;
            connector.connect(self.name.clone(), socket).await
        };
        let stream = match attempt.await {
            Ok(stream) => Some(stream),
            Err(error) if means_down(&error) => None,
            Err(error) => return Err(DialError::Local(error)),
        };
        self.health.send_if_modified(|health| {
            let up = stream.is_some();
            let is_news = health.edition == edition && if health.is_leaving { !up } else { health.up != up };
            if is_news {
                *health = Health { up, edition: edition + 1, is_leaving: false };
            }
            is_news
        });
        stream.ok_or(DialError::Down)
    }
}

fn means_down(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(
        error.kind(),
        ConnectionRefused
            | ConnectionReset
            | ConnectionAborted
            | BrokenPipe
            | UnexpectedEof
            | HostUnreachable
            | NetworkUnreachable
            | TimedOut
    )
}
