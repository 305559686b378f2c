//! Every effect, as kube sees it over HTTP/1.1.

use std::time::{Duration, Instant};

use futures::{FutureExt, future::join_all};
use http::Request;
use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, Discovery, api::WatchEvent};
use kubefault::build::{Check, Fault, Filter, Operator, Step};
use serde_json::json;

use super::rig::{BIG, Bystander, MAPS, Rig, Watch, bare, causes, get, map, set, soon, until, value_of};
use crate::support::binary;

struct Case {
    rig: Rig,
    client: Client,
    maps: Api<ConfigMap>,
    bystander: Bystander,
}

fn victim() -> Filter {
    Filter::client("victim")
}

#[tokio::test]
async fn kube_sees_every_effect_and_a_second_client_none() {
    let custodian = Operator::command([binary("test-operator").to_str().unwrap(), "custodian"]);
    let mut rig = Rig::start(bare().operator("custodian", custodian)).await;
    let (client, bystander) = (rig.client("victim").await, Bystander::join(&mut rig).await);
    let mut case = Case { maps: Api::default_namespaced(client.clone()), rig, client, bystander };
    case.status().await;
    case.counts_are_exact().await;
    case.the_first_rule_decides().await;
    case.delay_and_hang().await;
    case.drop_reply().await;
    case.throttle().await;
    case.cut_body().await;
    case.watches_close_and_expire().await;
    case.watches_stall().await;
    case.refuse().await;
    case.hide_api().await;
    case.crash().await;
    Bystander::was_never_hit(&case.rig.finish().await.1);
}

impl Case {
    async fn code(&self) -> u16 {
        get(&self.client, &format!("{MAPS}/small")).await.unwrap().status().as_u16()
    }

    async fn status(&mut self) {
        let fault = self.rig.inject(Fault::status(429).retry_after("7s"), victim()).await;
        let error = self.maps.create(&Default::default(), &map("unsent", "")).await.unwrap_err();
        let kube::Error::Api(status) = &error else { panic!("{error:?}") };
        assert_eq!((status.code, &*status.reason), (429, "TooManyRequests"));
        assert_eq!(get(&self.client, MAPS).await.unwrap().headers()["retry-after"], "7");
        assert_eq!(get(&self.client, "/api/v1/secrets").await.unwrap().status(), 200, "another resource");
        self.bystander.is_unharmed().await;
        fault.clear().await;
        assert_eq!(self.code().await, 200);
        assert_eq!(self.rig.maps().get_opt("unsent").await.unwrap(), None);
    }

    async fn counts_are_exact(&mut self) {
        let fault = self.rig.inject(Fault::status(500).skip(2).times(3), victim()).await;
        for expected in [200, 200, 500, 500, 500, 200, 200] {
            assert_eq!(self.code().await, expected);
        }
        assert_eq!(fault.firings(), 3);

        self.rig.mark().await;
        let fault = self.rig.inject(Fault::status(500).skip(11).times(17), victim()).await;
        let codes = join_all((0..50).map(|_| self.code())).await;
        assert_eq!((codes.iter().filter(|code| **code == 500).count(), fault.firings()), (17, 17), "{codes:?}");
        assert_eq!((self.rig.count(victim().code("5*")).await, self.rig.count(victim().code(200)).await), (17, 33));
    }

    async fn the_first_rule_decides(&mut self) {
        let _first = self.rig.inject(Fault::status(409).times(1), victim()).await;
        let second = self.rig.inject(Fault::status(503), victim()).await;
        assert_eq!([self.code().await, self.code().await], [409, 503]);
        drop(second);
        assert_eq!(self.code().await, 200);
    }

    async fn delay_and_hang(&mut self) {
        let fault = self.rig.inject(Fault::delay("700ms"), victim()).await;
        let began = Instant::now();
        assert!(self.code().await == 200 && began.elapsed() >= Duration::from_millis(700));
        self.bystander.is_unharmed().await;
        drop(fault);

        let fault = self.rig.inject(Fault::hang(), victim()).await;
        let maps = self.maps.clone();
        let held = tokio::spawn(async move { maps.create(&Default::default(), &map("held", "")).await });
        until(async || fault.firings() == 1).await;
        self.bystander.is_unharmed().await;
        assert!(!held.is_finished() && self.rig.maps().get_opt("held").await.unwrap().is_none());
        fault.clear().await;
        soon(held).await.unwrap().unwrap();
    }

    async fn drop_reply(&mut self) {
        let fault = self.rig.inject(Fault::drop_reply(), victim()).await;
        let error = set(&self.maps, "held", "lost").await.unwrap_err();
        assert!(causes(&error).contains("peer closed connection"), "{error:?}");
        assert_eq!(value_of(&self.maps.get("held").await.unwrap()), "lost", "the write is applied, and reads pass");
        self.bystander.is_unharmed().await;
        assert_eq!(fault.firings(), 1);
    }

    async fn throttle(&mut self) {
        let fault = self.rig.inject(Fault::throttle(BIG as u64), victim()).await;
        let began = Instant::now();
        assert_eq!(value_of(&self.maps.get("big").await.unwrap()).len(), BIG);
        assert!(began.elapsed() >= Duration::from_millis(900), "{:?}", began.elapsed());
        drop(fault);

        // At this rate it would take an hour.
        let fault = self.rig.inject(Fault::throttle(100), victim()).await;
        let mut body = self.big_body().await;
        body.frame().await.unwrap().unwrap();
        self.bystander.is_unharmed().await;
        fault.clear().await;
        soon(body.collect_bytes()).await.unwrap();
    }

    async fn big_body(&self) -> kube::client::Body {
        let reply =
            self.client.send(Request::get(format!("{MAPS}/big")).body(Vec::new().into()).unwrap()).await.unwrap();
        assert_eq!(reply.status(), 200);
        reply.into_body()
    }

    async fn cut_body(&mut self) {
        for limit in [0, 1, 100_000] {
            let fault = self.rig.inject(Fault::cut_body(limit), victim()).await;
            let (mut body, mut received) = (self.big_body().await, 0);
            while let Ok(frame) = body.frame().await.expect("the body must not end cleanly") {
                received += frame.into_data().unwrap().len() as u64;
            }
            assert_eq!((received, fault.firings()), (limit, 1));
            self.bystander.is_unharmed().await;
        }
        let fault = self.rig.inject(Fault::cut_body(100_000), victim()).await;
        assert_eq!((self.code().await, fault.firings()), (200, 0), "a shorter body is left alone");
        self.maps.get("big").await.unwrap_err();
    }

    async fn watches_close_and_expire(&mut self) {
        for (fault, expires) in [(Fault::close_watches(), false), (Fault::expire_watches(), true)] {
            let open = Watch::open(&self.client).await;
            let fault = self.rig.inject(fault, victim()).await;
            for mut watch in [open, Watch::request(&self.client).await] {
                if expires {
                    let event = watch.next().await;
                    assert!(matches!(&event, Ok(Some(WatchEvent::Error(status))) if status.code == 410), "{event:?}");
                }
                assert!(matches!(watch.next().await, Ok(None)));
            }
            self.bystander.is_unharmed().await;
            assert_eq!((self.code().await, fault.firings()), (200, 2));
        }
    }

    async fn watches_stall(&mut self) {
        let mut open = Watch::open(&self.client).await;
        let fault = self.rig.inject(Fault::stall_watches(), victim()).await;
        let mut new = Watch::request(&self.client).await;
        let missed = [self.bystander.is_unharmed().await, self.bystander.is_unharmed().await];
        until(async || fault.firings() == 2).await;
        assert!(open.next().now_or_never().is_none() && new.next().now_or_never().is_none());
        fault.clear().await;
        open.sees(&missed[0]).await;
        open.sees(&missed[1]).await;
        assert!(matches!(new.next().await, Ok(Some(WatchEvent::Added(_)))));
    }

    async fn refuse(&mut self) {
        let mut watch = Watch::open(&self.client).await;
        let fault = self.rig.session.inject(Fault::refuse().matching(victim())).await.unwrap();
        assert!(!matches!(watch.next().await, Ok(Some(_))));
        self.bystander.is_unharmed().await;
        let error = self.maps.get("small").await.unwrap_err();
        assert!(causes(&error).contains("Connection refused"), "{error:?}");
        drop(fault);
        assert_eq!(self.code().await, 200);
    }

    async fn hide_api(&mut self) {
        let stale = async |client: &Client| -> Vec<String> {
            let groups = client.list_api_groups_aggregated().await.unwrap().items.into_iter();
            let stale =
                groups.filter(|group| group.versions.iter().any(|one| one.freshness.as_deref() == Some("Stale")));
            stale.map(|group| group.metadata.unwrap().name.unwrap()).collect()
        };
        let fault = self.rig.session.inject(Fault::hide_api("batch").matching(victim())).await.unwrap();
        assert_eq!(stale(&self.client).await, ["batch"]);
        assert_eq!(get(&self.client, "/apis/batch/v1/jobs").await.unwrap().status(), 503);

        // Legacy discovery still names the group, and fails on its resources.
        assert!(self.client.list_api_groups().await.unwrap().groups.iter().any(|group| group.name == "batch"));
        let error = Discovery::new(self.client.clone()).run().await.err().unwrap();
        assert!(matches!(&error, kube::Error::Api(status) if status.code == 503), "{error:?}");
        assert!(Discovery::new(self.client.clone()).exclude(&["batch"]).run().await.unwrap().has_group("apps"));

        self.bystander.is_unharmed().await;
        assert!(stale(&self.bystander.client).await.is_empty());
        fault.clear().await;
        assert!(stale(&self.client).await.is_empty());
    }

    async fn crash(&mut self) {
        let metadata = json!({"name": "guarded", "labels": {"kubefault.test/guarded": "true"}});
        let guarded = |data| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        let fault = self.rig.inject(Fault::crash(), Filter::client("custodian")).await;
        self.rig.step(Step::apply(guarded(json!({})))).await;
        self.rig.step(Step::start("custodian")).await;
        until(async || fault.firings() == 1).await;
        self.rig.step(Step::wait(Check::object(guarded(json!({"signed": "true"}))))).await;
        self.bystander.is_unharmed().await;
        self.rig.sees_killed("custodian").await;
        let log = self.rig.sandbox.events("rig", "log");
        assert!(log.iter().all(|line| !line["text"].as_str().unwrap().contains("guarded")), "it never knew: {log:?}");
    }
}
