//! A project's own files, and the Kubernetes objects in them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::place::FOLDER;
use crate::scenario::{Object, parse_objects, read_text};

const LARGEST_FILE: u64 = 8 << 20;
/// Build output and other people's code.
const FOREIGN: [&str; 8] = ["target", "bin", "vendor", "third_party", "node_modules", "venv", "site-packages", FOLDER];
/// What they hold may be wrong on purpose.
const FIXTURES: [&str; 7] = ["test", "tests", "testdata", "test-data", "testing", "fixtures", "e2e"];

/// The files of a project.
#[derive(Debug)]
pub struct Tree {
    pub root: PathBuf,
    /// Relative to `root`, the shallowest first.
    pub files: Vec<PathBuf>,
}

/// A file or a kustomization, and its objects.
#[derive(Clone, Debug)]
pub struct Source {
    /// Relative to the project.
    pub path: PathBuf,
    pub objects: Vec<Object>,
}

impl Tree {
    /// A link to a folder is not followed, since it may lead in a circle.
    pub fn under(root: &Path) -> Self {
        let mut files = Vec::new();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
                let Some(name) = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.')) else {
                    continue;
                };
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let is_own = !FOREIGN.contains(&&*name) && !FIXTURES.contains(&&*name);
                    folders.extend(is_own.then(|| folder.join(name)));
                } else if entry.path().metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE) {
                    files.push(folder.join(name));
                }
            }
        }
        files.sort_by_cached_key(|path| (depth(path), path.clone()));
        Self { root: root.into(), files }
    }

    /// The folders that hold a file of this name.
    pub fn folders_with<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Path> {
        self.files.iter().filter(move |path| path.ends_with(name)).filter_map(|path| path.parent())
    }

    /// Whether kubectl has to render `folder`.
    pub fn is_kustomization(&self, folder: &Path) -> bool {
        let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
        names.iter().any(|name| self.root.join(folder).join(name).is_file())
    }

    /// The manifests whose text has one of `words`. Parsing all would be slow, and a chart's templates are none.
    pub fn mentioning(&self, words: &[&str]) -> Vec<Source> {
        let templates: Vec<PathBuf> = self.folders_with("Chart.yaml").map(|chart| chart.join("templates")).collect();
        let read = |path: &PathBuf| {
            path.extension().filter(|extension| *extension == "yaml" || *extension == "yml")?;
            let text = read_text(&self.root.join(path)).ok()?;
            words.iter().find(|word| text.contains(**word))?;
            let objects = parse_objects(&text, path).ok()?;
            objects.iter().all(|object| object.name().is_some()).then(|| Source { path: path.clone(), objects })
        };
        self.files
            .iter()
            .filter(|path| !templates.iter().any(|folder| path.starts_with(folder)))
            .filter_map(read)
            .collect()
    }
}

impl Source {
    /// Whether applying it would also run something.
    pub fn deploys(&self) -> bool {
        let is_workload = |object: &Object| matches!(object.kind(), "Deployment" | "StatefulSet" | "DaemonSet");
        self.objects.iter().any(|object| object.group() == "apps" && is_workload(object))
    }
}

pub fn depth(path: &Path) -> usize {
    path.components().count()
}

/// Whether the two are one object in a cluster, in whichever versions.
pub fn is_same(one: &Object, other: &Object) -> bool {
    one.group() == other.group() && one.to_string() == other.to_string()
}

/// The items of what should be a list.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}
