//! What every healthy run leaves in the cluster. Trials expect it after each act.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::{
    census::{Scope, Snapshot, texts},
    field::Field,
};
use crate::scenario::{
    Object,
    build::{Changes, Check},
};

/// These tell the way that an object came, which a fault rightly changes.
const HISTORY_KEYS: [&str; 8] =
    ["uid", "resourceVersion", "generation", "observedGeneration", "managedFields", "selfLink", "message", "reason"];
/// What the cluster gives a Pod in turn. Healthy runs may well agree on it, and a fault changes the turn.
const ALLOTTED: [(&str, &[&str]); 2] =
    [("spec", &["nodeName"]), ("status", &["podIP", "podIPs", "hostIP", "hostIPs", "containerStatuses"])];
/// The phases and conditions of what will do no more.
const ENDS: [&str; 5] = ["Complete", "Completed", "Succeeded", "Finished", "Failed"];

/// Runs made side by side may share a date, a time of day, or seconds since 1970.
static TIME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|\b[12]\d{9}").ok());

/// The healthy state after one act.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub objects: Vec<Present>,
    pub counts: Vec<Count>,
    /// Objects of an earlier state that must not exist.
    pub gone: Vec<Present>,
    /// What the runs disagree on, as in `data.id of ConfigMap/first`.
    pub unsteady: Vec<String>,
}

/// An object that must exist.
#[derive(Clone, Debug)]
pub struct Present {
    /// For people, as in `ConfigMap/shop/first`.
    pub label: String,
    pub scope: Scope,
    pub name: String,
    /// The fields that it must have.
    pub partial: Value,
    /// CEL that it must meet besides.
    pub condition: Option<String>,
    /// All of it, in the first run. It may be a Secret, so only its keys may go into a scenario.
    pub sample: Value,
}

/// How many objects a scope must hold.
#[derive(Clone, Debug)]
pub struct Count {
    /// For people, as in `count/ConfigMap/shop`.
    pub label: String,
    pub scope: Scope,
    pub equals: u64,
    /// Whether a healthy run has one there that is marked for deletion.
    pub has_terminating: bool,
}

impl Present {
    /// What it takes to name it in a step.
    pub fn reference(&self) -> Value {
        self.scope.reference(&self.name)
    }

    /// Whether it has the kind and the name of `object`.
    pub fn is(&self, object: &Object) -> bool {
        (&*self.scope.kind, Some(&*self.name)) == (object.kind(), object.name())
    }

    /// That it is as in a healthy run. Many operators write a false condition only if it was once true, which depends on
    /// timing, so such a one may be missing.
    pub fn check(&self) -> Check {
        let mut partial = self.partial.clone();
        let mut demands = Vec::from_iter(self.condition.clone());
        if let Some(conditions) = partial.pointer_mut("/status/conditions").and_then(Value::as_array_mut) {
            let kinds = conditions.extract_if(.., |one| one["status"] == "False" && one["type"].is_string());
            demands.extend(kinds.map(|one| {
                let is_other = format!("one.type == {} && one.status != \"False\"", one["type"]);
                format!("!has(self.status) || !has(self.status.conditions) || !self.status.conditions.exists(one, {is_other})")
            }));
            forget(&mut partial, "status", &|_| false);
        }
        let all = demands.into_iter().reduce(|one, other| format!("({one}) && ({other})"));
        all.into_iter().fold(Check::object(&partial), Check::such_that)
    }

    /// A `changes` check on it, with no limit yet.
    pub fn changes(&self) -> Changes {
        let all = Check::changes(&self.scope.api_version, &self.scope.kind);
        self.scope.elsewhere().into_iter().fold(all, Changes::namespace).name(&self.name)
    }

    /// Whether it has run to its end, as a Job does.
    pub fn has_finished(&self) -> bool {
        let (status, is_end) = (&self.sample["status"], |word: &Value| ENDS.iter().any(|end| word == end));
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        is_end(&status["phase"]) || conditions.any(|one| is_end(&one["type"]) && one["status"] == "True")
    }

    pub fn finalizers(&self) -> Vec<&str> {
        texts(&self.sample["metadata"]["finalizers"]).collect()
    }
}

impl State {
    /// What all of `runs` agree on.
    pub fn shared_by(runs: &[&Snapshot]) -> Self {
        let mut state = Self::default();
        for (scope, first) in runs.first().copied().into_iter().flatten() {
            let Some(all) = runs.iter().map(|run| run.get(scope)).collect::<Option<Vec<_>>>() else { continue };
            if all.iter().all(|other| other.count == first.count) {
                state.counts.push(Count {
                    label: format!("count/{}", scope.label()),
                    scope: scope.clone(),
                    equals: first.count as u64,
                    has_terminating: all.iter().any(|run| run.has_terminating),
                });
            } else {
                state.unsteady.push(format!("the number of {}", scope.label()));
            }
            for (name, sample) in &first.written {
                let Some(versions) = all.iter().map(|run| run.written.get(name)).collect::<Option<Vec<_>>>() else {
                    continue;
                };
                let label = format!("{}/{name}", scope.label());
                if scope.kind != "Secret" {
                    state.unsteady.extend(disagreements(&versions).map(|field| format!("{field} of {label}")));
                }
                let (partial, sample) = (expected(scope, name, &versions), sample.clone());
                let (scope, name) = (scope.clone(), name.clone());
                state.objects.push(Present { label, scope, name, partial, condition: None, sample });
            }
        }
        state
    }
}

/// Drops the keys that `is_forgotten` picks, at any depth under `key`. Nothing is left empty, which a check reads as a demand.
pub(super) fn forget(parent: &mut Value, key: &str, is_forgotten: &impl Fn(&str) -> bool) {
    fn prune(value: &mut Value, is_forgotten: &impl Fn(&str) -> bool) -> bool {
        match value {
            Value::Object(entries) => {
                entries.retain(|key, inner| !is_forgotten(key) && prune(inner, is_forgotten));
                !entries.is_empty()
            }
            Value::Array(items) => {
                items.retain_mut(|item| prune(item, is_forgotten));
                !items.is_empty()
            }
            _ => true,
        }
    }
    if let Some(entries) = parent.as_object_mut() {
        entries.retain(|name, value| name != key || prune(value, is_forgotten));
    }
}

/// The partial object that all `versions` of the object `name` match.
fn expected(scope: &Scope, name: &str, versions: &[&Value]) -> Value {
    let mut expected = scope.reference(name);
    let steady = common(versions).unwrap_or_default();
    for key in ["labels", "annotations", "finalizers", "ownerReferences"] {
        if let Some(value) = steady["metadata"].get(key).filter(|_| scope.kind != "Secret" || key != "annotations") {
            expected["metadata"][key] = value.clone();
        }
    }
    let content = steady.as_object().into_iter().flatten().filter(|_| scope.kind != "Secret");
    for (key, value) in content.filter(|(key, _)| !["apiVersion", "kind", "metadata"].contains(&key.as_str())) {
        expected[key] = value.clone();
    }
    for (part, keys) in ALLOTTED.iter().filter(|_| scope.kind == "Pod") {
        if let Some(fields) = expected.get_mut(part).and_then(Value::as_object_mut) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    }
    expected
}

/// The fields in which the `versions` of an object differ, apart from times and history.
fn disagreements<'a>(versions: &'a [&Value]) -> impl Iterator<Item = Field> + 'a {
    let scalars = versions.first().map(|first| Field::default().scalars(first)).unwrap_or_default();
    let differing = scalars.into_iter().filter(|(field, value)| {
        !field.names().any(|key| HISTORY_KEYS.contains(&key) || key == "annotations" && is_memo(value))
            && !is_time(value)
            && versions.iter().any(|version| field.of(version) != *value)
    });
    differing.map(|(field, _)| field)
}

/// Whether an annotation holds a JSON object. That is how kubectl and operators note what they last saw, or how far they have
/// got, which depends on timing.
fn is_memo(annotation: &Value) -> bool {
    annotation.as_str().is_some_and(|text| serde_json::from_str::<Map<_, _>>(text).is_ok())
}

fn is_time(scalar: &Value) -> bool {
    TIME.as_ref().is_some_and(|time| time.is_match(&scalar.to_string()))
}

/// The part that all `values` have alike, less times and history. Nothing is left empty, which a check reads as a demand.
fn common(values: &[&Value]) -> Option<Value> {
    let first = *values.first()?;
    match first {
        Value::Null => None,
        Value::Object(entries) => {
            let is_history = |key: &str| HISTORY_KEYS.contains(&key) && !is_content(first);
            let shared = entries.keys().filter(|key| !is_history(key)).filter_map(|key| {
                let mut shared = common(&values.iter().map(|value| &value[key]).collect::<Vec<_>>())?;
                if let Some(annotations) = shared.as_object_mut().filter(|_| key == "annotations") {
                    annotations.retain(|_, value| !is_memo(value));
                }
                (shared.as_object().is_none_or(|entries| !entries.is_empty())).then(|| (key.clone(), shared))
            });
            Some(shared.collect::<Map<_, _>>()).filter(|shared| !shared.is_empty()).map(Value::from)
        }
        Value::Array(items) => {
            let shared = items.iter().enumerate().filter_map(|(index, item)| {
                let twins = values.iter().map(|value| counterpart(item, index, value.as_array()?));
                common(&twins.collect::<Option<Vec<_>>>()?)
            });
            let mut shared: Vec<Value> = shared.collect();
            // Two items may have been paired with one.
            let fewest = values.iter().filter_map(|value| value.as_array()).map(Vec::len).min()?;
            shared.truncate(fewest);
            (!shared.is_empty()).then(|| shared.into())
        }
        scalar => (!is_time(scalar) && values.iter().all(|value| *value == scalar)).then(|| scalar.clone()),
    }
}

/// A mapping with neither a name nor a condition's type is the user's own, whatever its keys are called.
fn is_content(mapping: &Value) -> bool {
    !["name", "type", "observedGeneration", "conditions", "phase"].iter().any(|key| mapping.get(key).is_some())
}

/// The item of `others` that stands for `item`: one that is equal, has its name or type, or else is in its place.
fn counterpart<'a>(item: &Value, index: usize, others: &'a [Value]) -> Option<&'a Value> {
    let key = ["name", "type"].into_iter().find(|key| item[key].is_string());
    let keyed = || others.iter().find(|other| key.is_some_and(|key| other[key] == item[key]));
    let in_place = others.get(index).filter(|other| *other == item);
    in_place.or_else(|| others.iter().find(|other| *other == item)).or_else(keyed).or(others.get(index))
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;
    use crate::probe::{learning::census::Contents, workload::NAMESPACE};

    pub fn run(kind: &str, count: usize, objects: &[(&str, Value)]) -> Snapshot {
        let namespace = Some(NAMESPACE.into());
        let scope = Scope { api_version: "v1".into(), kind: kind.into(), plural: String::new(), namespace };
        let written = objects.iter().map(|(name, object)| ((*name).to_owned(), object.clone())).collect();
        [(scope, Contents { count, has_terminating: false, written })].into()
    }

    #[test]
    fn only_what_healthy_runs_share_is_expected() {
        let object = |id: &str, conditions: Value| {
            json!({
                "metadata": {"name": "a", "uid": "same", "labels": {"id": id}, "finalizers": ["f"]},
                "data": {"id": id, "message": "hello", "at": "2026-01-02T03:04:05Z", "epoch": 1_800_000_000},
                "status": {"observedGeneration": 1, "conditions": conditions},
            })
        };
        let (ready, synced) = (json!({"type": "Ready", "status": "True", "reason": "Made"}), json!({"type": "Synced"}));
        let one = run("Widget", 2, &[("a", object("1", json!([ready, synced]))), ("a-x1", json!({}))]);
        let two = run("Widget", 2, &[("a", object("2", json!([synced, ready]))), ("a-x2", json!({}))]);
        let state = State::shared_by(&[&one, &two]);
        let expected = json!({
            "apiVersion": "v1", "kind": "Widget", "metadata": {"name": "a", "finalizers": ["f"]},
            "data": {"message": "hello"},
            "status": {"conditions": [{"type": "Ready", "status": "True"}, {"type": "Synced"}]},
        });
        let objects: Vec<_> = state.objects.iter().map(|object| (&*object.label, &object.partial)).collect();
        assert_eq!(objects, [("Widget/a", &expected)]);
        assert_eq!((&*state.counts[0].label, state.counts[0].equals), ("count/Widget", 2));
        assert_eq!(state.unsteady[..2], ["metadata.labels.id of Widget/a", "data.id of Widget/a"]);
        assert!(State::shared_by(&[&one, &run("Widget", 3, &[])]).counts.is_empty());
    }

    #[test]
    fn an_annotation_that_notes_an_object_is_not_expected() {
        let expected = |annotations: Value| {
            let object = json!({"metadata": {"annotations": annotations}, "data": {"config": "{}"}});
            State::shared_by(&[&run("Widget", 1, &[("w", object)])]).objects.remove(0).partial
        };
        let memo = "{\"status\": {\"phase\": \"Pending\"}}\n";
        assert_eq!(expected(json!({"handled": memo, "owner": "7"}))["metadata"]["annotations"], json!({"owner": "7"}));
        let bare = expected(json!({"handled": memo}));
        assert_eq!((&bare["metadata"], &bare["data"]), (&json!({"name": "w"}), &json!({"config": "{}"})));
    }

    #[test]
    fn a_false_condition_may_be_missing_but_not_true() {
        let conditions = json!([{"type": "Ready", "status": "True"}, {"type": "Rolling", "status": "False"}]);
        let widgets = run("Widget", 1, &[("w", json!({"status": {"conditions": conditions}}))]);
        let check = State::shared_by(&[&widgets]).objects[0].check();
        let written = crate::scenario::build::Step::expect("healthy", check).written().unwrap();
        let check = &written["expect"]["healthy"];
        assert_eq!(check["object"]["status"]["conditions"], json!([conditions[0]]));
        assert!(check.to_string().contains(r#"one.type == \"Rolling\" && one.status != \"False\""#), "{check}");
    }

    #[test]
    fn a_pod_is_expected_on_any_node_and_at_any_address() {
        let pod =
            json!({"spec": {"nodeName": "a", "hostname": "p"}, "status": {"podIP": "10.0.0.1", "phase": "Running"}});
        let pods = run("Pod", 1, &[("p", pod)]);
        let expected = &State::shared_by(&[&pods, &pods]).objects[0].partial;
        assert_eq!(expected["spec"], json!({"hostname": "p"}));
        assert_eq!(expected["status"], json!({"phase": "Running"}));
    }

    #[test]
    fn an_object_has_finished_only_if_its_status_says_so() {
        let ended = |status| {
            State::shared_by(&[&run("Task", 1, &[("t", json!({"status": status}))])]).objects[0].has_finished()
        };
        assert!(
            ended(json!({"phase": "Succeeded"}))
                && ended(json!({"conditions": [{"type": "Completed", "status": "True"}]}))
        );
        assert!(!ended(json!({"phase": "Running", "conditions": [{"type": "Failed", "status": "False"}]})));
    }

    #[test]
    fn a_secret_is_expected_without_its_data() {
        let secret =
            run("Secret", 1, &[("s", json!({"metadata": {"annotations": {"a": "hush"}}, "data": {"k": "hush"}}))]);
        let state = State::shared_by(&[&secret, &secret]);
        assert_eq!(state.objects.len(), 1);
        assert!(!state.objects[0].partial.to_string().contains("hush"));
    }
}
