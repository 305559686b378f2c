//! The `populate` step.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Sandbox, shared};

/// A step that saves all objects of `kinds` as `NAME.json`.
fn dump(kinds: &str, name: &str) -> String {
    format!("  - run: [sh, -c, 'kubectl get {kinds} --all-namespaces -o json >{name}.json']\n")
}

fn items(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let mut list: Value = serde_json::from_str(&sandbox.read(format!("{name}.json"))).unwrap();
    serde_json::from_value(list["items"].take()).unwrap()
}

/// As in `namespace/name`.
fn key(object: &Value) -> String {
    let text = |field| object["metadata"][field].as_str().unwrap_or_default();
    format!("{}/{}", text("namespace"), text("name"))
}

fn is_copy(csv: &Value) -> bool {
    !csv["metadata"]["labels"]["olm.copiedFrom"].is_null()
}

/// The size of `object` as JSON, without what the server added.
fn size_as_sent(object: &Value) -> usize {
    let mut object = object.clone();
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| ["name", "namespace", "annotations"].contains(&&**key));
    object.to_string().len()
}

#[test]
fn makes_csvs_and_copies_of_any_template() {
    let sandbox = Sandbox::new();
    let saved = "name: saved, namespace: elsewhere, uid: old, resourceVersion: '7', labels: {made: here}";
    sandbox
        .write("saved.yaml", format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{{saved}}}, data: {{a: $(i)}}}}"));
    let steps = "
cluster: {controllerManager: false}
steps:
  - populate: {csvs: {count: 10, namespaces: 4, size: 20kB}}
  - populate: {csvs: {count: 2}}
  - populate:
      count: 3
      namespaces: [left, right]
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: n$(i), labels: {made: here}}, data: {a: copy $(i)}}
  - populate: {template: saved.yaml, count: 2}
  - populate: {template: saved.yaml, count: 2, namespaces: [left, right]}
  - populate:
      count: 2
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: own, namespace: t$(i), labels: {made: here}}}
  - populate:
      count: 2
      namespaces: [left, right]
      template: {apiVersion: v1, kind: Namespace, metadata: {name: global, labels: {made: here}}}
  - populate: {count: 300, template: {apiVersion: v1, kind: ServiceAccount, metadata: {generateName: many-}}}
";
    let dumps = dump("csv", "csvs") + &dump("cm,ns -l made=here", "copies") + &dump("sa", "many");
    let again = "  - populate: {template: saved.yaml, count: 2}\n";
    let ran = sandbox.run("loads", &format!("{steps}{dumps}{again}")).exits(3);
    ran.says("made 300 of 300 objects").judged("populate", "inconclusive", "exists already");

    let csvs = items(&sandbox, "csvs");
    let within = |namespace: &str| Vec::from_iter(csvs.iter().filter(|csv| csv["metadata"]["namespace"] == namespace));
    let spread = ["default", "default-0", "default-1", "default-2", "default-3"].map(|name| within(name).len());
    assert_eq!(spread, [2, 3, 3, 2, 2]);
    assert!(within("default").into_iter().all(|csv| !is_copy(csv) && size_as_sent(csv) == 40_000));
    assert!(within("default-0").into_iter().all(|csv| !is_copy(csv) && size_as_sent(csv) == 20_000));
    for copy in within("default-3") {
        let original = within("default-0").into_iter().find(|csv| csv["metadata"]["name"] == copy["metadata"]["name"]);
        assert_eq!(copy["spec"], original.unwrap()["spec"]);
        assert_eq!(copy["metadata"]["labels"], json!({"olm.copiedFrom": "default-0"}));
    }

    let copies = items(&sandbox, "copies");
    let copies: Value = copies.iter().map(|object| (key(object), object["data"]["a"].clone())).collect();
    let expected = json!({
        "left/n0": "copy 0", "right/n1": "copy 1", "left/n2": "copy 2",
        "elsewhere/saved-0": "$(i)", "elsewhere/saved-1": "$(i)",
        "left/saved": "$(i)", "right/saved": "$(i)",
        "t0/own": null, "t1/own": null,
        "/global-0": null, "/global-1": null,
    });
    assert_eq!(copies, expected);
    assert_eq!(items(&sandbox, "many").iter().filter(|account| key(account).starts_with("default/many-")).count(), 300);
}

/// The apiserver holds each POST to a new definition for 2 s, so all of them would time out.
#[test]
fn loads_a_new_kind_under_a_short_request_timeout_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    let csv = "apiVersion: operators.coreos.com/v1alpha1\nkind: ClusterServiceVersion\nmetadata: {name: mine}\n";
    sandbox.write("csv.yaml", format!("{csv}spec: {{displayName: $(name), install: {{strategy: deployment}}}}"));
    let scenario = "
vars: {name: second}
cluster: {controllerManager: false, apiserverArgs: [--request-timeout=2s]}
steps:
  - populate: {template: csv.yaml, count: 2}
  - populate: {template: csv.yaml, count: 2}
    template: true
";
    sandbox.run("young", scenario).exits(3).judged("populate", "inconclusive", "exists already");
}

#[test]
fn a_load_that_cannot_fit_is_refused_before_a_cluster_starts() {
    let sandbox = Sandbox::new();
    let maps = "{count: 5000000, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: m$(i)}}}";
    for (load, refusal) in [
        ("{csvs: {count: 100000}}", "100000 objects need about 4.7 GiB in etcd, whose quota is 2 GiB"),
        (maps, "5000000 objects need about"),
        ("{csvs: {count: 1, size: 1TB}}", "etcd takes at most 1.5 MiB"),
        ("{csvs: {count: 1, size: 40}}", "at least 1500 bytes"),
        ("{csvs: {count: 1, namespaces: [Upper]}}", "a namespace's name"),
    ] {
        let ran =
            sandbox.run("big", &format!("steps:\n  - populate: {load}")).exits(2).says("big.yaml:5").says(refusal);
        assert!(!ran.stderr.contains("starting a cluster"), "{ran}");
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn shared_data_olm_accepts_generated_and_real_csvs() {
    let sandbox = Sandbox::new();
    let definition = shared("data/crd/operators.coreos.com_clusterserviceversions.yaml");
    let mut scenario = format!("cluster: {{controllerManager: false}}\nsteps:\n  - apply: {}\n", json!(definition));
    for size in [1_500, 40_000, 200_000] {
        scenario += &format!("  - populate: {{csvs: {{count: 4, namespaces: 2, size: {size}}}}}\n");
    }
    let copies = |name: &str| {
        let path = json!(shared(&format!("data/csv/{name}.clusterserviceversion.yaml")));
        format!("  - populate: {{template: {path}, count: 3, namespaces: [real]}}\n")
    };
    scenario.extend(["tiny-memcached", "typical-multiclusterhub", "large-kubevirt-hco"].map(copies));
    scenario += &(dump("csv", "csvs") + &dump("crd", "definitions"));
    // This one is older than OLM's rule that an owned resource has a name, so only our definition takes it.
    scenario += "  - run: [kubectl, delete, crd, clusterserviceversions.operators.coreos.com]\n";
    scenario += &(copies("small-etcd") + &dump("csv", "old"));
    scenario += "  - expect: {made: {object: {apiVersion: v1, kind: Namespace, metadata: {name: real}}}}\n";
    sandbox.run("olm", &scenario).exits(0);

    assert!(items(&sandbox, "definitions")[0]["spec"].to_string().contains("webhookdefinitions"), "OLM's was replaced");
    let (real, generated): (Vec<_>, Vec<_>) =
        items(&sandbox, "csvs").into_iter().partition(|csv| key(csv).starts_with("real/"));
    assert_eq!((real.len(), generated.len()), (9, 12));
    assert_eq!(items(&sandbox, "old").len(), 3);
    // The server would have dropped any field that the schema lacks.
    let sizes: BTreeSet<usize> = generated.iter().filter(|csv| !is_copy(csv)).map(size_as_sent).collect();
    assert_eq!(sizes, [1_500, 40_000, 200_000].into());
}
