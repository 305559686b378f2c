//! The Pod that stands in for one replica of a package's workload.

use serde_json::{Value, json};

use crate::{
    access::Endpoint,
    operator::{
        package::{CONTAINER_LISTS, Shipment},
        runner::in_cluster::{CLUSTER_AUTHORITY, SERVICE_ACCOUNT, in_cluster_env},
    },
    scenario::{OperatorSpec, RestartPolicy, items_mut},
};

const VOLUME: &str = "kubefault-api-access";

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

/// One replica's Pod. It keeps its own token, and finds the listener where it looks for the apiserver.
pub fn manifest(shipment: &Shipment, particulars: &Particulars<'_>) -> Value {
    let Particulars { name, labels, spec: operator, listener, authority, account_mounts } = particulars;
    let metadata = &shipment.template()["metadata"];
    let mut spec = shipment.template()["spec"].clone();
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
            if container["name"] == *shipment.container {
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
    use crate::{
        operator::error::ShipmentError,
        scenario::{decode, parse_objects},
    };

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
        let pod = manifest(
            &shipment,
            &Particulars { name: "p", labels, spec: &spec, listener, authority: "ca", account_mounts: true },
        );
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
