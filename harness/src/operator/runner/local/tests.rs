//! From a manifest to what its program is given.

use std::net::Ipv4Addr;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{
    environment::{Environment, inherited_words, variables},
    fields::Identity,
    sources::{Data, Known, Source},
    template::Template,
    volumes::Files,
};
use crate::{
    operator::{error::LocalPodError, package::Shipment},
    scenario::{OperatorSpec, decode},
};

fn operator(mut keys: Value) -> OperatorSpec {
    keys["manifests"] = "x".into();
    decode(&keys).unwrap()
}

fn template(mut container: Value, volumes: Value) -> Result<Template, LocalPodError> {
    container["name"] = "c".into();
    let spec = json!({"containers": [container], "volumes": volumes});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
    let shipment = Shipment::new(&[pod.try_into().unwrap()], &operator(json!({"command": "op"}))).unwrap();
    Template::of(&shipment, "n")
}

fn pod() -> Identity {
    let none = Default::default;
    Identity { name: "p".into(), uid: "u".into(), address: Ipv4Addr::LOCALHOST, labels: none(), annotations: none() }
}

fn known() -> Known {
    let data = [
        (Source::Secret("s".into()), Some(Data::from([("k".into(), "v".into())]))),
        (Source::Secret("absent".into()), None),
    ];
    Known { data: data.into(), account_mounts: None }
}

#[test]
fn the_command_replaces_the_containers_program_or_its_whole_command() {
    let words = |command: &[&str], keys: Value| {
        let template = template(json!({"command": command, "args": ["a"]}), Value::Null).unwrap();
        inherited_words(&template, &operator(keys)).map(|words| words.join(" ")).ok()
    };
    assert_eq!(words(&["/op", "run"], json!({"command": "op"})).unwrap(), "run a");
    assert_eq!(words(&["python", "-m", "op"], json!({"command": "python3 op.py"})).unwrap(), "a");
    assert_eq!(words(&[], json!({"tool": "kube-scheduler"})).unwrap(), "a");
    assert_eq!(words(&["/bin/sh", "-c"], json!({"command": "op start"})).unwrap(), "");
    assert_eq!(words(&["/bin/sh", "-c"], json!({"command": "op"})), None);
}

#[test]
fn a_reference_that_leads_nowhere_is_named_unless_it_is_optional() {
    let value = |source: Value| {
        let env = json!([{"name": "A", "valueFrom": source}, {"name": "B", "value": "$(A)"}]);
        let template = template(json!({"env": env, "resources": {"limits": {"cpu": "1100m"}}}), Value::Null).unwrap();
        let outcome = variables(&template, &pod(), &known(), &Environment::new());
        outcome.map_or_else(|error| error.to_string(), |all| all["B"].clone())
    };
    let secret = |name, key, optional| json!({"secretKeyRef": {"name": name, "key": key, "optional": optional}});
    assert_eq!(value(secret("s", "k", false)), "v");
    assert_eq!(value(secret("s", "x", false)), "it waits for the key x in the Secret s");
    assert_eq!(value(secret("absent", "k", false)), "it waits for the Secret absent, which does not exist");
    assert_eq!(value(secret("absent", "k", true)), "$(A)");
    assert_eq!(value(secret("unread", "k", true)), "it waits for the Secret unread, which the apiserver does not give");
    assert_eq!(value(json!({"resourceFieldRef": {"resource": "limits.cpu"}})), "2");
    assert_eq!(value(json!({"resourceFieldRef": {"resource": "requests.cpu", "divisor": "1m"}})), "1100");
}

#[test]
fn a_volume_of_an_unknown_kind_is_refused() {
    let template = template(json!({}), json!([{"name": "v", "csi": {"driver": "d"}}])).unwrap();
    assert!(template.spec.volumes[0].nature().is_err_and(|error| error.to_string().contains("the csi volume v")));
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_template_of_any_shape_is_read_or_refused_with_its_place(
        key in "command|env|envFrom|ports|resources|volumeMounts|readinessProbe|secret|downwardAPI|projected",
        value in r"1|x|null|\[\]|\{\}|\[1\]|\[\{\}\]|\{items: \[\{\}\]\}|\{sources: \[\{\}\]\}|\{limits: 1\}",
    ) {
        let value: Value = serde_saphyr::from_str(&value).unwrap();
        match template(json!({&key: value}), json!([{"name": "v", &key: value}])) {
            Ok(template) => {
                let _ = variables(&template, &pod(), &known(), &Environment::new());
                let _ = Files::of(&template.spec.volumes[0], &template, &pod(), &known());
                prop_assert!(template.own_ports().len() <= 1);
            }
            Err(error) => prop_assert!(error.to_string().contains(&key) || error.to_string().contains("volumes[0]")),
        }
    }
}
