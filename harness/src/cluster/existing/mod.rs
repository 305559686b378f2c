//! The `existing` provider: a namespace in a cluster that is somebody else's.

mod ledger;
mod steward;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::future::BoxFuture;
use http::{Method, header};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::ledger::Ledger;
pub use self::steward::{Permit, Steward};
use super::{Cluster, ClusterError, Context, Order, Room, block_on, require_version};
use crate::{
    access::{Access, Credentials},
    history::{Event, Software},
    scenario::{Component, NamespacedName},
};

/// Marks what a run made outside its namespace, and the namespace itself.
const LABEL: &str = "kubefault/run";
const REQUEST_PATIENCE: Duration = Duration::from_secs(30);
const TOKEN_SECONDS: u32 = 24 * 3600;

/// Why the cluster could not be used or tidied.
#[derive(Debug, thiserror::Error)]
pub enum ExistingError {
    #[error("cannot {what} in the existing cluster: {problem}")]
    Request { what: String, code: Option<u16>, problem: String },
    #[error("it is not this run's, and the `existing` provider changes only what it made; use `local` or `kind`")]
    NotOurs,
    #[error(
        "the cluster has not finished deleting {0}; look at the finalizers, then run `kubefault clean` with this kubeconfig"
    )]
    Lingers(String),
    #[error("cannot note what this run makes in {}: {cause}", path.display())]
    Note { path: PathBuf, cause: std::io::Error },
}

/// The harness's own requests, where nothing is known of the kind.
#[derive(Clone)]
struct Requests(kube::Client);

impl Requests {
    /// `None` if there is no such object.
    async fn send(&self, method: Method, path: &str, kind: &str, body: &Value) -> Result<Option<Value>, ExistingError> {
        let failed = |code, problem| ExistingError::Request { what: format!("{method} {path}"), code, problem };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        let request = http::Request::builder().method(&method).uri(path).header(header::CONTENT_TYPE, kind).body(body);
        let request = request.map_err(|error| failed(None, error.to_string()))?;
        match tokio::time::timeout(REQUEST_PATIENCE, self.0.request(request)).await {
            Ok(Ok(reply)) => Ok(Some(reply)),
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => Ok(None),
            Ok(Err(kube::Error::Api(status))) => Err(failed(Some(status.code), status.message)),
            Ok(Err(error)) => Err(failed(None, error.to_string())),
            Err(_) => Err(failed(None, "it did not answer".into())),
        }
    }

    async fn json(&self, method: Method, path: &str, body: &Value) -> Result<Option<Value>, ExistingError> {
        self.send(method, path, "application/json", body).await
    }

    async fn get(&self, path: &str) -> Result<Option<Value>, ExistingError> {
        self.json(Method::GET, path, &Value::Null).await
    }
}

/// Where this user's notes on a cluster are.
fn folder(cache: &Path, context: &Context) -> PathBuf {
    cache.join("existing-1").join(hex::encode(&Sha256::digest(context.endpoint.url())[..8]))
}

/// Waits for other runs on this cluster: their operators would act on our objects.
pub async fn prepare(context: &Context, cache: &Path) -> Result<Room, ClusterError> {
    Room::wait(&folder(cache, context), || 1).await
}

async fn connect(context: &Context) -> Result<Access, ClusterError> {
    Ok(Access {
        endpoint: context.endpoint.clone(),
        credentials: context.credentials().await?,
        namespace: String::new(),
    })
}

/// Removes what this user's dead and kept runs made in the cluster, and returns the names of their namespaces.
pub async fn sweep_existing(context: &Context, cache: &Path) -> Result<Vec<String>, ClusterError> {
    let requests = Requests(connect(context).await?.client().await?);
    Ok(ledger::sweep(&folder(cache, context), &requests, true).await?)
}

pub struct ExistingCluster {
    admin: Access,
    steward: Arc<Steward>,
    /// Whether nothing is left to do on drop.
    settled: AtomicBool,
    order: Order,
}

impl ExistingCluster {
    pub async fn create(context: &Context, order: Order) -> Result<Self, ClusterError> {
        let mut admin = connect(context).await?;
        if let Credentials::Token(token) = &admin.credentials {
            order.recorder.conceal(token);
        }
        let requests = Requests(admin.client().await?);
        let version = require_version(&requests.0, order.version, &admin.endpoint.url()).await?;
        order.recorder.record(Event::Software(Software { name: "apiserver".into(), version, digest: None }));
        let folder = folder(order.toolbox.cache_dir(), context);
        // What cannot be removed now is no concern of this run.
        let _ = ledger::sweep(&folder, &requests, false).await;

        let ledger = Ledger::begin(&folder)?;
        admin.namespace = ledger.run().into();
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": admin.namespace}});
        let steward = Arc::new(Steward::new(requests, ledger));
        let cluster = Self { admin, steward, settled: AtomicBool::new(false), order };
        cluster.steward.create("/api/v1/namespaces", namespace).await?;
        Ok(cluster)
    }
}

impl Drop for ExistingCluster {
    fn drop(&mut self) {
        if !*self.settled.get_mut() {
            // If this fails, the note stays for the next run.
            block_on(async || {
                let requests = Requests(self.admin.client().await.ok()?);
                self.steward.ledger.settle(&requests).await.ok()
            });
        }
    }
}

impl Cluster for ExistingCluster {
    fn admin(&self) -> &Access {
        &self.admin
    }

    fn steward(&self) -> Option<Arc<Steward>> {
        Some(self.steward.clone())
    }

    fn identity<'a>(
        &'a self,
        _client: &'a str,
        account: Option<&'a NamespacedName>,
    ) -> BoxFuture<'a, Result<Credentials, ClusterError>> {
        Box::pin(async move {
            let Some(NamespacedName { namespace, name }) = account else { return Ok(self.admin.credentials.clone()) };
            let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
            let spec = json!({"expirationSeconds": TOKEN_SECONDS});
            let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec});
            let reply = self.steward.requests.json(Method::POST, &path, &request).await?.unwrap_or_default();
            let token = reply["status"]["token"].as_str().ok_or_else(|| ExistingError::Request {
                what: format!("get a token for {namespace}/{name}"),
                code: None,
                problem: "there is no such ServiceAccount".into(),
            })?;
            self.order.recorder.conceal(token);
            Ok(Credentials::Token(token.into()))
        })
    }

    fn start(&self, component: Component, _way_in: Option<Access>) -> BoxFuture<'_, Result<(), ClusterError>> {
        Box::pin(async move { Err(ClusterError::NotOurs(component)) })
    }

    fn keep(&self) -> BoxFuture<'_, Result<PathBuf, ClusterError>> {
        Box::pin(async move {
            let kubeconfig = self.order.scratch.write_private("kubeconfig", self.admin.kubeconfig())?;
            self.steward.ledger.keep()?;
            self.order.scratch.keep(&[]);
            self.settled.store(true, Ordering::Relaxed);
            Ok(kubeconfig)
        })
    }

    fn close(&self, _run_passed: bool) -> BoxFuture<'_, Result<(), ClusterError>> {
        Box::pin(async move {
            if self.settled.load(Ordering::Relaxed) {
                return Ok(());
            }
            let outcome = self.steward.ledger.settle(&self.steward.requests).await;
            self.settled.store(true, Ordering::Relaxed);
            Ok(outcome?)
        })
    }
}
