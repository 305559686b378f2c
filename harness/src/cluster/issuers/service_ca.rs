//! The stand-in for OpenShift's service CA: one authority, which signs for every Service that asks.

use k8s_openapi::{
    api::core::v1::{ConfigMap, Secret, Service},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{Resource as _, ResourceExt};
use serde_json::json;

use super::{
    error::IssuerError,
    injection::Injector,
    office::{Issued, Office, annotation, is_filled, path_of, secrets},
};
use crate::{
    access::Authority,
    client::{Mirror, Resource},
};

/// Each annotation is known under both.
const PREFIXES: [&str; 2] = ["service.beta.openshift.io", "service.alpha.openshift.io"];
const SIGNER: &str = "openshift-service-serving-signer";
const BUNDLE_KEY: &str = "service-ca.crt";

/// Does the service CA's work, for ever.
pub async fn run(office: Office) {
    let Ok(authority) = Authority::generate(SIGNER) else { return };
    let services: Mirror<Service> = office.mirror(services(), |service| secret_name(service).is_some());
    let config_maps: Mirror<ConfigMap> = office.mirror(config_maps(), wants_bundle);
    let injector = Injector::new(&office, wants_bundle);
    let issued = office.mirror(secrets(), |secret| origin(secret).is_some());
    let signer = Signer { office, authority, issued };
    loop {
        let mut failures = Vec::new();
        for service in services.all() {
            failures.extend(signer.serve(&service).await.err());
        }
        for config_map in config_maps.all() {
            failures.extend(signer.fill(&config_map).await.err());
        }
        failures.extend(injector.inject(&signer.office, |_| Some(signer.authority.certificate().into())).await);
        signer.office.rest(&failures).await;
    }
}

fn services() -> Resource {
    Resource::core("Service", "services")
}

fn config_maps() -> Resource {
    Resource::core("ConfigMap", "configmaps")
}

fn annotated<'a>(metadata: &'a ObjectMeta, name: &str) -> Option<&'a str> {
    PREFIXES.iter().find_map(|prefix| annotation(metadata, &format!("{prefix}/{name}")))
}

fn secret_name(service: &ObjectMeta) -> Option<&str> {
    annotated(service, "serving-cert-secret-name").filter(|name| !name.is_empty())
}

fn wants_bundle(metadata: &ObjectMeta) -> bool {
    annotated(metadata, "inject-cabundle").is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// The name and UID of the Service that a Secret was issued for.
fn origin(secret: &ObjectMeta) -> Option<(&str, &str)> {
    annotated(secret, "originating-service-name").zip(annotated(secret, "originating-service-uid"))
}

struct Signer {
    office: Office,
    authority: Authority,
    issued: Mirror<Secret>,
}

impl Signer {
    /// Gives `service` its Secret, unless somebody else's has that name.
    async fn serve(&self, service: &Service) -> Result<(), IssuerError> {
        let Some(secret_name) = secret_name(&service.metadata) else { return Ok(()) };
        let namespace = service.namespace().unwrap_or_default();
        let name = service.name_any();
        let uid = service.uid().unwrap_or_default();
        let is_due = |secret: &Secret| {
            let origin = origin(&secret.metadata);
            origin.is_some_and(|origin| origin.0 == name && (origin.1 != uid || !is_filled(secret)))
        };
        if self.issued.get(&namespace, secret_name).is_some_and(|secret| !is_due(&secret)) {
            return Ok(());
        }
        let stored = self.office.secret(&namespace, secret_name).await?;
        if stored.as_ref().is_some_and(|secret| !is_due(secret)) {
            return Ok(());
        }
        let mut hosts = vec![format!("{name}.{namespace}.svc"), format!("{name}.{namespace}.svc.cluster.local")];
        if service.spec.as_ref().is_some_and(|spec| spec.cluster_ip.as_deref() == Some("None")) {
            hosts.extend(hosts.clone().iter().map(|host| format!("*.{host}")));
        }
        let mut pair = self.authority.server(&hosts.iter().map(String::as_str).collect::<Vec<_>>())?;
        pair.certificate += self.authority.certificate();
        let notes = [("originating-service-name", &name), ("originating-service-uid", &uid)];
        let notes =
            PREFIXES.iter().flat_map(|prefix| notes.map(|(key, value)| (format!("{prefix}/{key}"), value.clone())));
        let metadata = ObjectMeta {
            namespace: Some(namespace),
            name: Some(secret_name.into()),
            annotations: Some(notes.collect()),
            owner_references: Some(Vec::from_iter(service.owner_ref(&()))),
            ..ObjectMeta::default()
        };
        Ok(self.office.store(Issued { metadata, pair, authority: None }, stored.as_ref()).await?)
    }

    async fn fill(&self, config_map: &ConfigMap) -> Result<(), IssuerError> {
        let bundle = self.authority.certificate();
        if config_map.data.as_ref().and_then(|data| data.get(BUNDLE_KEY)).is_some_and(|present| present == bundle) {
            return Ok(());
        }
        let patch =
            json!({"metadata": {"resourceVersion": config_map.resource_version()}, "data": {BUNDLE_KEY: bundle}});
        Ok(self.office.merge(&path_of(&config_maps(), &config_map.metadata), &patch).await?)
    }
}
