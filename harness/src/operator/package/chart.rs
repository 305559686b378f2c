//! The objects of a Helm chart.

use std::{path::Path, time::Duration};

use serde_json::{Value, json};

use crate::{
    operator::{error::OperatorError, surroundings::Surroundings},
    process::{Command, output},
    scenario::{Helm, Object, parse_objects},
    tools::{Tool, VersionRequest},
};

const PATIENCE: Duration = Duration::from_secs(120);

/// What `helm install` would make of `helm`. `served` is each `GROUP/VERSION` and `GROUP/VERSION/KIND` of the cluster.
pub async fn render(
    helm: &Helm,
    release: &str,
    served: &[String],
    around: &Surroundings,
) -> Result<Vec<Object>, OperatorError> {
    let Surroundings { toolbox, programs, cluster, recorder, scratch, .. } = around;
    let namespace = helm.namespace.as_deref().unwrap_or(&cluster.admin().namespace);
    let apiserver = recorder.read(|history| history.software.iter().find(|one| one.name == "apiserver").cloned());
    let values =
        scratch.write_private(format!("{release}.values.json"), Value::from(helm.values.clone()).to_string())?;
    let files = helm.values_files.iter().chain([&values]).flat_map(|file| ["--values".into(), text(file)]);
    let command = Command::new(toolbox.find(Tool::Helm, &VersionRequest::Unspecified).await?.path)
        .args(["template", "--include-crds", "--skip-tests", &format!("--namespace={namespace}")])
        .args(apiserver.map(|apiserver| format!("--kube-version={}", apiserver.version)))
        .args(files)
        .arg(format!("--api-versions={}", served.join(",")))
        // Without the dot, Helm may take the path for a chart in a repository.
        .args(["--".into(), release.into(), text(&Path::new(".").join(&helm.chart))])
        .apart_from_other_clusters()
        .env("KUBECONFIG", "/dev/null");
    let rendered = output(&programs.in_place(command), None, PATIENCE)
        .await
        .map_err(|error| OperatorError::Chart { chart: helm.chart.clone(), problem: error.complaint() })?;
    let mut objects = parse_objects(&rendered, &helm.chart)?;
    objects.retain(is_installed);
    objects.extend(
        Object::try_from(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}))
            .ok()
            .filter(|own| !objects.iter().any(|other| other.kind() == own.kind() && other.name() == own.name())),
    );
    Ok(objects)
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}

/// A hook for an upgrade or a deletion must not run at the start.
fn is_installed(object: &Object) -> bool {
    let hooks = object.value()["metadata"]["annotations"]["helm.sh/hook"].as_str();
    hooks.is_none_or(|hooks| hooks.split(',').any(|hook| hook.trim().ends_with("-install")))
}
