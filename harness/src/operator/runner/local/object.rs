//! The object of a local Pod in the cluster.
//!
//! It names a scheduler that does not exist. So it is never bound, no kubelet runs it, and no garbage collector misses
//! its node. Its status is written as the program's state changes, and as soon after an outage as can be.

use std::{net::Ipv4Addr, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    fields::{Identity, NO_NODE},
    sources::create_default_account,
    template::Template,
};
use crate::client::{Api, ApiError, MERGE, Resource, if_found};

const RETRY: Duration = Duration::from_millis(500);
/// A webhook that does not answer holds a write for 10 s, and so does an apiserver that is paused.
const WRITE_PATIENCE: Duration = Duration::from_secs(5);

/// What a Pod's status says of its program.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Status {
    /// When the present life began; `None` before the first, and between two.
    pub running_since: Option<Timestamp>,
    pub is_ready: bool,
    pub restarts: u32,
}

/// One Pod's object, which may not exist yet.
pub struct PodObject {
    api: Api,
    namespace: String,
    name: String,
    manifest: Value,
    address: Ipv4Addr,
    created: Timestamp,
    exists: bool,
}

impl PodObject {
    /// `address` is what the cluster is told, which takes no loopback address for an endpoint.
    pub fn new(api: Api, template: &Template, pod: &Identity, address: Ipv4Addr) -> Self {
        let mut spec = template.written.as_object().cloned().unwrap_or_default();
        spec.remove("nodeName");
        spec.insert("schedulerName".into(), NO_NODE.into());
        let metadata = json!({"name": pod.name, "labels": pod.labels, "annotations": pod.annotations});
        Self {
            api,
            namespace: template.namespace.clone(),
            name: pod.name.clone(),
            manifest: json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
            address,
            created: Timestamp::now(),
            exists: false,
        }
    }

    /// Creates it, and returns it as it is stored.
    pub async fn create(&mut self) -> Result<Value, ApiError> {
        let collection = self.path(None);
        let creating = async {
            match self.api.create(&collection, &self.manifest).await {
                Err(ApiError::Refused { message, .. }) if message.contains("serviceaccount \"default\" not found") => {
                    create_default_account(&self.api, &self.namespace).await?;
                    self.api.create(&collection, &self.manifest).await
                }
                // Before 1.24 a Pod needs a token's Secret, which only a controller-manager makes. The program has its own.
                Err(ApiError::Refused { message, .. }) if message.contains("No API token found") => {
                    let mut tokenless = self.manifest.clone();
                    tokenless["spec"]["automountServiceAccountToken"] = false.into();
                    self.api.create(&collection, &tokenless).await
                }
                // An earlier try went through after we had given up on it.
                Err(error) if error.is(409) => self.api.get(&self.path(Some(&self.name))).await,
                other => other,
            }
        };
        let stored = timeout(WRITE_PATIENCE, creating).await.unwrap_or(Err(ApiError::Silent(WRITE_PATIENCE)))?;
        self.exists = true;
        Ok(stored)
    }

    /// Keeps it in line with `status`, and deletes it once that has no sender. `reported` gets each status that has been
    /// written, or that could not be for now.
    pub async fn keep(mut self, mut status: watch::Receiver<Status>, reported: watch::Sender<Status>) {
        while status.has_changed().is_ok() {
            let current = *status.borrow_and_update();
            let outcome = self.report(current).await;
            reported.send_replace(current);
            match outcome {
                Ok(()) => drop(status.changed().await),
                Err(error) => {
                    tracing::debug!("the Pod {} cannot be written yet: {error}", self.name);
                    let _ = timeout(RETRY, status.changed()).await;
                }
            }
        }
        let path = self.path(Some(&self.name));
        while if_found(self.api.delete(&path, &json!({"gracePeriodSeconds": 0})).await).is_err() {
            sleep(RETRY).await;
        }
    }

    async fn report(&mut self, status: Status) -> Result<(), ApiError> {
        if !self.exists {
            self.create().await?;
        }
        let path = self.path(Some(&self.name)) + "/status";
        let outcome = self.api.patch_at(&path, MERGE, &json!({"status": self.describe(status)})).await;
        self.exists = !outcome.as_ref().is_err_and(|error| error.is(404));
        outcome.map(drop)
    }

    fn describe(&self, status: Status) -> Value {
        let Status { running_since, is_ready, restarts } = status;
        let condition = |name: &str, holds: bool| {
            let since = if name.ends_with("Ready") { Timestamp::now() } else { self.created };
            json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": stamp(since)})
        };
        let state = match running_since {
            Some(since) => json!({"running": {"startedAt": stamp(since)}}),
            None => json!({"waiting": {"reason": "ContainerCreating"}}),
        };
        let container = |container: &Value| {
            json!({
                "name": container["name"], "image": container["image"], "imageID": "",
                "ready": is_ready, "started": running_since.is_some(), "restartCount": restarts, "state": state,
            })
        };
        json!({
            "phase": if running_since.is_some() || restarts > 0 { "Running" } else { "Pending" },
            "startTime": stamp(self.created),
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "conditions": [
                condition("Initialized", true),
                condition("ContainersReady", is_ready),
                condition("Ready", is_ready),
            ],
            "containerStatuses": Value::from_iter(self.manifest["spec"]["containers"].as_array().into_iter().flatten().map(container)),
        })
    }

    fn path(&self, name: Option<&str>) -> String {
        Resource::core("Pod", "pods").path(Some(&self.namespace), name)
    }
}

fn stamp(time: Timestamp) -> String {
    format!("{time:.0}")
}
