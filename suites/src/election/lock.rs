//! Where an election keeps its record.

use jiff::Timestamp;
use k8s_openapi::{
    api::{coordination::v1::Lease, core::v1::ConfigMap},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, PostParams},
};
use serde::{Deserialize, Serialize};

const ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// The kind of object that holds the record.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LockKind {
    Lease,
    ConfigMap,
}

/// Who leads, and since when.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// Empty once released.
    pub holder_identity: String,
    pub lease_duration_seconds: u64,
    acquire_time: Option<MicroTime>,
    renew_time: Option<MicroTime>,
    #[serde(alias = "leaderTransitions")]
    lease_transitions: u32,
}

impl Record {
    /// This record after `holder` takes or renews it.
    pub fn held_by(&self, holder: &str, lease_duration_seconds: u64) -> Self {
        let now = Some(MicroTime(Timestamp::now()));
        let mut next =
            Self { holder_identity: holder.into(), lease_duration_seconds, renew_time: now.clone(), ..self.clone() };
        if self.holder_identity != holder {
            next.lease_transitions += u32::from(self.acquire_time.is_some());
            next.acquire_time = now;
        }
        next
    }

    /// This record after its holder lets go.
    pub fn released(&self) -> Self {
        Self { holder_identity: String::new(), lease_duration_seconds: 1, ..self.clone() }
    }
}

/// One version of a lock. If there is no lock yet, the record is empty.
pub struct Version {
    object: DynamicObject,
    pub record: Record,
}

/// A lock in the client's own namespace.
pub struct Lock {
    pub name: String,
    kind: LockKind,
    resource: ApiResource,
    api: Api<DynamicObject>,
}

impl Lock {
    pub fn new(client: &Client, kind: LockKind, name: &str) -> Self {
        let resource = match kind {
            LockKind::Lease => ApiResource::erase::<Lease>(&()),
            LockKind::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
        };
        Self { name: name.into(), kind, api: Api::default_namespaced_with(client.clone(), &resource), resource }
    }

    pub async fn read(&self) -> anyhow::Result<Version> {
        let Some(object) = self.api.get_opt(&self.name).await? else {
            let object = DynamicObject::new(&self.name, &self.resource).data(serde_json::json!({}));
            return Ok(Version { object, record: Record::default() });
        };
        let record = match self.kind {
            LockKind::Lease => object.data.get("spec").map(Record::deserialize),
            LockKind::ConfigMap => object.annotations().get(ANNOTATION).map(|text| serde_json::from_str(text)),
        };
        Ok(Version { record: record.transpose()?.unwrap_or_default(), object })
    }

    /// Stores `record`, unless the lock has changed since `seen`.
    pub async fn swap(&self, seen: Version, record: &Record) -> anyhow::Result<()> {
        let mut object = seen.object;
        match self.kind {
            LockKind::Lease => object.data["spec"] = serde_json::to_value(record)?,
            LockKind::ConfigMap => {
                let text = serde_json::to_string(record)?.replace("\"leaseTransitions\"", "\"leaderTransitions\"");
                object.annotations_mut().insert(ANNOTATION.into(), text);
            }
        }
        match object.resource_version() {
            Some(_) => self.api.replace(&self.name, &PostParams::default(), &object).await?,
            None => self.api.create(&PostParams::default(), &object).await?,
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_of_holder_is_a_transition() {
        let first = Record::default().held_by("a", 15);
        let renewed = first.held_by("a", 15);
        assert_eq!((renewed.lease_transitions, &renewed.acquire_time), (0, &first.acquire_time));
        assert_eq!(renewed.held_by("b", 15).lease_transitions, 1);
        assert_eq!(renewed.released().held_by("b", 15).lease_transitions, 1);
    }
}
