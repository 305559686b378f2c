//! What the history says of replies, listeners and firings.

use http::{Request, header};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use kubefault::{
    FaultGuard,
    build::{Fault, Filter, Operator, Step},
};
use serde_json::{Value, json};

use super::{
    expiry,
    rig::{MAPS, PROTOBUF, Rig, Watch, bare, get, map, send, set, until},
};

#[tokio::test]
async fn the_history_explains_replies_and_has_only_the_firings_that_could_be_seen() {
    let elector = Operator::tool("kube-controller-manager@1.34").args([
        "--kubeconfig=$(kubeconfig)",
        "--secure-port=0",
        "--controllers=ttl",
        "--leader-elect-retry-period=200ms",
    ]);
    let mut rig =
        Rig::start(bare().operator("go", elector).operator("idle", Operator::command(["sleep", "600"]))).await;
    rig.step(Step::start("go")).await;
    let client = rig.client("writer").await;
    writes_are_described(&rig, &client).await;
    refusals_have_their_message(&mut rig, &client).await;
    a_go_client_has_its_fields_named(&mut rig).await;
    unseen_effects_do_not_fire(&mut rig, &client).await;
    a_stranger_meets_no_fault(&mut rig).await;
    expiry::an_expired_version_stays_refused_until_a_list_gives_it_again(&mut rig).await;
    a_partition_needs_a_running_client(&mut rig).await;
    drop(rig.finish().await);
}

/// The details of the replies to `client`, in the order of recording.
fn details(rig: &Rig, client: &str) -> Vec<Value> {
    let replies = rig.sandbox.events("rig", "reply");
    let requests = rig.sandbox.events("rig", "request");
    let is_own = |reply: &&Value| requests[reply["request"].as_u64().unwrap() as usize]["client"] == client;
    replies.iter().filter(is_own).map(|reply| reply["reply"]["detail"].clone()).collect()
}

fn last_detail(rig: &Rig) -> Value {
    details(rig, "writer").pop().unwrap()
}

async fn writes_are_described(rig: &Rig, client: &Client) {
    let maps = Api::<ConfigMap>::default_namespaced(client.clone());
    let written = set(&maps, "small", "second").await.unwrap().metadata;
    let version: u64 = written.resource_version.unwrap().parse().unwrap();
    let expected = json!({"kind": "ConfigMap", "uid": written.uid, "version": version, "changed": ["data.key"]});
    assert_eq!(last_detail(rig), expected);

    let nameless = serde_json::from_value(json!({"metadata": {"generateName": "child-"}})).unwrap();
    let mut names = Vec::new();
    for _ in 0..2 {
        let child = maps.create(&Default::default(), &nameless).await.unwrap().metadata;
        let name = child.name.unwrap();
        maps.delete(&name, &Default::default()).await.unwrap();
        assert_eq!(last_detail(rig)["uid"], child.uid.unwrap());
        names.push(name);
    }
    let named: Vec<_> = rig.sandbox.events("rig", "named").iter().map(|event| event["name"].clone()).collect();
    assert_eq!(named, names);

    // The first write to an object, in protobuf, and a later one of which the client sees only the metadata.
    let patch = Request::patch(format!("{MAPS}/big")).header(header::CONTENT_TYPE, "application/merge-patch+json");
    send(client, patch.header(header::ACCEPT, PROTOBUF), br#"{"data": {"more": ""}}"#.into()).await.unwrap();
    let label = Patch::Merge(json!({"metadata": {"labels": {"a.b/c": "d"}}}));
    maps.patch_metadata("big", &PatchParams::default(), &label).await.unwrap();
    for path in ["data.more", r#"metadata.labels["a.b/c"]"#] {
        let is_named = |detail: &Value| detail["changed"] == json!([path]) && detail["kind"] == "ConfigMap";
        until(async || details(rig, "writer").iter().any(is_named)).await;
    }
}

async fn refusals_have_their_message(rig: &mut Rig, client: &Client) {
    for accept in ["application/json", PROTOBUF] {
        send(client, Request::get(format!("{MAPS}/none")).header(header::ACCEPT, accept), Vec::new()).await.unwrap();
        assert_eq!(last_detail(rig), json!({"message": r#"configmaps "none" not found"#}));
    }
    let fault = rig.inject(Fault::status(429), Filter::client("writer")).await;
    get(client, MAPS).await.unwrap();
    assert_eq!(last_detail(rig)["message"], "too many requests (injected by kubefault)");
    drop(fault);

    let secrets = Api::<Secret>::default_namespaced(client.clone());
    let secret = json!({"metadata": {"name": "s"}, "stringData": {"pin": "open sesame"}});
    secrets.create(&Default::default(), &serde_json::from_value(secret).unwrap()).await.unwrap();
    let patch = async |patch| secrets.patch("s", &PatchParams::default(), &Patch::<Value>::Merge(patch)).await;
    let error = patch(json!({"immutable": "no"})).await.unwrap_err().to_string();
    assert!(error.contains("b3BlbiBzZXNhbWU"), "the server quotes the Secret: {error}");
    assert!(last_detail(rig)["message"].as_str().unwrap().starts_with("Invalid; patch"));
    patch(json!({"stringData": {"pin": "shut sesame"}})).await.unwrap();
    assert_eq!(last_detail(rig)["changed"], json!(["data.pin"]));
    let history = rig.sandbox.read("out/rig/history.jsonl");
    assert!(!history.contains("sesame") && !history.contains("BzZXNhbWU"));
}

async fn a_go_client_has_its_fields_named(rig: &mut Rig) {
    let is_renewal = |detail: &&Value| detail["kind"] == "Lease" && detail["changed"] == json!(["spec.renewTime"]);
    until(async || details(rig, "go").iter().filter(is_renewal).count() >= 2).await;
    rig.step(Step::kill("go")).await;
}

async fn optional(rig: &mut Rig, fault: Fault, client: &str) -> FaultGuard {
    rig.session.inject_optional(fault.matching(Filter::client(client))).await.unwrap()
}

async fn unseen_effects_do_not_fire(rig: &mut Rig, client: &Client) {
    let mut watch = Watch::open(client).await;
    let quiet = optional(rig, Fault::stall_watches(), "writer").await;
    get(client, &format!("{MAPS}/small")).await.unwrap();
    assert_eq!(quiet.firings(), 0, "there was no event to withhold");
    set(&rig.maps(), "small", "withheld").await.unwrap();
    until(async || quiet.firings() == 1).await;
    quiet.clear().await;
    watch.sees("withheld").await;
}

async fn a_stranger_meets_no_fault(rig: &mut Rig) {
    let connection = rig.session.client_for("host").await.unwrap();
    let mut config = connection.config();
    config.auth_info.token = Some("not-a-token".into());
    let stranger = Api::<ConfigMap>::default_namespaced(config.try_into().unwrap());
    for fault in [Fault::status(500), Fault::drop_reply(), Fault::cut_body(1)] {
        let fault = optional(rig, fault, "host").await;
        let error = stranger.create(&Default::default(), &map("strange", "")).await.unwrap_err();
        assert!(matches!(&error, kube::Error::Api(status) if status.code == 401), "{error:?}");
        assert_eq!(fault.firings(), 0);
    }
}

async fn a_partition_needs_a_running_client(rig: &mut Rig) {
    let early = optional(rig, Fault::refuse(), "idle").await;
    assert_eq!(early.firings(), 0);
    rig.step(Step::start("idle")).await;
    until(async || early.firings() == 1).await;
    early.clear().await;

    rig.step(Step::pause("idle")).await;
    let fault = optional(rig, Fault::refuse(), "idle").await;
    rig.step(Step::kill("idle")).await;
    assert_eq!(fault.firings(), 0);
    rig.step(Step::kill("apiserver")).await;
    fault.clear().await;

    let events = rig.sandbox.events("rig", "listener");
    let closures = events.iter().filter(|event| event["replica"]["name"] == "idle").map(|event| &event["closed"]);
    assert_eq!(json!(closures.collect::<Vec<_>>()), json!(["refused", null, "refused", "apiserverDown"]));
}
