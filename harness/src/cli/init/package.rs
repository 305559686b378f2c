//! Choosing what deploys the operator: the project's `config/default`, a chart or an OLM bundle.
//!
//! Each is rendered in that order, and the first that can start by itself is taken. One cannot if its Pod mounts a Secret
//! that nothing in it supplies, as when the project leaves its certificates to OLM.

use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    kinds::{Kind, is_served},
    render::Format,
    rights::Rights,
    tree::{Tree, items},
};
use crate::scenario::Object;

/// Parts of a workload's name, the one that is most likely the operator's first.
const LIKELY_NAMES: [&str; 4] = ["controller-manager", "controller", "manager", "operator"];

/// What an operator ships with.
#[derive(Debug)]
pub struct Package {
    pub format: Format,
    /// Relative to the project.
    pub path: PathBuf,
    objects: Vec<Object>,
    workload: Object,
}

impl Package {
    /// `notes` gets the reason for each that is passed over.
    pub async fn find(tree: &Tree, notes: &mut Vec<String>) -> Option<Self> {
        let mut lacking = Vec::new();
        for (format, path) in candidates(tree) {
            match format.render(&tree.root.join(&path)).await.map(|objects| Self::new(format, &path, objects)) {
                Err(error) => notes.push(format!("{} is passed over: {error}", shown(&path))),
                Ok(None) => {}
                Ok(Some(package)) => match package.missing_secret() {
                    None => return Some(package),
                    Some(secret) => {
                        notes.push(format!("{} mounts the Secret {secret}, and does not supply it.", shown(&path)));
                        lacking.push(package);
                    }
                },
            }
        }
        lacking.into_iter().next()
    }

    /// `None` if it runs nothing, as a chart of CRDs.
    fn new(format: Format, path: &Path, objects: Vec<Object>) -> Option<Self> {
        let likelihood = |workload: &&Object| {
            let name = workload.name().unwrap_or_default();
            let rank = LIKELY_NAMES.iter().position(|part| name.contains(part)).unwrap_or(LIKELY_NAMES.len());
            (workload.kind() == "Pod", rank, name.len())
        };
        let workload = workloads(&objects).min_by_key(likelihood)?.clone();
        Some(Self { format, path: path.into(), objects, workload })
    }

    /// The name of the operator's workload, if there are others.
    pub fn chosen_workload(&self) -> Option<&str> {
        self.workload.name().filter(|_| workloads(&self.objects).count() > 1)
    }

    /// How many replicas it ships with, if that is more than one.
    pub fn replicas(&self) -> Option<u64> {
        self.workload.value()["spec"]["replicas"].as_u64().filter(|count| *count > 1)
    }

    pub fn kinds(&self) -> Vec<Kind> {
        self.objects.iter().filter_map(Kind::defined_by).collect()
    }

    pub fn rights(&self) -> Rights {
        Rights::of_account(self.pod()["serviceAccountName"].as_str().unwrap_or("default"), &self.objects)
    }

    /// The kinds of its objects that a cluster with only `defined` lacks, such as ServiceMonitor.
    pub fn foreign_kinds(&self, defined: &[Kind]) -> BTreeSet<&str> {
        let foreign = self.objects.iter().filter(|object| !is_served(object, defined));
        foreign.map(Object::kind).collect()
    }

    fn pod(&self) -> &Value {
        let workload = self.workload.value();
        workload.pointer("/spec/template/spec").unwrap_or(&workload["spec"])
    }

    fn missing_secret(&self) -> Option<&str> {
        let supplies = |object: &Object, secret: &str| {
            let annotations = object.value()["metadata"]["annotations"].as_object();
            let asks = |(key, value): (&String, &Value)| key.ends_with("/serving-cert-secret-name") && value == secret;
            match object.kind() {
                "Secret" => object.name() == Some(secret),
                "Certificate" => object.value()["spec"]["secretName"] == secret,
                _ => annotations.into_iter().flatten().any(asks),
            }
        };
        let mounted = items(&self.pod()["volumes"]).iter().map(|volume| &volume["secret"]);
        let mut needed =
            mounted.filter(|secret| secret["optional"] != true).filter_map(|one| one["secretName"].as_str());
        needed.find(|secret| !self.objects.iter().any(|object| supplies(object, secret)))
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(&self.path))
    }
}

fn candidates(tree: &Tree) -> Vec<(Format, PathBuf)> {
    let default = Some(Path::new("config/default")).filter(|folder| tree.is_kustomization(folder));
    let charts: Vec<&Path> = tree.folders_with("Chart.yaml").collect();
    let is_subchart = |chart: &&Path| charts.iter().any(|other| chart.starts_with(other.join("charts")));
    let annotated = tree.folders_with("metadata/annotations.yaml").filter_map(Path::parent);
    let bundles = annotated.filter(|folder| tree.root.join(folder).join("manifests").is_dir());
    let all = (default.into_iter().map(|folder| (Format::Kustomization, folder)))
        .chain(charts.iter().copied().filter(|chart| !is_subchart(chart)).map(|folder| (Format::Chart, folder)))
        .chain(bundles.map(|folder| (Format::Bundle, folder)));
    all.map(|(format, folder)| (format, folder.into())).collect()
}

fn workloads(objects: &[Object]) -> impl Iterator<Item = &Object> {
    objects.iter().filter(|object| matches!(object.kind(), "Deployment" | "StatefulSet" | "Pod"))
}

/// The project's own folder has an empty path.
fn shown(path: &Path) -> String {
    Path::new(".").join(path).display().to_string()
}
