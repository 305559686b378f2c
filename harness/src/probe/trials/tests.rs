//! The trials of an operator whose habits are given, read back as `kubefault run` would read them.

use std::{collections::HashMap, time::Duration};

use serde_json::json;

use super::*;
use crate::{
    client::Resource,
    history::{Effect, LockKind, Reply, Request, Time, Verb},
    probe::{
        Settings, Subject,
        learning::{
            census::Scope,
            changes::Change,
            filler::Filler,
            habits::{Habit, Habits, SteadyWrite, Write},
            locks::Lock,
            pods::PodSet,
            state::{Present, State},
        },
        workload::NAMESPACE,
    },
    scenario::{Action, Plan, RestartPolicy, Scenario, Vars},
    schedule::Options,
};

const GIVEN: &str = r#"
apiVersion: kubefault/v1
kind: Scenario
name: given
vars: {size: 3}
cluster: {nodes: 1}
operators:
  first: {command: ["true"], pod: true}
  op: {command: ["true"], replicas: $(size), restart: always}
steps:
  - start: first
  - start: op
  - name: made
    apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {size: "x$(size)"}}
  - expect: {own: {process: {operator: op, running: true}}}
"#;

/// Each operator applies one Deployment after each act, and holds a Lease and a ConfigMap lock of one name.
pub fn habits(subject: &Subject) -> Habits {
    let request = Request {
        verb: Verb::Patch,
        group: "apps".into(),
        resource: "deployments".into(),
        namespace: NAMESPACE.into(),
        name: "b".into(),
        reply: Some(Reply { code: 201, effect: Some(Effect::Changed), ..Reply::default() }),
        ..Request::default()
    };
    let list = Request {
        client: "op".into(),
        verb: Verb::List,
        resource: "configmaps".into(),
        reply: Some(Reply { code: 200, ..Reply::default() }),
        ..Request::default()
    };
    let write = |operator: &String| Write {
        client: operator.as_str().into(),
        verb: request.verb,
        group: request.group.clone(),
        resource: request.resource.clone(),
        subresource: "".into(),
        namespace: NAMESPACE.into(),
        name: "b".into(),
    };
    let present = |api_version: &str, kind: &str, name: &str| {
        let (plural, namespace) = (format!("{}s", kind.to_lowercase()), Some(NAMESPACE.into()));
        let scope = Scope { api_version: api_version.into(), kind: kind.into(), plural, namespace };
        let (label, partial) = (format!("{kind}/{name}"), scope.reference(name));
        Present { label, scope, name: name.into(), sample: partial.clone(), partial, condition: None }
    };
    let objects = vec![present("apps/v1", "Deployment", "b"), present("v1", "ConfigMap", "a")];
    let habit = |act| Habit {
        act,
        requests: vec![request.clone(), list.clone()],
        writes: subject
            .operators
            .iter()
            .map(write)
            .map(|write| SteadyWrite { write, earlier: 0, as_leader: true, creates: false })
            .collect(),
        watched: [("op".into(), "configmaps".into())].into(),
        state: State { objects: objects.clone(), ..State::default() },
        first_request: Duration::ZERO,
    };
    let lock = |operator: &String, kind| Lock {
        holder: operator.clone(),
        kind,
        namespace: NAMESPACE.into(),
        name: "lock".into(),
        taken: Time::ZERO,
        duration: Duration::from_secs(15),
        period: Duration::from_secs(2),
    };
    let secrets =
        Resource { api_version: "v1".into(), kind: "Secret".into(), plural: "secrets".into(), namespaced: true };
    let given = subject.acts.iter().flat_map(|act| &act.objects).next().unwrap().clone();
    Habits {
        acts: subject.acts.iter().cloned().map(habit).collect(),
        locks: subject
            .operators
            .iter()
            .flat_map(|name| [lock(name, LockKind::Lease), lock(name, LockKind::ConfigMap)])
            .collect(),
        fillers: vec![Filler { resource: secrets, blank: Ok(json!({"apiVersion": "v1", "kind": "Secret"})) }],
        peak_memory: [("op".into(), 1 << 20)].into(),
        cpu: Duration::ZERO,
        owners: Default::default(),
        tally: Default::default(),
        held: Vec::new(),
        unhealthy: Vec::new(),
        edits: Vec::new(),
        changes: vec![Change {
            original: given.clone(),
            changed: given,
            field: "spec.size".into(),
            from: 1.into(),
            to: 2.into(),
        }],
        pods: vec![PodSet {
            namespace: NAMESPACE.into(),
            labels: [("app".into(), "b".into())].into(),
            count: 1,
            texts: [].into(),
        }],
        rights: Some([].into()),
        serves_webhooks: false,
        keeps_real_time: None,
    }
}

pub fn given(operators: &[String]) -> (Subject, Settings) {
    let subject = Subject::of_scenario(&Scenario::from_yaml(GIVEN).unwrap(), operators, &Options::default()).unwrap();
    let (patience, settle) = (Duration::from_secs(20), Duration::from_secs(3));
    (subject, Settings { only: Vec::new(), patience, settle, max_time: None })
}

fn planned(kind: Kind) -> Vec<(Trial, Plan)> {
    planned_for(&[], kind)
}

fn planned_for(operators: &[String], kind: Kind) -> Vec<(Trial, Plan)> {
    let (subject, settings) = given(operators);
    let context = Context { subject: &subject, habits: &habits(&subject), settings: &settings };
    let read_back = |trial: Trial| {
        let text = subject.scenario(&trial.name, &trial.situation, &trial.variation, &trial.steps).unwrap();
        let plan = Scenario::from_yaml(&text).and_then(|scenario| scenario.plan(&Vars::new()));
        (trial, plan.unwrap_or_else(|error| panic!("{error}\n{text}")))
    };
    let written = |planned| match planned {
        Planned::Ready(trial) => Some(trial),
        Planned::Unwritten(_, change) => Update::new(&context, &change).unwrap().trial(&State::default()).ok(),
        Planned::Skipped(_) => None,
    };
    of(kind, &context).into_iter().filter_map(written).map(read_back).collect()
}

#[test]
fn every_kind_gives_valid_scenarios_and_knows_the_step_of_each_check() {
    for kind in Kind::ALL {
        let trials = planned(kind);
        assert!(!trials.is_empty(), "{kind}");
        for (trial, plan) in trials {
            let mut written = HashMap::new();
            for (index, (_, step)) in plan.outline().enumerate() {
                if let Action::Expect(checks, _) = &step.action {
                    written.extend(checks.keys().map(|name| (name, index)));
                }
            }
            let known: HashMap<_, _> = trial.purposes.iter().map(|(name, purpose)| (name, purpose.step)).collect();
            assert_eq!(written, known, "{}", trial.name);
            let is_judged = |disturbance: trial::Disturbance| known.values().any(|step| *step > disturbance.step);
            assert!(trial.disturbance.is_some_and(is_judged) || kind == Kind::Rbac, "{}", trial.name);
        }
    }
}

#[test]
fn of_several_operators_each_is_crashed_and_deposed_in_trials_of_its_own() {
    let both = ["op".to_owned(), "first".to_owned()];
    let trials: Vec<_> = Kind::ALL.into_iter().flat_map(|kind| planned_for(&both, kind)).collect();
    let by_name: HashMap<_, _> = trials.iter().map(|(trial, plan)| (&*trial.name, plan)).collect();
    assert_eq!(by_name.len(), trials.len());
    for (one, other) in [("first", "op"), ("op", "first")] {
        let lease = by_name[&*format!("lease-{one}-killed")];
        assert_eq!([lease.operators[one].replicas, lease.operators[other].replicas], [2, 1]);
        let crash = by_name[&*format!("crash-applied-1-{one}-patch-deployments-b")];
        assert!(crash.steps.iter().any(|step| step.value()["inject"]["match"]["client"].to_string().contains(one)));
    }
}

#[test]
fn the_patience_of_a_backoff_trial_begins_when_its_errors_have_ended() {
    for (trial, _) in planned(Kind::Backoff) {
        let is_clear = |step: &crate::scenario::build::Step| step.clone().written().unwrap()["clear"] == DISTURBANCE;
        let errors = trial.disturbance.unwrap().step..trial.steps.iter().position(is_clear).unwrap();
        let mut states = trial.purposes.values().filter(|purpose| purpose.meaning == Meaning::State);
        assert!(!states.any(|purpose| errors.contains(&purpose.step)), "{}", trial.name);
    }
}

#[test]
fn a_read_keeps_failing_however_many_events_make_the_operator_repeat_it() {
    let trials = planned(Kind::Backoff);
    let (trial, _) = trials.iter().find(|(trial, _)| trial.name == "backoff-list-configmaps").unwrap();
    let fault = &trial.steps[trial.disturbance.unwrap().step].clone().written().unwrap()["inject"];
    assert_eq!((&fault["status"], fault.get("times")), (&json!(500), None));
}

#[test]
fn two_locks_of_one_name_have_a_check_each() {
    let (trial, _) = &planned(Kind::Lease)[0];
    assert!(trial.purposes.contains_key("hands-over/lock") && trial.purposes.contains_key("hands-over/lock-2"));
}

#[test]
fn a_trial_keeps_the_given_steps_and_overrides_how_the_operator_runs() {
    let (_, plan) = &planned(Kind::Crash)[0];
    assert!(plan.steps.iter().any(|step| step.value()["apply"]["data"]["size"] == "x$(size)"));
    assert_eq!(plan.operators["op"].replicas, 1);
    assert_eq!(plan.operators["op"].restart, RestartPolicy::Never);
}

#[test]
fn an_object_that_the_operator_made_as_its_default_is_still_the_workloads() {
    let mut habits = habits(&given(&[]).0);
    habits.acts[1].writes.clear();
    assert!(habits.primaries().is_empty());
    let write = &mut habits.acts[0].writes[0].write;
    (write.resource, write.name) = ("configmaps".into(), "a".into());
    assert_eq!(habits.primaries()[0].present.label, "ConfigMap/a");
    let made = &mut habits.acts[0].requests[0];
    (made.group, made.resource, made.name) = ("".into(), "configmaps".into(), "a".into());
    assert_eq!(Vec::from_iter(habits.children().iter().map(|child| &child.label)), ["Deployment/b"]);
}

#[test]
fn a_deletion_in_the_foreground_allows_each_child_to_be_made_once_more() {
    let (subject, settings) = given(&[]);
    let habits = habits(&subject);
    let planned = of(Kind::Recreate, &Context { subject: &subject, habits: &habits, settings: &settings });
    let steps = planned[0].trial().unwrap().steps.iter().map(|step| step.clone().written().unwrap());
    let limits =
        Vec::from_iter(steps.filter_map(|step| step["expect"]["gives-way/deployments"]["requests"]["max"].as_u64()));
    assert_eq!(limits, [1]);
}
