//! The stand-in for cert-manager: its `selfSigned` and `ca` issuers, and its CA injector.

use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    error::IssuerError,
    injection::Injector,
    kinds::{Certificate, Condition, Custom, GROUP, Issuer, certificates, cluster_issuers, issuers},
    office::{AUTHORITY, CERTIFICATE, Issued, KEY, Office, annotation, entry, is_filled, path_of, secrets},
    signing::sign,
};
use crate::{
    access::CertifiedKey,
    client::{Mirror, Resource},
};

pub const INJECT_FROM_CERTIFICATE: &str = "cert-manager.io/inject-ca-from";
pub const INJECT_FROM_SECRET: &str = "cert-manager.io/inject-ca-from-secret";
const ALLOWS_INJECTION: &str = "cert-manager.io/allow-direct-injection";
const CERTIFICATE_NAME: &str = "cert-manager.io/certificate-name";
/// A digest of the `spec` that a Secret was issued for.
const ISSUED_FOR: &str = "kubefault.dev/issued-for";
/// Where the Secrets of ClusterIssuers are, as cert-manager is installed by default.
const OWN_NAMESPACE: &str = "cert-manager";

/// Does cert-manager's work, for ever.
pub async fn run(office: Office) {
    let injector = Injector::new(&office, |object| {
        annotation(object, INJECT_FROM_CERTIFICATE).or(annotation(object, INJECT_FROM_SECRET)).is_some()
    });
    let manager = Manager {
        certificates: office.mirror(certificates(), |_| true),
        issuers: office.mirror(issuers(), |_| true),
        cluster_issuers: office.mirror(cluster_issuers(), |_| true),
        secrets: office
            .mirror(secrets(), |secret| annotation(secret, CERTIFICATE_NAME).is_some() || allows_injection(secret)),
        office,
    };
    loop {
        let mut failures = Vec::new();
        for (resource, mirror) in [(issuers(), &manager.issuers), (cluster_issuers(), &manager.cluster_issuers)] {
            for issuer in mirror.all() {
                let outcome = manager.authority_of(&issuer).await.map(drop);
                failures.extend(manager.report(&resource, &issuer, outcome).await.err());
            }
        }
        for certificate in manager.certificates.all() {
            let outcome = manager.issue(&certificate).await;
            failures.extend(manager.report(&certificates(), &certificate, outcome).await.err());
        }
        failures.extend(injector.inject(&manager.office, |object| manager.bundle_for(object)).await);
        manager.office.rest(&failures).await;
    }
}

fn allows_injection(secret: &ObjectMeta) -> bool {
    annotation(secret, ALLOWS_INJECTION) == Some("true")
}

/// What a `ca` issuer signs with.
struct Signer {
    pair: CertifiedKey,
    /// The top of its chain.
    root: String,
}

struct Manager {
    office: Office,
    certificates: Mirror<Certificate>,
    issuers: Mirror<Issuer>,
    cluster_issuers: Mirror<Issuer>,
    secrets: Mirror<Secret>,
}

impl Manager {
    /// `None` for a `selfSigned` issuer.
    async fn authority_of(&self, issuer: &Issuer) -> Result<Option<Signer>, IssuerError> {
        let Some(source) = &issuer.spec.ca else {
            return if issuer.spec.self_signed.is_some() { Ok(None) } else { Err(IssuerError::UnknownIssuer) };
        };
        let namespace = issuer.metadata.namespace.as_deref().unwrap_or(OWN_NAMESPACE);
        let signer = self.office.secret(namespace, &source.secret_name).await?.and_then(|secret| {
            let certificate = entry(&secret, CERTIFICATE)?;
            let pair = CertifiedKey { certificate: certificate.into(), key: entry(&secret, KEY)?.into() };
            Some(Signer { pair, root: entry(&secret, AUTHORITY).unwrap_or(certificate).into() })
        });
        signer.map(Some).ok_or_else(|| IssuerError::NoAuthority(format!("{namespace}/{}", source.secret_name)))
    }

    /// Makes the Secret of `certificate`, unless it is up to date.
    async fn issue(&self, certificate: &Certificate) -> Result<(), IssuerError> {
        let Certificate { metadata, spec, .. } = certificate;
        let namespace = metadata.namespace.as_deref().unwrap_or_default();
        let name = metadata.name.as_deref().unwrap_or_default();
        let digest = hex::encode(&Sha256::digest(json!(spec).to_string())[..8]);
        // Two Certificates for one Secret would take it from each other without end.
        let is_current = |secret: &Secret| {
            let owner = annotation(&secret.metadata, CERTIFICATE_NAME).filter(|owner| *owner != name);
            let rival = owner.and_then(|owner| self.certificates.get(namespace, owner));
            rival.is_some_and(|rival| rival.spec.secret_name == spec.secret_name)
                || (is_filled(secret) && annotation(&secret.metadata, ISSUED_FOR) == Some(&digest))
        };
        if self.secrets.get(namespace, &spec.secret_name).is_some_and(|secret| is_current(&secret)) {
            return Ok(());
        }
        let reference = &spec.issuer_ref;
        let kind = reference.kind.as_deref().filter(|kind| !kind.is_empty()).unwrap_or("Issuer");
        let issuer = match kind {
            _ if reference.group.as_ref().is_some_and(|group| !group.is_empty() && group != GROUP) => {
                return Err(IssuerError::UnknownIssuer);
            }
            "Issuer" => self.issuers.get(namespace, &reference.name),
            "ClusterIssuer" => self.cluster_issuers.get("", &reference.name),
            _ => return Err(IssuerError::UnknownIssuer),
        };
        let issuer = issuer.ok_or_else(|| IssuerError::NoIssuer { kind: kind.into(), name: reference.name.clone() })?;
        let signer = self.authority_of(&issuer).await?;
        let stored = self.office.secret(namespace, &spec.secret_name).await?;
        if stored.as_ref().is_some_and(is_current) {
            return Ok(());
        }

        let mut pair = sign(spec, name, signer.as_ref().map(|signer| &signer.pair))?;
        if let Some(intermediate) = signer.as_ref().filter(|signer| signer.pair.certificate != signer.root) {
            pair.certificate += &intermediate.pair.certificate;
        }
        let authority = Some(signer.map_or_else(|| pair.certificate.clone(), |signer| signer.root));
        let mut annotations = spec.secret_template.annotations.clone();
        annotations.extend([(CERTIFICATE_NAME.into(), name.into()), (ISSUED_FOR.into(), digest)]);
        let metadata = ObjectMeta {
            namespace: Some(namespace.into()),
            name: Some(spec.secret_name.clone()),
            annotations: Some(annotations),
            labels: Some(spec.secret_template.labels.clone()),
            ..ObjectMeta::default()
        };
        Ok(self.office.store(Issued { metadata, pair, authority }, stored.as_ref()).await?)
    }

    /// Puts `outcome` into the Ready condition of `object`, and passes it on.
    async fn report<Spec>(
        &self,
        resource: &Resource,
        object: &Custom<Spec>,
        outcome: Result<(), IssuerError>,
    ) -> Result<(), IssuerError> {
        let (status, reason, message) = match &outcome {
            Ok(()) => ("True", "Ready", "kubefault stands in for cert-manager".into()),
            // An outage says nothing about the object.
            Err(IssuerError::Api(error)) if !error.is_refusal() => return outcome,
            Err(error) => ("False", "Pending", error.to_string()),
        };
        let generation = object.metadata.generation;
        let is_same = |old: &Condition| old.message == message && old.observed_generation == generation;
        if !object.status.conditions.iter().any(is_same) {
            let ready = Condition {
                r#type: "Ready".into(),
                status: status.into(),
                reason: reason.into(),
                message,
                observed_generation: generation,
                last_transition_time: format!("{:.0}", jiff::Timestamp::now()),
            };
            let version = &object.metadata.resource_version;
            let patch = json!({"metadata": {"resourceVersion": version}, "status": {"conditions": [ready]}});
            self.office.merge(&(path_of(resource, &object.metadata) + "/status"), &patch).await?;
        }
        outcome
    }

    /// The authority that the annotations of `object` ask for, once it exists.
    fn bundle_for(&self, object: &ObjectMeta) -> Option<String> {
        let secret = match annotation(object, INJECT_FROM_CERTIFICATE) {
            Some(reference) => {
                let (namespace, name) = reference.split_once('/')?;
                self.secrets.get(namespace, &self.certificates.get(namespace, name)?.spec.secret_name)?
            }
            None => {
                let (namespace, name) = annotation(object, INJECT_FROM_SECRET)?.split_once('/')?;
                self.secrets.get(namespace, name).filter(|secret| allows_injection(&secret.metadata))?
            }
        };
        entry(&secret, AUTHORITY).map(Into::into)
    }
}
