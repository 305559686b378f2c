//! The `existing` provider: a namespace in a cluster that is somebody else's.
//!
//! The steward keeps the steps from changing what the run did not make, and notes in a footprint where it made things.

mod footprint;
mod steward;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::future::BoxFuture;
use serde_json::json;
use sha2::{Digest, Sha256};

use self::{footprint::Footprint, steward::Steward};
use super::{
    blocking::block_on,
    context::Context,
    error::{ClusterError, ExistingError},
    order::Order,
    provider::Cluster,
    ready::require_version,
    room::Room,
};
use crate::{
    access::{Access, Credentials},
    client::{Api, Gate, NAMESPACES, if_found},
    history::{Event, Software},
    scenario::{Component, NamespacedName},
};

const TOKEN_SECONDS: u32 = 24 * 3600;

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
    let api = Api::new(&connect(context).await?).await?;
    Ok(footprint::sweep(&folder(cache, context), &api, true).await?)
}

pub struct ExistingCluster {
    admin: Access,
    steward: Arc<Steward>,
    order: Order,
}

impl ExistingCluster {
    pub async fn create(context: &Context, order: Order) -> Result<Self, ClusterError> {
        let mut admin = connect(context).await?;
        if let Credentials::Token(token) = &admin.credentials {
            order.recorder.conceal(token);
        }
        let api = Api::new(&admin).await?;
        let version = require_version(&api, order.version, &admin.endpoint.url()).await?;
        order.recorder.record(Event::Software(Software { name: "apiserver".into(), version, digest: None }));
        let folder = folder(order.toolbox.cache_dir(), context);
        // What cannot be removed now is no concern of this run.
        let _ = footprint::sweep(&folder, &api, false).await;

        let footprint = Footprint::begin(&folder)?;
        admin.namespace = footprint.run().into();
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": admin.namespace}});
        let steward = Arc::new(Steward { api: api.recording(order.recorder.clone()), footprint });
        let cluster = Self { admin, steward, order };
        cluster.steward.create(NAMESPACES, namespace).await?;
        Ok(cluster)
    }
}

impl Drop for ExistingCluster {
    fn drop(&mut self) {
        let footprint = &self.steward.footprint;
        if !footprint.is_settled() {
            // A client of its own, since the steward's connections belong to a runtime that may be blocked on us.
            block_on(async || footprint.erase(&Api::new(&self.admin).await.ok()?).await.ok());
        }
    }
}

impl Cluster for ExistingCluster {
    fn admin(&self) -> &Access {
        &self.admin
    }

    fn gate(&self) -> Option<Arc<dyn Gate>> {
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
            let reply = if_found(self.steward.api.create(&path, &request).await);
            let reply = reply.map_err(ExistingError::request("POST", &path))?.unwrap_or_default();
            let token = reply["status"]["token"].as_str();
            let token = token.ok_or_else(|| ExistingError::NoAccount(format!("{namespace}/{name}")))?;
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
            self.steward.footprint.keep()?;
            self.order.scratch.keep(&[]);
            Ok(kubeconfig)
        })
    }

    fn close(&self, _run_passed: bool) -> BoxFuture<'_, Result<(), ClusterError>> {
        Box::pin(async move {
            let Steward { api, footprint } = &*self.steward;
            if !footprint.is_settled() {
                footprint.erase(api).await?;
            }
            Ok(())
        })
    }
}
