//! What the steps of a plan will write, as far as that is known before the run.

use super::Values;
use crate::scenario::{Action, Loaded, Plan, Populate};

/// The objects of each step, and the first of each bulk load.
pub fn objects(plan: &Plan) -> impl Iterator<Item = Loaded> {
    let values = Values::in_first_round();
    plan.previews.iter().flat_map(move |(_, step)| match &step.action {
        Action::Apply(sources) | Action::Delete(sources) | Action::Patch { sources, .. } => {
            let values = step.values(&values);
            let load = |template| plan.objects(sources, template, &values);
            load(step.template).or_else(|_| load(false)).unwrap_or_default()
        }
        Action::Populate(Populate::Template { template, .. }) => {
            let values = step.values(&values);
            let blueprint = plan.blueprint(template, step.template, &values).ok().map(|(object, _)| object);
            let first = blueprint.map(|object| plan.substitute(&object, &values).unwrap_or(object));
            first.and_then(|object| object.try_into().ok()).map(Loaded::Object).into_iter().collect()
        }
        _ => Vec::new(),
    })
}
