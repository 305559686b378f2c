//! Which resources the cluster serves, and under which paths.

use std::{sync::PoisonError, time::Duration};

use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use tokio::time::timeout;

use super::{
    api::Api,
    error::ApiError,
    paths::{Resource, group_of, root},
};
use crate::{
    history::{Event, ServedResource},
    scenario::nearest,
};

/// An aggregated server that hangs must not hold up the rest.
const GROUP_PATIENCE: Duration = Duration::from_secs(10);

impl Api {
    /// Where `kind` is served. Discovery is read again unless the kind is known.
    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<Resource, ApiError> {
        let pick = |resources: &[Resource]| resources.iter().find(|resource| resource.kind == kind).cloned();
        let known = self.known(|all| pick(all.get(api_version)?));
        if let Some(resource) = known {
            return Ok(resource);
        }
        let served = self.discover(api_version).await?;
        pick(&served).ok_or_else(|| {
            let near = nearest(kind, served.iter().map(|resource| &*resource.kind));
            let hint = near.map_or(String::new(), |near| format!("; did you mean {near}?"));
            ApiError::Unserved { api_version: api_version.into(), kind: kind.into(), hint }
        })
    }

    /// The resource of this plural, in `group` or else in any.
    pub async fn resolve_plural(&self, plural: &str, group: Option<&str>) -> Result<Resource, ApiError> {
        let fits = |resource: &&Resource| resource.plural == plural && group.is_none_or(|one| one == resource.group());
        // Every run must choose the same version, and a stable one has the shortest name.
        let rank = |resource: &&Resource| (resource.api_version.len(), resource.api_version.clone());
        let mut served = self.known(|all| all.values().flatten().filter(fits).min_by_key(rank).cloned());
        if served.is_none() {
            served = self.survey_groups(group).await?.iter().filter(fits).min_by_key(rank).cloned();
        }
        let api_version = group.unwrap_or("any group").into();
        served.ok_or_else(|| ApiError::Unserved { api_version, kind: plural.into(), hint: String::new() })
    }

    /// Reads all of discovery into the history, and returns what is served. Groups that do not answer are left out.
    pub async fn survey(&self) -> Result<Vec<Resource>, ApiError> {
        self.survey_groups(None).await
    }

    /// Forgets `resource`, whose path was not found.
    pub fn forget(&self, resource: &Resource) {
        self.known(|all| all.remove(&resource.api_version));
    }

    async fn survey_groups(&self, only: Option<&str>) -> Result<Vec<Resource>, ApiError> {
        let list: APIGroupList = serde_json::from_value(self.get("/apis").await?).unwrap_or_default();
        let versions = list.groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        let mut versions: Vec<String> = ["v1".into()].into_iter().chain(versions).collect();
        versions.retain(|version| only.is_none_or(|group| group == group_of(version)));
        let found = join_all(versions.iter().map(|version| timeout(GROUP_PATIENCE, self.discover(version)))).await;
        Ok(found.into_iter().flatten().flatten().flatten().collect())
    }

    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>, ApiError> {
        let list: APIResourceList = match self.get(&root(api_version)).await {
            Err(error) if error.is(404) => APIResourceList::default(),
            reply => serde_json::from_value(reply?).unwrap_or_default(),
        };
        self.record_served(group_of(api_version), &list.resources);
        let main = list.resources.into_iter().filter(|listed| !listed.name.contains('/'));
        let main = main.map(|listed| Resource {
            api_version: api_version.into(),
            kind: listed.kind,
            plural: listed.name,
            namespaced: listed.namespaced,
        });
        let main: Vec<Resource> = main.collect();
        self.known(|all| all.insert(api_version.into(), main.clone()));
        Ok(main)
    }

    /// Adds to the history what it lacks of one group's part of discovery.
    fn record_served(&self, group: &str, listed: &[APIResource]) {
        let Some(recorder) = &self.recorder else { return };
        let served = |listed: &APIResource| {
            let (resource, subresource) = listed.name.split_once('/').unwrap_or((&listed.name, ""));
            ServedResource { group: group.into(), resource: resource.into(), subresource: subresource.into() }
        };
        // The scope comes first, so that no history shows such a resource as served and namespaced.
        recorder.read_and_record(|history| {
            let cluster_wide = listed.iter().filter(|one| !one.namespaced).map(served);
            let resources: Vec<_> = cluster_wide.filter(|one| !history.cluster_wide.contains(one)).collect();
            ((), (!resources.is_empty()).then_some(Event::ClusterWide { resources }))
        });
        recorder.read_and_record(|history| {
            let resources: Vec<_> = listed.iter().map(served).filter(|one| !history.served.contains(one)).collect();
            ((), (!resources.is_empty()).then_some(Event::Served { resources }))
        });
    }

    fn known<T>(&self, look: impl FnOnce(&mut std::collections::HashMap<String, Vec<Resource>>) -> T) -> T {
        look(&mut self.resources.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
