//! The simulation's copy of the cluster, kept by list and watch.

use std::{fmt::Debug, sync::Arc, time::Duration};

use futures::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use k8s_openapi::api::{
    core::v1::{ConfigMap, Node, PersistentVolume, PersistentVolumeClaim, Pod, Secret, Service},
    storage::v1::StorageClass,
};
use kube::{
    Client, Resource,
    runtime::{
        WatchStreamExt,
        reflector::{self, ObjectRef, Store},
        watcher::{Config, Event, watcher},
    },
};
use serde::de::DeserializeOwned;

use super::subject::{Kind, Subject};

/// It does not grow, so that Pods move again as soon as an outage is over.
const RECONNECT_EVERY: Duration = Duration::from_millis(250);

/// What the view has just learnt.
pub enum Change {
    /// This object has come, changed or gone.
    One(Subject),
    /// A kind was listed, so anything may have.
    Any,
}

/// The view is kept up to date only while this is read.
pub type Changes = SelectAll<BoxStream<'static, Change>>;

/// The objects of one kind.
pub struct Collection<K: Resource<DynamicType = ()> + 'static> {
    kind: Kind,
    store: Store<K>,
}

/// All that decisions rest on.
pub struct View {
    pub nodes: Collection<Node>,
    /// Those that are bound to some node.
    pub pods: Collection<Pod>,
    /// Their keys, with no values.
    pub secrets: Collection<Secret>,
    /// Their keys, with no values.
    pub config_maps: Collection<ConfigMap>,
    pub claims: Collection<PersistentVolumeClaim>,
    pub volumes: Collection<PersistentVolume>,
    pub classes: Collection<StorageClass>,
    pub services: Collection<Service>,
}

impl View {
    pub fn open(client: &Client) -> (Self, Changes) {
        let mut watches = Watches { client, changes: Changes::new() };
        let view = Self {
            nodes: watches.follow(Kind::Node, |_| {}),
            pods: watches.follow(Kind::Pod, |_| {}),
            secrets: watches.follow(Kind::Secret, |secret: &mut Secret| {
                secret.metadata.annotations = None;
                secret.data.iter_mut().flatten().for_each(|(_, value)| *value = Default::default());
            }),
            config_maps: watches.follow(Kind::ConfigMap, |map: &mut ConfigMap| {
                map.metadata.annotations = None;
                map.data.iter_mut().flatten().for_each(|(_, value)| *value = Default::default());
                map.binary_data.iter_mut().flatten().for_each(|(_, value)| *value = Default::default());
            }),
            claims: watches.follow(Kind::Claim, |_| {}),
            volumes: watches.follow(Kind::Volume, |_| {}),
            classes: watches.follow(Kind::Class, |_| {}),
            services: watches.follow(Kind::Service, |_| {}),
        };
        (view, watches.changes)
    }

    /// Every object that may need a write.
    pub fn subjects(&self) -> Vec<Subject> {
        let storage = [self.claims.subjects(), self.volumes.subjects()].concat();
        [self.nodes.subjects(), self.pods.subjects(), self.services.subjects(), storage].concat()
    }
}

impl<K: Resource<DynamicType = ()> + Clone> Collection<K> {
    pub fn get(&self, subject: &Subject) -> Option<Arc<K>> {
        let mut reference = ObjectRef::new(&subject.name);
        reference.namespace.clone_from(&subject.namespace);
        self.store.get(&reference)
    }

    pub fn subjects(&self) -> Vec<Subject> {
        self.store.state().iter().map(|object| self.kind.of(&**object)).collect()
    }
}

struct Watches<'a> {
    client: &'a Client,
    changes: Changes,
}

impl Watches<'_> {
    /// Follows a kind, and keeps of each object what `prune` leaves.
    fn follow<K>(&mut self, kind: Kind, prune: fn(&mut K)) -> Collection<K>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
    {
        let config = if kind == Kind::Pod { Config::default().fields("spec.nodeName!=") } else { Config::default() };
        let (store, writer) = reflector::store();
        let events = watcher(kube::Api::<K>::all(self.client.clone()), config).modify(move |object| {
            object.meta_mut().managed_fields = None;
            prune(object);
        });
        let changes = events.reflect(writer).filter_map(move |event| async move {
            match event {
                Ok(Event::Apply(object) | Event::Delete(object)) => Some(Change::One(kind.of(&object))),
                Ok(Event::InitDone) => Some(Change::Any),
                Ok(Event::Init | Event::InitApply(_)) => None,
                Err(_) => {
                    tracing::trace!("the simulated nodes have lost their watch on each {kind:?}");
                    tokio::time::sleep(RECONNECT_EVERY).await;
                    None
                }
            }
        });
        self.changes.push(changes.boxed());
        Collection { kind, store }
    }
}
