//! After multiclusterhub-operator. It reads one ClusterServiceVersion; a read through the cache first lists every
//! one in the cluster, and never returns if that list cannot finish.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Context;
use futures::{StreamExt, future::ready};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
    runtime::{
        WatchStreamExt,
        controller::Action,
        reflector::{ObjectRef, Store, store::Writer},
        watcher,
    },
};
use serde_json::{Value, json};

use crate::support::{Process, Watched, control, custom, log};

const ENGINE_POLL_PERIOD: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    /// How to read the engine's ClusterServiceVersion. The bug is `cached`.
    #[arg(long, value_enum, default_value = "direct")]
    csv_read: CsvRead,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CsvRead {
    /// From an informer on all namespaces, which the first read starts.
    Cached,
    /// With a GET.
    Direct,
}

struct Hubs {
    csv_read: CsvRead,
    cache: OnceLock<Store<DynamicObject>>,
}

pub async fn run(process: &Process, options: Options) -> anyhow::Result<()> {
    let state = Arc::new(Hubs { csv_read: options.csv_read, cache: OnceLock::new() });
    let reconcile = move |client, hub| state.clone().reconcile(client, hub);
    process.until_stopped(control(&process.client, Watched::all(hubs()), reconcile)).await
}

fn hubs() -> ApiResource {
    custom("operator.open-cluster-management.io", "v1", "MultiClusterHub")
}

fn csvs() -> ApiResource {
    custom("operators.coreos.com", "v1alpha1", "ClusterServiceVersion")
}

impl Hubs {
    async fn reconcile(self: Arc<Self>, client: Client, hub: Arc<DynamicObject>) -> anyhow::Result<Action> {
        let namespace = hub.namespace().context("it has no namespace")?;
        let engine = hub.data["spec"]["engine"].as_str().context("it has no spec.engine")?;
        if hub.data["status"].is_null() {
            report(client, &hub, json!({"phase": "Installing"})).await?;
            return Ok(Action::await_change());
        }
        let Some(csv) = self.read_csv(&client, &namespace, engine).await? else {
            return Ok(Action::requeue(ENGINE_POLL_PERIOD));
        };
        let running = json!({"phase": "Running", "engineVersion": csv.data["spec"]["version"].as_str().unwrap_or("")});
        if hub.data["status"] != running {
            report(client, &hub, running).await?;
        }
        Ok(Action::await_change())
    }

    async fn read_csv(
        &self,
        client: &Client,
        namespace: &str,
        name: &str,
    ) -> anyhow::Result<Option<Arc<DynamicObject>>> {
        match self.csv_read {
            CsvRead::Direct => {
                Ok(Api::namespaced_with(client.clone(), namespace, &csvs()).get_opt(name).await?.map(Arc::new))
            }
            CsvRead::Cached => {
                let cache = self.cache.get_or_init(|| start_informer(client));
                cache.wait_until_ready().await?;
                Ok(cache.get(&ObjectRef::new_with(name, csvs()).within(namespace)))
            }
        }
    }
}

fn start_informer(client: &Client) -> Store<DynamicObject> {
    // client-go lists at resourceVersion 0, which the server answers in one piece whatever the limit.
    let config = watcher::Config { page_size: None, ..watcher::Config::default().any_semantic() };
    let writer = Writer::new(csvs());
    let store = writer.as_reader();
    let events = watcher(Api::all_with(client.clone(), &csvs()), config).default_backoff().reflect(writer);
    tokio::spawn(events.for_each(|event| {
        if let Err(error) = event {
            log(format_args!("cannot list or watch clusterserviceversions: {:#}", anyhow::Error::from(error)));
        }
        ready(())
    }));
    store
}

async fn report(client: Client, hub: &DynamicObject, status: Value) -> anyhow::Result<()> {
    let api = Api::<DynamicObject>::namespaced_with(client, &hub.namespace().unwrap_or_default(), &hubs());
    api.patch_status(&hub.name_any(), &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await?;
    log(format_args!("hub {} is {}", hub.name_any(), status["phase"].as_str().unwrap_or_default()));
    Ok(())
}
