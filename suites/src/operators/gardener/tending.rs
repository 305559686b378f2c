//! One look at one Garden.

use std::collections::BTreeMap;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, DynamicObject, ListParams, ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use super::{Bug, Gardener, LABEL, gardens};

const FINALIZER: &str = "kubefault.test/weed";
const SPRINKLERS: i32 = 2;

pub struct Visit<'a> {
    gardener: &'a Gardener,
    garden: &'a DynamicObject,
    name: String,
    namespace: String,
    gardens: Api<DynamicObject>,
    maps: Api<ConfigMap>,
}

impl<'a> Visit<'a> {
    pub fn new(gardener: &'a Gardener, garden: &'a DynamicObject) -> Self {
        let namespace = garden.namespace().unwrap_or_default();
        let gardens = Api::namespaced_with(gardener.client.clone(), &namespace, &gardens());
        let maps = Api::namespaced(gardener.client.clone(), &namespace);
        Self { gardener, garden, name: garden.name_any(), namespace, gardens, maps }
    }

    pub async fn reconcile(&self, after_error: bool) -> kube::Result<()> {
        let (gardener, status) = (self.gardener, &self.garden.data["status"]);
        let mut existing =
            self.maps.list(&ListParams::default().labels(&format!("{LABEL}={}", self.name))).await?.items;
        let is_held = self.garden.finalizers().iter().any(|finalizer| finalizer == FINALIZER);
        if self.garden.metadata.deletion_timestamp.is_some() {
            if !is_held && gardener.has(Bug::Regrow) {
                return self.plant(existing).await;
            }
            return if is_held { self.clear(&existing).await } else { Ok(()) };
        }
        if !is_held {
            self.hold(true).await?;
        }
        if gardener.has(Bug::Rbac) {
            let _ = Api::<Secret>::namespaced(gardener.client.clone(), &self.namespace).get("seeds").await;
        }
        if gardener.has(Bug::Recreate) && gardener.grown.borrow().contains(&self.name) {
            return Ok(());
        }
        match status["phase"].as_str() {
            None => self.report(json!({"phase": "Planting"})).await?,
            Some("Planting") if gardener.has(Bug::Crash) => return Ok(()),
            Some("Withered") => return Ok(()),
            Some(_) => {}
        }
        if after_error && gardener.has(Bug::Uproot) {
            self.pull(&std::mem::take(&mut existing)).await?;
        }
        self.plant(existing).await?;
        if status["phase"] != "Grown" && gardener.has(Bug::LostReply) {
            let generate_name = Some(format!("{}-receipt-", self.name));
            self.sow(ObjectMeta { generate_name, ..ObjectMeta::default() }).await?;
        }
        if status["phase"] != "Grown" || gardener.has(Bug::Resync) {
            self.report(json!({"phase": "Grown"})).await?;
        }
        gardener.grown.borrow_mut().insert(self.name.clone());
        let now = format!("{:.0}", jiff::Timestamp::now());
        if gardener.has(Bug::IdleWrites) && status["lastWatered"] != *now {
            self.report(json!({"lastWatered": now})).await?;
        }
        self.water().await
    }

    async fn clear(&self, existing: &[ConfigMap]) -> kube::Result<()> {
        self.pull(existing).await?;
        if self.gardener.has(Bug::Teardown) {
            let metadata = ObjectMeta { generate_name: Some("farewell-".into()), ..ObjectMeta::default() };
            self.maps.create(&PostParams::default(), &ConfigMap { metadata, ..ConfigMap::default() }).await?;
        }
        self.hold(false).await
    }

    /// Adds or removes its finalizer. The patch replaces the whole list, so it must not land on a newer one.
    async fn hold(&self, holds: bool) -> kube::Result<()> {
        let others = self.garden.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
        let own = holds.then_some(FINALIZER);
        let metadata = if self.gardener.has(Bug::Neighbour) {
            json!({"finalizers": Vec::from_iter(own)})
        } else {
            json!({"finalizers": Vec::from_iter(others.chain(own)), "resourceVersion": self.garden.resource_version()})
        };
        let patch = Patch::Merge(json!({"metadata": metadata}));
        self.gardens.patch(&self.name, &PatchParams::default(), &patch).await.map(drop)
    }

    async fn report(&self, status: Value) -> kube::Result<()> {
        let patch = Patch::Merge(json!({"status": status}));
        self.gardens.patch_status(&self.name, &PatchParams::default(), &patch).await.map(drop)
    }

    /// Makes the plants and the receipt what the spec asks for.
    async fn plant(&self, mut existing: Vec<ConfigMap>) -> kube::Result<()> {
        let receipt = format!("{}-receipt", self.name);
        let count = self.garden.data["spec"]["plants"].as_u64().unwrap_or_default();
        let plants = (0..count).map(|index| format!("{}-{index}", self.name));
        for name in plants.chain((!self.gardener.has(Bug::LostReply)).then(|| receipt.clone())) {
            let found = existing.extract_if(.., |map| map.name_any() == name).next();
            match found {
                None => self.sow(ObjectMeta { name: Some(name), ..ObjectMeta::default() }).await?,
                Some(map) if map.data == Some(self.data()) => {}
                Some(_) => {
                    self.maps
                        .patch(&name, &PatchParams::default(), &Patch::Merge(json!({"data": self.data()})))
                        .await?;
                }
            }
        }
        existing.retain(|map| !map.name_any().starts_with(&receipt) && !self.gardener.has(Bug::Update));
        self.pull(&existing).await
    }

    fn data(&self) -> BTreeMap<String, String> {
        let soil = self.garden.data["spec"]["soil"].as_str().unwrap_or_default();
        let sown = self.gardener.has(Bug::Restart).then(|| ("sown".into(), self.gardener.started.to_string()));
        [("soil".into(), soil.into())].into_iter().chain(sown).collect()
    }

    async fn sow(&self, name_of: ObjectMeta) -> kube::Result<()> {
        let metadata = ObjectMeta { labels: Some([(LABEL.into(), self.name.clone())].into()), ..name_of };
        let map = ConfigMap { metadata, data: Some(self.data()), ..ConfigMap::default() };
        self.maps.create(&PostParams::default(), &map).await.map(drop)
    }

    async fn pull(&self, maps: &[ConfigMap]) -> kube::Result<()> {
        for map in maps {
            self.maps.delete(&map.name_any(), &DeleteParams::default()).await?;
        }
        Ok(())
    }

    /// Keeps a Deployment if the spec has an image for one, and says in the status whether that is ready.
    async fn water(&self) -> kube::Result<()> {
        let Some(image) = self.garden.data["spec"]["sprinklerImage"].as_str() else { return Ok(()) };
        self.gardener.waters.notify_one();
        let api = Api::<Deployment>::namespaced(self.gardener.client.clone(), &self.namespace);
        let found = json!(api.get_opt(&self.name).await?);
        let (spec, labels) = (&found["spec"], json!({LABEL: self.name}));
        if spec["template"]["spec"]["containers"][0]["image"] != image || spec["replicas"] != SPRINKLERS {
            let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "sprinkler", "image": image}]}});
            let owner = self.garden.controller_owner_ref(&gardens());
            let wanted = json!({
                "apiVersion": "apps/v1", "kind": "Deployment",
                "metadata": {"name": self.name, "labels": labels, "ownerReferences": [owner]},
                "spec": {"replicas": SPRINKLERS, "selector": {"matchLabels": labels}, "template": pod},
            });
            api.patch(&self.name, &PatchParams::apply("gardener").force(), &Patch::Apply(wanted)).await?;
        }
        let is_watered = found["status"]["readyReplicas"].as_i64() >= Some(SPRINKLERS.into());
        match self.garden.data["status"]["watered"].as_bool().unwrap_or_default() {
            was if was == is_watered => Ok(()),
            true if self.gardener.has(Bug::Pods) => self.report(json!({"phase": "Withered"})).await,
            _ => self.report(json!({"watered": is_watered})).await,
        }
    }
}
