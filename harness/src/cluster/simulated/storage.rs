//! A storage driver whose volumes hold nothing. The controller-manager does the binding.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        core::v1::{PersistentVolume, PersistentVolumeClaim},
        storage::v1::StorageClass,
    },
    apimachinery::pkg::api::resource,
};
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::{
    subject::Kind,
    view::View,
    write::{Decision, Write},
};
use crate::scenario::Quantity;

const DRIVER: &str = "simulated.kubefault";
/// The controller-manager sets one of these once it wants a volume, which may be only after a Pod has been placed.
const WANTED_FROM: [&str; 2] =
    ["volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner"];
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";
/// It wins over `storageClassName`.
const OLD_CLASS: &str = "volume.beta.kubernetes.io/storage-class";

/// It has the name and the binding mode of kind's.
pub fn default_class() -> Write {
    Write::create::<StorageClass>(json!({
        "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": DRIVER,
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": true,
    }))
}

/// Gives a claim its volume, or more room.
pub fn decide_claim(claim: &PersistentVolumeClaim, view: &View) -> Decision {
    let decision = match claim.spec.as_ref().and_then(|spec| spec.volume_name.as_deref()) {
        _ if claim.metadata.deletion_timestamp.is_some() => None,
        None => provision(claim, view),
        Some(volume) => resize(claim, volume, view),
    };
    decision.unwrap_or(Decision::Rest)
}

/// Removes a volume whose claim has gone, unless it is to be retained.
pub fn decide_volume(volume: &PersistentVolume) -> Decision {
    let phase = volume.status.as_ref().and_then(|status| status.phase.as_deref());
    let policy = volume.spec.as_ref().and_then(|spec| spec.persistent_volume_reclaim_policy.as_deref());
    let is_spent = phase == Some("Released") && policy == Some("Delete");
    if is_spent && is_ours(volume) && volume.metadata.deletion_timestamp.is_none() {
        Decision::Write(Write::delete(volume))
    } else {
        Decision::Rest
    }
}

fn provision(claim: &PersistentVolumeClaim, view: &View) -> Option<Decision> {
    let spec = claim.spec.as_ref()?;
    let name = format!("pvc-{}", claim.uid()?);
    let is_wanted = WANTED_FROM.iter().any(|key| claim.annotations().get(*key).is_some_and(|from| from == DRIVER));
    // A selector asks for a volume that exists.
    if !is_wanted || spec.selector.is_some() || view.volumes.get(&Kind::Volume.named(&name)).is_some() {
        return None;
    }
    let class = Kind::Class.named(claim.annotations().get(OLD_CLASS).or(spec.storage_class_name.as_ref())?);
    let Some(class) = view.classes.get(&class) else { return Some(Decision::Await(class)) };
    Some(Decision::Write(Write::create::<PersistentVolume>(json!({
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: DRIVER}},
        "spec": {
            "capacity": {"storage": requested(claim)?},
            "accessModes": spec.access_modes,
            "volumeMode": spec.volume_mode,
            "storageClassName": class.metadata.name,
            "persistentVolumeReclaimPolicy": class.reclaim_policy,
            "mountOptions": class.mount_options,
            "claimRef": claim.object_ref(&()),
            "csi": {"driver": DRIVER, "volumeHandle": name},
        },
    }))))
}

/// The volume grows first, and the claim then says so.
fn resize(claim: &PersistentVolumeClaim, volume: &str, view: &View) -> Option<Decision> {
    let wanted = requested(claim)?;
    if !exceeds(wanted, storage(&claim.status.as_ref()?.capacity)?) {
        return None;
    }
    let subject = Kind::Volume.named(volume);
    let Some(volume) = view.volumes.get(&subject) else { return Some(Decision::Await(subject)) };
    if !is_ours(&volume) {
        return None;
    }
    let size = storage(&volume.spec.as_ref()?.capacity)?;
    Some(Decision::Write(if exceeds(wanted, size) {
        Write::spec(&*volume, json!({"capacity": {"storage": wanted}}))
    } else {
        Write::status(claim, json!({"capacity": {"storage": size}}))
    }))
}

fn is_ours(volume: &PersistentVolume) -> bool {
    volume.annotations().get(PROVISIONED_BY).is_some_and(|driver| driver == DRIVER)
}

fn requested(claim: &PersistentVolumeClaim) -> Option<&resource::Quantity> {
    storage(&claim.spec.as_ref()?.resources.as_ref()?.requests)
}

fn storage(resources: &Option<BTreeMap<String, resource::Quantity>>) -> Option<&resource::Quantity> {
    resources.as_ref()?.get("storage")
}

fn exceeds(one: &resource::Quantity, other: &resource::Quantity) -> bool {
    let bytes = |size: &resource::Quantity| size.0.parse::<Quantity>().ok().map(|size| size.approximate());
    bytes(one).zip(bytes(other)).is_some_and(|(one, other)| one > other)
}
