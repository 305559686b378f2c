//! Keeps a scenario's steps from changing what the run did not make.

use futures::future::BoxFuture;
use http::Method;
use serde_json::Value;

use super::footprint::{Footprint, LABEL};
use crate::{
    client::{APPLY, Address, Api, ApiError, Gate, NAMESPACES, Permit, Write, if_found},
    cluster::error::ExistingError,
};

/// Sees every write of the steps before it is sent.
pub struct Steward {
    /// Its own requests pass no gate.
    pub api: Api,
    pub footprint: Footprint,
}

impl Gate for Steward {
    fn vet<'a>(&'a self, write: Write<'a>) -> BoxFuture<'a, Result<Permit, ApiError>> {
        Box::pin(async { self.permit(write).await.map_err(|error| ApiError::Barred(error.into())) })
    }
}

impl Steward {
    /// Labels and notes what a write would make outside the run's namespaces, and refuses one to another's object.
    async fn permit(&self, write: Write<'_>) -> Result<Permit, ExistingError> {
        let Write { method, path, content_type, body } = write;
        let Address { collection, namespace, name } = Address::of(path).ok_or(ExistingError::NotOurs)?;
        if let Some(namespace) = namespace
            && (namespace == self.footprint.run() || self.made(&format!("{NAMESPACES}/{namespace}")).await?)
        {
            return Ok(Permit::Send(body));
        }
        let stored = match name {
            Some(name) => self.stored(&format!("{collection}/{name}")).await?,
            None if method == Method::POST => None,
            None => return Err(ExistingError::NotOurs),
        };
        let object: Value = serde_json::from_slice(&body).unwrap_or_default();
        match stored.filter(|stored| !self.is_ours(stored)) {
            None if content_type == APPLY || method == Method::POST => {
                self.footprint.add(&collection)?;
                Ok(Permit::Send(self.labelled(object).to_string().into()))
            }
            None => Ok(Permit::Send(body)),
            Some(theirs) if content_type == APPLY => {
                let tried = self.api.patch_at(&format!("{path}&dryRun=All"), APPLY, &object).await;
                let result = if_found(tried).map_err(ExistingError::request("PATCH", path))?;
                let is_same = result.is_some_and(|result| content(result) == content(theirs.clone()));
                is_same.then_some(Permit::Needless(theirs)).ok_or(ExistingError::NotOurs)
            }
            Some(_) => Err(ExistingError::NotOurs),
        }
    }

    /// Makes an object that is removed with the run.
    pub(super) async fn create(&self, collection: &str, object: Value) -> Result<(), ExistingError> {
        self.footprint.add(collection)?;
        self.api
            .create(collection, &self.labelled(object))
            .await
            .map(drop)
            .map_err(ExistingError::request("POST", collection))
    }

    async fn stored(&self, path: &str) -> Result<Option<Value>, ExistingError> {
        if_found(self.api.get(path).await).map_err(ExistingError::request("GET", path))
    }

    async fn made(&self, path: &str) -> Result<bool, ExistingError> {
        Ok(self.stored(path).await?.is_some_and(|stored| self.is_ours(&stored)))
    }

    fn is_ours(&self, object: &Value) -> bool {
        object["metadata"]["labels"][LABEL] == self.footprint.run()
    }

    /// An object of another shape is left for the apiserver to refuse.
    fn labelled(&self, mut object: Value) -> Value {
        let labels = &object["metadata"]["labels"];
        if object["metadata"].is_object() && (labels.is_object() || labels.is_null()) {
            object["metadata"]["labels"][LABEL] = self.footprint.run().into();
        }
        object
    }
}

/// `object` without what moves by itself, or because somebody applies it.
fn content(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| !["managedFields", "resourceVersion"].contains(&key.as_str()));
    }
    object
}
