//! Comparing states that were reached in different ways.

use serde_json::{Value, json};

use super::{
    census::Scope,
    field::Field,
    state::{State, forget},
};

/// Objects of these kinds are kept on purpose when the spec that they were made for has gone.
const RECORDS: [&str; 4] = ["ControllerRevision", "ReplicaSet", "Job", "PersistentVolumeClaim"];
/// A field of a status with one of these in its name tells what has happened, and not what is.
const MEMORIES: [&str; 9] =
    ["revision", "generation", "history", "last", "previous", "restart", "collision", "attempt", "retr"];
/// An annotation with one of these in its key counts rollouts, or is a digest, into which a generation may have gone.
const MARKS_OF_THE_WAY: [&str; 5] =
    ["deployment.kubernetes.io/", "deprecated.daemonset.", "hash", "checksum", "digest"];
/// So many keep an expression well within its limit.
const MOST_CONDITIONS: usize = 20;

impl State {
    /// What must also hold after a detour, such as a change and its undoing.
    pub fn without_history(&self) -> Self {
        let mut state = self.clone();
        let is_record = |scope: &Scope| RECORDS.contains(&&*scope.kind);
        state.counts.retain(|count| !is_record(&count.scope));
        state.objects.retain(|object| !is_record(&object.scope));
        for object in &mut state.objects {
            // A rollout to Pods that cannot become ready here never ends.
            let is_stuck = object.sample["status"]["unavailableReplicas"].as_u64() > Some(0);
            forget(&mut object.partial, "status", &|_| is_stuck);
            forget(&mut object.partial, "status", &|key| MEMORIES.iter().any(|word| key.to_lowercase().contains(word)));
            forget(&mut object.partial["metadata"], "annotations", &|key| {
                MARKS_OF_THE_WAY.iter().any(|mark| key.to_lowercase().contains(mark))
            });
        }
        state
    }

    /// What must also hold when the object with this label has been given labels and annotations. An operator may rightly
    /// pass those on, or note them in an annotation of its own, as they are or as a hash.
    pub fn after_marking(&self, label: &str) -> Self {
        let mut state = self.without_history();
        state.objects.retain(|object| object.label == label);
        for object in &mut state.objects {
            forget(&mut object.partial["metadata"], "annotations", &|_| true);
        }
        state
    }

    /// This state, with nothing left of what only `former` has. A partial object alone allows anything more.
    pub fn instead_of(&self, former: &Self) -> Self {
        let mut state = self.clone();
        for object in &mut state.objects {
            let Some(earlier) = former.objects.iter().find(|earlier| earlier.label == object.label) else { continue };
            let mut remains = Vec::new();
            find_remains(&Field::default(), &earlier.partial, &object.sample, &mut remains);
            remains.truncate(MOST_CONDITIONS);
            object.condition = (!remains.is_empty()).then(|| remains.join(" && "));
        }
        let is_new = |scope: &Scope| !self.counts.iter().any(|count| count.scope == *scope);
        let is_gone = |label: &str| !self.objects.iter().any(|object| object.label == label);
        // Where there is a count, that tells.
        let gone = former.objects.iter().filter(|object| is_new(&object.scope) && is_gone(&object.label));
        state.gone = gone.cloned().collect();
        state
    }

    /// This state, less the content of the object with this label, which is the user's and not the operator's.
    pub fn without_content_of(mut self, label: &str) -> Self {
        for object in self.objects.iter_mut().filter(|object| object.label == label) {
            if let Some(parts) = object.partial.as_object_mut() {
                parts.retain(|key, _| ["apiVersion", "kind", "metadata", "status"].contains(&key.as_str()));
            }
        }
        self
    }

    /// Whether the two expect anything different.
    pub fn differs_from(&self, other: &Self) -> bool {
        let outline = |state: &Self| {
            let objects = state.objects.iter().map(|object| object.partial.clone());
            objects.chain(state.counts.iter().map(|count| json!([count.label, count.equals]))).collect::<Vec<_>>()
        };
        outline(self) != outline(other)
    }
}

/// Adds CEL that is false of an object which still has something that `former` has at `field`, and `now` has not.
fn find_remains(field: &Field, former: &Value, now: &Value, conditions: &mut Vec<String>) {
    match (former, now) {
        (Value::Object(entries), Value::Object(kept)) => {
            // A status may rightly remember, and the items of a list from the server lack these two.
            let is_judged = |key: &str| field.depth() > 0 || !["status", "apiVersion", "kind"].contains(&key);
            for (key, inner) in entries.iter().filter(|(key, _)| is_judged(key)) {
                match kept.get(key) {
                    Some(kept) => find_remains(&field.key(key), inner, kept, conditions),
                    None => conditions.push(format!("!({} in {})", json!(key), field.in_cel())),
                }
            }
        }
        (Value::Array(items), Value::Array(kept)) if items.len() > kept.len() => {
            conditions.push(format!("size({}) <= {}", field.in_cel(), kept.len()));
        }
        // Items may come in any order, so only a lone one is known to be the same.
        (Value::Array(items), Value::Array(kept)) => {
            if let ([item], [kept]) = (&items[..], &kept[..]) {
                find_remains(&field.item(0), item, kept, conditions);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probe::learning::state::tests::run;

    fn state(object: Value) -> State {
        State::shared_by(&[&run("Widget", 1, &[("a", object)])])
    }

    #[test]
    fn what_only_the_former_state_has_must_go() {
        let before =
            state(json!({"metadata": {"name": "a", "labels": {"a": "1", "b": "2"}}, "spec": {"env": ["x", "y"]}}));
        let after = state(json!({"metadata": {"name": "a", "labels": {"a": "1"}}, "spec": {"env": ["x"]}}));
        let expected = r#"!("b" in self["metadata"]["labels"]) && size(self["spec"]["env"]) <= 1"#;
        assert_eq!(after.instead_of(&before).objects[0].condition.as_deref(), Some(expected));
        assert_eq!(before.instead_of(&after).objects[0].condition, None);
    }

    #[test]
    fn a_marked_object_may_note_its_marks() {
        let object = json!({"metadata": {"annotations": {"seen": "{}"}, "finalizers": ["f"]}});
        let marked = state(object).after_marking("Widget/a");
        assert_eq!(marked.objects[0].partial["metadata"], json!({"name": "a", "finalizers": ["f"]}));
    }

    #[test]
    fn a_rollout_need_not_end_where_healthy_pods_never_become_ready() {
        let stuck = state(json!({"spec": {"replicas": 1}, "status": {"replicas": 1, "unavailableReplicas": 1}}));
        let lasting = &stuck.without_history().objects[0].partial;
        assert_eq!((&lasting["spec"]["replicas"], lasting.get("status")), (&json!(1), None));
    }

    #[test]
    fn a_detour_may_leave_its_marks() {
        let annotations = json!({"deployment.kubernetes.io/revision": "1", "input-hash": "893"});
        let status = json!({"currentRevision": "a", "replicas": 1, "sets": [{"lastSize": 1}]});
        let lasting = state(json!({"metadata": {"annotations": annotations}, "status": status})).without_history();
        let expected =
            json!({"apiVersion": "v1", "kind": "Widget", "metadata": {"name": "a"}, "status": {"replicas": 1}});
        assert_eq!(lasting.objects[0].partial, expected);
    }
}
