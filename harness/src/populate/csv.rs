//! Generated ClusterServiceVersions, made of what real ones are made of: rules, API descriptions, an icon and prose.

use serde_json::{Value, json};

use super::{draft::Draft, words::Words};

pub const API_VERSION: &str = "operators.coreos.com/v1alpha1";
pub const KIND: &str = "ClusterServiceVersion";
/// For a cluster without OLM.
pub const DEFINITION: &str = include_str!("csv-crd.yaml");

pub const DEFAULT_SIZE: u64 = 40_000;
/// What the fields that every CSV has leave room in.
pub const SMALLEST_SIZE: u64 = 1_500;

/// The percent of a CSV's room that each part takes; its description fills the rest. The icon's share is what brings
/// gzip's ratio down to that of real CSVs.
const RULES_SHARE: usize = 25;
const APIS_SHARE: usize = 20;
const ICON_SHARE: usize = 22;

const VERB_SETS: [&[&str]; 4] = [
    &["get", "list", "watch"],
    &["get", "patch", "update"],
    &["create", "delete", "get", "list", "patch", "update", "watch"],
    &["create", "patch"],
];

/// The CSV of made-up operator `number`, installed in `home`. As JSON it has `size` bytes.
pub fn original(number: u64, size: usize, home: &str) -> Value {
    let mut words = Words::new(number);
    let (topic, version) = (words.noun(), format!("1.{}.0", number % 20));
    let operator = format!("{topic}-operator-{number}");
    let labels = json!({"app": operator});
    let pod = json!({
        "serviceAccountName": operator,
        "containers": [{"name": "manager", "image": format!("registry.invalid/{operator}:v{version}")}],
    });
    let mut csv = json!({
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {
            "name": format!("{operator}.v{version}"),
            "namespace": home,
            "annotations": {"olm.operatorGroup": "global-operators", "olm.operatorNamespace": home},
        },
        "spec": {
            "displayName": format!("The {topic} operator"),
            "version": version,
            "provider": {"name": "kubefault"},
            "description": "",
            "icon": [{"mediatype": "image/png", "base64data": ""}],
            "installModes": [{"type": "AllNamespaces", "supported": true}],
            "customresourcedefinitions": {"owned": []},
            "install": {"strategy": "deployment", "spec": {
                "clusterPermissions": [{"serviceAccountName": operator, "rules": []}],
                "deployments": [{"name": operator, "spec": {
                    "selector": {"matchLabels": labels},
                    "template": {"metadata": {"labels": labels}, "spec": pod},
                }}],
            }},
        },
    });
    let room = size.saturating_sub(length(&csv));
    let share = |percent| room * percent / 100;
    let spec = &mut csv["spec"];
    spec["install"]["spec"]["clusterPermissions"][0]["rules"] = fill(share(RULES_SHARE), || rule(&mut words));
    spec["customresourcedefinitions"]["owned"] = fill(share(APIS_SHARE), || owned_api(&mut words));
    spec["icon"][0]["base64data"] = words.noise(share(ICON_SHARE)).into();
    csv["spec"]["description"] = words.prose(size.saturating_sub(length(&csv))).into();
    csv
}

/// Makes an original into OLM's copy of it.
pub fn mark_as_copy(draft: &mut Draft) {
    draft.metadata["labels"] = json!({"olm.copiedFrom": draft.metadata["namespace"]});
}

fn length(value: &Value) -> usize {
    value.to_string().len()
}

/// A list of as many items as fit in `room` bytes.
fn fill(mut room: usize, item: impl FnMut() -> Value) -> Value {
    let fits = |item: &Value| room.checked_sub(length(item) + 1).map(|left| room = left).is_some();
    std::iter::repeat_with(item).take_while(fits).collect()
}

fn rule(words: &mut Words) -> Value {
    let resource = words.kind().to_lowercase() + "s";
    json!({
        "apiGroups": [format!("{}.example.com", words.noun())],
        "resources": [resource, format!("{resource}/status"), format!("{}s", words.noun())],
        "verbs": words.pick(&VERB_SETS),
    })
}

fn owned_api(words: &mut Words) -> Value {
    let kind = words.kind();
    let mut descriptor = || {
        let path = format!("{}.{}", words.noun(), words.noun());
        json!({"path": path, "displayName": words.kind(), "description": words.sentence()})
    };
    json!({
        "specDescriptors": [descriptor(), descriptor(), descriptor()],
        "name": format!("{}s.{}.example.com", kind.to_lowercase(), words.noun()),
        "version": "v1",
        "kind": kind,
        "description": words.sentence(),
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_list_of_them_compresses_about_three_to_one() {
        for size in [10_000, 40_000, 200_000] {
            let list: String = (0..10).map(|number| original(number, size, "home").to_string()).collect();
            let mut gzip = GzEncoder::new(Vec::new(), Compression::new(2));
            gzip.write_all(list.as_bytes()).unwrap();
            let ratio = list.len() as f64 / gzip.finish().unwrap().len() as f64;
            assert!((2.7..3.6).contains(&ratio), "{size}: {ratio}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn an_original_has_the_size_asked_for(number: u64, size in SMALLEST_SIZE as usize..6_000, home in "[a-z]{1,63}") {
            prop_assert_eq!(length(&original(number, size, &home)), size);
        }
    }
}
