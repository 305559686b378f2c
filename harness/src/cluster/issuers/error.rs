//! Why a stand-in could not do its work.

use crate::{access::AccessError, client::ApiError};

/// Why a stand-in could not be started, or could not issue a certificate.
#[derive(Debug, thiserror::Error)]
pub enum IssuerError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error("cannot stand in for cert-manager: {0}: {1}")]
    Definition(String, Box<ApiError>),
    #[error("cannot make the certificate: {0}")]
    Signing(#[from] rcgen::Error),
    #[error("the {kind} {name} does not exist")]
    NoIssuer { kind: String, name: String },
    #[error("kubefault stands in for cert-manager, and has only its `selfSigned` and `ca` issuers")]
    UnknownIssuer,
    #[error("the Secret {0} does not exist, or lacks tls.crt or tls.key")]
    NoAuthority(String),
    #[error(
        "kubefault stands in for cert-manager, and needs an authority with a key in PKCS #8 and a subject of common, distinct attributes"
    )]
    UnusableAuthority,
}

impl IssuerError {
    /// Whether it may pass although no mirrored object changes.
    pub(super) fn may_pass(&self) -> bool {
        matches!(self, Self::Api(_) | Self::NoAuthority(_) | Self::UnusableAuthority)
    }
}
