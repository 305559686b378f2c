//! How to reach an API server, and the certificates that prove who calls.

mod anyone;
mod authority;
mod error;

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::{KubeConfigOptions, Kubeconfig};
use rustls::crypto::CryptoProvider;
use serde_json::json;

pub use anyone::trusting_anyone;
pub use authority::{Authority, CertifiedKey};
pub use error::AccessError;

/// What containers call this machine where Docker or Podman runs in a virtual one.
pub const HOST_ALIASES: [&str; 2] = ["host.docker.internal", "host.containers.internal"];

/// What Pods call the apiserver.
pub const IN_CLUSTER_NAMES: [&str; 4] =
    ["kubernetes.default.svc.cluster.local", "kubernetes.default.svc", "kubernetes.default", "kubernetes"];

/// Where an API server listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// An IP address or a DNS name, which the server's certificate names.
    pub host: String,
    pub port: u16,
    /// The certificate that signed the server's, in PEM.
    pub authority: String,
}

impl Endpoint {
    /// `https://host:port`.
    pub fn url(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") }
    }
}

/// Proof of an identity.
#[derive(Clone)]
pub enum Credentials {
    Certificate(CertifiedKey),
    Token(String),
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials")
    }
}

/// All that a client needs.
#[derive(Clone, Debug)]
pub struct Access {
    pub endpoint: Endpoint,
    pub credentials: Credentials,
    /// The client's default namespace.
    pub namespace: String,
}

impl Access {
    /// The text of a kubeconfig file. It holds the credentials.
    pub fn kubeconfig(&self) -> String {
        let encode = |pem: &str| BASE64_STANDARD.encode(pem);
        let user = match &self.credentials {
            Credentials::Certificate(CertifiedKey { certificate, key }) => {
                json!({"client-certificate-data": encode(certificate), "client-key-data": encode(key)})
            }
            Credentials::Token(token) => json!({"token": token}),
        };
        let cluster =
            json!({"server": self.endpoint.url(), "certificate-authority-data": encode(&self.endpoint.authority)});
        let name = "kubefault";
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": self.namespace}}],
        });
        format!("{kubeconfig:#}\n")
    }

    /// kube's default configuration for this access, except that no `HTTPS_PROXY` applies.
    pub async fn config(&self) -> Result<kube::Config, AccessError> {
        let kubeconfig = Kubeconfig::from_yaml(&self.kubeconfig())?;
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        Ok(config)
    }

    /// A client for the harness's own requests. It does not retry by itself, which would hide an outage.
    pub async fn client(&self) -> Result<kube::Client, AccessError> {
        let mut config = self.config().await?;
        config.default_retry = false;
        client_from(config)
    }
}

/// A client for `config`.
pub fn client_from(config: kube::Config) -> Result<kube::Client, AccessError> {
    choose_tls_provider();
    Ok(kube::Client::try_from(config).map_err(Box::new)?)
}

/// kube is built on ring, and a second provider would need a C toolchain.
#[allow(deprecated, reason = "ring is what kube uses")]
fn ring() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The cryptography of the harness's own connections.
pub fn tls_provider() -> Arc<CryptoProvider> {
    ring().into()
}

/// rustls panics when a program links two providers and chose neither. A choice already made stands.
pub fn choose_tls_provider() {
    let _already_chosen = ring().install_default();
}
