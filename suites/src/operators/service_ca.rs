//! After service-ca-operator: an operator and three controllers, each under a ConfigMap lock of its own. The
//! controllers renewed theirs every 2 s.

use std::sync::Arc;

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::{
    api::core::v1::{ConfigMap, Secret, Service},
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams},
    runtime::controller::Action,
};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};

use crate::{
    election::{Elector, LockKind, Timings},
    support::{Process, Watched, backoff, control, log},
};

const SIGNING_SECRET: &str = "signing-key";
/// On a Service: the Secret to put its certificate in.
const SECRET_NAME: &str = "service.beta.openshift.io/serving-cert-secret-name";
/// `true` on a ConfigMap or an APIService that wants the authority's certificate.
const INJECT: &str = "service.beta.openshift.io/inject-cabundle";

#[derive(clap::Args)]
pub struct Options {
    /// Duration, renew deadline and retry period of the three controllers. The bug is `15s/10s/2s`.
    #[arg(long, default_value = "60s/35s/10s")]
    controller_lease: Timings,
    /// The same for the operator's own lock.
    #[arg(long, default_value = "60s/35s/10s")]
    operator_lease: Timings,
}

pub async fn run(process: &Process, options: Options) -> anyhow::Result<()> {
    let client = &process.client;
    let elector = |name, timings| Elector::new(process, LockKind::ConfigMap, name, timings);
    let mut operator = elector("service-ca-operator-lock", options.operator_lease);
    let [mut signer, mut maps, mut apis] = ["signer-lock", "configmap-injector-lock", "apiservice-injector-lock"]
        .map(|name| elector(name, options.controller_lease));

    let all = async {
        tokio::try_join!(
            operator.lead(keep_authority(client)),
            signer.lead(control(client, Watched::all(ApiResource::erase::<Service>(&())), sign)),
            maps.lead(control(client, Watched::all(ApiResource::erase::<ConfigMap>(&())), inject_config_map)),
            apis.lead(control(client, Watched::all(ApiResource::erase::<APIService>(&())), inject_api_service)),
        )
        .map(drop)
    };
    process.until_stopped(all).await?;
    tokio::join!(operator.release(), signer.release(), maps.release(), apis.release());
    Ok(())
}

async fn keep_authority(client: &Client) -> anyhow::Result<()> {
    let secrets = Api::default_namespaced(client.clone());
    let metadata = ObjectMeta { name: Some(SIGNING_SECRET.into()), ..ObjectMeta::default() };
    let self_signed = |key: &KeyPair| Ok(authority_params().self_signed(key)?.pem());
    let mut failures = 0;
    while let Err(error) = ensure_certificate(&secrets, metadata.clone(), self_signed).await {
        log(format_args!("cannot make the authority: {error:#}"));
        failures += 1;
        tokio::time::sleep(backoff(failures)).await;
    }
    std::future::pending().await
}

fn authority_params() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "service-ca");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

/// One entry of the authority's Secret, in PEM.
async fn authority(client: &Client, entry: &str) -> anyhow::Result<String> {
    let secret = Api::<Secret>::default_namespaced(client.clone()).get(SIGNING_SECRET).await?;
    let pem = secret.data.unwrap_or_default().remove(entry).with_context(|| format!("the authority has no {entry}"))?;
    Ok(String::from_utf8(pem.0)?)
}

async fn ensure_certificate(
    secrets: &Api<Secret>,
    metadata: ObjectMeta,
    certify: impl FnOnce(&KeyPair) -> anyhow::Result<String>,
) -> anyhow::Result<()> {
    let name = metadata.name.clone().unwrap_or_default();
    if secrets.get_opt(&name).await?.is_none() {
        let key = KeyPair::generate()?;
        let string_data = Some([("tls.crt".into(), certify(&key)?), ("tls.key".into(), key.serialize_pem())].into());
        let secret = Secret { metadata, string_data, type_: Some("kubernetes.io/tls".into()), ..Secret::default() };
        secrets.create(&PostParams::default(), &secret).await?;
        log(format_args!("issued {name}"));
    }
    Ok(())
}

async fn sign(client: Client, service: Arc<DynamicObject>) -> anyhow::Result<Action> {
    if let Some(name) = service.annotations().get(SECRET_NAME) {
        let namespace = service.namespace().unwrap_or_default();
        let issuer = Issuer::new(authority_params(), KeyPair::from_pem(&authority(&client, "tls.key").await?)?);
        let params = CertificateParams::new([format!("{}.{namespace}.svc", service.name_any())])?;
        let owner_references = service.owner_ref(&ApiResource::erase::<Service>(&())).map(|owner| vec![owner]);
        let metadata = ObjectMeta { name: Some(name.clone()), owner_references, ..ObjectMeta::default() };
        let certify = |key: &KeyPair| Ok(params.signed_by(key, &issuer)?.pem());
        ensure_certificate(&Api::namespaced(client, &namespace), metadata, certify).await?;
    }
    Ok(Action::await_change())
}

async fn inject_config_map(client: Client, map: Arc<DynamicObject>) -> anyhow::Result<Action> {
    if wants_bundle(&map) {
        let bundle = authority(&client, "tls.crt").await?;
        let namespace = map.namespace().unwrap_or_default();
        let api = Api::namespaced_with(client, &namespace, &ApiResource::erase::<ConfigMap>(&()));
        inject(api, &map, ["data", "service-ca.crt"], bundle.into()).await?;
    }
    Ok(Action::await_change())
}

async fn inject_api_service(client: Client, service: Arc<DynamicObject>) -> anyhow::Result<Action> {
    if wants_bundle(&service) {
        let bundle = BASE64_STANDARD.encode(authority(&client, "tls.crt").await?);
        let api = Api::all_with(client, &ApiResource::erase::<APIService>(&()));
        inject(api, &service, ["spec", "caBundle"], bundle.into()).await?;
    }
    Ok(Action::await_change())
}

fn wants_bundle(object: &DynamicObject) -> bool {
    object.annotations().get(INJECT).is_some_and(|value| value == "true")
}

async fn inject(
    api: Api<DynamicObject>,
    object: &DynamicObject,
    field: [&str; 2],
    bundle: Value,
) -> anyhow::Result<()> {
    let [outer, inner] = field;
    if object.data[outer][inner] != bundle {
        api.patch(&object.name_any(), &PatchParams::default(), &Patch::Merge(json!({outer: {inner: bundle}}))).await?;
        log(format_args!("injected the authority into {}", object.name_any()));
    }
    Ok(())
}
