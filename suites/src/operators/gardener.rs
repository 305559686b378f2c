//! An ordinary operator, into which a bug of each kind that `kubefault probe` looks for can be planted.
//!
//! For each Garden it keeps a receipt and `spec.plants` ConfigMaps, and removes them under a finalizer.

use std::time::Duration;

use futures::{StreamExt, future::ready};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, ListParams, ObjectMeta, Patch, PatchParams, PostParams, WatchEvent,
    },
    runtime::{WatchStreamExt, reflector, watcher},
};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    election::{Elector, LockKind, Term, Timings},
    support::{Process, backoff, custom, log},
};

const LABEL: &str = "kubefault.test/garden";
const FINALIZER: &str = "kubefault.test/weed";

#[derive(clap::Args)]
pub struct Options {
    /// The bugs to have.
    #[arg(long, value_enum, value_delimiter = ',')]
    bug: Vec<Bug>,
    /// Elect a leader, with this duration, renew deadline and retry period.
    #[arg(long)]
    lease: Option<Timings>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Bug {
    /// It stamps the time into each status every second.
    IdleWrites,
    /// It gives up if the apiserver is not there at its start.
    Outage,
    /// Once its watch has worked, it does not open another.
    Watch,
    /// It retries at a fixed, short interval.
    Backoff,
    /// It gives up if its group is unavailable at its start.
    Discovery,
    /// It keeps its lease when it stops, and works on when it has lost it.
    Lease,
    /// It caches every ConfigMap in the cluster.
    Scale,
    /// It takes the phase `Planting` to mean that the work is under way.
    Crash,
    /// It gives the receipt a random name, and trusts the status to say that there is one.
    LostReply,
}

struct Gardener {
    client: Client,
    bugs: Vec<Bug>,
    term: Option<Term>,
    changed: Notify,
}

pub async fn run(process: &Process, options: Options) -> anyhow::Result<()> {
    let mut elector = options.lease.map(|timings| Elector::new(process, LockKind::Lease, "gardener", timings));
    let clings = options.bug.contains(&Bug::Lease);
    let term = elector.as_ref().filter(|_| !clings).map(Elector::term);
    let gardener = Gardener { client: process.client.clone(), bugs: options.bug, term, changed: Notify::new() };
    let work = async {
        gardener.until_served().await;
        match &mut elector {
            None => gardener.work().await,
            Some(elector) if clings => {
                elector.acquire().await;
                tokio::join!(elector.hold(), gardener.work()).1
            }
            Some(elector) => elector.lead(gardener.work()).await,
        }
    };
    process.until_stopped(work).await?;
    if let Some(elector) = elector.filter(|_| !clings) {
        elector.release().await;
    }
    Ok(())
}

fn gardens() -> ApiResource {
    custom("kubefault.test", "v1", "Garden")
}

impl Gardener {
    fn has(&self, bug: Bug) -> bool {
        self.bugs.contains(&bug)
    }

    async fn until_served(&self) {
        let mut failures = 0;
        while let Err(error) = self.client.list_api_group_resources(&gardens().api_version).await {
            log(format_args!("cannot find gardens: {error}"));
            if self.has(if matches!(error, kube::Error::Api(_)) { Bug::Discovery } else { Bug::Outage }) {
                return std::future::pending().await;
            }
            failures += 1;
            sleep(backoff(failures)).await;
        }
    }

    async fn work(&self) -> anyhow::Result<()> {
        tokio::join!(self.watch_gardens(), self.watch_plants(), self.reconcile_for_ever());
        Ok(())
    }

    async fn watch_gardens(&self) {
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &gardens());
        if !self.has(Bug::Watch) {
            return self.wake_on(watcher(api, watcher::Config::default()).default_backoff()).await;
        }
        // A new CRD's watches fail until its cache is ready, and the bug is meant for a watch that has worked.
        let mut worked = false;
        while !worked {
            let events = futures::stream::iter(api.watch(&Default::default(), "0").await).flatten();
            self.wake_on(events.inspect(|event| worked |= matches!(event, Ok(WatchEvent::Added(_))))).await;
            sleep(backoff(1)).await;
        }
    }

    async fn watch_plants(&self) {
        let config = watcher::Config::default();
        let config = if self.has(Bug::Scale) { config } else { config.labels(LABEL) };
        let (_cache, writer) = reflector::store::<ConfigMap>();
        let events = watcher(Api::all(self.client.clone()), config).default_backoff().reflect(writer);
        let is_own =
            |event: &Result<ConfigMap, _>| ready(event.as_ref().is_ok_and(|map| map.labels().contains_key(LABEL)));
        // A plant's event would make up for the one that the other watch missed.
        self.wake_on(events.touched_objects().filter(is_own).filter(|_| ready(!self.has(Bug::Watch)))).await;
    }

    async fn wake_on<T, E>(&self, events: impl futures::Stream<Item = Result<T, E>>) {
        events.filter(|event| ready(event.is_ok())).for_each(async |_| self.changed.notify_one()).await;
    }

    async fn reconcile_for_ever(&self) {
        let mut failures = 0;
        loop {
            if let Err(error) = self.reconcile_all().await {
                log(format_args!("cannot reconcile: {error:#}"));
                failures += 1;
                sleep(backoff(if self.has(Bug::Backoff) { 1 } else { failures })).await;
                continue;
            }
            failures = 0;
            let resync = if self.has(Bug::IdleWrites) { Duration::from_secs(1) } else { Duration::from_secs(3600) };
            let _ = timeout(resync, self.changed.notified()).await;
        }
    }

    async fn reconcile_all(&self) -> anyhow::Result<()> {
        let all = Api::<DynamicObject>::all_with(self.client.clone(), &gardens()).list(&ListParams::default()).await?;
        for garden in all {
            anyhow::ensure!(self.term.as_ref().is_none_or(Term::is_current), "its term has ended");
            self.reconcile(&garden).await?;
        }
        Ok(())
    }

    async fn reconcile(&self, garden: &DynamicObject) -> anyhow::Result<()> {
        let (name, namespace, status) =
            (garden.name_any(), garden.namespace().unwrap_or_default(), &garden.data["status"]);
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), &namespace, &gardens());
        let maps = Api::<ConfigMap>::namespaced(self.client.clone(), &namespace);
        let params = PatchParams::default();
        let finalizers = async |all: &[&str]| {
            api.patch(&name, &params, &Patch::Merge(json!({"metadata": {"finalizers": all}}))).await
        };
        let report =
            async |status: Value| api.patch_status(&name, &params, &Patch::Merge(json!({"status": status}))).await;
        let existing = maps.list(&ListParams::default().labels(&format!("{LABEL}={name}"))).await?;
        let existing: Vec<String> = existing.iter().map(ResourceExt::name_any).collect();

        if garden.metadata.deletion_timestamp.is_some() {
            for map in &existing {
                maps.delete(map, &DeleteParams::default()).await?;
            }
            return Ok(finalizers(&[]).await.map(drop)?);
        }
        if garden.finalizers().is_empty() {
            finalizers(&[FINALIZER]).await?;
        }
        match status["phase"].as_str() {
            None => drop(report(json!({"phase": "Planting"})).await?),
            Some("Planting") if self.has(Bug::Crash) => return Ok(()),
            Some(_) => {}
        }
        let plant = async |name_of: ObjectMeta| {
            let metadata = ObjectMeta { labels: Some([(LABEL.into(), name.clone())].into()), ..name_of };
            maps.create(&PostParams::default(), &ConfigMap { metadata, ..ConfigMap::default() }).await
        };
        let plants =
            (0..garden.data["spec"]["plants"].as_u64().unwrap_or_default()).map(|index| format!("{name}-{index}"));
        let receipt = (!self.has(Bug::LostReply)).then(|| format!("{name}-receipt"));
        for missing in plants.chain(receipt).filter(|wanted| !existing.contains(wanted)) {
            plant(ObjectMeta { name: Some(missing), ..ObjectMeta::default() }).await?;
        }
        if status["phase"] != "Grown" {
            if self.has(Bug::LostReply) {
                plant(ObjectMeta { generate_name: Some(format!("{name}-receipt-")), ..ObjectMeta::default() }).await?;
            }
            report(json!({"phase": "Grown"})).await?;
        }
        let now = format!("{:.0}", jiff::Timestamp::now());
        if self.has(Bug::IdleWrites) && status["lastWatered"] != *now {
            report(json!({"lastWatered": now})).await?;
        }
        Ok(())
    }
}
