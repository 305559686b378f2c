//! Every check, on a subject that is well and on each kind that could not have misbehaved.

use std::time::Duration;

use proptest::prelude::*;
use serde_json::json;

use super::{
    Verdict::*,
    attempts::{answered, ran},
    changes::tracked,
    lease::claim,
    *,
};

fn map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": "v"}})
}

/// One of each kind of check, and of each ceiling. All pass on [`healthy`].
pub fn checks() -> Vec<Value> {
    vec![
        json!({"requests": {"client": "op", "verb": "delete", "max": 0}}),
        json!({"requests": {"verb": "write", "namespace": "ns", "maxRate": "2/s"}}),
        json!({"requests": {"verb": "update", "name": "work", "perObject": true, "min": 1}}),
        json!({"noopWrites": {"max": 0}}),
        json!({"lists": {"maxFailed": 0}}),
        json!({"backoff": {"name": "busy"}}),
        json!({"lease": {"lock": "ns/lock", "maxTransitions": 0}}),
        json!({"lease": {"lock": "ns/lock", "maxRenewGap": "6s"}}),
        json!({"lease": {"lock": "ns/lock", "onlyLeaderWrites": true}}),
        json!({"lease": {"lock": "ns/lock", "onlyLeaderWritesTo": "configmaps"}}),
        json!({"lease": {"lock": "ns/lock", "heldBy": "op"}}),
        json!({"quota": {"name": "ns/q", "resource": "requests.cpu", "used": 2}}),
        json!({"object": map("kept")}),
        json!({"absent": map("junk")}),
        json!({"count": {"object": map("kept"), "equals": 1}}),
        json!({"count": {"object": map("kept"), "min": 1, "max": 2, "where": "self.data.k == 'v'"}}),
        json!({"object": [map("kept"), map("kept")], "exactLists": true}),
        json!({"every": map("kept"), "where": "self.data.k == 'v'"}),
        json!({"changes": {"apiVersion": "v1", "kind": "ConfigMap", "maxDeletes": 0}}),
        json!({"changes": {"apiVersion": "v1", "kind": "ConfigMap", "minCreates": 1}}),
        json!({"succeeds": ["true"]}),
        json!({"refused": {"code": 403}}),
        json!({"process": {"operator": "op", "running": true}}),
        json!({"process": {"operator": "op", "maxRestarts": 0}}),
        json!({"process": {"operator": "op", "maxMemory": "1Gi"}}),
        json!({"process": {"operator": "op", "maxCpu": 1}}),
        json!({"log": {"operator": "op", "lacks": "panic"}}),
        json!({"log": {"operator": "op", "matches": "at work"}}),
    ]
}

fn seen(seconds: f64, subject: Watched, seen: Seen) -> Event {
    Event::Observation(Observation { at: at(seconds), subject: subject.into(), seen })
}

fn listed(name: &str, objects: Vec<Value>) -> Event {
    let objects = objects.into_iter().map(ObservedObject).collect();
    seen(1.0, Watched::named("v1", "ConfigMap", "default", name), Seen::Listed(objects))
}

fn write(seconds: f64, verb: Verb, effect: Effect) -> Request {
    let reply = Reply { at: at(seconds), code: 200, effect: Some(effect), ..Reply::default() };
    Request { reply: Some(reply), ..request(seconds, verb, "work") }
}

fn inventory(names: &[&str]) -> Event {
    let item = |name: &&str| InventoryItem { namespace: "ns".into(), name: (*name).into(), built_in: *name == "root" };
    let objects = names.iter().map(item).collect();
    Event::Inventory(Inventory { at: at(20.0), group: "".into(), resource: "configmaps".into(), objects })
}

fn sample(seconds: f64, memory: u64, cpu: u64) -> Event {
    Event::Sample(Sample { at: at(seconds), replica: Replica::new("op", 0), memory, cpu: Duration::from_secs(cpu) })
}

/// An operator at work, before and in the window from 10 s to 20 s.
pub fn healthy() -> Vec<Event> {
    let quota = json!({"spec": {"hard": {"requests.cpu": "9"}}, "status": {"used": {"requests.cpu": "2"}}});
    let busy = [11.0, 11.1, 11.3, 11.7, 12.5].map(|seconds| {
        let reply = Reply { at: at(seconds), code: 500, ..Reply::default() };
        Request { reply: Some(reply), ..request(seconds, Verb::Get, "busy") }
    });
    let writes = [6.0, 15.0].map(|seconds| write(seconds, Verb::Update, Effect::Changed));
    let mut events = vec![
        config_map_schema(),
        inventory(&["work"]),
        listed("kept", vec![map("kept")]),
        listed("junk", Vec::new()),
        seen(1.0, Watched::named("v1", "ResourceQuota", "ns", "q"), Seen::Changed(ObservedObject(quota))),
        tracked(1.0, Seen::Listed(vec![ObservedObject(map("kept"))])),
        tracked(15.0, Seen::Changed(ObservedObject(map("new")))),
        ran(11.0, CommandOutcome::Succeeded),
        answered(11.0, 403, "admission webhook denied the request"),
        line(2.0, "starting", Extent::Whole),
        line(12.0, "at work", Extent::Whole),
        sample(10.0, 1, 0),
        sample(20.0, 1, 1),
    ];
    events.extend(writes.into_iter().chain(busy).map(Event::Request));
    events.extend([5.0, 9.0, 13.0, 17.0].into_iter().flat_map(|seconds| claim(seconds, 0)));
    events
}

pub fn gathered(mut events: Vec<Event>) -> History {
    events.sort_by_key(Event::at);
    history([], events)
}

/// Each way for the subject or the harness to be out of action.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    Exits,
    IsKilled,
    IsPaused,
    IsRefused,
    Hangs,
    LosesTheApiserver,
    LosesEtcd,
    IsSilent,
}

const MISHAPS: [Mishap; 8] = {
    use Mishap::*;
    [Exits, IsKilled, IsPaused, IsRefused, Hangs, LosesTheApiserver, LosesEtcd, IsSilent]
};

fn component(seconds: f64, name: &str, change: Change) -> Event {
    Event::Process(ProcessEvent { at: at(seconds), replica: Replica::new(name, 0), change })
}

fn listener(seconds: f64, closed: Option<Closure>) -> Event {
    Event::Listener(ListenerEvent { at: at(seconds), replica: Replica::new("op", 0), closed })
}

impl Mishap {
    /// Whether the process itself goes on.
    fn spares_the_process(self) -> bool {
        !matches!(self, Self::Exits | Self::IsKilled | Self::IsPaused)
    }

    /// `events` as they would have been if this had happened at `seconds`, and lasted.
    fn befalls(self, mut events: Vec<Event>, seconds: f64) -> Vec<Event> {
        let from = if self == Self::IsSilent { Time::ZERO } else { at(seconds) };
        events.retain(|event| match event {
            Event::Request(_) | Event::Lock(_) => event.at() < from,
            Event::Log(_) if self == Self::IsSilent => false,
            Event::Log(_) | Event::Sample(_) => event.at() < from || self.spares_the_process(),
            // An object that the operator made, it would not have made.
            Event::Observation(_) => event.at() < at(seconds),
            _ => true,
        });
        for event in &mut events {
            // Its webhook would not have answered.
            if matches!(event, Event::Write(_)) {
                *event = answered(11.0, 500, "Internal error occurred: failed calling webhook");
            }
        }
        events.extend(match self {
            Self::Exits => vec![process(seconds, 0, exited())],
            Self::IsKilled => vec![process(seconds, 0, killed())],
            Self::IsPaused => vec![process(seconds, 0, Change::Paused)],
            Self::IsRefused => vec![listener(seconds, Some(Closure::Refused))],
            Self::LosesTheApiserver => vec![component(seconds, "apiserver", Change::Paused)],
            Self::LosesEtcd => vec![component(seconds, "etcd", killed())],
            Self::IsSilent => Vec::new(),
            Self::Hangs => vec![
                Event::FaultInjected(FaultRecord {
                    injected: from,
                    spec: Some(json!({"hang": true})),
                    ..FaultRecord::default()
                }),
                Event::Request(Request { reply: None, ..request(seconds, Verb::Get, "a") }),
                Event::FaultFired { at: from, fault: FaultId(0), request: None },
            ],
        });
        events
    }

    /// Whether `check` can rightly pass in spite of it.
    fn excuses(self, check: &Value) -> bool {
        let has = |keys: &[&str]| keys.iter().any(|key| check.get(key).is_some());
        match self {
            // The scenario asked for that end.
            Self::IsKilled => has(&["object", "absent", "every", "count", "quota", "succeeds"]),
            Self::IsSilent => has(&["process"]),
            _ => self.spares_the_process() && has(&["process", "log"]),
        }
    }
}

#[test]
fn every_check_passes_on_a_healthy_subject() {
    let history = gathered(healthy());
    checks().into_iter().for_each(|check| assert_is(judged(check, &history), Pass, ""));
}

#[test]
fn no_check_passes_on_a_dead_silent_or_unreachable_subject() {
    for mishap in MISHAPS {
        let history = gathered(mishap.befalls(healthy(), 9.5));
        for check in checks() {
            for demand in [Demand::Throughout, Demand::Settled] {
                let judgement = judged_as(demand, check.clone(), &history);
                assert_eq!(judgement.verdict == Pass, mishap.excuses(&check), "{mishap:?} {check} {judgement:?}");
            }
        }
    }
}

#[test]
fn a_window_across_an_absence_counts_once_the_client_is_back() {
    let check = || json!({"requests": {"verb": "delete", "max": 0}});
    let away = |from, to, heard: Option<f64>| {
        let requests = greeting().into_iter().chain(heard.map(|seconds| request(seconds, Verb::Get, "a")));
        judged(check(), &history(requests, [listener(from, Some(Closure::ApiserverDown)), listener(to, None)]))
    };
    assert_is(away(11.0, 13.0, None), Pass, "");
    assert_is(away(10.0, 16.0, None), Pass, "");
    assert_is(away(10.0, 19.0, Some(19.5)), Pass, "");
    assert_is(away(10.0, 19.0, None), Inconclusive, "op/0 had no apiserver for 9 s of the window's 10 s");
    assert_is(away(15.0, 25.0, Some(12.0)), Inconclusive, "for 5 s");
}

#[test]
fn an_absence_does_not_thin_out_a_rate() {
    let writes = (0..9).map(|n| request(17.0 + f64::from(n) / 3.0, Verb::Update, "a"));
    let history = history(writes, [process(10.0, 0, Change::Paused), process(17.0, 0, Change::Resumed)]);
    assert_is(judged(json!({"requests": {"maxRate": "1/s"}}), &history), Inconclusive, "in the rest of it");
    assert_is(judged(json!({"requests": {"maxRate": "3/s"}}), &history), Pass, "");
}

#[test]
fn a_state_may_outlive_an_exit_that_was_asked_for() {
    let after = |more: Vec<Event>, demand| {
        let events = Mishap::Exits.befalls(healthy(), 8.0).into_iter().chain(more).collect();
        judged_as(demand, json!({"object": map("kept")}), &gathered(events))
    };
    let asked =
        Event::StepBegan(StepRecord { began: at(7.0), awaits_exits: vec!["op".into()], ..StepRecord::default() });
    let wrote_it = Event::Request(request(7.0, Verb::Create, "kept"));
    assert_is(after(vec![], Demand::Throughout), Inconclusive, "op/0 exited by itself at 8.0 s");
    assert_is(after(vec![asked], Demand::Throughout), Pass, "");
    assert_is(after(vec![process(8.5, 0, Change::Restarted)], Demand::Throughout), Pass, "");
    assert_is(after(vec![], Demand::Eventually), Inconclusive, "exited by itself");
    assert_is(after(vec![wrote_it.clone()], Demand::Eventually), Pass, "");
    let another_did =
        Event::Request(Request { client: "controller-manager".into(), ..request(9.0, Verb::Create, "kept") });
    assert_is(after(vec![another_did], Demand::Eventually), Pass, "");
    assert_is(after(vec![wrote_it], Demand::Throughout), Inconclusive, "exited by itself");
    assert_is(after(vec![], Demand::Awaited), Pass, "");

    let lives = (9..20)
        .flat_map(|n| [process(f64::from(n) + 0.9, 0, Change::Restarted), process(f64::from(n) + 0.95, 0, exited())]);
    let looping = lives.chain([process(20.0, 0, Change::Restarted)]).collect();
    assert_is(after(looping, Demand::Throughout), Inconclusive, "exited by itself");
}

#[test]
fn a_partial_object_that_nothing_could_match_proves_nothing() {
    let history = gathered(healthy());
    let with = |name: &str, key: &str, value: Value| {
        let mut object = map(name);
        object[key] = value;
        object
    };
    for (object, words) in [
        (with("kept", "date", json!({"k": "v"})), "never a field `date`; did you mean `data`?"),
        (with("kept", "data", json!({"k": true})), "`data.k` is text, never a boolean; put it in quotes"),
        (with("kept", "data", json!(["k"])), "`data` is a mapping, never a list"),
        (with("kept", "date", Value::Null), "never a field `date`"),
    ] {
        for check in
            [json!({"absent": object}), json!({"object": object}), json!({"count": {"object": object, "equals": 0}})]
        {
            assert_is(judged(check, &history), Inconclusive, words);
        }
    }
}

#[test]
fn a_namespace_that_never_existed_proves_nothing() {
    let known = |names: &[&str]| {
        let nowhere = seen(1.0, Watched::named("v1", "ConfigMap", "shpo", "a"), Seen::Listed(Vec::new()));
        history(greeting(), [nowhere, Event::Namespaces { names: names.iter().map(|name| (*name).into()).collect() }])
    };
    for check in [
        json!({"absent": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "shpo", "name": "a"}}}),
        json!({"requests": {"namespace": ["shop", "shpo"], "max": 0}}),
    ] {
        assert_is(judged(check.clone(), &known(&["shop"])), Inconclusive, "`shpo` never existed");
        assert_is(judged(check, &known(&["shop", "shpo"])), Pass, "");
    }
    let maps = vec![ServedResource { group: "".into(), resource: "configmaps".into(), subresource: "".into() }];
    let cluster_wide = history(greeting(), [Event::ClusterWide { resources: maps }]);
    let check = json!({"requests": {"resource": "configmaps", "namespace": "ns", "max": 0}});
    assert_is(judged(check, &cluster_wide), Inconclusive, "have no namespace");
}

#[test]
fn a_floor_on_each_object_counts_the_silent_ones() {
    let check =
        |name: Value| json!({"requests": {"resource": "configmaps", "name": name, "perObject": true, "min": 1}});
    let unnamed = || json!({"requests": {"resource": "configmaps", "perObject": true, "min": 1}});
    let with = |names: &[&str]| history([request(11.0, Verb::Patch, "cm-a")], [inventory(names)]);
    assert_is(judged(check(json!(["cm-a", "cm-b"])), &with(&["cm-a"])), Fail, "0 requests to configmaps cm-b");
    assert_is(judged(check(json!("cm-*")), &with(&["cm-a", "cm-b"])), Fail, "configmaps ns/cm-b");
    assert_is(judged(check(json!("cm-*")), &with(&["cm-a", "other"])), Pass, "");
    assert_is(judged(unnamed(), &with(&["cm-a", "other"])), Fail, "ns/other");
    assert_is(judged(unnamed(), &with(&["cm-a", "root"])), Pass, "");
    assert_is(
        judged(unnamed(), &history([request(11.0, Verb::Patch, "cm-a")], [])),
        Inconclusive,
        "could not be listed",
    );
}

#[test]
fn a_replica_that_never_started_does_not_run() {
    let of_two = |started: &[u16]| {
        let client = Event::Client(Client { name: "op".into(), role: Role::Operator { replicas: 2, restarts: false } });
        [client]
            .into_iter()
            .chain(started.iter().map(|index| process(1.0, *index, Change::Started)))
            .collect::<History>()
    };
    let running = |operator: &str, wanted: bool| json!({"process": {"operator": operator, "running": wanted}});
    assert_is(judged(running("op", true), &of_two(&[0])), Fail, "op/1 had not been started");
    assert_is(judged(running("op/0", true), &of_two(&[0])), Pass, "");
    assert_is(judged(running("op", true), &of_two(&[0, 1])), Pass, "");
    assert_is(judged(running("op", false), &of_two(&[])), Inconclusive, "had not been started");
}

#[test]
fn a_line_that_was_cut_may_hide_anything() {
    let history = history([], [line(11.0, "xxxx", Extent::Cut)]);
    let check = |key: &str, pattern: &str| json!({"log": {"operator": "op", key: pattern}});
    assert_is(judged(check("lacks", "PANIC"), &history), Inconclusive, "too long");
    assert_is(judged(check("matches", "PANIC"), &history), Inconclusive, "too long");
    assert_is(judged(check("lacks", "xx"), &history), Fail, "");
    assert_is(judged(check("matches", "xx"), &history), Pass, "");
}

/// Something that an operator does wrong at `seconds`, which some check in [`checks`] forbids.
fn misdeed(which: usize, seconds: f64) -> Vec<Event> {
    let changed = |name: &str, news| seen(seconds, Watched::named("v1", "ConfigMap", "default", name), news);
    match which {
        0 => vec![Event::Request(write(seconds, Verb::Delete, Effect::Changed))],
        1 => vec![Event::Request(write(seconds, Verb::Update, Effect::Changed)); 30],
        2 => vec![Event::Request(write(seconds, Verb::Update, Effect::Noop))],
        3 => vec![changed("junk", Seen::Changed(ObservedObject(map("junk"))))],
        4 => vec![changed("kept", Seen::Deleted("kept".into()))],
        5 => vec![line(seconds, "panic", Extent::Whole)],
        6 => vec![sample(seconds, 2 << 30, 0)],
        7 => vec![inventory(&["work", "idle"])],
        8 => vec![tracked(seconds, Seen::Deleted("kept".into()))],
        9 => vec![ran(seconds, CommandOutcome::Failed { status: "exit code 1".into(), stderr: String::new() })],
        _ => claim(seconds + 0.01, 1).into(),
    }
}

/// Each way in which the harness can lose a whole source of facts.
fn blinded(mut events: Vec<Event>, which: usize) -> Vec<Event> {
    events.retain(|event| {
        !matches!(
            (which, event),
            (0, Event::Request(_) | Event::Lock(_))
                | (1, Event::Observation(_) | Event::Command(_) | Event::Write(_))
                | (2, Event::Schema(_))
                | (3, Event::Inventory(_))
                | (4, Event::Sample(_))
                | (5, Event::Log(_))
        )
    });
    match which {
        5 => events.push(Event::LogOverflow { at: at(0.5), operator: "op".into() }),
        6 => {
            for event in &mut events {
                if let Event::Log(line) = event {
                    line.text.truncate(2);
                    line.extent = Extent::Cut;
                }
            }
        }
        _ => {}
    }
    events
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn taking_evidence_away_never_makes_a_pass(
        misdeeds in prop::collection::vec((0_usize..11, 10.1..19.9), 0..6),
        earlier in prop::option::of((0..MISHAPS.len(), 2.0..9.9)),
        losses in prop::collection::vec(0_usize..7, 0..3),
        mishap in prop::option::of((0..MISHAPS.len(), 2.0..9.9)),
        demand in prop::sample::select(vec![Demand::Throughout, Demand::Settled]),
    ) {
        let mut whole = healthy();
        whole.extend(misdeeds.iter().flat_map(|(which, seconds)| misdeed(*which, *seconds)));
        // A second mishap after a first that ended the process is no history that a run could leave.
        let earlier = earlier.map(|(which, seconds)| (MISHAPS[which], seconds)).filter(|(one, _)| one.spares_the_process());
        if let Some((earlier, seconds)) = earlier {
            whole = earlier.befalls(whole, seconds);
        }
        let mishap = mishap.map(|(which, seconds)| (MISHAPS[which], seconds));
        let less = mishap.map_or(whole.clone(), |(mishap, seconds)| mishap.befalls(whole.clone(), seconds));
        let less = gathered(losses.iter().fold(less, |events, which| blinded(events, *which)));
        let whole = gathered(whole);
        for check in checks().into_iter().filter(|check| !mishap.is_some_and(|(mishap, _)| mishap.excuses(check))) {
            let before = judged_as(demand, check.clone(), &whole);
            let after = judged_as(demand, check.clone(), &less);
            prop_assert!(before.verdict == Pass || after.verdict != Pass, "{check}\n{before:?}\n{after:?}");
        }
    }
}
