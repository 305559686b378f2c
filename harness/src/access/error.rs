//! Why a server cannot be called.

/// Why credentials or a client could not be made.
#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot make a Kubernetes client: {0}")]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    #[error("cannot make a Kubernetes client: {0}")]
    Client(#[from] Box<kube::Error>),
}
