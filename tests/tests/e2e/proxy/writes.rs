//! `noopWrites`, on what a real apiserver answers.

use http::{Request, header};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    api::{Patch, PatchParams, PostParams},
};
use kubefault::{
    Verdict,
    build::{Check, Filter},
};

use super::{
    kubectl::Kubectl,
    rig::{MAPS, PROTOBUF, Rig, bare, map, send, set},
};

#[tokio::test]
async fn a_write_is_a_noop_only_if_it_stored_nothing_new() {
    let mut rig = Rig::start(bare()).await;
    let client = rig.client("writer").await;
    rig.mark().await;
    json(&mut rig, &Api::default_namespaced(client.clone())).await;
    protobuf(&mut rig, &client).await;
    dry_runs(&mut rig, &Api::default_namespaced(client)).await;

    let kubectl = Kubectl::join(&mut rig).await;
    for (value, noop) in [("by-kubectl", 0), ("by-kubectl", 1)] {
        kubectl.run(&format!(r#"patch configmap small -p={{"data":{{"key":"{value}"}}}}"#)).await.exits(0);
        noops(&mut rig, noop, 1).await;
    }
    drop(rig.finish().await);
}

/// Asserts how many of the writes since the last call were no-ops.
async fn noops(rig: &mut Rig, count: u64, writes: u64) {
    let result = rig.judge(Check::noop_writes(Filter::all())).await;
    assert_eq!(["count", "writes", "unknown"].map(|key| &result.measured[key]), [count, writes, 0], "{result:?}");
    assert_eq!(result.verdict == Verdict::Fail, count > 0, "{result:?}");
    rig.mark().await;
}

async fn json(rig: &mut Rig, maps: &Api<ConfigMap>) {
    let post = PostParams::default();
    let changed = set(maps, "small", "changed").await.unwrap();
    noops(rig, 0, 1).await;
    maps.replace("small", &post, &changed).await.unwrap();
    set(maps, "small", "changed").await.unwrap();
    // With no resourceVersion.
    maps.replace("small", &post, &map("small", "changed")).await.unwrap();
    noops(rig, 3, 3).await;

    // The admin's write bypasses the proxy. Undoing it is work, and repeating it is not.
    set(&rig.maps(), "small", "drifted").await.unwrap();
    set(maps, "small", "changed").await.unwrap();
    noops(rig, 0, 1).await;
    set(&rig.maps(), "small", "drifted").await.unwrap();
    set(maps, "small", "drifted").await.unwrap();
    noops(rig, 1, 1).await;

    maps.replace("small", &post, &changed).await.expect_err("its version is stale");
    noops(rig, 0, 1).await;
    for noop in [0, 1] {
        maps.patch("applied", &PatchParams::apply("writer"), &Patch::Apply(map("applied", "same"))).await.unwrap();
        noops(rig, noop, 1).await;
    }
}

async fn protobuf(rig: &mut Rig, client: &Client) {
    // The reply for `big` is compressed too.
    for name in ["small", "big"] {
        let path = format!("{MAPS}/{name}");
        let call = async |request: http::request::Builder, body| {
            let reply = send(client, request.header(header::ACCEPT, PROTOBUF), body).await.unwrap();
            assert!(reply.status() == 200 && reply.headers()[header::CONTENT_TYPE] == PROTOBUF);
            reply.into_body()
        };
        let put = || Request::put(&path).header(header::CONTENT_TYPE, PROTOBUF).header(header::ACCEPT_ENCODING, "gzip");
        let stamp = |time: &str| serde_json::json!({"metadata": {"annotations": {"seen": time, "colour": "red"}}});
        let stamp = Patch::Merge(stamp("2001-01-01T00:00:00Z"));
        rig.maps().patch(name, &PatchParams::default(), &stamp).await.unwrap();
        // Each edit keeps the length, and so the message stays valid.
        let edited = async |from: &[u8], to: &[u8]| {
            let mut body = call(Request::get(&path), Vec::new()).await;
            let at = body.windows(from.len()).position(|window| window == from).unwrap();
            body[at..at + to.len()].copy_from_slice(to);
            call(put(), body).await
        };
        edited(b"\x03red", b"\x03red").await;
        noops(rig, 1, 1).await;
        edited(b"\x03red", b"\x03tan").await;
        edited(b"2001-", b"2002-").await;
        let lenient = rig.judge(Check::noop_writes(Filter::all()).ignore_timestamps()).await;
        assert!(lenient.verdict == Verdict::Fail && lenient.measured["count"] == 1, "{lenient:?}");
        noops(rig, 0, 2).await;
    }
}

/// They return the old resourceVersion, as a no-op does.
async fn dry_runs(rig: &mut Rig, maps: &Api<ConfigMap>) {
    let dry = PostParams { dry_run: true, ..PostParams::default() };
    maps.replace("small", &dry, &maps.get("small").await.unwrap()).await.unwrap();
    maps.patch("small", &PatchParams::default().dry_run(), &Patch::Merge(map("small", "dry"))).await.unwrap();
    noops(rig, 0, 2).await;
    set(maps, "small", "dry").await.unwrap();
    noops(rig, 0, 1).await;
}
