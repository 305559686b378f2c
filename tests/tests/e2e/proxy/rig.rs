//! A session, and the few things that every test does with one.

use std::{error::Error, time::Duration};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use http::{Request, Response};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    api::{Patch, PatchParams, WatchEvent, WatchParams},
};
use kubefault::{
    CheckResult, Connection, Options, RunResult, Scenario, Session,
    build::{Check, Cluster, Fault, Filter, ScenarioBuilder, Step},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::Sandbox;

pub const MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
/// The size of the data in the ConfigMap `big`: enough for the apiserver to compress it.
pub const BIG: usize = 400_000;

pub struct Rig {
    pub session: Session,
    pub sandbox: Sandbox,
    marks: usize,
    checks: usize,
}

/// A scenario on a cluster without controllers, and with the ConfigMaps `small` and `big`.
pub fn bare() -> ScenarioBuilder {
    let maps = [map("small", "first"), map("big", &noise(BIG))];
    Scenario::builder("rig").cluster(Cluster::new().controller_manager(false)).step(Step::apply(maps))
}

impl Rig {
    pub async fn start(scenario: ScenarioBuilder) -> Self {
        let sandbox = Sandbox::new();
        let options = Options::default().out(sandbox.path("out"));
        let session = Session::start(&scenario.build().unwrap(), &options).await.unwrap();
        Self { session, sandbox, marks: 0, checks: 0 }
    }

    /// The ConfigMaps, as the admin sees them.
    pub fn maps(&self) -> Api<ConfigMap> {
        Api::default_namespaced(self.session.client())
    }

    /// A recorded client that does not retry.
    pub async fn client(&mut self, name: &str) -> Client {
        without_retries(&self.session.client_for(name).await.unwrap())
    }

    pub async fn step(&mut self, step: Step) {
        self.session.step(step).await.unwrap();
    }

    /// Injects a fault on those of `target` that are for ConfigMaps.
    pub async fn inject(&mut self, fault: Fault, target: Filter) -> kubefault::FaultGuard {
        self.session.inject(fault.matching(target.resource("configmaps"))).await.unwrap()
    }

    /// Opens the window of the checks that follow.
    pub async fn mark(&mut self) {
        self.marks += 1;
        self.session.mark(&format!("mark-{}", self.marks)).await.unwrap();
    }

    /// Judges all that happened since the last mark.
    pub async fn judge(&mut self, check: impl Into<Check>) -> CheckResult {
        self.checks += 1;
        let step = Step::expect(&format!("check-{}", self.checks), check).since(format!("mark-{}", self.marks));
        self.session.step(step).await.unwrap().remove(0)
    }

    /// How many requests there were since the last mark.
    pub async fn count(&mut self, filter: Filter) -> u64 {
        self.judge(Check::requests(filter).min(1)).await.measured["count"].as_u64().unwrap()
    }

    /// Waits until the history says that `name` was ended by SIGKILL.
    pub async fn sees_killed(&self, name: &str) {
        let killed = |event: &Value| {
            event["replica"]["name"] == name && event["change"]["stopped"]["status"] == "signal SIGKILL"
        };
        until(async || self.sandbox.events("rig", "process").iter().any(killed)).await;
    }

    /// Ends the run, in which the harness itself must have found nothing amiss.
    pub async fn finish(self) -> (RunResult, Sandbox) {
        let result = self.session.finish().await;
        assert!(result.checks.iter().all(|check| !["fault", "proxy"].contains(&&*check.name)), "{result}");
        (result, self.sandbox)
    }
}

pub fn without_retries(connection: &Connection) -> Client {
    let mut config = connection.config();
    config.default_retry = false;
    config.try_into().unwrap()
}

pub fn map(name: &str, value: &str) -> ConfigMap {
    serde_json::from_value(json!({"metadata": {"name": name}, "data": {"key": value}})).unwrap()
}

pub fn value_of(map: &ConfigMap) -> &str {
    &map.data.as_ref().unwrap()["key"]
}

/// Text that gzip can only halve.
pub fn noise(length: usize) -> String {
    (0..length / 64).map(|block| hex::encode(Sha256::digest(block.to_le_bytes()))).collect()
}

pub async fn set(maps: &Api<ConfigMap>, name: &str, value: &str) -> kube::Result<ConfigMap> {
    maps.patch(name, &PatchParams::default(), &Patch::Merge(json!({"data": {"key": value}}))).await
}

/// Sends a request as it is, and reads the whole reply.
pub async fn send(client: &Client, request: http::request::Builder, body: Vec<u8>) -> kube::Result<Response<Vec<u8>>> {
    let (head, body) = client.send(request.body(body.into()).unwrap()).await?.into_parts();
    Ok(Response::from_parts(head, body.collect_bytes().await?.into()))
}

pub async fn get(client: &Client, path: &str) -> kube::Result<Response<Vec<u8>>> {
    send(client, Request::get(path), Vec::new()).await
}

/// An error with all its causes.
pub fn causes(error: &dyn Error) -> String {
    error.source().map_or(error.to_string(), |source| format!("{error}: {}", causes(source)))
}

/// Ends a test that would otherwise hang.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), work).await.expect("it never happened")
}

pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

/// A watch of the ConfigMap `small`.
pub struct Watch(BoxStream<'static, kube::Result<WatchEvent<ConfigMap>>>);

impl Watch {
    /// Returns before the first event, which is the object as it is. It names no resourceVersion, so that the event
    /// is not stale.
    pub async fn request(client: &Client) -> Self {
        let params = WatchParams::default().fields("metadata.name=small").disable_bookmarks();
        Self(Api::default_namespaced(client.clone()).watch(&params, "").await.unwrap().boxed())
    }

    pub async fn open(client: &Client) -> Self {
        let mut watch = Self::request(client).await;
        let first = watch.next().await;
        assert!(matches!(first, Ok(Some(WatchEvent::Added(_)))), "{first:?}");
        watch
    }

    pub async fn next(&mut self) -> kube::Result<Option<WatchEvent<ConfigMap>>> {
        soon(self.0.try_next()).await
    }

    pub async fn sees(&mut self, value: &str) {
        let event = self.next().await;
        assert!(matches!(&event, Ok(Some(WatchEvent::Modified(map))) if value_of(map) == value), "{event:?}");
    }
}

/// A second client, with a watch that stays open through every fault on the first.
pub struct Bystander {
    pub client: Client,
    watch: Watch,
    writes: usize,
}

impl Bystander {
    pub async fn join(rig: &mut Rig) -> Self {
        let client = rig.client("bystander").await;
        Self { watch: Watch::open(&client).await, client, writes: 0 }
    }

    /// Reads, writes and watches. Returns what it wrote into `small`.
    pub async fn is_unharmed(&mut self) -> String {
        let maps = Api::<ConfigMap>::default_namespaced(self.client.clone());
        self.writes += 1;
        let value = format!("bystander-{}", self.writes);
        assert_eq!(value_of(&soon(maps.get("big")).await.unwrap()).len(), BIG);
        soon(set(&maps, "small", &value)).await.unwrap();
        self.watch.sees(&value).await;
        self.client.list_api_group_resources("batch/v1").await.unwrap();
        value
    }

    /// No fault may have fired on it, not even one that only slows it down.
    pub fn was_never_hit(sandbox: &Sandbox) {
        let (requests, firings) = (sandbox.events("rig", "request"), sandbox.events("rig", "faultFired"));
        let hit: Vec<_> = firings.iter().filter_map(|firing| firing["request"].as_u64()).collect();
        assert!(!hit.is_empty() && hit.iter().all(|id| requests[*id as usize]["client"] != "bystander"));
    }
}
