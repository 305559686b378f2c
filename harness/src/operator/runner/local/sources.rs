//! The objects that a Pod takes its variables and files from.
//!
//! What was last read is kept, as a kubelet keeps it, so that a replica can be started again during an outage.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Mutex,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{StreamExt, future::join_all};
use kube::api::WatchEvent;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::template::{Content, Reference, Template, ValueSource};
use crate::{
    client::{Api, ApiError, JSON, Resource, conceal_secret, if_found},
    history::Recorder,
    operator::{error::LocalPodError, runner::in_cluster::CLUSTER_AUTHORITY},
    process::lock,
};

/// An apiserver that takes longer is paused or has lost etcd.
const READ_PATIENCE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(250);
/// A token is not renewed, so it has to outlast the run.
const TOKEN_SECONDS: u32 = 7 * 24 * 3600;
/// The key under which a [`Source::Token`] has its value.
pub const TOKEN: &str = "token";

/// Something that a Pod refers to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Account(String),
    Secret(String),
    ConfigMap(String),
    /// A token of the Pod's ServiceAccount, for this audience.
    Token(String),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Account(name) => write!(f, "the ServiceAccount {name}"),
            Self::Secret(name) => write!(f, "the Secret {name}"),
            Self::ConfigMap(name) => write!(f, "the ConfigMap {name}"),
            Self::Token(_) => f.write_str("a token of its ServiceAccount"),
        }
    }
}

/// The entries of a source.
pub type Data = BTreeMap<String, Vec<u8>>;

/// What was last read. A source that is known not to exist has `None`.
#[derive(Clone, Default)]
pub struct Known {
    pub data: BTreeMap<Source, Option<Data>>,
    /// What the ServiceAccount says of mounting its token.
    pub account_mounts: Option<bool>,
}

impl Known {
    /// The entries of `source`; `None` if it is `optional` and does not exist.
    pub fn entries(&self, source: &Source, optional: bool) -> Result<Option<&Data>, LocalPodError> {
        match self.data.get(source) {
            Some(Some(data)) => Ok(Some(data)),
            Some(None) if optional => Ok(None),
            Some(None) => Err(LocalPodError::Missing(format!("{source}, which does not exist"))),
            None => Err(LocalPodError::Missing(format!("{source}, which the apiserver does not give"))),
        }
    }

    /// One entry of `source`; `None` if it is `optional` and does not exist.
    pub fn entry(&self, source: &Source, key: &str, optional: bool) -> Result<Option<&Vec<u8>>, LocalPodError> {
        match self.entries(source, optional)?.and_then(|data| data.get(key)) {
            None if !optional => Err(LocalPodError::Missing(format!("the key {key} in {source}"))),
            found => Ok(found),
        }
    }
}

impl Content {
    /// The Secret or ConfigMap that it names.
    pub fn reference(&self) -> Option<(Source, &Reference)> {
        either(self.secret.as_ref(), self.config_map.as_ref())
    }

    /// Itself, or the parts of a projected volume.
    pub fn parts(&self) -> &[Content] {
        self.projected.as_ref().map_or(std::slice::from_ref(self), |projected| &projected.sources)
    }
}

/// Whichever of the two is given.
pub fn either<'a>(secret: Option<&'a Reference>, map: Option<&'a Reference>) -> Option<(Source, &'a Reference)> {
    let secret = secret.map(|reference| (Source::Secret(reference.name.clone()), reference));
    secret.or_else(|| map.map(|reference| (Source::ConfigMap(reference.name.clone()), reference)))
}

/// What the volumes of the container refer to.
pub fn of_volumes(template: &Template) -> BTreeSet<Source> {
    let parts = template.mounts().flat_map(|(_, _, volume)| volume.content.parts());
    let source = |part: &Content| match &part.service_account_token {
        Some(token) => Some(Source::Token(token.audience.clone())),
        None => part.reference().map(|(source, _)| source),
    };
    parts.filter_map(source).collect()
}

/// All that the container refers to.
pub fn of_container(template: &Template) -> BTreeSet<Source> {
    let container = &template.container;
    let single = container.env.iter().filter_map(|variable| match variable.value_from.as_ref()? {
        ValueSource::Secret(reference) => either(Some(reference), None),
        ValueSource::ConfigMap(reference) => either(None, Some(reference)),
        ValueSource::Field(_) | ValueSource::Resource(_) => None,
    });
    let whole =
        container.env_from.iter().filter_map(|all| either(all.secret_ref.as_ref(), all.config_map_ref.as_ref()));
    let account = template.is_declared.then(|| Source::Account(template.account.clone()));
    single.chain(whole).map(|(source, _)| source).chain(account).chain(of_volumes(template)).collect()
}

/// Reads the sources of one replica.
pub struct Sources {
    api: Api,
    recorder: Recorder,
    namespace: String,
    account: String,
    known: Mutex<Known>,
}

impl Sources {
    /// Nothing has been read yet.
    pub fn new(api: Api, recorder: Recorder, template: &Template) -> Self {
        let namespace = template.namespace.clone();
        Self { api, recorder, namespace, account: template.account.clone(), known: Mutex::default() }
    }

    /// A Pod that mounts the cluster's authority by itself has to trust its listener's instead.
    pub fn trust(&self, authority: &str) {
        let data = Data::from([("ca.crt".into(), authority.into())]);
        lock(&self.known).data.insert(Source::ConfigMap(CLUSTER_AUTHORITY.into()), Some(data));
    }

    /// What was last read.
    pub fn known(&self) -> Known {
        lock(&self.known).clone()
    }

    /// Reads `wanted` anew, and returns whether the apiserver answered for all of them.
    pub async fn refresh(&self, wanted: &BTreeSet<Source>) -> bool {
        let outcomes = join_all(wanted.iter().map(|source| timeout(READ_PATIENCE, self.read(source)))).await;
        outcomes.iter().all(|outcome| matches!(outcome, Ok(Ok(()))))
    }

    /// Calls `on_change` whenever one of `wanted` may have changed, and has been read anew. It never returns.
    pub async fn follow(&self, wanted: &BTreeSet<Source>, mut on_change: impl FnMut(Known)) {
        let changed = Notify::new();
        let watching = join_all(wanted.iter().map(|source| self.watch(source, &changed)));
        let reading = async {
            loop {
                changed.notified().await;
                while !self.refresh(wanted).await {
                    sleep(RETRY).await;
                }
                on_change(self.known());
            }
        };
        tokio::join!(watching, reading);
    }

    async fn read(&self, source: &Source) -> Result<(), ApiError> {
        let is_settled = matches!(lock(&self.known).data.get(source), Some(Some(_)));
        let data = match (source, stored(source)) {
            (Source::Account(name), _) => {
                let account = self.read_account(name).await?;
                let mounts = account.as_ref().and_then(|account| account["automountServiceAccountToken"].as_bool());
                lock(&self.known).account_mounts = mounts;
                account.map(|_| Data::new())
            }
            (Source::Token(audience), _) if !is_settled => self.request_token(audience).await?,
            (_, Some((resource, name))) => {
                let object = if_found(self.api.get(&resource.path(Some(&self.namespace), Some(name))).await)?;
                object.inspect(|object| conceal_secret(object, &self.recorder)).as_ref().map(data_of)
            }
            (_, None) => return Ok(()),
        };
        lock(&self.known).data.insert(source.clone(), data);
        Ok(())
    }

    async fn read_account(&self, name: &str) -> Result<Option<Value>, ApiError> {
        let found = if_found(self.api.get(&accounts().path(Some(&self.namespace), Some(name))).await)?;
        if found.is_none() && name == "default" {
            return create_default_account(&self.api, &self.namespace).await.map(Some);
        }
        Ok(found)
    }

    async fn request_token(&self, audience: &str) -> Result<Option<Data>, ApiError> {
        let path = accounts().path(Some(&self.namespace), Some(&self.account)) + "/token";
        let audiences: Vec<&str> = [audience].into_iter().filter(|audience| !audience.is_empty()).collect();
        let spec = json!({"audiences": audiences, "expirationSeconds": TOKEN_SECONDS});
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec});
        let reply = if_found(self.api.create(&path, &request).await)?.unwrap_or_default();
        let token = reply["status"]["token"].as_str().inspect(|token| self.recorder.conceal(token));
        Ok(token.map(|token| Data::from([(TOKEN.into(), token.into())])))
    }

    async fn watch(&self, source: &Source, changed: &Notify) {
        let Some((resource, name)) = stored(source) else { return };
        let collection = resource.path(Some(&self.namespace), None);
        let path =
            format!("{collection}?fieldSelector=metadata.name%3D{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
        loop {
            if let Ok(list) = self.api.get(&path).await {
                changed.notify_one();
                let version = list["metadata"]["resourceVersion"].as_str().unwrap_or_default();
                if let Ok(mut events) =
                    self.api.watch(&format!("{path}&watch=true&resourceVersion={version}"), JSON).await
                {
                    while let Some(Ok(WatchEvent::Added(_) | WatchEvent::Modified(_) | WatchEvent::Deleted(_))) =
                        events.next().await
                    {
                        changed.notify_one();
                    }
                }
            }
            sleep(RETRY).await;
        }
    }
}

/// The kind and the name of a source whose content is the cluster's, and may change.
fn stored(source: &Source) -> Option<(Resource, &str)> {
    match source {
        Source::Secret(name) => Some((Resource::core("Secret", "secrets"), name)),
        Source::ConfigMap(name) if name != CLUSTER_AUTHORITY => Some((Resource::core("ConfigMap", "configmaps"), name)),
        Source::ConfigMap(_) | Source::Account(_) | Source::Token(_) => None,
    }
}

fn accounts() -> Resource {
    Resource::core("ServiceAccount", "serviceaccounts")
}

/// No Pod is admitted without it, and the controller that makes it may be late, or switched off.
pub async fn create_default_account(api: &Api, namespace: &str) -> Result<Value, ApiError> {
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}});
    match api.create(&accounts().path(Some(namespace), None), &account).await {
        Err(error) if error.is(409) => Ok(account),
        other => other,
    }
}

fn data_of(object: &Value) -> Data {
    let texts = |key: &str| {
        let entries = object[key].as_object().into_iter().flatten();
        entries.map(|(name, value)| (name.clone(), value.as_str().unwrap_or_default()))
    };
    let decode = |(name, text)| Some((name, BASE64_STANDARD.decode(text).ok()?));
    if object["kind"] == "Secret" {
        return texts("data").filter_map(decode).collect();
    }
    texts("data").map(|(name, text)| (name, text.into())).chain(texts("binaryData").filter_map(decode)).collect()
}
