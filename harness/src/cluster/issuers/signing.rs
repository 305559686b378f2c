//! Making the certificate that a `Certificate` describes. Keys are ECDSA P-256, and nothing expires.

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, DnValue, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    SanType,
};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use super::{error::IssuerError, kinds::CertificateSpec};
use crate::access::CertifiedKey;

/// A certificate for `spec`, signed by `authority` or else by itself. `name` is its subject if `spec` gives none.
pub fn sign(spec: &CertificateSpec, name: &str, authority: Option<&CertifiedKey>) -> Result<CertifiedKey, IssuerError> {
    let mut params = CertificateParams::new(spec.dns_names.clone())?;
    params.subject_alt_names.extend(spec.ip_addresses.iter().copied().map(SanType::IpAddress));
    for uri in &spec.uris {
        params.subject_alt_names.push(SanType::URI(uri.as_str().try_into()?));
    }
    params.distinguished_name = DistinguishedName::new();
    for (attribute, value) in [
        (DnType::OrganizationName, spec.subject.organizations.first().map(String::as_str)),
        (DnType::OrganizationalUnitName, spec.subject.organizational_units.first().map(String::as_str)),
        (DnType::CommonName, spec.common_name.as_deref().or(Some(name))),
    ] {
        if let Some(value) = value {
            params.distinguished_name.push(attribute, value);
        }
    }
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    if spec.is_ca {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
    }
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let certificate = match authority {
        None => params.self_signed(&key)?,
        Some(authority) => {
            let (issuer, has_our_identifier) = issuer(authority).ok_or(IssuerError::UnusableAuthority)?;
            // Strict clients want the identifier of the authority's key, and all refuse a wrong one.
            params.use_authority_key_identifier_extension = has_our_identifier;
            params.signed_by(&key, &issuer)?
        }
    };
    Ok(CertifiedKey { certificate: certificate.pem(), key: key.serialize_pem() })
}

/// `authority` as rcgen signs with it, and whether its certificate identifies its key as rcgen would.
fn issuer(authority: &CertifiedKey) -> Option<(Issuer<'static, KeyPair>, bool)> {
    let key = KeyPair::from_pem(&authority.key).ok()?;
    let certificate = CertificateDer::from_pem_slice(authority.certificate.as_bytes()).ok()?;
    let mut parsed = RootCertStore::empty();
    parsed.add(certificate.clone()).ok()?;
    let mut params = CertificateParams::default();
    params.distinguished_name = distinguished_name(&parsed.roots.first()?.subject)?;
    let has_our_identifier = memchr::memmem::find(&certificate, &params.key_identifier(&key)).is_some();
    Some((Issuer::new(params, key), has_our_identifier))
}

/// Reads the DER of a subject's attributes. `None` unless rcgen would write it back the same.
fn distinguished_name(mut der: &[u8]) -> Option<DistinguishedName> {
    const UTF8: u8 = 0x0c;
    const PRINTABLE: u8 = 0x13;
    let mut name = DistinguishedName::new();
    while !der.is_empty() {
        // A set of one sequence, of an identifier 2.5.4.N and a string. No common attribute needs a long length.
        let [0x31, length @ ..0x80, rest @ ..] = der else { return None };
        let (attribute, rest) = rest.split_at_checked(usize::from(*length))?;
        let [0x30, _, 0x06, 3, 0x55, 4, number, tag, text_length, text @ ..] = attribute else { return None };
        let text = str::from_utf8(text).ok().filter(|text| text.len() == usize::from(*text_length))?;
        let value = match *tag {
            UTF8 => DnValue::Utf8String(text.into()),
            PRINTABLE => DnValue::PrintableString(text.try_into().ok()?),
            _ => return None,
        };
        let attribute = DnType::from_oid(&[2, 5, 4, u64::from(*number)]);
        if name.get(&attribute).is_some() {
            return None;
        }
        name.push(attribute, value);
        der = rest;
    }
    Some(name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rustls::{client::verify_server_cert_signed_by_trust_anchor, pki_types::UnixTime};

    use super::*;
    use crate::{access::tls_provider, cluster::issuers::kinds::Subject, testing::seeded};

    fn der(pair: &CertifiedKey) -> CertificateDer<'static> {
        CertificateDer::from_pem_slice(pair.certificate.as_bytes()).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

        #[test]
        fn what_an_authority_signs_is_trusted_under_it(name in r"\PC{1,16}", organizations in prop::collection::vec(r"\PC{1,16}", 0..2)) {
            let subject = Subject { organizations, ..Subject::default() };
            let authority = sign(&CertificateSpec { is_ca: true, subject, ..CertificateSpec::default() }, &name, None).unwrap();
            let server = der(&sign(&CertificateSpec::default(), "server", Some(&authority)).unwrap());
            let mut roots = RootCertStore::empty();
            roots.add(der(&authority)).unwrap();
            let algorithms = tls_provider().signature_verification_algorithms.all;
            let server = (&server).try_into().unwrap();
            prop_assert_eq!(verify_server_cert_signed_by_trust_anchor(&server, &roots, &[], UnixTime::now(), algorithms), Ok(()));
        }

        #[test]
        fn a_subject_that_is_cut_short_is_refused(cut in 1..13_usize) {
            let subject = b"\x31\x0b\x30\x09\x06\x03\x55\x04\x03\x13\x02ca";
            prop_assert!(distinguished_name(subject).is_some() && distinguished_name(&subject[..cut]).is_none());
        }
    }
}
