//! Containers outlive the process that made them, so each run first leaves a note of those that it will make.
//!
//! The run holds a lock on its note, which the kernel releases however the run dies. A sweep removes only what an
//! unlocked note in this user's cache names: never a live run's containers, nor another user's. The cache outlasts a
//! reboot, as containers do.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{Engine, EngineError};
use crate::{cluster::block_on, process::CommandError};

const FOLDER: &str = "containers-1";
/// An engine goes on making a container after its client has died, and lists it only when that is done.
const MAY_STILL_APPEAR: Duration = Duration::from_secs(300);
const KIND_LABEL: &str = "io.x-k8s.kind.cluster";
const OPERATOR_LABEL: &str = "kubefault.run";

/// The right to a name, and the duty to remove the containers labelled with it. Dropping it blocks until they are gone.
#[derive(Debug)]
pub struct Claim {
    note: Note,
    path: PathBuf,
    /// Whether nothing is left to do on drop.
    settled: AtomicBool,
    _lock: File,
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
        let name = format!("kubefault-{}", hex::encode(rand::random::<[u8; 6]>()));
        let folder = cache.join(FOLDER);
        let path = folder.join(format!("{name}.json"));
        let note = Note { name, label: label.into(), engine: engine.clone(), address: address() };
        let write = || -> io::Result<File> {
            fs::create_dir_all(&folder)?;
            // It gets its name only when it is locked and whole.
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.as_file().lock()?;
            file.write_all(&serde_json::to_vec(&note)?)?;
            Ok(file.persist(&path)?)
        };
        let lock = write().map_err(|cause| EngineError::Note { path: folder.clone(), cause })?;
        Ok(Self { note, path, settled: AtomicBool::new(false), _lock: lock })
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
        self.settled.store(true, Ordering::Relaxed);
        // Without the mark, the next run removes them.
        let _ = File::create(kept_mark(&self.path));
    }

    /// Removes the containers. If that fails, the note stays for a later sweep.
    pub async fn release(&self) -> Result<(), CommandError> {
        if self.settled.load(Ordering::Relaxed) {
            return Ok(());
        }
        let removed = self.note.remove().await;
        self.settled.store(true, Ordering::Relaxed);
        removed.map(|_| discard(&self.path))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if *self.settled.get_mut() {
            return;
        }
        block_on(|| self.release());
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

fn discard(note: &Path) {
    for file in [kept_mark(note), note.into()] {
        let _ = fs::remove_file(file);
    }
}

fn kept_mark(note: &Path) -> PathBuf {
    note.with_extension("kept")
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
    for path in fs::read_dir(cache.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Some((note, _lock)) = abandoned(&path) else { continue };
        if note.address != address() || kept_mark(&path).exists() && !include_kept {
            continue;
        }
        match Engine::ask(note.engine.program).await {
            Ok(engine) if engine != note.engine => {}
            Ok(_) => match note.remove().await {
                Ok(containers) => {
                    let age = path.metadata().and_then(|file| file.modified()).ok().and_then(|at| at.elapsed().ok());
                    if !containers.is_empty() || age.is_none_or(|age| age > MAY_STILL_APPEAR) {
                        discard(&path);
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

/// The note at `path` and the lock on it, if its run is dead.
fn abandoned(path: &Path) -> Option<(Note, File)> {
    path.extension().filter(|extension| *extension == "json")?;
    let file = File::open(path).ok()?;
    file.try_lock().ok()?;
    Some((serde_json::from_reader(&file).ok()?, file))
}
