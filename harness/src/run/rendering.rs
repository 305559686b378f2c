//! Turning the sources of objects into objects, which for a kustomization takes kubectl.

use std::{collections::HashMap, time::Duration};

use super::{Job, stage::StepError, values::Values};
use crate::{
    operator::Programs,
    process::output,
    scenario::{Action, Argv, Contents, Loaded, Object, ObjectSource, ReadAhead, parse_objects},
};

const PATIENCE: Duration = Duration::from_secs(120);

/// `loaded`, with each kustomization rendered by the kubectl of `programs`.
pub async fn render(loaded: Vec<Loaded>, programs: &Programs) -> Result<Vec<Object>, StepError> {
    let mut objects = Vec::new();
    for one in loaded {
        match one {
            Loaded::Object(object) => objects.push(object),
            Loaded::Kustomization(folder) => {
                let argv = Argv(vec!["kubectl".into(), "kustomize".into(), folder.to_string_lossy().into()]);
                let command = programs.command(&argv)?.apart_from_other_clusters();
                objects.extend(parse_objects(&output(&command, None, PATIENCE).await?, &folder)?);
            }
        }
    }
    Ok(objects)
}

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
