//! An operator that is little more than its election. The leader writes its identity into each ConfigMap that has
//! the label `kubefault.test/guarded`, so two that both think they lead undo each other's work.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
    runtime::{controller::Action, watcher},
};
use serde_json::json;

use crate::{
    election::{Elector, LockKind, Term, Timings},
    support::{Process, Watched, control, log},
};

const LABEL: &str = "kubefault.test/guarded";
const RESYNC: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Options {
    /// Duration, renew deadline and retry period.
    #[arg(long, default_value = "15s/10s/2s")]
    lease: Timings,
    /// The kind of the lock, whose name is `custodian`.
    #[arg(long, value_enum, default_value = "lease")]
    lock_kind: LockKind,
    /// Free the lock on SIGTERM. The bug is `false`.
    #[arg(long, action = clap::ArgAction::Set, default_value_t = true)]
    release_on_stop: bool,
    /// Exit once the lock is lost. The bug is `false`: it logs the loss and works on.
    #[arg(long, action = clap::ArgAction::Set, default_value_t = true)]
    exit_when_deposed: bool,
}

pub async fn run(process: &Process, options: Options) -> anyhow::Result<()> {
    let mut elector = Elector::new(process, options.lock_kind, "custodian", options.lease);
    let term = options.exit_when_deposed.then(|| elector.term());
    let identity = process.identity.clone();
    let watched =
        Watched { resource: ApiResource::erase::<ConfigMap>(&()), config: watcher::Config::default().labels(LABEL) };
    let work =
        control(&process.client, watched, move |client, map| resync(client, map, identity.clone(), term.clone()));

    if options.exit_when_deposed {
        process.until_stopped(elector.lead(work)).await?;
    } else {
        let work_regardless = async {
            elector.acquire().await;
            tokio::join!(elector.hold(), work).1
        };
        process.until_stopped(work_regardless).await?;
    }
    if options.release_on_stop {
        elector.release().await;
    }
    Ok(())
}

/// Does not back off after an error, so it is at work again within one period of the end of a partition.
async fn resync(
    client: Client,
    map: Arc<DynamicObject>,
    identity: String,
    term: Option<Term>,
) -> anyhow::Result<Action> {
    if let Err(error) = sign(client, &map, &identity, term).await {
        log(format_args!("cannot sign {}: {error:#}", map.name_any()));
    }
    Ok(Action::requeue(RESYNC))
}

async fn sign(client: Client, map: &DynamicObject, identity: &str, term: Option<Term>) -> anyhow::Result<()> {
    let api = Api::<ConfigMap>::namespaced(client, &map.namespace().unwrap_or_default());
    let name = map.name_any();
    let Some(current) = api.get_opt(&name).await? else { return Ok(()) };
    let signed = current.data.is_some_and(|data| data.get("custodian").is_some_and(|signer| signer == identity));
    if !signed && term.is_none_or(|term| term.is_current()) {
        let signature = json!({"data": {"signed": "true", "custodian": identity}});
        api.patch(&name, &PatchParams::default(), &Patch::Merge(signature)).await?;
        log(format_args!("signed {name}"));
    }
    Ok(())
}
