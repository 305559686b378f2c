//! Whether the apiserver would trust a replica's certificate.
//!
//! The handshake accepts any certificate, which is judged afterwards. A handshake that failed would put an error into
//! the operator's log that no real cluster would have caused. Nothing is sent on the connection.

use std::{io, sync::Arc};

use rustls::{
    CertificateError, Error, RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio::{io::AsyncWriteExt, net::TcpStream};
use tokio_rustls::TlsConnector;

use crate::access::{tls_provider, trusting_anyone};

/// Why the apiserver would not talk to a server.
#[derive(Debug, thiserror::Error)]
pub enum Distrust {
    #[error("its `caBundle` holds no certificate, so neither the operator nor an issuer has filled it in")]
    NoBundle,
    #[error("the TLS handshake failed: {0}")]
    Handshake(#[from] io::Error),
    #[error("the replica's certificate is not for {0}")]
    WrongName(String),
    #[error("its `caBundle` does not vouch for the replica's certificate ({0})")]
    NotVouchedFor(#[from] Error),
}

/// Shakes hands on `stream` as the client of `host`. With no `bundle`, any certificate will do.
pub async fn verify(stream: TcpStream, host: &str, bundle: Option<&[u8]>) -> Result<(), Distrust> {
    let name = ServerName::try_from(host.to_owned()).map_err(|_| Distrust::WrongName(host.into()))?;
    let config = trusting_anyone(tls_provider())?;
    let mut connection = TlsConnector::from(Arc::new(config)).connect(name.clone(), stream).await?;
    let chain = connection.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
    let _ = connection.shutdown().await;
    bundle.map_or(Ok(()), |bundle| judge(&chain, &name, bundle))
}

fn judge(chain: &[CertificateDer<'_>], name: &ServerName<'_>, bundle: &[u8]) -> Result<(), Distrust> {
    let trusted: Vec<_> = CertificateDer::pem_slice_iter(bundle).flatten().collect();
    if trusted.is_empty() {
        return Err(Distrust::NoBundle);
    }
    let (own, intermediates) = chain.split_first().ok_or(Error::NoCertificatesPresented)?;
    let parsed = ParsedCertificate::try_from(own)?;
    verify_server_name(&parsed, name).map_err(|_| Distrust::WrongName(name.to_str().into()))?;
    // Go trusts whatever is in the bundle itself, as a self-signed certificate is.
    if trusted.contains(own) {
        return Ok(());
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted);
    let algorithms = tls_provider().signature_verification_algorithms.all;
    match verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, UnixTime::now(), algorithms) {
        // Go knows more algorithms. The issuer's name has matched by then.
        Err(Error::InvalidCertificate(
            CertificateError::UnsupportedSignatureAlgorithmContext { .. }
            | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
        )) => Ok(()),
        verified => Ok(verified?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::Authority;

    const HOST: &str = "hook.system.svc";

    fn judged(certificate: &str, bundle: &str) -> Result<(), Distrust> {
        let chain = [CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
        judge(&chain, &HOST.try_into().unwrap(), bundle.as_bytes())
    }

    #[test]
    fn a_certificate_needs_the_services_name_and_the_bundles_signature() {
        let authority = Authority::generate("ca").unwrap();
        let replaced = Authority::generate("ca").unwrap();
        let signed = |host| authority.server(&[host]).unwrap().certificate;
        assert!(judged(&signed(HOST), authority.certificate()).is_ok());
        assert!(matches!(judged(&signed("localhost"), authority.certificate()), Err(Distrust::WrongName(_))));
        assert!(matches!(judged(&signed(HOST), replaced.certificate()), Err(Distrust::NotVouchedFor(_))));
        assert!(matches!(judged(&signed(HOST), "\n"), Err(Distrust::NoBundle)));
    }

    #[test]
    fn a_self_signed_authority_may_serve_if_it_is_the_one_in_the_bundle() {
        let self_signed = || {
            let mut params = rcgen::CertificateParams::new([HOST.to_owned()]).unwrap();
            params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
            params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem()
        };
        let certificate = self_signed();
        assert!(judged(&certificate, &certificate).is_ok());
        assert!(matches!(judged(&certificate, &self_signed()), Err(Distrust::NotVouchedFor(_))));
    }
}
