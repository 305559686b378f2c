//! After cloud-credential-operator. If it elects a leader and starts before the apiserver, its first try fails, and
//! it sleeps for minutes although nobody holds the lease.

use std::sync::Arc;

use anyhow::Context;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams},
    runtime::controller::Action,
};
use serde_json::json;

use crate::{
    election::{Elector, LockKind, Timings},
    support::{Process, Watched, control, custom, log},
};

#[derive(clap::Args)]
pub struct Options {
    /// The bug is `true`.
    #[arg(long, action = clap::ArgAction::Set, default_value_t = false)]
    leader_elect: bool,
    /// Duration, renew deadline and retry period.
    #[arg(long, default_value = "360s/270s/90s")]
    lease: Timings,
}

pub async fn run(process: &Process, options: Options) -> anyhow::Result<()> {
    let work = control(&process.client, Watched::all(requests()), provision);
    if !options.leader_elect {
        return process.until_stopped(work).await;
    }
    let mut elector = Elector::new(process, LockKind::Lease, "cloud-credential-operator-leader", options.lease);
    process.until_stopped(elector.lead(work)).await?;
    elector.release().await;
    Ok(())
}

fn requests() -> ApiResource {
    custom("cloudcredential.openshift.io", "v1", "CredentialsRequest")
}

async fn provision(client: Client, request: Arc<DynamicObject>) -> anyhow::Result<Action> {
    let namespace = request.namespace().context("it has no namespace")?;
    let name = request.data["spec"]["secretRef"]["name"].as_str().context("it has no spec.secretRef.name")?;

    let secrets = Api::<Secret>::namespaced(client.clone(), &namespace);
    if secrets.get_opt(name).await?.is_none() {
        let owner_references = request.controller_owner_ref(&requests()).map(|owner| vec![owner]);
        let secret = Secret {
            metadata: ObjectMeta { name: Some(name.into()), owner_references, ..ObjectMeta::default() },
            string_data: Some([("account".into(), format!("account-of-{}", request.name_any()))].into()),
            ..Secret::default()
        };
        secrets.create(&PostParams::default(), &secret).await?;
        log(format_args!("provisioned {namespace}/{name}"));
    }

    if request.data["status"]["provisioned"] != true {
        let status = Patch::Merge(json!({"status": {"provisioned": true}}));
        let api = Api::<DynamicObject>::namespaced_with(client, &namespace, &requests());
        api.patch_status(&request.name_any(), &PatchParams::default(), &status).await?;
    }
    Ok(Action::await_change())
}
