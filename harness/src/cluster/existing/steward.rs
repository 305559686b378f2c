//! Keeps a scenario's steps from changing what the run did not make.

use http::Method;
use serde_json::Value;

use super::{ExistingError, LABEL, Requests, ledger::Ledger};

const APPLY: &str = "application/apply-patch+yaml";

/// Sees every write of the steps before it is sent.
pub struct Steward {
    pub(super) requests: Requests,
    pub(super) ledger: Ledger,
}

/// What is to become of a write.
pub enum Permit {
    /// Send it, with this body.
    Send(Vec<u8>),
    /// Somebody else's object already is as the write would have it. This is it.
    Needless(Value),
}

/// What the path of a write names.
#[derive(Debug, PartialEq)]
struct Address<'a> {
    collection: String,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
}

impl<'a> Address<'a> {
    fn of(path: &'a str) -> Option<Self> {
        let segments: Vec<&str> = path.split('?').next()?.split('/').collect();
        let root = if *segments.get(1)? == "api" { 3 } else { 4 };
        let (namespace, length) = match segments.get(root..)? {
            ["namespaces", _, "status" | "finalize"] => (None, 1),
            ["namespaces", namespace, _, ..] => (Some(*namespace), 3),
            [_, ..] => (None, 1),
            [] => return None,
        };
        Some(Self {
            collection: segments[..root + length].join("/"),
            namespace,
            name: segments.get(root + length).copied(),
        })
    }
}

impl Steward {
    pub(super) fn new(requests: Requests, ledger: Ledger) -> Self {
        Self { requests, ledger }
    }

    /// Labels and notes what a write would make outside the run's namespaces, and refuses one to another's object.
    pub async fn vet(&self, method: &Method, path: &str, kind: &str, body: Vec<u8>) -> Result<Permit, ExistingError> {
        let Address { collection, namespace, name } = Address::of(path).ok_or(ExistingError::NotOurs)?;
        if let Some(namespace) = namespace
            && (namespace == self.ledger.run() || self.made(&format!("/api/v1/namespaces/{namespace}")).await?)
        {
            return Ok(Permit::Send(body));
        }
        let stored = match name {
            Some(name) => self.requests.get(&format!("{collection}/{name}")).await?,
            None if method == Method::POST => None,
            None => return Err(ExistingError::NotOurs),
        };
        let object: Value = serde_json::from_slice(&body).unwrap_or_default();
        match stored.filter(|stored| !self.is_ours(stored)) {
            None if kind == APPLY || method == Method::POST => {
                self.ledger.add(&collection)?;
                Ok(Permit::Send(self.labelled(object).to_string().into()))
            }
            None => Ok(Permit::Send(body)),
            Some(theirs) if kind == APPLY => {
                let result = self.requests.send(Method::PATCH, &format!("{path}&dryRun=All"), kind, &object).await?;
                let is_same = result.is_some_and(|result| content(result) == content(theirs.clone()));
                is_same.then_some(Permit::Needless(theirs)).ok_or(ExistingError::NotOurs)
            }
            Some(_) => Err(ExistingError::NotOurs),
        }
    }

    /// Makes an object that is removed with the run.
    pub(super) async fn create(&self, collection: &str, object: Value) -> Result<(), ExistingError> {
        self.ledger.add(collection)?;
        self.requests.json(Method::POST, collection, &self.labelled(object)).await.map(drop)
    }

    async fn made(&self, path: &str) -> Result<bool, ExistingError> {
        Ok(self.requests.get(path).await?.is_some_and(|stored| self.is_ours(&stored)))
    }

    fn is_ours(&self, object: &Value) -> bool {
        object["metadata"]["labels"][LABEL] == self.ledger.run()
    }

    /// An object of another shape is left for the apiserver to refuse.
    fn labelled(&self, mut object: Value) -> Value {
        let labels = &object["metadata"]["labels"];
        if object["metadata"].is_object() && (labels.is_object() || labels.is_null()) {
            object["metadata"]["labels"][LABEL] = self.ledger.run().into();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_is_told_from_what_is_in_it() {
        for (path, collection, namespace, name) in [
            ("/api/v1/namespaces", "/api/v1/namespaces", None, None),
            ("/api/v1/namespaces/a?force=true", "/api/v1/namespaces", None, Some("a")),
            ("/api/v1/namespaces/a/status", "/api/v1/namespaces", None, Some("a")),
            ("/api/v1/namespaces/a/pods", "/api/v1/namespaces/a/pods", Some("a"), None),
            ("/apis/g/v1/namespaces/a/things/b/status", "/apis/g/v1/namespaces/a/things", Some("a"), Some("b")),
            ("/apis/g/v1/things/b/status", "/apis/g/v1/things", None, Some("b")),
        ] {
            assert_eq!(Address::of(path), Some(Address { collection: collection.into(), namespace, name }));
        }
        assert_eq!((Address::of("/apis/g/v1"), Address::of("")), (None, None));
    }
}
