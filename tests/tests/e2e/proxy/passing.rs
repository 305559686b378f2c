//! With no fault, a client sees what it would see without the proxy, and the history has what the apiserver saw.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Read,
    time::Duration,
};

use futures::future::join_all;
use http::{Request, header};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, config::AuthInfo};
use kubefault::build::{Check, Cluster, Fault, Filter, Step};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    kubectl::Kubectl,
    rig::{BIG, MAPS, PROTOBUF, Rig, Watch, bare, causes, get, map, send, set, soon, until, value_of},
};

#[tokio::test]
async fn traffic_passes_unchanged_and_is_counted_as_the_audit_log_counts_it() {
    let mut rig = Rig::start(bare().cluster(Cluster::new())).await;
    let (client, kubectl) = (rig.client("kube").await, Kubectl::join(&mut rig).await);
    bodies_are_the_same(&rig, &client, &kubectl).await;
    watches_stream(&rig, &client, &kubectl).await;
    an_upgrade_carries_both_ways(&rig, &client).await;
    every_verb(&rig, &client, &kubectl).await;
    counts_equal_the_audit_log(&mut rig).await;
    drop(rig.finish().await);
}

async fn bodies_are_the_same(rig: &Rig, client: &Client, kubectl: &Kubectl) {
    let (admin, big) = (rig.session.client(), format!("{MAPS}/big"));
    for (path, code) in [(&*big, 200), ("/api/v1/namespaces/default/secrets/none", 404), ("/apis/apps/v1", 200)] {
        for (accept, encoding) in [("application/json", "identity"), (PROTOBUF, "identity"), (PROTOBUF, "gzip")] {
            let request =
                || Request::get(path).header(header::ACCEPT, accept).header(header::ACCEPT_ENCODING, encoding);
            let direct = send(&admin, request(), Vec::new()).await.unwrap();
            let proxied = send(client, request(), Vec::new()).await.unwrap();
            assert!(proxied.status() == code && proxied.body() == direct.body(), "{path} as {accept}, {encoding}");
            for name in [header::CONTENT_TYPE, header::CONTENT_ENCODING, header::CACHE_CONTROL, header::VARY] {
                assert_eq!(proxied.headers().get(&name), direct.headers().get(&name));
            }
            assert_eq!(proxied.headers()[header::CONTENT_TYPE], accept);
            if path == big && encoding == "gzip" {
                let mut plain = Vec::new();
                flate2::read::GzDecoder::new(&proxied.body()[..]).read_to_end(&mut plain).unwrap();
                assert!(plain.starts_with(b"k8s\0") && plain.len() > BIG && proxied.body().len() < BIG);
            }
        }
    }
    let direct = get(&admin, &big).await.unwrap().into_body();
    for kubectl in [kubectl.clone(), kubectl.over_http1()] {
        assert!(kubectl.run(&format!("get --raw {big}")).await.exits(0).stdout.as_bytes() == direct);
    }
}

/// Each event must arrive before the next is caused.
async fn watches_stream(rig: &Rig, client: &Client, kubectl: &Kubectl) {
    // More than one connection to the apiserver can carry.
    let mut watches = join_all((0..120).map(|_| Watch::open(client))).await;
    let mut of_kubectl = kubectl.watch().await;
    let request = Request::get(format!("{MAPS}?watch=1&fieldSelector=metadata.name%3Dsmall"));
    let request = request.header(header::ACCEPT, PROTOBUF).body(Vec::new().into()).unwrap();
    let (head, mut protobuf) = client.send(request).await.unwrap().into_parts();
    assert_eq!(head.headers[header::CONTENT_TYPE], format!("{PROTOBUF};stream=watch"));
    for value in ["streamed-1", "streamed-2"] {
        set(&rig.maps(), "small", value).await.unwrap();
        join_all(watches.iter_mut().map(|watch| watch.sees(value))).await;
        assert_eq!(of_kubectl.line().await.unwrap(), value);
        let mut seen = Vec::new();
        while !String::from_utf8_lossy(&seen).contains(value) {
            seen.extend(soon(protobuf.frame()).await.unwrap().unwrap().into_data().unwrap());
        }
    }
}

/// A bare control plane has no Pod to `exec` into, but it serves watches over WebSockets.
async fn an_upgrade_carries_both_ways(rig: &Rig, client: &Client) {
    let request = Request::get(format!("{MAPS}?watch=1&fieldSelector=metadata.name%3Dsmall"))
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::ORIGIN, "https://localhost")
        .header(header::SEC_WEBSOCKET_VERSION, 13)
        .header(header::SEC_WEBSOCKET_KEY, "dGhlIHNhbXBsZSBub25jZQ==");
    let reply = client.send(request.body(Vec::new().into()).unwrap()).await.unwrap();
    assert_eq!(reply.status(), 101);
    let mut socket = TokioIo::new(hyper::upgrade::on(reply).await.unwrap());
    // A ping, with a mask of zeros. The pong repeats its text.
    socket.write_all(b"\x89\x85\0\0\0\0marco").await.unwrap();
    set(&rig.maps(), "small", "tunnelled").await.unwrap();
    let mut seen = Vec::new();
    while !["marco", "tunnelled"].iter().all(|text| String::from_utf8_lossy(&seen).contains(text)) {
        assert_ne!(soon(socket.read_buf(&mut seen)).await.unwrap(), 0);
    }
}

async fn every_verb(rig: &Rig, client: &Client, kubectl: &Kubectl) {
    let maps = Api::<ConfigMap>::default_namespaced(client.clone());
    let made = maps.create(&Default::default(), &map("made", "")).await.unwrap();
    maps.replace("made", &Default::default(), &made).await.unwrap();
    set(&maps, "made", "set").await.unwrap();
    maps.list_metadata(&Default::default()).await.unwrap();
    maps.delete("made", &Default::default()).await.unwrap();
    maps.delete_collection(&Default::default(), &kube::api::ListParams::default().labels("none")).await.unwrap();
    for args in ["create deployment d --image=none", "scale deployment d --replicas=2", "delete deployment d"] {
        kubectl.run(args).await.exits(0);
    }
    // The garbage collector and the controller of namespaces have much to say.
    kubectl.run("create namespace brief").await.exits(0);
    kubectl.run("delete namespace brief --wait=false").await.exits(0);
    assert_eq!(value_of(&rig.maps().get("small").await.unwrap()), "tunnelled");
}

/// By client, verb, group, resource and subresource.
type Counts = BTreeMap<[String; 5], usize>;

fn tally<'a>(keys: impl Iterator<Item = [&'a Value; 5]>) -> Counts {
    let mut counts = Counts::new();
    keys.for_each(|key| *counts.entry(key.map(|part| part.as_str().unwrap_or_default().into())).or_default() += 1);
    counts
}

async fn counts_equal_the_audit_log(rig: &mut Rig) {
    let emptied = Filter::client("controller-manager").verb("update").subresource("finalize");
    rig.step(Step::wait(Check::requests(emptied).min(1)).within("2m")).await;
    rig.step(Step::pause("controller-manager")).await;
    let both = || {
        let log = fs::read_to_string(rig.session.artifacts().join("audit.log")).unwrap();
        let mut audited: Vec<Value> = log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        audited.retain_mut(|event| {
            let client = event["user"]["username"].as_str().and_then(|user| user.strip_prefix("kubefault:"));
            event["client"] = json!(client);
            event["client"].is_string() && event["stage"] == "RequestReceived"
        });
        let audited = tally(audited.iter().map(|event| {
            let object = &event["objectRef"];
            [&event["client"], &event["verb"], &object["apiGroup"], &object["resource"], &object["subresource"]]
        }));
        let recorded = rig.sandbox.events("rig", "request");
        let keys = ["client", "verb", "group", "resource", "subresource"];
        (audited, tally(recorded.iter().map(|request| keys.map(|key| &request[key]))))
    };
    // Requests that were under way reach the two files at different moments.
    let agree = until(async || matches!(both(), (audited, recorded) if audited == recorded));
    let _ = tokio::time::timeout(Duration::from_secs(60), agree).await;
    let (audited, recorded) = both();
    assert_eq!(audited, recorded);
    let verbs = |client: &str| {
        let verbs = recorded.keys().filter(|key| key[0] == client).map(|key| &key[1]);
        verbs.collect::<BTreeSet<_>>().len()
    };
    assert!(verbs("kube") == 8 && verbs("controller-manager") >= 6 && verbs("kubectl") >= 5, "{recorded:?}");
}

#[tokio::test]
async fn a_listener_demands_credentials_and_is_closed_while_the_apiserver_is_down() {
    let mut rig = Rig::start(bare()).await;
    credentials(&mut rig).await;
    let (client, kubectl) = (rig.client("kube").await, Kubectl::join(&mut rig).await);
    let maps = Api::<ConfigMap>::default_namespaced(client.clone());
    for end in [Step::stop("apiserver"), Step::kill("apiserver")] {
        let mut watch = Watch::open(&client).await;
        rig.step(end).await;
        assert!(!matches!(watch.next().await, Ok(Some(_))));
        kubectl.run(&format!("get --raw {MAPS}")).await.exits(1).says("was refused");
        let error = maps.get("small").await.unwrap_err();
        assert!(causes(&error).contains("Connection refused"), "{error:?}");
        rig.step(Step::start("apiserver")).await;
        assert_eq!(value_of(&maps.get("small").await.unwrap()), "first");
    }
    drop(rig.finish().await);
}

async fn credentials(rig: &mut Rig) {
    let (own, other) = (rig.session.client_for("own").await.unwrap(), rig.session.client_for("other").await.unwrap());
    let with = |auth_info: AuthInfo| {
        let mut config = own.config();
        config.auth_info = auth_info;
        Client::try_from(config).unwrap()
    };
    let token = |token: &str| AuthInfo { token: Some(token.to_owned().into()), ..AuthInfo::default() };
    let write = async |client: &Client| {
        let request = Request::post(MAPS).header(header::CONTENT_TYPE, "application/json");
        send(client, request, serde_json::to_vec(&map("intruder", "")).unwrap()).await.unwrap().status()
    };
    for stranger in [AuthInfo::default(), token("wrong"), other.config().auth_info].map(with) {
        assert_eq!(get(&stranger, "/api/v1/secrets").await.unwrap().status(), 401);
        assert_eq!(write(&stranger).await, 401);
    }
    assert_eq!(rig.maps().get_opt("intruder").await.unwrap(), None);

    // A token of the cluster's own is passed on, and has only its own rights.
    rig.step(Step::apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "weak"}}))).await;
    let request = Request::post("/api/v1/namespaces/default/serviceaccounts/weak/token");
    let minted = send(&own.client(), request.header(header::CONTENT_TYPE, "application/json"), b"{}".into()).await;
    let minted: Value = serde_json::from_slice(minted.unwrap().body()).unwrap();
    assert_eq!(write(&with(token(minted["status"]["token"].as_str().unwrap()))).await, 403);

    // A caller with no token is not the client: it is not counted, and uses up no fault.
    rig.mark().await;
    let fault = rig.inject(Fault::status(418).times(1), Filter::client("own")).await;
    assert_eq!((write(&with(AuthInfo::default())).await.as_u16(), fault.firings()), (401, 0));
    assert_eq!(write(&own.client()).await, 418);
    assert_eq!((write(&own.client()).await.as_u16(), rig.count(Filter::client("own")).await), (201, 2));
}
