//! Turning the sources of objects into objects, which for a kustomization takes kubectl.

use std::time::Duration;

use super::StepError;
use crate::{
    operator::Programs,
    process::output,
    scenario::{Argv, Loaded, Object, parse_objects},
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
