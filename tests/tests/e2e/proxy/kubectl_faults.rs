//! Every effect, as kubectl sees it over HTTP/2.

use std::time::{Duration, Instant};

use futures::FutureExt;
use kubefault::build::{Check, Fault, Filter, Operator, Step};

use super::{
    kubectl::{Kubectl, ended},
    rig::{BIG, Bystander, MAPS, Rig, bare, map, until},
};

struct Case {
    rig: Rig,
    kubectl: Kubectl,
    bystander: Bystander,
}

fn victim() -> Filter {
    Filter::client("kubectl")
}

#[tokio::test]
async fn kubectl_sees_every_effect_and_a_second_client_none() {
    let creator = Operator::command(["kubectl", "create", "configmap", "last-words", "--from-literal=key=said"]);
    let mut rig = Rig::start(bare().operator("creator", creator)).await;
    let (kubectl, bystander) = (Kubectl::join(&mut rig).await, Bystander::join(&mut rig).await);
    let mut case = Case { rig, kubectl, bystander };
    case.status().await;
    case.delay_hang_and_throttle().await;
    case.drop_reply().await;
    case.cut_body().await;
    case.watches().await;
    case.refuse().await;
    case.hide_api().await;
    case.crash().await;
    Bystander::was_never_hit(&case.rig.finish().await.1);
}

impl Case {
    async fn status(&mut self) {
        let fault = self.rig.inject(Fault::status(403), victim()).await;
        self.kubectl.run("get configmap small").await.exits(1).says("(Forbidden): forbidden (injected by kubefault)");
        self.bystander.is_unharmed().await;
        drop(fault);

        // client-go obeys Retry-After by itself.
        self.rig.mark().await;
        let _fault = self.rig.inject(Fault::status(429).retry_after("1s").times(2), victim()).await;
        self.takes_at_least(2000, "get configmap small").await;
        assert_eq!(self.rig.count(victim().resource("configmaps")).await, 3);
    }

    async fn takes_at_least(&self, millis: u64, args: &str) {
        let began = Instant::now();
        self.kubectl.run(args).await.exits(0);
        assert!(began.elapsed() >= Duration::from_millis(millis), "{args}: {:?}", began.elapsed());
    }

    async fn delay_hang_and_throttle(&mut self) {
        // gzip halves the body.
        for fault in [Fault::delay("2s"), Fault::throttle(BIG as u64 / 4)] {
            let _fault = self.rig.inject(fault, victim()).await;
            self.takes_at_least(1900, &format!("get --raw {MAPS}/big")).await;
            self.bystander.is_unharmed().await;
        }
        let fault = self.rig.inject(Fault::hang(), victim()).await;
        let mut held = self.kubectl.spawn("get configmap small");
        until(async || fault.firings() == 1).await;
        self.bystander.is_unharmed().await;
        assert_eq!(held.try_wait().unwrap(), None);
        fault.clear().await;
        ended(held).await.exits(0).says("small");
    }

    async fn drop_reply(&mut self) {
        let _fault = self.rig.inject(Fault::drop_reply(), victim()).await;
        self.kubectl.run("create configmap over-2").await.exits(1).says("stream error").says("INTERNAL_ERROR");
        self.kubectl.over_http1().run("create configmap over-1").await.exits(1).says("EOF");
        self.kubectl.run("get configmap over-1 over-2").await.exits(0);
        self.bystander.is_unharmed().await;
    }

    async fn cut_body(&mut self) {
        let _fault = self.rig.inject(Fault::cut_body("64KiB"), victim()).await;
        let whole = format!("get --raw {MAPS}/big --disable-compression");
        for (kubectl, complaint) in
            [(self.kubectl.clone(), "INTERNAL_ERROR"), (self.kubectl.over_http1(), "unexpected EOF")]
        {
            assert_eq!(kubectl.run(&whole).await.exits(1).says(complaint).stdout.len(), 64 << 10);
        }
        self.bystander.is_unharmed().await;
    }

    async fn watches(&mut self) {
        let expired = "too old resource version (injected by kubefault)";
        for (fault, last) in [(Fault::close_watches(), None), (Fault::expire_watches(), Some(expired))] {
            let mut watch = self.kubectl.watch().await;
            assert_eq!(Some(self.bystander.is_unharmed().await), watch.line().await);
            let _fault = self.rig.inject(fault, victim()).await;
            self.bystander.is_unharmed().await;
            assert_eq!(watch.line().await.as_deref(), last);
            assert_eq!(watch.line().await, None);
        }

        let mut watch = self.kubectl.watch().await;
        assert_eq!(Some(self.bystander.is_unharmed().await), watch.line().await);
        let fault = self.rig.inject(Fault::stall_watches(), victim()).await;
        let missed = self.bystander.is_unharmed().await;
        self.kubectl.run("get configmap small -o=yaml").await.exits(0).says(&missed);
        until(async || fault.firings() == 1).await;
        assert_eq!((watch.line().now_or_never(), watch.child.try_wait().unwrap()), (None, None));
        fault.clear().await;
        assert_eq!(watch.line().await, Some(missed));
    }

    async fn refuse(&mut self) {
        let mut watch = self.kubectl.watch().await;
        assert_eq!(Some(self.bystander.is_unharmed().await), watch.line().await);
        let fault = self.rig.session.inject(Fault::refuse().matching(victim())).await.unwrap();
        self.bystander.is_unharmed().await;
        assert_eq!(watch.line().await, None);
        self.kubectl.run("get configmap small").await.exits(1).says("was refused");
        fault.clear().await;
        self.kubectl.run("get configmap small").await.exits(0);
    }

    async fn hide_api(&mut self) {
        // This fills kubectl's cache, which must neither hide the fault nor prolong it.
        self.kubectl.run("api-resources").await.exits(0).says("cronjobs");
        let fault = self.rig.session.inject(Fault::hide_api("batch").matching(victim())).await.unwrap();
        let partial = self.kubectl.run("api-resources").await;
        assert!(partial.stdout.contains("deployments") && !partial.stdout.contains("cronjobs"), "{partial}");
        self.kubectl.run("get jobs").await.exits(1).says("the server doesn't have a resource type");
        self.kubectl.run("get --raw /apis/batch/v1/jobs").await.exits(1).says("ServiceUnavailable");
        self.bystander.is_unharmed().await;
        fault.clear().await;
        self.kubectl.run("api-resources").await.exits(0).says("cronjobs");
    }

    async fn crash(&mut self) {
        let _fault = self.rig.inject(Fault::crash(), Filter::client("creator")).await;
        self.rig.step(Step::start("creator")).await;
        self.rig.sees_killed("creator").await;
        self.rig.step(Step::wait(Check::object(map("last-words", "said")))).await;
        assert_eq!(self.rig.sandbox.events("rig", "log"), [] as [serde_json::Value; 0], "it saw no reply and no error");
        self.bystander.is_unharmed().await;
    }
}
