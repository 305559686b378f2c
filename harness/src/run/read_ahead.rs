//! Reading the objects of a job once, for the many runs that will apply them.

use std::collections::HashMap;

use super::{Job, stage::render, values::Values};
use crate::{
    operator::Programs,
    scenario::{Action, Contents, ObjectSource, ReadAhead},
};

/// What the operators of `job` ship and its steps apply. A path that cannot be read is left for a run to report.
pub async fn read_ahead(job: &Job, programs: &Programs) -> ReadAhead {
    let plan = &job.plan;
    let actions = || plan.previews.iter().map(|(_, step)| &step.action);
    // Either may write the files.
    if plan.operators.values().any(|spec| spec.build.is_some())
        || actions().any(|one| matches!(one, Action::Run { .. }))
    {
        return ReadAhead::default();
    }
    let shipped = plan.operators.values().filter_map(|spec| match spec.contents() {
        Some(Contents::Manifests { sources, .. }) => Some(sources),
        _ => None,
    });
    let applied = actions().filter_map(|action| if let Action::Apply(sources) = action { Some(sources) } else { None });
    let mut read = HashMap::new();
    for source in shipped.chain(applied).flatten() {
        if let ObjectSource::Path(path) = source
            && let Ok(loaded) = plan.objects(std::slice::from_ref(source), false, &Values::in_first_round())
            && let Ok(objects) = render(loaded, programs).await
        {
            read.insert(plan.folder.join(path), objects);
        }
    }
    read.into()
}
