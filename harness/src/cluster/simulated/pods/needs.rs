//! The Secrets, ConfigMaps and claims without which a Pod does not start.

use k8s_openapi::api::core::v1::{Container, KeyToPath, Pod, Volume};
use kube::ResourceExt;

use crate::cluster::simulated::{
    subject::{Kind, Subject},
    view::View,
};

/// What a Pod waits for.
#[derive(Clone, Debug, PartialEq)]
pub struct Missing {
    pub subject: Subject,
    pub purpose: Purpose,
    pub message: String,
}

/// What a Pod needs an object for. A kubelet reports the two differently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Volume,
    Environment,
}

/// A reference that is not `optional`.
struct Need<'a> {
    kind: Kind,
    name: String,
    keys: Vec<&'a String>,
}

impl<'a> Need<'a> {
    fn of(kind: Kind, name: &str, optional: Option<bool>, keys: Vec<&'a String>) -> Option<Self> {
        (optional != Some(true)).then(|| Self { kind, name: name.into(), keys })
    }

    /// In a kubelet's words, what is wrong with `subject`.
    fn lack(&self, subject: &Subject, view: &View) -> Option<String> {
        let name = &self.name;
        let (noun, present): (_, Option<Vec<String>>) = match self.kind {
            Kind::Secret => {
                let secret = view.secrets.get(subject);
                ("secret", secret.map(|secret| secret.data.iter().flatten().map(|(key, _)| key.clone()).collect()))
            }
            Kind::ConfigMap => {
                let keys = view.config_maps.get(subject).map(|map| {
                    let binary = map.binary_data.iter().flatten().map(|(key, _)| key);
                    map.data.iter().flatten().map(|(key, _)| key).chain(binary).cloned().collect()
                });
                ("configmap", keys)
            }
            _ => {
                let phase = view.claims.get(subject).and_then(|claim| claim.status.as_ref()?.phase.clone());
                return (phase.as_deref() != Some("Bound")).then(|| format!("claim \"{name}\" is not bound"));
            }
        };
        let Some(present) = present else { return Some(format!("{noun} \"{name}\" not found")) };
        let absent = self.keys.iter().find(|key| !present.contains(key))?;
        Some(format!("couldn't find key {absent} in {noun} \"{name}\""))
    }
}

/// The first thing that `pod` needs and the cluster lacks.
pub fn missing(pod: &Pod, view: &View) -> Option<Missing> {
    let spec = pod.spec.as_ref()?;
    let volumes = spec.volumes.iter().flatten().flat_map(|volume| of_volume(pod, volume));
    let environment = spec.init_containers.iter().flatten().chain(&spec.containers).flat_map(of_environment);
    let mut needs =
        volumes.map(|need| (Purpose::Volume, need)).chain(environment.map(|need| (Purpose::Environment, need)));
    needs.find_map(|(purpose, need)| {
        let subject = need.kind.beside(pod, &need.name);
        need.lack(&subject, view).map(|message| Missing { subject, purpose, message })
    })
}

fn of_volume<'a>(pod: &Pod, volume: &'a Volume) -> Vec<Need<'a>> {
    let keys = |items: &'a Option<Vec<KeyToPath>>| items.iter().flatten().map(|item| &item.key).collect();
    let claim = |name: &str| Need::of(Kind::Claim, name, None, Vec::new());
    let mut needs = Vec::new();
    if let Some(secret) = &volume.secret {
        let name = secret.secret_name.as_deref().unwrap_or_default();
        needs.extend(Need::of(Kind::Secret, name, secret.optional, keys(&secret.items)));
    }
    if let Some(map) = &volume.config_map {
        needs.extend(Need::of(Kind::ConfigMap, &map.name, map.optional, keys(&map.items)));
    }
    for source in volume.projected.iter().flat_map(|projected| projected.sources.iter().flatten()) {
        if let Some(secret) = &source.secret {
            needs.extend(Need::of(Kind::Secret, &secret.name, secret.optional, keys(&secret.items)));
        }
        if let Some(map) = &source.config_map {
            needs.extend(Need::of(Kind::ConfigMap, &map.name, map.optional, keys(&map.items)));
        }
    }
    if let Some(source) = &volume.persistent_volume_claim {
        needs.extend(claim(&source.claim_name));
    }
    if volume.ephemeral.is_some() {
        needs.extend(claim(&format!("{}-{}", pod.name_any(), volume.name)));
    }
    needs
}

fn of_environment(container: &Container) -> Vec<Need<'_>> {
    let mut needs = Vec::new();
    for source in container.env_from.iter().flatten() {
        if let Some(secret) = &source.secret_ref {
            needs.extend(Need::of(Kind::Secret, &secret.name, secret.optional, Vec::new()));
        }
        if let Some(map) = &source.config_map_ref {
            needs.extend(Need::of(Kind::ConfigMap, &map.name, map.optional, Vec::new()));
        }
    }
    for source in container.env.iter().flatten().filter_map(|variable| variable.value_from.as_ref()) {
        if let Some(secret) = &source.secret_key_ref {
            needs.extend(Need::of(Kind::Secret, &secret.name, secret.optional, vec![&secret.key]));
        }
        if let Some(map) = &source.config_map_key_ref {
            needs.extend(Need::of(Kind::ConfigMap, &map.name, map.optional, vec![&map.key]));
        }
    }
    needs
}
