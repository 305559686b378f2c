//! Where a run has made objects in an existing cluster, noted before it makes them, and their removal.
//!
//! The note is a record of `leftovers`, with the path of a collection on each line. The objects themselves are known
//! by a label.

use std::{io, path::Path, sync::Mutex, time::Duration};

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    client::{Api, MERGE, if_found},
    cluster::error::ExistingError,
    process::{Form, Record, Shelf, lock},
};

/// Marks what a run made outside its namespace, and the namespace itself.
pub const LABEL: &str = "kubefault/run";
const DEFINITIONS: &str = "customresourcedefinitions";
const DELETION_PATIENCE: Duration = Duration::from_secs(120);
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The collections in which one run may have made objects.
pub struct Footprint {
    record: Record,
    collections: Mutex<Vec<String>>,
}

impl Footprint {
    /// Names a new run, and begins its note in `folder`.
    pub fn begin(folder: &Path) -> Result<Self, ExistingError> {
        let record = shelf(folder).begin(|_| Ok(Vec::new()));
        let record = record.map_err(|cause| ExistingError::Note { path: folder.into(), cause })?;
        Ok(Self { record, collections: Mutex::default() })
    }

    /// The value of the run's label, and the name of its namespace.
    pub fn run(&self) -> &str {
        self.record.name()
    }

    /// Notes that the run is about to make an object in `collection`.
    pub fn add(&self, collection: &str) -> Result<(), ExistingError> {
        let mut collections = lock(&self.collections);
        if !collections.iter().any(|noted| noted == collection) {
            self.record.add_line(collection).map_err(|cause| self.cannot_note(cause))?;
            collections.push(collection.into());
        }
        Ok(())
    }

    /// Leaves the objects for `kubefault clean`.
    pub fn keep(&self) -> Result<(), ExistingError> {
        self.record.keep(&[]).map_err(|cause| self.cannot_note(cause))
    }

    /// Whether the objects are kept, or their removal has been tried to its end.
    pub fn is_settled(&self) -> bool {
        self.record.is_settled()
    }

    /// Deletes what has the run's label, and waits until it is gone. If that fails, the note stays for a later sweep.
    pub async fn erase(&self, api: &Api) -> Result<(), ExistingError> {
        let deleted = self.delete_all(api).await;
        self.record.settle();
        deleted.map(|()| drop(self.record.discard()))
    }

    async fn delete_all(&self, api: &Api) -> Result<(), ExistingError> {
        let collections = lock(&self.collections).clone();
        let deadline = Instant::now() + DELETION_PATIENCE;
        loop {
            let mut left = Vec::new();
            let mut failure = None;
            for collection in collections.iter().rev() {
                match self.delete_in(collection, api).await {
                    Ok(names) => left.extend(names),
                    Err(error) => failure = Some(error),
                }
            }
            match failure {
                Some(failure) => return Err(failure),
                None if left.is_empty() => return Ok(()),
                None if Instant::now() >= deadline => return Err(ExistingError::Lingers(left.join(", "))),
                None => sleep(LOOK_EVERY).await,
            }
        }
    }

    /// Returns those that were still there.
    async fn delete_in(&self, collection: &str, api: &Api) -> Result<Vec<String>, ExistingError> {
        let plural = collection.rsplit('/').next().unwrap_or_default();
        let mut left = Vec::new();
        for object in items(&format!("{collection}?labelSelector={LABEL}%3D{}", self.run()), api).await? {
            let metadata = &object["metadata"];
            let name = text(&metadata["name"]);
            if metadata["deletionTimestamp"].is_null() {
                let options = json!({"preconditions": {"uid": metadata["uid"]}, "propagationPolicy": "Background"});
                let path = format!("{collection}/{name}");
                if_found(api.delete(&path, &options).await).map_err(ExistingError::request("DELETE", &path))?;
            } else if plural == DEFINITIONS {
                release_instances(&object["spec"], api).await?;
            }
            left.push(format!("{plural}/{name}"));
        }
        Ok(left)
    }

    fn cannot_note(&self, cause: io::Error) -> ExistingError {
        ExistingError::Note { path: self.record.path().into(), cause }
    }
}

fn shelf(folder: &Path) -> Shelf {
    Shelf { folder: folder.into(), form: Form::File("") }
}

/// Clears the finalizers of the instances of a definition that the run made: their operator has ended with the run.
async fn release_instances(definition: &Value, api: &Api) -> Result<(), ExistingError> {
    let mut versions = definition["versions"].as_array().into_iter().flatten();
    let Some(version) = versions.find(|version| version["served"] == true) else { return Ok(()) };
    let root = format!("/apis/{}/{}", text(&definition["group"]), text(&version["name"]));
    let plural = text(&definition["names"]["plural"]);
    for instance in items(&format!("{root}/{plural}"), api).await? {
        let metadata = &instance["metadata"];
        let scope = metadata["namespace"].as_str().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        let path = format!("{root}{scope}/{plural}/{}", text(&metadata["name"]));
        let patch = json!({"metadata": {"finalizers": null}});
        if_found(api.patch_at(&path, MERGE, &patch).await).map_err(ExistingError::request("PATCH", &path))?;
    }
    Ok(())
}

/// A collection whose definition has gone is empty.
async fn items(path: &str, api: &Api) -> Result<Vec<Value>, ExistingError> {
    let list = if_found(api.get(path).await).map_err(ExistingError::request("GET", path))?;
    Ok(list.and_then(|list| list["items"].as_array().cloned()).unwrap_or_default())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Erases the footprints of dead runs in `folder`, and returns their names.
pub async fn sweep(folder: &Path, api: &Api, include_kept: bool) -> Result<Vec<String>, ExistingError> {
    let shelf = shelf(folder);
    let mut erased = Vec::new();
    for record in shelf.abandoned(include_kept) {
        let Ok(collections) = record.lines() else { continue };
        let footprint = Footprint { record, collections: collections.into() };
        footprint.erase(api).await?;
        erased.push(footprint.run().into());
    }
    Ok(erased)
}
