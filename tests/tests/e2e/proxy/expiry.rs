//! What `watch: expire` leaves behind: versions that stay refused, as after a compaction.

use futures::{AsyncBufReadExt, TryStreamExt};
use kube::Client;
use kubefault::build::{Fault, Filter};
use serde_json::Value;

use super::rig::{MAPS, Rig, Watch, get, set, soon};

pub async fn an_expired_version_stays_refused_until_a_list_gives_it_again(rig: &mut Rig) {
    let client = rig.client("informer").await;
    let other = rig.client("other").await;
    let page = read(&client, "limit=1").await;
    let old = version(&page);
    let next_page = format!("limit=1&continue={}", page["metadata"]["continue"].as_str().unwrap());
    set(&rig.maps(), "small", "unseen").await.unwrap();

    expire(rig, &client).await;
    for _ in 0..2 {
        assert_eq!(first_event(&client, old).await["object"]["code"], 410);
    }
    let exact = format!("resourceVersion={old}&resourceVersionMatch=Exact");
    for query in [&next_page, &exact] {
        assert_eq!(read(&client, query).await["reason"], "Expired", "{query}");
        assert_eq!(read(&other, query).await["kind"], "ConfigMapList", "{query}");
    }
    assert_eq!(first_event(&other, old).await["type"], "MODIFIED");

    let list = read(&client, "").await;
    let fresh = version(&list);
    assert_eq!(first_event(&client, old).await["object"]["code"], 410, "a list does not bring the old version back");

    // This list gives the very version that has just expired, as any may on a quiet cluster.
    expire(rig, &client).await;
    assert_eq!(first_event(&client, fresh).await["object"]["code"], 410);
    let cached = read(&client, &format!("resourceVersion={fresh}&resourceVersionMatch=NotOlderThan")).await;
    set(&rig.maps(), "small", "seen").await.unwrap();
    assert_eq!(first_event(&client, version(&cached)).await["object"]["data"]["key"], "seen");

    // A version from after the expiry needs no list.
    expire(rig, &client).await;
    let written = set(&rig.maps(), "small", "later").await.unwrap().metadata.resource_version.unwrap();
    set(&rig.maps(), "small", "latest").await.unwrap();
    assert_eq!(first_event(&client, &written).await["object"]["data"]["key"], "latest");
}

/// Expires one watch, and clears the fault.
async fn expire(rig: &mut Rig, client: &Client) {
    let mut watch = Watch::open(client).await;
    let fault = rig.inject(Fault::expire_watches(), Filter::client("informer")).await;
    while watch.next().await.unwrap().is_some() {}
    fault.clear().await;
}

async fn read(client: &Client, query: &str) -> Value {
    serde_json::from_slice(get(client, &format!("{MAPS}?{query}")).await.unwrap().body()).unwrap()
}

fn version(list: &Value) -> &str {
    list["metadata"]["resourceVersion"].as_str().unwrap()
}

async fn first_event(client: &Client, version: &str) -> Value {
    let request = http::Request::get(format!("{MAPS}?watch=true&resourceVersion={version}")).body(Vec::new()).unwrap();
    let mut lines = Box::pin(client.request_stream(request).await.unwrap().lines());
    serde_json::from_str(&soon(lines.try_next()).await.unwrap().unwrap()).unwrap()
}
