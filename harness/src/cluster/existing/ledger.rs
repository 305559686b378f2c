//! Where a run has made objects in an existing cluster, noted before it makes them, and their removal.
//!
//! The run holds a lock on its note, which the kernel releases however the run dies.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use http::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{ExistingError, LABEL, Requests};

const DEFINITIONS: &str = "customresourcedefinitions";
const DELETION_PATIENCE: Duration = Duration::from_secs(120);
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A line of a note that is no path.
const KEPT: &str = "kept";

/// A file named after the run, with the path of a collection on each line.
pub struct Ledger {
    run: String,
    path: PathBuf,
    /// The locked file, and its lines.
    note: Mutex<(File, Vec<String>)>,
}

impl Ledger {
    /// Names a new run, and begins its note in `folder`.
    pub fn begin(folder: &Path) -> Result<Self, ExistingError> {
        let run = format!("kubefault-{}", hex::encode(rand::random::<[u8; 6]>()));
        let path = folder.join(&run);
        let create = || -> io::Result<File> {
            fs::create_dir_all(folder)?;
            // It gets its name only when it is locked.
            let file = tempfile::NamedTempFile::new_in(folder)?;
            file.as_file().lock()?;
            Ok(file.persist(&path)?)
        };
        let file = create().map_err(|cause| ExistingError::Note { path: path.clone(), cause })?;
        Ok(Self { run, path, note: Mutex::new((file, Vec::new())) })
    }

    /// The note at `path`, if its run is dead.
    fn abandoned(path: PathBuf) -> Option<Self> {
        let run = path.file_name()?.to_str().filter(|name| name.starts_with("kubefault-"))?.to_owned();
        let file = File::open(&path).ok()?;
        file.try_lock().ok()?;
        let lines = io::read_to_string(&file).ok()?.lines().map(Into::into).collect();
        Some(Self { run, path, note: Mutex::new((file, lines)) })
    }

    /// The value of the run's label, and the name of its namespace.
    pub fn run(&self) -> &str {
        &self.run
    }

    /// Notes that the run is about to make an object in `collection`.
    pub fn add(&self, collection: &str) -> Result<(), ExistingError> {
        let (file, lines) = &mut *self.note();
        if !lines.iter().any(|line| line == collection) {
            writeln!(file, "{collection}").map_err(|cause| ExistingError::Note { path: self.path.clone(), cause })?;
            lines.push(collection.into());
        }
        Ok(())
    }

    /// Leaves the objects for `kubefault clean`.
    pub fn keep(&self) -> Result<(), ExistingError> {
        self.add(KEPT)
    }

    /// Deletes what has the run's label, waits until it is gone, and discards the note.
    pub async fn settle(&self, requests: &Requests) -> Result<(), ExistingError> {
        let collections: Vec<String> = self.note().1.iter().rev().filter(|line| *line != KEPT).cloned().collect();
        let deadline = Instant::now() + DELETION_PATIENCE;
        loop {
            let (mut left, mut failure) = (Vec::new(), None);
            for collection in &collections {
                match self.delete_in(collection, requests).await {
                    Ok(names) => left.extend(names),
                    Err(error) => failure = Some(error),
                }
            }
            match failure {
                Some(failure) => return Err(failure),
                None if left.is_empty() => break,
                None if Instant::now() >= deadline => return Err(ExistingError::Lingers(left.join(", "))),
                None => sleep(LOOK_EVERY).await,
            }
        }
        let _ = fs::remove_file(&self.path);
        Ok(())
    }

    /// Returns those that were still there.
    async fn delete_in(&self, collection: &str, requests: &Requests) -> Result<Vec<String>, ExistingError> {
        let plural = collection.rsplit('/').next().unwrap_or_default();
        let mut left = Vec::new();
        for object in items(requests.get(&format!("{collection}?labelSelector={LABEL}%3D{}", self.run)).await?) {
            let (metadata, name) = (&object["metadata"], text(&object["metadata"]["name"]));
            if metadata["deletionTimestamp"].is_null() {
                let options = json!({"preconditions": {"uid": metadata["uid"]}, "propagationPolicy": "Background"});
                requests.json(Method::DELETE, &format!("{collection}/{name}"), &options).await?;
            } else if plural == DEFINITIONS {
                release_instances(&object["spec"], requests).await?;
            }
            left.push(format!("{plural}/{name}"));
        }
        Ok(left)
    }

    fn note(&self) -> MutexGuard<'_, (File, Vec<String>)> {
        self.note.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Clears the finalizers of the instances of a definition that the run made: their operator has ended with the run.
async fn release_instances(definition: &Value, requests: &Requests) -> Result<(), ExistingError> {
    let mut versions = definition["versions"].as_array().into_iter().flatten();
    let Some(version) = versions.find(|version| version["served"] == true) else { return Ok(()) };
    let root = format!("/apis/{}/{}", text(&definition["group"]), text(&version["name"]));
    let plural = text(&definition["names"]["plural"]);
    for instance in items(requests.get(&format!("{root}/{plural}")).await?) {
        let metadata = &instance["metadata"];
        let scope = metadata["namespace"].as_str().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        let path = format!("{root}{scope}/{plural}/{}", text(&metadata["name"]));
        let patch = json!({"metadata": {"finalizers": null}});
        requests.send(Method::PATCH, &path, "application/merge-patch+json", &patch).await?;
    }
    Ok(())
}

fn items(list: Option<Value>) -> Vec<Value> {
    list.and_then(|list| list["items"].as_array().cloned()).unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Settles the notes of dead runs in `folder`, and returns their names.
pub async fn sweep(folder: &Path, requests: &Requests, include_kept: bool) -> Result<Vec<String>, ExistingError> {
    let paths: Vec<PathBuf> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    let mut settled = Vec::new();
    for path in paths {
        let Some(ledger) = Ledger::abandoned(path) else { continue };
        if include_kept || !ledger.note().1.iter().any(|line| line == KEPT) {
            ledger.settle(requests).await?;
            settled.push(ledger.run);
        }
    }
    Ok(settled)
}
