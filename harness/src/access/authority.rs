//! A certificate authority that lives as long as one cluster or one proxy.

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

use super::error::AccessError;

/// A certificate and its private key, both in PEM.
#[derive(Clone)]
pub struct CertifiedKey {
    pub certificate: String,
    pub key: String,
}

/// Signs certificates. Its key stays in memory.
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: String,
}

impl Authority {
    /// A new authority.
    pub fn generate(name: &str) -> Result<Self, AccessError> {
        let mut params = named(CertificateParams::default(), name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        let key = new_key()?;
        let certificate = params.self_signed(&key)?.pem();
        Ok(Self { issuer: Issuer::new(params, key), certificate })
    }

    /// Its own certificate, in PEM.
    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    /// A certificate for a server with these DNS names and IP addresses. etcd also calls itself with it.
    pub fn server(&self, names: &[&str]) -> Result<CertifiedKey, AccessError> {
        let names: Vec<String> = names.iter().map(|name| (*name).to_owned()).collect();
        let mut params = named(CertificateParams::new(names)?, "kubefault-server");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        self.sign(params)
    }

    /// A certificate that Kubernetes reads as `user` in the first two of `groups`.
    pub fn client(&self, user: &str, groups: &[&str]) -> Result<CertifiedKey, AccessError> {
        let mut params = named(CertificateParams::default(), user);
        // rcgen keeps one value per key, so the second organisation goes in under its number.
        let keys = [DnType::OrganizationName, DnType::CustomDnType(vec![2, 5, 4, 10])];
        for (key, group) in keys.into_iter().zip(groups) {
            params.distinguished_name.push(key, *group);
        }
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        self.sign(params)
    }

    fn sign(&self, mut params: CertificateParams) -> Result<CertifiedKey, AccessError> {
        // Python 3.13 refuses a certificate without these.
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        let key = new_key()?;
        Ok(CertifiedKey { certificate: params.signed_by(&key, &self.issuer)?.pem(), key: key.serialize_pem() })
    }
}

fn named(mut params: CertificateParams, name: &str) -> CertificateParams {
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

/// With rcgen's default of P-384, etcd 3.4 spends as long on handshakes as the apiserver does on its whole start.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
