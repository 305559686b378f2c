//! An operator's objects, and the workload among them that is the operator.
//!
//! The Pods of a Deployment are all alike, but each replica needs a listener of its own, and has to stay down when a
//! step says so. So the workload is applied with no replicas, and a runner makes each replica from its template.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    operator::error::ShipmentError,
    scenario::{Object, OperatorSpec, unknown},
};

const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "Pod"];
/// The keys under which a Pod's spec has containers.
pub const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

/// All that an operator ships with.
#[derive(Debug)]
pub struct Shipment {
    objects: Vec<Value>,
    /// The position of the workload in `objects`.
    workload: usize,
    /// The name of the container that is the operator.
    pub container: String,
}

impl Shipment {
    /// Finds the operator among `objects`, and replaces the images that `spec` names.
    pub fn new(objects: &[Object], spec: &OperatorSpec) -> Result<Self, ShipmentError> {
        let objects = &without(objects, spec.package.as_ref().map_or(&[], |package| &package.omit))?;
        let wanted = spec.workload();
        let (name, container) = match wanted.and_then(|wanted| wanted.split_once('/')) {
            Some((name, container)) => (Some(name), Some(container)),
            None => (wanted, None),
        };
        // A DaemonSet has no way to be applied without Pods, so it can only be one that another has created.
        let is_workload = |object: &Object| WORKLOADS.contains(&object.kind()) || spec.package.is_none();
        let workloads = || objects.iter().enumerate().filter(|(_, object)| is_workload(object));
        let names = || workloads().filter_map(|(_, object)| object.name());
        let chosen: Vec<_> = workloads().filter(|(_, object)| name.is_none() || object.name() == name).collect();
        let (workload, object) = match (&chosen[..], name) {
            ([only], _) => *only,
            ([], None) => return Err(ShipmentError::NoWorkload),
            ([], Some(name)) => return Err(ShipmentError::Unknown(unknown("workload", name, names()))),
            _ => return Err(ShipmentError::SeveralWorkloads(names().collect::<Vec<_>>().join(", "))),
        };
        if object.value()["spec"]["volumeClaimTemplates"][0].is_object() {
            return Err(ShipmentError::Claims(object.to_string()));
        }
        let objects = objects.iter().map(|object| object.value().clone()).collect();
        let mut shipment = Self { objects, workload, container: String::new() };
        let template = shipment.template();
        let containers = template["spec"]["containers"].as_array().into_iter().flatten();
        let names: Vec<&str> = containers.filter_map(|container| container["name"].as_str()).collect();
        let default = template["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"].as_str();
        let found = match container {
            Some(name) if names.contains(&name) => name,
            Some(name) => return Err(ShipmentError::Unknown(unknown("container", name, names))),
            // kubebuilder used to put a sidecar first.
            None => *[default, Some("manager")]
                .iter()
                .flatten()
                .chain(&names)
                .find(|name| names.contains(name))
                .ok_or_else(|| ShipmentError::NoContainers(object.to_string()))?,
        };
        shipment.container = found.into();
        for (old, new) in spec.package.iter().flat_map(|package| &package.images) {
            let shipped = shipment.images();
            let is_meant = |image: &str| image == old || repository(image) == old;
            if !shipped.iter().any(|image| is_meant(image)) {
                return Err(ShipmentError::Unknown(unknown(
                    "image",
                    old,
                    shipped.iter().map(|image| repository(image)),
                )));
            }
            shipment.set_in_containers(is_meant, "image", new);
        }
        Ok(shipment)
    }

    /// The images of all its Pods.
    pub fn images(&mut self) -> Vec<String> {
        let mut images = Vec::new();
        self.each_container(|container| images.extend(container["image"].as_str().map(str::to_owned)));
        images.sort();
        images.dedup();
        images
    }

    /// Keeps kubelet from pulling an `image` that the nodes have been given under the name `loaded`.
    pub fn use_loaded(&mut self, image: &str, loaded: &str) {
        self.set_in_containers(|other| other == image, "imagePullPolicy", "IfNotPresent");
        self.set_in_containers(|other| other == image, "image", loaded);
    }

    /// What to apply: everything, but the workload with no replicas.
    pub fn objects(&self) -> Vec<Object> {
        let mut objects = self.objects.clone();
        match objects[self.workload]["kind"].as_str() {
            Some("Pod") => drop(objects.remove(self.workload)),
            _ => objects[self.workload]["spec"]["replicas"] = 0.into(),
        }
        objects.into_iter().filter_map(|object| object.try_into().ok()).collect()
    }

    /// The workload's `name` or `namespace`.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.objects[self.workload]["metadata"][key].as_str().filter(|text| !text.is_empty())
    }

    /// The ServiceAccount of its Pods.
    pub fn account(&self) -> &str {
        let spec = &self.template()["spec"];
        let named = ["serviceAccountName", "serviceAccount"].into_iter().filter_map(|key| spec[key].as_str());
        named.into_iter().find(|name| !name.is_empty()).unwrap_or("default")
    }

    /// The container that is the operator.
    pub fn main(&self) -> &Value {
        let mut containers = self.template()["spec"]["containers"].as_array().into_iter().flatten();
        containers.find(|container| container["name"] == *self.container).unwrap_or(&Value::Null)
    }

    /// The `metadata` and `spec` of the workload's Pods.
    pub fn template(&self) -> &Value {
        let workload = &self.objects[self.workload];
        if workload["kind"] == "Pod" { workload } else { &workload["spec"]["template"] }
    }

    fn set_in_containers(&mut self, has_image: impl Fn(&str) -> bool, key: &str, value: &str) {
        self.each_container(|container| {
            if container["image"].as_str().is_some_and(&has_image) {
                container[key] = value.into();
            }
        });
    }

    fn each_container(&mut self, mut visit: impl FnMut(&mut Value)) {
        for object in &mut self.objects {
            for spec in ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"] {
                for list in CONTAINER_LISTS {
                    let containers = object.pointer_mut(&format!("{spec}/{list}")).and_then(Value::as_array_mut);
                    containers.into_iter().flatten().filter(|container| container.is_object()).for_each(&mut visit);
                }
            }
        }
    }
}

/// `objects`, less those of the kinds in `omitted`.
fn without(objects: &[Object], omitted: &[String]) -> Result<Vec<Object>, ShipmentError> {
    let kinds = || objects.iter().map(Object::kind);
    match omitted.iter().find(|kind| !kinds().any(|shipped| shipped == *kind)) {
        Some(kind) => Err(ShipmentError::Unknown(unknown("kind to omit", kind, kinds().collect::<BTreeSet<_>>()))),
        None => {
            Ok(objects.iter().filter(|object| !omitted.iter().any(|kind| kind == object.kind())).cloned().collect())
        }
    }
}

/// An image's name, without its tag or digest.
fn repository(image: &str) -> &str {
    let image = image.split('@').next().unwrap_or(image);
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(name, _)| name)
}
