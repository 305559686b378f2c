//! kube's controller, with what controller-runtime adds: a wait for the kind, and backoff per object.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Context;
use futures::{FutureExt, StreamExt, future::BoxFuture};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject},
    runtime::{
        Controller,
        controller::{self, Action},
        watcher,
    },
};

use super::{backoff, log};

const KIND_POLL_PERIOD: Duration = Duration::from_secs(1);
const DEBOUNCE: Duration = Duration::from_millis(50);

/// The objects that a controller reconciles, in all namespaces.
pub struct Watched {
    pub resource: ApiResource,
    pub config: watcher::Config,
}

impl Watched {
    /// Every object of a kind.
    pub fn all(resource: ApiResource) -> Self {
        Self { resource, config: watcher::Config::default() }
    }
}

/// Reconciles each object whenever it changes, for ever.
pub async fn control<Reconciled>(
    client: &Client,
    watched: Watched,
    reconcile: impl Fn(Client, Arc<DynamicObject>) -> Reconciled + Send + Sync + 'static,
) -> anyhow::Result<()>
where
    Reconciled: Future<Output = anyhow::Result<Action>> + Send + 'static,
{
    // Boxed so that kube's controller is compiled once, not once for each operator.
    let own_client = client.clone();
    let reconcile = Box::new(move |object| reconcile(own_client.clone(), object).boxed());
    run(client, watched, Arc::new(Reconciler { reconcile, failures: Mutex::default() })).await
}

type Reconcile = dyn Fn(Arc<DynamicObject>) -> BoxFuture<'static, anyhow::Result<Action>> + Send + Sync;

struct Reconciler {
    reconcile: Box<Reconcile>,
    /// Failures in a row, by UID.
    failures: Mutex<HashMap<Option<String>, u32>>,
}

impl Reconciler {
    fn failures(&self) -> MutexGuard<'_, HashMap<Option<String>, u32>> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn attempt(object: Arc<DynamicObject>, this: Arc<Self>) -> Result<Action, std::convert::Infallible> {
        match (this.reconcile)(object.clone()).await {
            Ok(action) => {
                this.failures().remove(&object.uid());
                Ok(action)
            }
            Err(error) => {
                log(format_args!("cannot reconcile {}: {error:#}", object.name_any()));
                let failures = *this.failures().entry(object.uid()).and_modify(|count| *count += 1).or_insert(1);
                Ok(Action::requeue(backoff(failures)))
            }
        }
    }
}

async fn run(
    client: &Client,
    Watched { resource, config }: Watched,
    reconciler: Arc<Reconciler>,
) -> anyhow::Result<()> {
    let plural = resource.plural.clone();
    while let Err(error) = served(client, &resource).await {
        log(format_args!("waiting for {plural} to be served: {error:#}"));
        tokio::time::sleep(KIND_POLL_PERIOD).await;
    }
    log(format_args!("watching {plural}"));
    let results = Controller::new_with(Api::all_with(client.clone(), &resource), config, resource)
        .with_config(controller::Config::default().debounce(DEBOUNCE))
        .run(Reconciler::attempt, |_, never, _| match *never {}, reconciler);
    let mut results = std::pin::pin!(results);
    while let Some(result) = results.next().await {
        if let Err(controller::Error::QueueError(error)) = result {
            log(format_args!("cannot watch {plural}: {error}"));
        }
    }
    anyhow::bail!("the watch of {plural} ended")
}

async fn served(client: &Client, resource: &ApiResource) -> anyhow::Result<()> {
    let list = if resource.group.is_empty() {
        client.list_core_api_resources(&resource.version).await?
    } else {
        client.list_api_group_resources(&resource.api_version).await?
    };
    list.resources.iter().find(|served| served.name == resource.plural).map(drop).context("not in discovery")
}
