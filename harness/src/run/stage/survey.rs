//! Reads the facts about the cluster that the judge wants into the history.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::paging::list_all;
use crate::{
    check::Want,
    client::{Api, ApiError, METADATA_LIST, Resource},
    history::{Event, Inventory, InventoryItem, KindSchema, Name, Recorder, Shape},
};

/// The field managers of the control plane and of its set-up.
const OWN_MANAGERS: [&str; 5] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubeadm"];

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// What has been asked on behalf of one check. An answer can raise the next question: only a check that fits its kind's schema
/// goes on to want the namespaces.
#[derive(Default)]
pub struct Asked {
    wants: Vec<Want>,
    last: Option<Instant>,
}

impl Asked {
    /// Whether each of `wants` has been asked, with an answer or without.
    pub fn covers(&self, wants: &[Want]) -> bool {
        wants.iter().all(|want| self.wants.contains(want))
    }

    /// Whether one of `wants` is new, or their answers may have changed.
    pub fn is_due(&self, wants: &[Want]) -> bool {
        !self.covers(wants) || !wants.is_empty() && self.last.is_some_and(|last| last.elapsed() >= ASK_AGAIN_AFTER)
    }

    /// Notes that `wants` have just been asked.
    pub fn note(&mut self, wants: &[Want]) {
        self.wants.retain(|earlier| !wants.contains(earlier));
        self.wants.extend_from_slice(wants);
        self.last = Some(Instant::now());
    }
}

/// Answers what the judge [wants](Want) to know.
pub struct Surveyor {
    api: Api,
    recorder: Recorder,
    metadata: OnceCell<Shape>,
    /// The kinds whose published schema is in the history. Unlike a definition, it does not change.
    published: Mutex<Vec<Resource>>,
}

impl Surveyor {
    pub fn new(api: Api, recorder: Recorder) -> Self {
        Self { api, recorder, metadata: OnceCell::new(), published: Mutex::default() }
    }

    /// Reads each of `wants`. What cannot be read stays out of the history, and the judge says what follows from that.
    pub async fn survey(&self, wants: &[Want]) {
        for want in wants {
            let read = match want {
                Want::Discovery => self.api.survey().await.map(drop),
                Want::Namespaces => self.namespaces().await,
                Want::Schema { api_version, kind } => self.schema(api_version, kind).await,
                Want::Inventory { group, resource } => self.inventory(group, resource).await,
            };
            if let Err(error) = read {
                tracing::debug!(?want, error = self.recorder.redact(&error.to_string()), "cannot read");
            }
        }
    }

    async fn namespaces(&self) -> Result<(), ApiError> {
        let all = self.list("/api/v1/namespaces").await?.into_iter().map(|item| item.name);
        let names: Vec<Name> =
            self.recorder.read(|history| all.filter(|name| !history.namespaces.contains(name)).collect());
        if !names.is_empty() {
            self.recorder.record(Event::Namespaces { names });
        }
        Ok(())
    }

    async fn schema(&self, api_version: &str, kind: &str) -> Result<(), ApiError> {
        let resource = self.api.resolve(api_version, kind).await?;
        let published = || self.published.lock().unwrap_or_else(PoisonError::into_inner);
        if published().contains(&resource) {
            return Ok(());
        }
        // The group of a custom resource has a dot in it.
        let custom = if resource.group().contains('.') {
            let metadata = self.metadata.get_or_try_init(|| self.api.metadata_shape()).await?;
            self.api.custom_shape(&resource, metadata).await?
        } else {
            None
        };
        let is_published = custom.is_none();
        let shape = match custom {
            Some(shape) => shape,
            None => self.api.published_shape(&resource).await?,
        };
        let schema = KindSchema { api_version: api_version.into(), kind: kind.into(), shape };
        self.recorder.read_and_record(|history| {
            let is_news = history.schema(api_version, kind) != Some(&schema);
            ((), is_news.then(|| Event::Schema(schema.into())))
        });
        published().extend(is_published.then_some(resource));
        Ok(())
    }

    async fn inventory(&self, group: &Name, resource: &Name) -> Result<(), ApiError> {
        let served = self.api.resolve_plural(resource, Some(group)).await?;
        let objects = self.list(&served.path(None, None)).await?;
        let at = self.recorder.now();
        self.recorder.record(Event::Inventory(Inventory {
            at,
            group: group.clone(),
            resource: resource.clone(),
            objects,
        }));
        Ok(())
    }

    async fn list(&self, path: &str) -> Result<Vec<InventoryItem>, ApiError> {
        let (items, _) = list_all(&self.api, path, &[], METADATA_LIST, |object| item(&object["metadata"])).await?;
        Ok(items)
    }
}

fn item(metadata: &Value) -> InventoryItem {
    let text = |key: &str| Name::from(metadata[key].as_str().unwrap_or_default());
    let managers: Vec<&Value> =
        metadata["managedFields"].as_array().into_iter().flatten().map(|entry| &entry["manager"]).collect();
    // An object with nothing in it has no manager. Of those, the control plane makes each namespace's ServiceAccount.
    let built_in = if managers.is_empty() {
        metadata["name"] == "default"
    } else {
        managers.iter().all(|manager| OWN_MANAGERS.iter().any(|own| *manager == own))
    };
    InventoryItem { namespace: text("namespace"), name: text("name"), built_in }
}
