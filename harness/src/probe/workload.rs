//! The workload, cut into acts. The operator is left to settle after each.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{
    run::Values,
    scenario::{Action, Loaded, Object, Plan, Template, literal},
};

/// Up to this many objects are applied one by one. Each act costs a reference run some seconds.
const MOST_SINGLE_OBJECTS: usize = 6;

/// How generated scenarios spell the namespace of a run, which differs between runs on some providers.
pub const NAMESPACE: &str = "$(namespace)";

/// One thing that is done in a healthy run.
#[derive(Clone, Debug)]
pub struct Act {
    /// As in `started`, `applied-1` or `deleted-1`.
    pub name: String,
    pub step: Value,
    /// The objects that it writes, where they are known without a cluster.
    pub objects: Vec<Object>,
    /// Whether the probe added it, to remove the workload.
    pub tidies: bool,
}

/// Whether `action` can be part of a workload.
pub fn changes_objects(action: &Action) -> bool {
    matches!(
        action,
        Action::Apply(_) | Action::Patch { .. } | Action::Delete(_) | Action::Populate(_) | Action::Run { .. }
    )
}

/// The start of `operator`, those of `steps` that change objects, and the deletion of what they applied, last first.
pub fn acts(plan: &Plan, operator: &str, steps: &[(&Value, &Action)]) -> Vec<Act> {
    let steps = steps.iter().filter(|(_, action)| changes_objects(action));
    let steps: Vec<_> = steps.map(|(step, action)| (*step, *action, objects(plan, step))).collect();
    let few =
        steps.iter().map(|(.., objects)| objects.as_ref().map_or(1, Vec::len)).sum::<usize>() <= MOST_SINGLE_OBJECTS;
    let mut changes: Vec<(Value, &Action, Option<Vec<Object>>)> = Vec::new();
    for (step, action, objects) in steps {
        // A Secret stays in its file. A step with a name or with vars is kept whole, since these must keep working.
        let is_plain = step.as_object().is_some_and(|keys| keys.len() == 1) && !step.to_string().contains("$(");
        let splits =
            |objects: &&Vec<Object>| objects.len() > 1 && objects.iter().all(|object| object.kind() != "Secret");
        match objects.as_ref().filter(splits).filter(|_| few && is_plain && matches!(action, Action::Apply(_))) {
            Some(objects) => {
                changes.extend(
                    objects.iter().map(|one| (json!({"apply": literal(one.value())}), action, Some(vec![one.clone()]))),
                );
            }
            None => changes.push((step.clone(), action, objects)),
        }
    }

    let mut acts =
        vec![Act { name: "started".into(), step: json!({"start": operator}), objects: Vec::new(), tidies: false }];
    let mut deletions: Vec<(Option<Value>, Vec<Object>)> = Vec::new();
    for (step, action, objects) in changes {
        let named = objects.iter().flatten().filter_map(reference);
        match action {
            Action::Apply(_) if objects.is_none() => {
                deletions
                    .push((Some(json!({"delete": step["apply"], "template": step["template"] == true})), Vec::new()));
            }
            Action::Apply(_) => {
                let new = named.filter(|one| !deletions.iter().any(|(_, known)| known.contains(one))).collect();
                deletions.push((None, new));
            }
            Action::Delete(_) => {
                let gone: Vec<Object> = named.collect();
                deletions.iter_mut().for_each(|(_, known)| known.retain(|one| !gone.contains(one)));
            }
            _ => {}
        }
        let name = format!("{}-{}", if matches!(action, Action::Apply(_)) { "applied" } else { "changed" }, acts.len());
        acts.push(Act { name, step, objects: objects.unwrap_or_default(), tidies: false });
    }
    let deletions = deletions.into_iter().filter(|(step, objects)| step.is_some() || !objects.is_empty());
    for (index, (step, objects)) in deletions.rev().enumerate() {
        let step = step.unwrap_or_else(|| json!({"delete": objects.iter().map(Object::value).collect::<Vec<_>>()}));
        acts.push(Act { name: format!("deleted-{}", index + 1), step, objects, tidies: true });
    }
    acts
}

/// `None` if they depend on the run, or on kubectl.
fn objects(plan: &Plan, step: &Value) -> Option<Vec<Object>> {
    let mut values = Values::new(PathBuf::new());
    values.namespace = NAMESPACE.into();
    let (step, _) = plan.decode_step(&Template::detached(step.clone()), &values).ok()?;
    let loaded = match &step.action {
        Action::Apply(sources) | Action::Delete(sources) => plan.objects(sources, step.template, &values).ok()?,
        Action::Patch { object, .. } => vec![Loaded::Object(object.clone())],
        _ => Vec::new(),
    };
    loaded.into_iter().map(|loaded| if let Loaded::Object(object) = loaded { Some(object) } else { None }).collect()
}

/// What it takes to name `object`.
fn reference(object: &Object) -> Option<Object> {
    let mut metadata = json!({"name": object.name()?});
    if let Some(namespace) = object.namespace().filter(|namespace| *namespace != NAMESPACE) {
        metadata["namespace"] = namespace.into();
    }
    json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata}).try_into().ok()
}
