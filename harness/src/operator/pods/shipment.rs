//! An operator's manifests, and the Pods that stand in for its workload.
//!
//! The Pods of a Deployment are all alike, but each replica needs a listener of its own, and has to stay down when a
//! step says so. So the workload is applied with no replicas, and the harness makes Pods from its template.

use serde_json::{Value, json};

use crate::{
    access::Endpoint,
    operator::{SERVICE_ACCOUNT, in_cluster_env},
    scenario::{Object, OperatorSpec, RestartPolicy, items_mut, unknown},
};

const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "Pod"];
const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];
const CLUSTER_AUTHORITY: &str = "kube-root-ca.crt";
const VOLUME: &str = "kubefault-api-access";

/// Why manifests cannot be run.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ShipmentError {
    #[error("its manifests hold no Deployment, StatefulSet or Pod")]
    NoWorkload,
    #[error("its manifests hold several workloads ({0}); name the operator's in `workload`")]
    SeveralWorkloads(String),
    #[error("{0}")]
    Unknown(String),
    #[error("{0} has no Pod template with containers")]
    NoContainers(String),
    #[error("{0} has `volumeClaimTemplates`, which its stand-in Pods cannot have; use a PersistentVolumeClaim")]
    Claims(String),
}

/// All that an operator ships with.
#[derive(Debug)]
pub struct Shipment {
    objects: Vec<Value>,
    /// The position of the workload in `objects`.
    workload: usize,
    /// The name of the container that is the operator.
    pub container: String,
}

/// What tells one replica's Pod from its template.
pub struct Particulars<'a> {
    pub name: &'a str,
    pub labels: [(&'a str, String); 2],
    pub spec: &'a OperatorSpec,
    pub listener: &'a Endpoint,
    /// The ConfigMap that holds the listener's authority.
    pub authority: &'a str,
    /// What the ServiceAccount says of mounting its token.
    pub account_mounts: bool,
}

impl Shipment {
    /// Finds the operator among `objects`, and replaces the images that `spec` names.
    pub fn new(objects: &[Object], spec: &OperatorSpec) -> Result<Self, ShipmentError> {
        let wanted = spec.package.as_ref().and_then(|package| package.workload.as_deref());
        let (name, container) = match wanted.and_then(|wanted| wanted.split_once('/')) {
            Some((name, container)) => (Some(name), Some(container)),
            None => (wanted, None),
        };
        let workloads = || objects.iter().enumerate().filter(|(_, object)| WORKLOADS.contains(&object.kind()));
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

    /// Keeps kubelet from pulling an image that the nodes have been given.
    pub fn never_pull(&mut self, image: &str) {
        self.set_in_containers(|other| other == image, "imagePullPolicy", "IfNotPresent");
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

    /// One replica's Pod. It keeps its own token, and finds the listener where it looks for the apiserver.
    pub fn pod(&self, particulars: &Particulars<'_>) -> Value {
        let Particulars { name, labels, spec: operator, listener, authority, account_mounts } = particulars;
        let (metadata, mut spec) = (&self.template()["metadata"], self.template()["spec"].clone());
        let mut all_labels = metadata["labels"].as_object().cloned().unwrap_or_default();
        all_labels.extend(labels.iter().map(|(key, value)| ((*key).to_owned(), value.as_str().into())));
        spec["restartPolicy"] = if operator.restart == RestartPolicy::Always { "Always" } else { "Never" }.into();

        items_mut(&mut spec, "volumes").iter_mut().for_each(|volume| replace_authority(volume, authority));
        let mounts = spec["automountServiceAccountToken"].as_bool().unwrap_or(*account_mounts);
        if mounts {
            let namespace = json!({"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}});
            let sources = json!([
                {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
                {"configMap": {"name": authority}},
                {"downwardAPI": {"items": [namespace]}},
            ]);
            items_mut(&mut spec, "volumes").push(json!({"name": VOLUME, "projected": {"sources": sources}}));
        }
        for list in CONTAINER_LISTS {
            for container in items_mut(&mut spec, list).iter_mut().filter(|container| container.is_object()) {
                let mut env = in_cluster_env(listener).to_vec();
                if container["name"] == *self.container {
                    env.extend(operator.env.clone());
                    items_mut(container, "args").extend(operator.args.0.iter().map(|arg| arg.as_str().into()));
                }
                for (name, value) in env {
                    items_mut(container, "env").retain(|variable| variable["name"] != *name);
                    items_mut(container, "env").push(json!({"name": name, "value": value}));
                }
                let own = items_mut(container, "volumeMounts");
                if mounts && own.iter().all(|mount| mount["mountPath"] != SERVICE_ACCOUNT) {
                    own.push(json!({"name": VOLUME, "mountPath": SERVICE_ACCOUNT, "readOnly": true}));
                }
            }
        }
        let metadata = json!({"name": name, "labels": all_labels, "annotations": metadata["annotations"]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }

    fn template(&self) -> &Value {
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

/// An image's name, without its tag or digest.
fn repository(image: &str) -> &str {
    let image = image.split('@').next().unwrap_or(image);
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(name, _)| name)
}

/// A Pod that mounts the cluster's authority by itself has to trust the listener's instead.
fn replace_authority(value: &mut Value, authority: &str) {
    match value {
        Value::String(text) if text == CLUSTER_AUTHORITY => *text = authority.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_authority(item, authority)),
        Value::Object(entries) => entries.values_mut().for_each(|item| replace_authority(item, authority)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::scenario::{decode, parse_objects};

    fn deployment(name: &str, spec: &str) -> String {
        format!(
            "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{template: {{spec: {spec}}}}}}}\n"
        )
    }

    fn shipped(text: &str, mut keys: Value) -> Result<(Shipment, Value), ShipmentError> {
        keys["manifests"] = "x".into();
        let spec: OperatorSpec = decode(&keys).unwrap();
        let shipment = Shipment::new(&parse_objects(text, Path::new("x")).unwrap(), &spec)?;
        let listener = &Endpoint { host: "127.0.0.1".into(), port: 7, authority: String::new() };
        let labels = [("a", "1".into()), ("b", "2".into())];
        let pod = shipment.pod(&Particulars {
            name: "p",
            labels,
            spec: &spec,
            listener,
            authority: "ca",
            account_mounts: true,
        });
        Ok((shipment, pod))
    }

    #[test]
    fn only_the_operators_container_gets_its_arguments_and_all_get_the_listener() {
        let text =
            deployment("d", "{containers: [{name: side, image: s}, {name: manager, image: 'r:5/op:1', args: [a]}]}");
        let (shipment, pod) = shipped(&text, json!({"args": ["b"], "images": {"r:5/op": "op:2"}})).unwrap();
        let containers = &pod["spec"]["containers"];
        assert_eq!((&containers[0]["args"], &containers[1]["args"]), (&Value::Null, &json!(["a", "b"])));
        assert_eq!((&containers[0]["image"], &containers[1]["image"]), (&json!("s"), &json!("op:2")));
        assert_eq!(containers[0]["env"][1], json!({"name": "KUBERNETES_SERVICE_PORT", "value": "7"}));
        assert_eq!(containers[0]["volumeMounts"][0]["mountPath"], SERVICE_ACCOUNT);
        assert_eq!(shipment.objects()[0].value()["spec"]["replicas"], 0);
    }

    #[test]
    fn a_pod_that_declines_its_token_is_not_given_one() {
        let volumes = "volumes: [{name: v, configMap: {name: kube-root-ca.crt}}]";
        let text =
            deployment("d", &format!("{{automountServiceAccountToken: false, {volumes}, containers: [{{name: c}}]}}"));
        let (_, pod) = shipped(&text, json!({})).unwrap();
        assert_eq!(pod["spec"]["volumes"], json!([{"name": "v", "configMap": {"name": "ca"}}]));
        assert_eq!(pod["spec"]["containers"][0]["volumeMounts"], json!([]));
    }

    #[test]
    fn a_choice_that_is_unclear_or_misspelt_is_refused() {
        let text = ["one", "two"].map(|name| deployment(name, "{containers: [{name: c, image: op}]}")).concat();
        for (keys, message) in [
            (json!({}), "one, two"),
            (json!({"workload": "tow"}), "workload"),
            (json!({"workload": "two/d"}), "container"),
            (json!({"workload": "two", "images": {"opp": "x"}}), "image"),
        ] {
            assert!(shipped(&text, keys).unwrap_err().to_string().contains(message));
        }
        assert_eq!(shipped(&text, json!({"workload": "two/c"})).unwrap().0.metadata("name"), Some("two"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_template_of_any_shape_is_refused_or_becomes_a_pod(
            key in "containers|initContainers|volumes|env|args|volumeMounts|image|name|automountServiceAccountToken",
            value in r"1|x|null|\[\]|\{\}|\[1\]|\[\{\}\]|\[\[\]\]|\[\{name: 1\}\]",
            in_container: bool,
        ) {
            let mut spec = json!({"containers": [{"name": "c"}]});
            let place = if in_container { &mut spec["containers"][0] } else { &mut spec };
            place[key] = serde_saphyr::from_str(&value).unwrap();
            if let Ok((mut shipment, pod)) = shipped(&deployment("d", &spec.to_string()), json!({"args": ["a"]})) {
                prop_assert!(shipment.images().len() <= 1 && pod["spec"]["containers"][0]["env"].is_array());
            }
        }
    }
}
