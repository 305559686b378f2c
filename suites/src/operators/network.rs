//! After cluster-network-operator, which wrote three RoleBindings back at every resync, changed or not.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef, Subject};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta, PostParams},
    runtime::controller::Action,
};

use crate::support::{Process, Watched, control, custom, duration, log};

/// Each is a RoleBinding, its Role and its ServiceAccount.
const BINDINGS: [&str; 3] = ["sdn", "sdn-controller", "sdn-metrics"];

#[derive(Clone, Copy, clap::Args)]
pub struct Options {
    /// Update a RoleBinding only if it differs. The bug is `false`.
    #[arg(long, action = clap::ArgAction::Set, default_value_t = true)]
    compare_first: bool,
    /// The time between passes over the RoleBindings.
    #[arg(long, value_parser = duration, default_value = "2s")]
    resync: Duration,
}

pub async fn run(process: &Process, options: Options) -> anyhow::Result<()> {
    let reconcile = move |client, network| reconcile(client, network, options);
    process.until_stopped(control(&process.client, Watched::all(networks()), reconcile)).await
}

fn networks() -> ApiResource {
    custom("operator.openshift.io", "v1", "Network")
}

async fn reconcile(client: Client, network: Arc<DynamicObject>, options: Options) -> anyhow::Result<Action> {
    let api = Api::<RoleBinding>::default_namespaced(client.clone());
    for name in BINDINGS {
        let wanted = binding(name, client.default_namespace(), &network);
        let Some(found) = api.get_opt(name).await? else {
            api.create(&PostParams::default(), &wanted).await?;
            log(format_args!("created RoleBinding {name}"));
            continue;
        };
        let merged = RoleBinding { subjects: wanted.subjects, ..found.clone() };
        if !(options.compare_first && merged == found) {
            api.replace(&merged.name_any(), &PostParams::default(), &merged).await?;
            log(format_args!("updated RoleBinding {name}"));
        }
    }
    Ok(Action::requeue(options.resync))
}

fn binding(name: &str, namespace: &str, network: &DynamicObject) -> RoleBinding {
    let owner_references = network.controller_owner_ref(&networks()).map(|owner| vec![owner]);
    RoleBinding {
        metadata: ObjectMeta { name: Some(name.into()), owner_references, ..ObjectMeta::default() },
        role_ref: RoleRef { api_group: "rbac.authorization.k8s.io".into(), kind: "Role".into(), name: name.into() },
        subjects: Some(vec![Subject {
            api_group: None,
            kind: "ServiceAccount".into(),
            name: name.into(),
            namespace: Some(namespace.into()),
        }]),
    }
}
