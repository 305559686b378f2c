use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::*;
use crate::scenario::{Document, Provider, Scenario};

const WRITTEN: &str = r#"
apiVersion: kubefault/v1
kind: Scenario
name: all
description: Every key.
reference: here
tags: [a, b]
dir: .
vars: {limit: 3, build: new}
needs: {checkout: A folder}
verify: {before: {build: old}, after: {limit: 4}, fails: [few]}
cluster:
  {provider: kind, version: "1.30", controllerManager: true, scheduler: true, nodes: 2, apiserverArgs: [--v=2], kindConfig: Cargo.toml}
operators:
  op: {command: [op], args: [$(build), -v], env: {A: b}, build: [make], replicas: 2, restart: always, serviceAccount: n/sa}
  tool: {tool: kubectl@1.30}
  image: {image: op:1}
  shipped: {manifests: &map {apiVersion: v1, kind: ConfigMap, metadata: {name: m}}, workload: d, images: {a: b}, template: true}
  chart: {helm: {chart: src, values: {a: 1}, valuesFiles: [v.yaml], namespace: n}}
  bundled: {bundle: src, command: [op], network: host, omit: [Job]}
  plain: {command: [op], pod: true, files: {a.yaml: $(tls)}}
steps:
  - {apply: [*map], name: first, template: true}
  - patch: *map
  - patchStatus: *map
  - {patch: *map, refused: {code: 422, message: m}}
  - wait: {succeeds: [kubectl, version]}
  - {delete: *map, propagation: orphan}
  - {get: *map, name: read, within: 5s}
  - {include: ../tests/fixtures/steps/pause.yaml, with: {length: 1s}}
  - {run: [kubectl, version], workDir: src}
  - populate: {template: *map, count: 2, namespaces: [n]}
  - populate: {csvs: {count: 4, namespaces: 2, size: 40kB}}
  - repeat: {times: 2, steps: [start: op, pause: op/0, resume: op/0, restart: op, kill: op/leader, stop: op]}
  - name: busy
    optional: true
    inject:
      status: 429
      retryAfter: 2s
      skip: 1
      times: 2
      match: {client: [op, tool], verb: [get, list], group: [""], resource: [pods], subresource: [log], namespace: [n], name: [p]}
  - clear: busy
  - inject: {delay: 0.25s}
  - inject: {hang: true}
  - inject: {dropReply: true}
  - inject: {crash: true}
  - inject: {throttle: 1024/s}
  - inject: {cutBody: 9}
  - inject: {watch: close}
  - inject: {watch: stall}
  - inject: {watch: expire}
  - inject: {refuse: true}
  - inject: {hideApi: apps}
  - inject: {stale: {since: busy}}
  - inject: {pods: {}, state: pending}
  - inject: {pods: {selector: app=db}, state: unready}
  - inject: {pods: {namespace: [n]}, state: crashLoop}
  - inject: {pods: {name: [a, b]}, state: stuckTerminating}
  - {run: [kubectl, version], within: 5s}
  - {sleep: 1m, fastForward: true}
  - {wait: {object: *map}, after: first}
  - for: 5s
    since: first
    expect:
      few: {requests: {code: [429, 5*], min: 1, max: $(limit), maxRate: 0.5/s, perObject: true}}
      useful: {noopWrites: {max: 1, ignoreTimestamps: true}}
      whole: {lists: {minComplete: 1, maxFailed: 0, maxBytes: 1MiB, maxDuration: 1s}}
      patient: {backoff: {}}
      led: {lease: {lock: n/l, lockKind: ConfigMap, heldBy: op, maxTransitions: 0, maxRenewGap: 3s, onlyLeaderWrites: true, onlyLeaderWritesTo: [pods]}}
      counted: {quota: {name: n/q, resource: pods, used: actual}}
      gone: {absent: *map}
      single: {count: {object: *map, equals: 1}}
      listed: {object: *map, where: has(self.data), exactLists: true}
      each: {every: *map, where: has(self.data)}
      some: {count: {object: *map, min: 1, max: 2, where: has(self.data), exactLists: true}}
      steady:
        changes:
          {apiVersion: v1, kind: Pod, namespace: n, name: p, selector: a=b, field: spec, minCreates: 1, maxCreates: 2,
           minDeletes: 3, maxDeletes: 4, minUpdates: 5, maxUpdates: 6}
      lean: {process: {operator: op, running: true, maxRestarts: 0, maxMemory: 1024, maxCpu: 0.5}}
      said: {log: {operator: op, matches: up}}
      unsaid: {log: {operator: op, lacks: down}}
"#;

fn operators(scenario: ScenarioBuilder, map: &ConfigMap) -> ScenarioBuilder {
    let op = Operator::command(["op"]).args(["$(build)"]).args(["-v"]).env("A", "b").build(["make"]);
    scenario
        .operator("op", op.replicas(2).restart_always().service_account("n/sa"))
        .operator("tool", Operator::tool("kubectl@1.30"))
        .operator("image", Operator::image("op:1"))
        .operator("shipped", Operator::manifests(map).workload("d").replace_image("a", "b").template())
        .operator("chart", Operator::helm("src", json!({"a": 1})).values_file("v.yaml").namespace("n"))
        .operator("bundled", Operator::bundle("src").with_command(["op"]).host_network().omit("Job"))
        .operator("plain", Operator::command(["op"]).pod().file("a.yaml", "$(tls)"))
}

fn faults() -> impl Iterator<Item = Step> {
    let logs = Filter::client("op").or_client("tool").verb("get").verb("list").group("").resource("pods");
    let busy = Fault::status(429).retry_after(Duration::from_secs(2)).skip(1).times(2);
    let busy = Step::inject(busy.matching(logs.subresource("log").namespace("n").name("p"))).name("busy").optional();
    let others = [
        Fault::delay(Duration::from_millis(250)),
        Fault::hang(),
        Fault::drop_reply(),
        Fault::crash(),
        Fault::throttle(1024),
        Fault::cut_body(9),
        Fault::close_watches(),
        Fault::stall_watches(),
        Fault::expire_watches(),
        Fault::refuse(),
        Fault::hide_api("apps"),
        Fault::stale_since("busy"),
        Fault::pending(Pods::all()),
        Fault::unready(Pods::selector("app=db")),
        Fault::crash_loop(Pods::all().namespace("n")),
        Fault::stuck_terminating(Pods::all().name("a").name("b")),
    ];
    [busy, Step::clear("busy")].into_iter().chain(others.map(Step::inject))
}

fn checks(map: &ConfigMap) -> Step {
    let few = Check::requests(Filter::all().code(429).code("5*")).min(1).max("$(limit)").max_rate(0.5).per_object();
    let led = Check::lease("n/l").config_map().held_by("op").max_transitions(0).max_renew_gap("3s");
    let pods = Check::changes("v1", "Pod").namespace("n").name("p").selector("a=b").field("spec");
    Step::expect("few", few)
        .and("useful", Check::noop_writes(Filter::all()).max(1).ignore_timestamps())
        .and("whole", Check::lists(Filter::all()).min_complete(1).max_failed(0).max_bytes("1MiB").max_duration("1s"))
        .and("patient", Check::backoff(Filter::all()))
        .and("led", led.only_leader_writes().only_leader_writes_to("pods"))
        .and("counted", Check::quota("n/q", "pods", "actual"))
        .and("gone", Check::absent(map))
        .and("single", Check::count(map, 1))
        .and("listed", Check::object(map).such_that("has(self.data)").exact_lists())
        .and("each", Check::every(map, "has(self.data)"))
        .and("some", Check::count_of(map).min(1).max(2).such_that("has(self.data)").exact_lists())
        .and("steady", pods.min_creates(1).max_creates(2).min_deletes(3).max_deletes(4).min_updates(5).max_updates(6))
        .and("lean", Check::process("op").running(true).max_restarts(0).max_memory(1024).max_cpu(0.5))
        .and("said", Check::log_matches("op", "up"))
        .and("unsaid", Check::log_lacks("op", "down"))
}

fn built() -> Value {
    let map =
        &ConfigMap { metadata: ObjectMeta { name: Some("m".into()), ..Default::default() }, ..Default::default() };
    let cluster = Cluster::new().provider(Provider::Kind).version("1.30").controller_manager(true).scheduler(true);
    let cluster = cluster.nodes(2);
    let heading = Scenario::builder("all").description("Every key.").reference("here").tag("a").tag("b").dir(".");
    let heading = heading
        .needs("checkout", "A folder")
        .var("limit", 3)
        .var("build", "new")
        .before("build", "old")
        .after("limit", 4)
        .fails(["few"]);
    let lives = [
        Step::start("op"),
        Step::pause("op/0"),
        Step::resume("op/0"),
        Step::restart("op"),
        Step::kill("op/leader"),
        Step::stop("op"),
    ];
    let scenario = operators(heading.cluster(cluster.apiserver_args(["--v=2"]).kind_config("Cargo.toml")), map)
        .step(Step::apply([map]).name("first").template())
        .steps([
            Step::patch(map),
            Step::patch_status(map),
            Step::patch(map).refused(Refusal::code(422).and_message("m")),
            Step::wait(Check::succeeds(["kubectl", "version"])),
            Step::delete(map).propagation("orphan"),
        ])
        .step(Step::get(map).name("read").within("5s"))
        .step(Step::include("../tests/fixtures/steps/pause.yaml").with("length", "1s"))
        .step(Step::run(["kubectl", "version"]).work_dir("src"))
        .step(Step::populate(Populate::template(map, 2).in_namespaces(["n"])))
        .step(Step::populate(Populate::csvs(4).namespaces(2).size("40kB")))
        .step(Step::repeat(2, lives))
        .steps(faults())
        .steps([Step::run(["kubectl", "version"]).within("5s"), Step::sleep("1m").fast_forward()])
        .step(Step::wait(Check::object(map)).after("first"))
        .step(checks(map).lasting(Duration::from_secs(5)).since("first"));
    scenario.build().unwrap().value
}

/// The keys of every mapping in `value` that sits under the key `under`, or of all mappings.
fn keys<'a>(value: &'a Value, under: Option<&str>, found: &mut BTreeSet<&'a str>) {
    let chosen = under.map_or(value, |key| &value[key]);
    found.extend(chosen.as_object().into_iter().flatten().map(|(key, _)| key.as_str()));
    let inner = value.as_object().into_iter().flat_map(|entries| entries.values());
    inner.chain(value.as_array().into_iter().flatten()).for_each(|inner| keys(inner, under, found));
}

#[test]
fn code_and_yaml_give_the_same_scenario() {
    assert_eq!(built(), Scenario::from_yaml(WRITTEN).unwrap().value);
}

#[test]
fn every_key_of_the_format_has_a_method() {
    let (schema, built) = (schemars::schema_for!(Document).to_value(), built());
    let (mut known, mut written) = (BTreeSet::new(), BTreeSet::new());
    keys(&schema, Some("properties"), &mut known);
    keys(&built, None, &mut written);
    assert!(known.contains("maxRenewGap"));
    assert_eq!(known.difference(&written).collect::<Vec<_>>(), [] as [&&str; 0]);
}

#[test]
fn mistakes_are_refused_with_their_place() {
    let any = || Check::requests(Filter::all()).min(1);
    let not_json = std::collections::BTreeMap::from([((1, 2), 3)]);
    for (step, hint) in [
        (Step::start("opp"), "steps[0].start: unknown operator `opp`; did you mean `op`?"),
        (Step::sleep("5 sec"), "not a duration"),
        (Step::sleep(Duration::MAX), "longer than the limit"),
        (Step::expect("a", Check::requests(Filter::all())), "could not fail"),
        (Step::expect("a", any().max(2)), "is a ceiling"),
        (Step::expect("a", any().max_rate(f64::NAN)).lasting("1s"), "maxRate"),
        (Step::repeat(2, [Step::expect("a", any()).and("a", any())]), "expect: `a` is given twice"),
        (Step::stop("op").and("a", any()), "not both"),
        (Step::apply(not_json), "apply: key must be a string"),
    ] {
        let error = Scenario::builder("s").operator("op", Operator::command(["op"])).step(step).build().unwrap_err();
        assert!(error.to_string().contains(hint), "{error}");
    }
}

#[test]
fn debug_output_shows_no_values() {
    let step = Step::apply(json!({"kind": "Secret", "stringData": {"password": "hunter2"}}));
    assert_eq!(format!("{step:?}"), r#"Step({"apply"})"#);
}
