//! The workload, cut into acts. The operator is left to settle after each.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{
    client::Resource,
    run::Values,
    scenario::{Action, Component, Control, Loaded, Object, Plan, StepSpec, Template, build::Step, literal},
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
    pub step: Step,
    /// The objects that it writes, where they are known without a cluster.
    pub objects: Vec<Object>,
    /// Whether it does nothing but apply `objects`, which a saved scenario may spell out.
    pub is_plain: bool,
    /// Whether the probe added it, to remove the workload.
    pub tidies: bool,
    /// The operator that it starts.
    pub starts: Option<String>,
}

/// Whether `action` can be part of a workload. What a `get` reads, a later change may need.
pub fn changes_objects(action: &Action) -> bool {
    matches!(
        action,
        Action::Apply(_)
            | Action::Patch { .. }
            | Action::Delete(_)
            | Action::Populate(_)
            | Action::Run { .. }
            | Action::Get { .. }
    )
}

/// The operator that `action` starts.
pub fn started(action: &Action) -> Option<&str> {
    match action {
        Action::Control(Control::Start, target) if Component::named(&target.name).is_none() => Some(&target.name),
        _ => None,
    }
}

/// The CustomResourceDefinitions that the first of `steps` apply, before anything could notice that they were there already.
pub fn leading_definitions(plan: &Plan, steps: &[UserStep<'_>]) -> Vec<Object> {
    let applying = steps.iter().take_while(|(_, spec)| matches!(spec.action, Action::Apply(_)));
    applying.filter_map(|(written, _)| objects(plan, written)).flatten().filter(is_lasting_definition).collect()
}

pub fn is_definition(object: &Object) -> bool {
    object.kind() == Resource::definitions().kind
}

/// Whether `object` is a definition that is the same in every run. One with a conversion webhook gets a run's certificate.
pub fn is_lasting_definition(object: &Object) -> bool {
    is_definition(object)
        && object.value()["spec"]["conversion"]["strategy"] != "Webhook"
        && !object.value().to_string().contains(NAMESPACE)
}

/// The objects that `steps` apply, as far as they are known.
pub fn applied(plan: &Plan, steps: &[UserStep<'_>]) -> Vec<Object> {
    let applying = steps.iter().filter(|(_, spec)| matches!(spec.action, Action::Apply(_)));
    applying.filter_map(|(written, _)| objects(plan, written)).flatten().collect()
}

/// `object` as a step spells it, with nothing to substitute but the run's namespace.
pub fn inline(object: &Value) -> Value {
    let text = literal(object).to_string().replace(&format!("${NAMESPACE}"), NAMESPACE);
    text.parse().unwrap_or_default()
}

/// A step of the user's, as it was written and as it was decoded.
pub type UserStep<'a> = (&'a Template, &'a StepSpec);

/// A start, a step of the workload, or one object of that.
struct Change<'a> {
    source: UserStep<'a>,
    step: Step,
    /// `None` if they depend on the run, or on kubectl.
    objects: Option<Vec<Object>>,
}

/// What removes the objects of one `apply`.
enum Deletion {
    /// The objects are not known, so it names their files again.
    Step(Step),
    Objects(Vec<Object>),
}

/// Those of `steps` that first start one of `operators` or change objects, and then the deletion of what they applied,
/// last first.
pub fn acts(plan: &Plan, operators: &[String], steps: &[UserStep<'_>]) -> Vec<Act> {
    let mut unstarted: Vec<&str> = operators.iter().map(String::as_str).collect();
    let mut is_act = |action: &Action| match started(action) {
        Some(name) => unstarted.extract_if(.., |other| *other == name).count() > 0,
        None => changes_objects(action),
    };
    let steps: Vec<UserStep<'_>> = steps.iter().copied().filter(|(_, spec)| is_act(&spec.action)).collect();
    let changes = changes(plan, &steps);
    let deletions = deletions(&changes);
    let mut number = 0;
    let changes =
        changes.into_iter().enumerate().map(|(position, Change { source: (written, spec), step, objects })| {
            if let Some(operator) = started(&spec.action) {
                let name = if position == 0 { "started".into() } else { format!("started-{operator}") };
                let step = Step::start(operator);
                return Act {
                    name,
                    step,
                    objects: Vec::new(),
                    is_plain: false,
                    tidies: false,
                    starts: Some(operator.into()),
                };
            }
            number += 1;
            let applies = matches!(spec.action, Action::Apply(_));
            Act {
                name: format!("{}-{number}", if applies { "applied" } else { "changed" }),
                is_plain: applies
                    && !spec.template
                    && objects.is_some()
                    && !written.value().to_string().contains("$(env."),
                step,
                objects: objects.unwrap_or_default(),
                tidies: false,
                starts: None,
            }
        });
    let deletions = deletions.into_iter().rev().zip(1..).map(|(deletion, number)| {
        let (step, objects) = match deletion {
            Deletion::Step(step) => (step, Vec::new()),
            Deletion::Objects(objects) => {
                (Step::delete(objects.iter().map(Object::value).collect::<Vec<_>>()), objects)
            }
        };
        Act { name: format!("deleted-{number}"), step, objects, is_plain: false, tidies: true, starts: None }
    });
    changes.chain(deletions).collect()
}

fn changes<'a>(plan: &Plan, steps: &[UserStep<'a>]) -> Vec<Change<'a>> {
    let whole: Vec<Change<'a>> = steps
        .iter()
        .map(|&(written, spec)| Change {
            source: (written, spec),
            step: Step::of(written),
            objects: objects(plan, written),
        })
        .collect();
    let count: usize = whole.iter().map(|change| change.objects.as_ref().map_or(1, Vec::len)).sum();
    if count <= MOST_SINGLE_OBJECTS { whole.into_iter().flat_map(one_by_one).collect() } else { whole }
}

/// A Secret stays in its file. A step with a name or with vars is kept whole, since these must keep working.
fn one_by_one(change: Change<'_>) -> Vec<Change<'_>> {
    let (written, spec) = change.source;
    let is_plain_apply = matches!(spec.action, Action::Apply(_))
        && spec.name.is_none()
        && !spec.template
        && !written.value().to_string().contains("$(");
    let objects = change.objects.as_deref().unwrap_or_default();
    if !is_plain_apply || objects.len() < 2 || objects.iter().any(|object| object.kind() == "Secret") {
        return vec![change];
    }
    let single = |object: &Object| Change {
        source: change.source,
        step: Step::apply(literal(object.value())),
        objects: Some(vec![object.clone()]),
    };
    objects.iter().map(single).collect()
}

/// In the order of applying. An object goes with the first step that applied it, unless the workload deletes it itself.
fn deletions(changes: &[Change<'_>]) -> Vec<Deletion> {
    let mut deletions = Vec::new();
    for Change { source: (written, spec), objects, .. } in changes {
        let mut named: Vec<Object> = objects.iter().flatten().filter_map(reference).collect();
        let earlier = deletions.iter_mut().filter_map(|deletion| match deletion {
            Deletion::Objects(objects) => Some(objects),
            Deletion::Step(_) => None,
        });
        match spec.action {
            Action::Apply(_) if objects.is_none() => {
                let step = Step::delete(&written.value()["apply"]);
                let step = spec.with.iter().fold(step, |step, (name, value)| step.with(name, value));
                deletions.push(Deletion::Step(if spec.template { step.template() } else { step }));
            }
            Action::Apply(_) => {
                earlier.for_each(|known| named.retain(|one| !known.contains(one)));
                deletions.push(Deletion::Objects(named));
            }
            Action::Delete(_) => earlier.for_each(|known| known.retain(|one| !named.contains(one))),
            _ => {}
        }
    }
    deletions.retain(|deletion| !matches!(deletion, Deletion::Objects(objects) if objects.is_empty()));
    deletions
}

/// `None` if they depend on the run, or on kubectl.
fn objects(plan: &Plan, step: &Template) -> Option<Vec<Object>> {
    let mut values = Values::new(PathBuf::new());
    values.namespace = NAMESPACE.into();
    let (step, _) = plan.decode_step(step, &values).ok()?;
    let loaded = match &step.action {
        Action::Apply(sources) | Action::Delete(sources) | Action::Patch { sources, .. } => {
            plan.objects(sources, step.template, &step.values(&values)).ok()?
        }
        _ => Vec::new(),
    };
    loaded.into_iter().map(|loaded| if let Loaded::Object(object) = loaded { Some(object) } else { None }).collect()
}

/// What it takes to name `object`.
pub fn reference(object: &Object) -> Option<Object> {
    let mut metadata = json!({"name": object.name()?});
    if let Some(namespace) = object.namespace().filter(|namespace| *namespace != NAMESPACE) {
        metadata["namespace"] = namespace.into();
    }
    json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata}).try_into().ok()
}
