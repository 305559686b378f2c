//! Containers outlive the process that made them, so each run first leaves a note of those that it will make.
//!
//! The note is a record of `leftovers`. It lies in the user's cache, which outlasts a reboot as containers do.

use std::{path::Path, time::Duration};

use serde::{Deserialize, Serialize};

use super::program::{Engine, EngineError};
use crate::{
    cluster::blocking::block_on,
    process::{CommandError, Form, Record, Shelf},
};

/// An engine goes on making a container after its client has died, and lists it only when that is done.
const MAY_STILL_APPEAR: Duration = Duration::from_secs(300);
const KIND_LABEL: &str = "io.x-k8s.kind.cluster";
const OPERATOR_LABEL: &str = "kubefault.run";

/// The right to a name, and the duty to remove the containers labelled with it. Dropping it blocks until they are gone.
#[derive(Debug)]
pub struct Claim {
    note: Note,
    record: Record,
}

#[derive(Debug, Serialize, Deserialize)]
struct Note {
    name: String,
    label: String,
    engine: Engine,
    address: Vec<Option<String>>,
}

/// The settings that say where the engine is.
fn address() -> Vec<Option<String>> {
    let names = ["DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION"];
    names.iter().map(|name| std::env::var(name).ok()).collect()
}

impl Claim {
    /// Claims a new name for a kind cluster.
    pub fn cluster(engine: &Engine, cache: &Path) -> Result<Self, EngineError> {
        Self::new(engine, cache, KIND_LABEL)
    }

    /// Claims a new label for the containers of an operator.
    pub fn operator(engine: &Engine, cache: &Path) -> Result<Self, EngineError> {
        Self::new(engine, cache, OPERATOR_LABEL)
    }

    fn new(engine: &Engine, cache: &Path, label: &str) -> Result<Self, EngineError> {
        let note =
            |name: &str| Note { name: name.into(), label: label.into(), engine: engine.clone(), address: address() };
        let shelf = shelf(cache);
        let record = shelf.begin(|name| Ok(serde_json::to_vec(&note(name))?));
        let record = record.map_err(|cause| EngineError::Note { path: shelf.folder, cause })?;
        Ok(Self { note: note(record.name()), record })
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.note.name
    }

    /// The key of the label whose value is the name.
    pub fn label(&self) -> &str {
        &self.note.label
    }

    /// The names of the containers that exist now.
    pub async fn containers(&self) -> Result<Vec<String>, CommandError> {
        self.note.containers().await
    }

    /// Leaves the containers running, until `kubefault clean`.
    pub fn keep(&self) {
        self.record.settle();
        // Without the mark, the next run removes them.
        let _ = self.record.keep(&[]);
    }

    /// Removes the containers. If that fails, the note stays for a later sweep.
    pub async fn release(&self) -> Result<(), CommandError> {
        if self.record.is_settled() {
            return Ok(());
        }
        let removed = self.note.remove().await;
        self.record.settle();
        removed.map(|_| drop(self.record.discard()))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.record.is_settled() {
            block_on(|| self.release());
        }
    }
}

impl Note {
    async fn containers(&self) -> Result<Vec<String>, CommandError> {
        let filter = format!("label={}={}", self.label, self.name);
        let listed = self.engine.run(["ps", "--all", "--filter", &filter, "--format", "{{.Names}}"]).await?;
        Ok(listed.split_whitespace().map(Into::into).collect())
    }

    /// Does what `kind delete cluster` does, with no need of kind.
    async fn remove(&self) -> Result<Vec<String>, CommandError> {
        let containers = self.containers().await?;
        if !containers.is_empty() {
            let command = ["rm", "--force", "--volumes"].into_iter();
            self.engine.run(command.chain(containers.iter().map(String::as_str))).await?;
        }
        Ok(containers)
    }
}

fn shelf(cache: &Path) -> Shelf {
    Shelf { folder: cache.join("containers-1"), form: Form::File(".json") }
}

/// What a sweep did.
#[derive(Debug, Default)]
pub struct Swept {
    /// The names of the containers that it removed.
    pub removed: Vec<String>,
    /// Why others are still there.
    pub failures: Vec<EngineError>,
}

/// Removes the containers of this user's dead runs from the engine that the environment names. With `include_kept`
/// that covers those of [`Claim::keep`]. If there is no such note, it asks no engine.
pub async fn sweep_containers(cache: &Path, include_kept: bool) -> Swept {
    let mut swept = Swept::default();
    let shelf = shelf(cache);
    for record in shelf.abandoned(include_kept) {
        let note = record.lines().ok().and_then(|lines| serde_json::from_str::<Note>(&lines.concat()).ok());
        let Some(note) = note.filter(|note| note.address == address()) else { continue };
        match note.engine.is_current().await {
            Ok(false) => {}
            Ok(true) => match note.remove().await {
                Ok(containers) => {
                    if !containers.is_empty() || record.age().is_none_or(|age| age > MAY_STILL_APPEAR) {
                        // A note that stays names nothing, and is harmless.
                        let _ = record.discard();
                    }
                    swept.removed.extend(containers);
                }
                Err(error) => swept.failures.push(error.into()),
            },
            Err(error) => {
                swept.failures.push(error);
                break;
            }
        }
    }
    swept
}
