//! The Rust API, under the single-threaded runtime of `#[tokio::test]`.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    runtime::{Controller, controller::Action, watcher},
};
use kubefault::{
    Error, Options, Scenario, Session, Verdict,
    build::{Check, Cluster, Fault, Filter, Operator, Step},
};
use serde_json::json;

use crate::{
    proxy::rig::{Rig, bare, map, set, value_of},
    support::Sandbox,
};

/// Turns each value `todo` into `done`.
async fn controller(client: Client) {
    let maps = Api::<ConfigMap>::default_namespaced(client);
    let reconcile = async |map: Arc<ConfigMap>, maps: Arc<Api<ConfigMap>>| {
        if value_of(&map) == "todo" {
            set(&maps, &map.name_any(), "done").await?;
        }
        Ok::<_, kube::Error>(Action::await_change())
    };
    let results = Controller::new(maps.clone(), watcher::Config::default());
    results.run(reconcile, |_, _, _| Action::requeue(Duration::from_millis(10)), Arc::new(maps)).count().await;
}

#[tokio::test]
async fn a_controller_in_the_test_is_recorded_faulted_and_judged() {
    let Rig { mut session, sandbox, .. } = Rig::start(bare()).await;
    tokio::spawn(controller(session.client_for("own").await.unwrap().client()));
    let writes = || Filter::client("own").verb("write");

    session.mark("faulty").await.unwrap();
    let fault = session.inject(Fault::status(409).matching(writes()).times(2)).await.unwrap();
    Api::default_namespaced(session.client()).create(&Default::default(), &map("task", "todo")).await.unwrap();
    let done = session.step(Step::expect("done", Check::object(map("task", "done"))).within("2m")).await.unwrap();
    assert_eq!((done.len(), &*done[0].name, done[0].verdict, fault.firings()), (1, "done", Verdict::Pass, 2));
    session.step(Step::expect("retried", Check::requests(writes()).min(3)).since("faulty")).await.unwrap();

    bad_steps_leave_no_trace(&mut session).await;
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": "planted-value"}});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "weak"}});
    let read = Step::run(["kubectl", "get", "secret", "s", "-o=jsonpath=planted-value"]);
    session.steps([Step::apply([secret, account]), read]).await.unwrap();
    let weak = Api::<ConfigMap>::default_namespaced(session.client_as("weak", "default/weak").await.unwrap().client());
    assert!(matches!(weak.get("task").await, Err(kube::Error::Api(status)) if status.code == 403));

    let folder = session.kubeconfig().parent().unwrap().to_owned();
    session.finish().await.assert_pass();
    drop(fault);
    assert_gone(&folder);
    let history = sandbox.read("out/rig/history.jsonl");
    assert!(history.lines().last().unwrap().starts_with(r#"{"end""#) && !history.contains("planted-value"));
}

async fn bad_steps_leave_no_trace(session: &mut Session) {
    let any = |client| Check::requests(Filter::client(client)).min(1);
    for (step, hint) in [
        (Step::expect("a", any("onw")), "unknown client `onw`"),
        (Step::expect("done", any("own")), "an earlier check is also named"),
        (Step::expect("a", Check::absent(map("a", ""))).since("faulty"), "cannot look back"),
        (Step::expect("a", Check::process("own").running(true)), "not a process"),
        (Step::stop("own"), "not a process"),
        (Step::inject(Fault::crash()), "cannot kill `own`"),
        (Step::run(["no-such-program"]), "no-such-program"),
    ] {
        // The good step before it is not taken either, so its name stays free.
        let error = session.steps([Step::stop("apiserver").name("free"), step]).await.unwrap_err();
        assert!(matches!(&error, Error::Scenario(_)) && error.to_string().contains(hint), "{error}");
    }
    for name in ["own", "apiserver", "a/b", ""] {
        assert!(matches!(session.client_for(name).await, Err(Error::Scenario(_))), "{name}");
    }
}

/// No process has `folder` in its arguments or its environment, and the folder itself is gone.
#[track_caller]
fn assert_gone(folder: &Path) {
    assert_eq!(users_of(folder), 0);
    assert!(!folder.exists());
}

fn users_of(folder: &Path) -> usize {
    let uses = |process: &PathBuf| {
        let texts = ["cmdline", "environ"].map(|name| fs::read(process.join(name)).unwrap_or_default());
        String::from_utf8_lossy(&texts.concat()).contains(folder.to_str().unwrap())
    };
    fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(uses).count()
}

/// Runs `body` as a test of its own, with an operator running. Returns its panic, and the checks in its history.
fn ending_of(body: impl AsyncFnOnce(Session) + Send) -> (String, Vec<String>) {
    let (sandbox, mut folder) = (Sandbox::new(), PathBuf::new());
    let scenario = bare().operator("idle", Operator::command(["sleep", "600"])).step(Step::start("idle"));
    let test = || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let options = Options::default().out(sandbox.path("out"));
            let session = Session::start(&scenario.build().unwrap(), &options).await.unwrap();
            folder = session.kubeconfig().parent().unwrap().into();
            assert!(users_of(&folder) >= 3);
            body(session).await;
        });
    };
    let panic = std::thread::scope(|scope| scope.spawn(test).join()).unwrap_err();
    assert_gone(&folder);
    assert_eq!(sandbox.events("rig", "end").len(), 1);
    let checks =
        sandbox.events("rig", "check").into_iter().map(|check| format!("{} {}", check["name"], check["verdict"]));
    (*panic.downcast().unwrap(), checks.map(|check| check.replace('"', "")).collect())
}

#[test]
fn a_panic_ends_every_process_and_keeps_the_history() {
    let (panic, checks) = ending_of(async |mut session| {
        let _fault = session.inject(Fault::refuse()).await.unwrap();
        let never = || Step::wait(Check::object(map("never", "")));
        tokio::time::timeout(Duration::from_millis(50), session.step(never())).await.unwrap_err();
        let error = session.step(never().within("100ms")).await.unwrap_err();
        assert!(matches!(error, Error::Stopped { .. }));
        panic!("{error}");
    });
    assert!(panic.contains("`wait for ConfigMap never` timed out") && panic.contains("out/rig"), "{panic}");
    assert_eq!(checks, ["cancelled inconclusive", "wait inconclusive", "unfinished inconclusive"]);
}

#[test]
fn a_test_that_forgets_to_finish_cannot_pass_with_a_failed_check() {
    let (panic, checks) = ending_of(async |mut session| {
        session.step(Step::expect("down", Check::process("idle").running(false)).lasting("10ms")).await.unwrap();
    });
    assert!(panic.contains("idle/0 was running"), "{panic}");
    assert_eq!(checks, ["down fail", "unfinished inconclusive"]);
}

#[test]
fn a_test_that_forgets_to_finish_cannot_pass_with_a_fault_that_never_fired() {
    let (panic, _) = ending_of(async |mut session| drop(session.inject(Fault::status(500)).await.unwrap()));
    assert!(panic.contains("never fired"), "{panic}");
}

#[tokio::test]
async fn a_cluster_that_does_not_start_is_an_error_with_its_log() {
    let sandbox = Sandbox::new();
    let scenario = Scenario::builder("s").cluster(Cluster::new().apiserver_args(["--no-such-flag"])).build().unwrap();
    let options = Options::default().out(sandbox.path("out"));
    let result = scenario.run(&options).await.unwrap();
    assert!(result.verdict == Verdict::Inconclusive && result.to_string().contains("unknown flag"), "{result}");

    // A session can move between threads.
    let spawned = tokio::spawn(async move {
        let mut session = Session::start(&scenario, &options).await?;
        session.client_for("own").await?;
        session.inject(Fault::hang()).await?.clear().await;
        Ok::<_, Error>(session.finish().await)
    });
    let error = spawned.await.unwrap().unwrap_err();
    assert!(matches!(error, Error::Stopped { .. }) && error.to_string().contains("unknown flag"), "{error}");
    assert_eq!(sandbox.events("s", "end").len(), 1);
}
