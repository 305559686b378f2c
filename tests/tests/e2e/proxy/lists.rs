//! `lists`, on every form of list and every way for one to fail.

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    api::{ListParams, VersionMatch},
    runtime::watcher,
};
use kubefault::{
    CheckResult, Verdict,
    build::{Check, Fault, Filter, Operator, Step},
};

use super::{
    kubectl::Kubectl,
    rig::{BIG, MAPS, Rig, bare, get, map, noise, soon},
};

/// Asserts how the lists since the last call ended.
async fn ended(rig: &mut Rig, complete: u64, failed: u64) -> CheckResult {
    let result = rig.judge(Check::lists(Filter::all().resource("configmaps")).max_failed(0)).await;
    assert_eq!(["complete", "failed"].map(|key| &result.measured[key]), [complete, failed], "{result:?}");
    assert_eq!(result.verdict == Verdict::Fail, failed > 0, "{result:?}");
    rig.mark().await;
    result
}

fn size(result: &CheckResult) -> usize {
    result.measured["maxBytes"].as_u64().unwrap() as usize
}

#[tokio::test]
async fn a_list_is_complete_only_if_all_of_it_arrived() {
    let mut rig = Rig::start(bare().step(Step::apply(map("tiny", "")))).await;
    let (client, kubectl) = (rig.client("kube").await, Kubectl::join(&mut rig).await);
    let maps = Api::<ConfigMap>::default_namespaced(client.clone());
    rig.mark().await;
    paged(&mut rig, &maps, &kubectl).await;
    cached_and_metadata_only(&mut rig, &maps).await;
    // On etcd 3.4 it is declined, and on a later one it completes. Neither is a failure.
    let streamed = initial_objects(&client).await;
    ended(&mut rig, streamed.is_ok().into(), 0).await;
    cut_off_after_200(&mut rig, &client, &kubectl).await;
    drop(rig.finish().await);
}

async fn paged(rig: &mut Rig, maps: &Api<ConfigMap>, kubectl: &Kubectl) {
    let all_pages = async || {
        let mut params = ListParams::default().limit(1);
        while let Some(token) = maps.list(&params).await?.metadata.continue_.filter(|token| !token.is_empty()) {
            params = params.continue_token(&token);
        }
        Ok::<_, kube::Error>(())
    };
    all_pages().await.unwrap();
    assert_eq!(rig.count(Filter::all().verb("list")).await, 3);
    assert!(size(&ended(rig, 1, 0).await) > BIG, "the first page counts too");

    // As a table, and as compressed JSON.
    kubectl.run("get configmaps --chunk-size=1").await.exits(0).says("tiny");
    kubectl.run("get configmaps --chunk-size=1 -o=json").await.exits(0).says("tiny");
    ended(rig, 2, 0).await;

    maps.list(&ListParams::default().limit(1)).await.unwrap();
    ended(rig, 0, 0).await;

    let _last_page = rig.inject(Fault::status(410).skip(2).times(1), Filter::all()).await;
    all_pages().await.unwrap_err();
    assert!(ended(rig, 0, 1).await.message.contains("got 410"));
}

async fn cached_and_metadata_only(rig: &mut Rig, maps: &Api<ConfigMap>) {
    // kube would leave the limit out, since the apiserver ignores it here.
    let cached = get(&maps.clone().into_client(), &format!("{MAPS}?resourceVersion=0&limit=1")).await.unwrap();
    assert_eq!(size(&ended(rig, 1, 0).await), cached.body().len());
    assert_eq!(maps.list_metadata(&ListParams::default().limit(500)).await.unwrap().items.len(), 3);
    assert!(size(&ended(rig, 1, 0).await) < BIG / 10);

    let _fault = rig.inject(Fault::cut_body(100), Filter::all()).await;
    maps.list(&ListParams::default().at("0").matching(VersionMatch::NotOlderThan)).await.unwrap_err();
    maps.list_metadata(&ListParams::default()).await.unwrap_err();
    ended(rig, 0, 2).await;
}

async fn cut_off_after_200(rig: &mut Rig, client: &Client, kubectl: &Kubectl) {
    let fault = rig.inject(Fault::cut_body("50kB"), Filter::all()).await;
    kubectl.run("get configmaps -o=json").await.exits(1).says("stream error").says("INTERNAL_ERROR");
    assert!(ended(rig, 0, 1).await.message.contains("got 200, and was cut off"));
    drop(fault);

    // No fault cuts this one. The link is slow, and the apiserver's own timeout does the rest.
    for name in ["bigger", "biggest"] {
        rig.step(Step::apply(map(name, &noise(2 * BIG)))).await;
    }
    let _slow = rig.inject(Fault::throttle("40KiB/s"), Filter::all()).await;
    let path = format!("{MAPS}?timeout=5s");
    let args = format!("get --raw {path}");
    let (by_kubectl, by_kube) = tokio::join!(kubectl.run(&args), get(client, &path));
    by_kubectl.exits(1).says("stream error").says("INTERNAL_ERROR");
    by_kube.unwrap_err();
    assert!(ended(rig, 0, 2).await.message.contains("got 200, and was cut off"));
}

/// How many objects a streaming list gives, or its first error.
async fn initial_objects(client: &Client) -> Result<usize, watcher::Error> {
    let events =
        watcher(Api::<ConfigMap>::default_namespaced(client.clone()), watcher::Config::default().streaming_lists());
    let (mut events, mut count) = (events.boxed(), 0);
    loop {
        match soon(events.try_next()).await?.unwrap() {
            watcher::Event::InitDone => return Ok(count),
            watcher::Event::InitApply(_) => count += 1,
            _ => {}
        }
    }
}

#[tokio::test]
#[ignore = "needs KUBEFAULT_BIN_DIR=$(ci/newer-etcd)"]
async fn newer_etcd_streams_lists() {
    let flags = ["--kubeconfig=$(kubeconfig)", "--secure-port=0", "--leader-elect=false"];
    let go = Operator::tool("kube-controller-manager@1.34").args(flags);
    let go = go.args(["--controllers=root-ca-cert-publisher", "--feature-gates=WatchListClient=true"]);
    let mut rig = Rig::start(bare().operator("go", go)).await;
    let client = rig.client("kube").await;
    rig.mark().await;
    assert_eq!(initial_objects(&client).await.unwrap(), 2);
    assert_eq!(rig.count(Filter::all().verb("watch")).await, 1);
    assert!(size(&ended(&mut rig, 1, 0).await) > BIG);

    // A fault on lists hits it.
    for fault in [Fault::status(500), Fault::cut_body("100kB")] {
        let _fault = rig.inject(fault.times(1), Filter::all().verb("list")).await;
        // After a broken stream kube's watcher may report it, or just begin again.
        let again = initial_objects(&client).await.is_ok();
        ended(&mut rig, again.into(), 1).await;
    }

    // A fault on watches lets the initial events through.
    let fault = rig.inject(Fault::close_watches(), Filter::all()).await;
    let stream = "watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
    let events = String::from_utf8(get(&client, &format!("{MAPS}?{stream}")).await.unwrap().into_body()).unwrap();
    assert_eq!(events.lines().count(), 3, "two objects and the bookmark");
    ended(&mut rig, 1, 0).await;
    drop(fault);

    // client-go streams in protobuf.
    let of_go = || Filter::client("go").resource("configmaps");
    rig.step(Step::start("go")).await;
    rig.step(Step::wait(Check::lists(of_go()).min_complete(1)).within("2m")).await;
    let (_, sandbox) = rig.finish().await;
    let requests = sandbox.events("rig", "request");
    let mut lists = requests.iter().filter(|one| one["client"] == "go" && !one["list"].is_null()).peekable();
    assert!(lists.peek().is_some() && lists.all(|list| list["list"] == "stream"), "{requests:?}");
}
