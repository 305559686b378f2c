//! After the quota controller in cluster-policy-controller. Admission raises `used`, and only this lowers it, when
//! a monitor reports a change. It monitors ImageStreams only if discovery has shown them.

mod usage;

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::ready};
use k8s_openapi::api::core::v1::ResourceQuota;
use kube::{
    Api, Client, ResourceExt,
    api::DynamicObject,
    runtime::{WatchStreamExt, watcher, watcher::Event},
};
use tokio::{
    sync::{Mutex, RwLock, mpsc},
    time::sleep,
};

use crate::support::{Process, backoff, duration, image_streams, log};

const WORKERS: usize = 5;

#[derive(clap::Args)]
pub struct Options {
    /// Whether to read discovery again. The bugs are `never` and `deadlocking`.
    #[arg(long, value_enum, default_value = "periodic")]
    rediscover: Rediscover,
    /// The time between readings of discovery.
    #[arg(long, value_parser = duration, default_value = "30s")]
    discovery_period: Duration,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Rediscover {
    /// Read it only at the start.
    Never,
    /// Read it again; but idle workers hold the lock that a new monitor needs.
    Deadlocking,
    /// Read it again, and start the missing monitor.
    Periodic,
}

/// A namespace whose quotas need counting again.
struct Job {
    namespace: String,
    failures: u32,
}

struct QuotaController {
    client: Client,
    options: Options,
    enqueue: mpsc::UnboundedSender<Job>,
    queue: Mutex<mpsc::UnboundedReceiver<Job>>,
    /// Workers share it, and a change of monitors excludes them.
    work_lock: RwLock<()>,
}

pub async fn run(process: &Process, options: Options) -> anyhow::Result<()> {
    let (enqueue, queue) = mpsc::unbounded_channel();
    let client = process.client.clone();
    let controller = QuotaController { client, options, enqueue, queue: queue.into(), work_lock: RwLock::default() };
    process.until_stopped(Arc::new(controller).run()).await
}

impl QuotaController {
    async fn run(self: Arc<Self>) -> anyhow::Result<()> {
        let mut failures = 0;
        while let Err(error) = self.client.list_api_groups().await {
            log(format_args!("waiting for the apiserver: {error}"));
            failures += 1;
            sleep(backoff(failures)).await;
        }
        let mut monitoring = self.sync_monitors().await;
        for _ in 0..WORKERS {
            tokio::spawn(self.clone().work());
        }
        tokio::spawn(self.clone().watch_quotas());

        while !monitoring && self.options.rediscover != Rediscover::Never {
            sleep(self.options.discovery_period).await;
            monitoring = self.sync_monitors().await;
        }
        std::future::pending().await
    }

    /// Starts the monitor if discovery shows ImageStreams, and tells whether it did.
    async fn sync_monitors(self: &Arc<Self>) -> bool {
        let wanted = image_streams::resource();
        match self.client.list_api_group_resources(&wanted.api_version).await {
            Ok(list) if list.resources.iter().any(|served| served.name == wanted.plural) => {
                log("discovered imagestreams");
                let _workers_paused = self.work_lock.write().await;
                tokio::spawn(self.clone().monitor());
                log("monitoring imagestreams");
                return true;
            }
            Ok(_) => log("discovery is partial: it has no imagestreams"),
            Err(error) => log(format_args!("discovery is partial: {}: {error}", wanted.api_version)),
        }
        false
    }

    async fn monitor(self: Arc<Self>) {
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &image_streams::resource());
        let mut events = watcher(api, watcher::Config::default()).default_backoff().boxed();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(stream) | Event::Delete(stream)) => self.recount(stream.namespace()),
                // Any number may have gone while nothing was watching.
                Ok(Event::InitDone) => self.recount(Some(usage::ALL_NAMESPACES.into())),
                Ok(Event::Init | Event::InitApply(_)) => {}
                Err(error) => log(format_args!("cannot watch imagestreams: {error}")),
            }
        }
    }

    async fn watch_quotas(self: Arc<Self>) {
        let quotas = watcher(Api::<ResourceQuota>::all(self.client.clone()), watcher::Config::default());
        let each = |quota| {
            match quota {
                // A change to `used` alone is admission's or a worker's, and needs no count.
                Ok(quota) if usage::is_taken_up(&quota) => {}
                Ok(quota) => self.recount(quota.namespace()),
                Err(error) => log(format_args!("cannot watch resourcequotas: {error}")),
            }
            ready(())
        };
        quotas.default_backoff().applied_objects().for_each(each).await;
    }

    fn recount(&self, namespace: Option<String>) {
        if let Some(namespace) = namespace {
            let _never_closed = self.enqueue.send(Job { namespace, failures: 0 });
        }
    }

    async fn work(self: Arc<Self>) {
        loop {
            let next_job = async { self.queue.lock().await.recv().await };
            let (job, _working) = if self.options.rediscover == Rediscover::Deadlocking {
                let working = self.work_lock.read().await;
                (next_job.await, working)
            } else {
                (next_job.await, self.work_lock.read().await)
            };
            let Some(Job { namespace, failures }) = job else { return };
            if let Err(error) = usage::recount(&self.client, &namespace).await {
                log(format_args!("cannot count usage: {error:#}"));
                let (enqueue, retry) = (self.enqueue.clone(), Job { namespace, failures: failures + 1 });
                tokio::spawn(async move {
                    sleep(backoff(retry.failures)).await;
                    let _never_closed = enqueue.send(retry);
                });
            }
        }
    }
}
