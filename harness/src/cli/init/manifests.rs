//! Finding a project's CRDs, and samples of them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::place::from_scenario;
use crate::scenario::{Object, parse_objects};

const DEEPEST: usize = 4;
const LARGEST_FILE: u64 = 8 << 20;
/// Build output, dependencies, and fixtures that may be wrong on purpose.
const PASSED_OVER: [&str; 9] =
    ["target", "vendor", "node_modules", "venv", "bin", "test", "tests", "testdata", super::FOLDER];

/// The project's own files, relative to `root`, the shallowest first.
pub fn files_under(root: &Path) -> Vec<PathBuf> {
    let (mut files, mut level) = (Vec::new(), vec![PathBuf::new()]);
    for _ in 0..DEEPEST {
        let children = |folder: PathBuf| {
            let names = fs::read_dir(root.join(&folder)).into_iter().flatten().flatten().map(|entry| entry.file_name());
            let names = names.filter(|name| {
                name.to_str().is_some_and(|name| !name.starts_with('.') && !PASSED_OVER.contains(&name))
            });
            names.map(move |name| folder.join(name))
        };
        let mut paths: Vec<PathBuf> = level.into_iter().flat_map(children).collect();
        paths.sort();
        let is_small =
            |path: &&PathBuf| root.join(path).metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
        files.extend(paths.iter().filter(is_small).cloned());
        level = paths.into_iter().filter(|path| root.join(path).is_dir()).collect();
    }
    files
}

/// Paths, as the scenario spells them.
#[derive(Debug, Default)]
pub struct Manifests {
    pub definitions: Vec<String>,
    pub samples: Vec<String>,
}

impl Manifests {
    /// A file that also deploys something, or that repeats an earlier one, is left out.
    pub fn among(root: &Path, files: &[PathBuf]) -> Self {
        let read = |path: &PathBuf| {
            path.extension().filter(|extension| *extension == "yaml" || *extension == "yml")?;
            let objects = parse_objects(&fs::read_to_string(root.join(path)).ok()?, path).ok()?;
            objects.iter().all(|object| object.name().is_some()).then(|| (from_scenario(path), objects))
        };
        let files: Vec<(String, Vec<Object>)> = files.iter().filter_map(read).collect();
        // A kustomize patch names a CRD too, but not its kind.
        let kind_defined = |object: &Object| {
            let kind = object.value()["spec"]["names"]["kind"].as_str();
            kind.filter(|_| object.kind() == "CustomResourceDefinition").map(str::to_owned)
        };
        let kinds: Vec<String> = files.iter().flat_map(|(_, objects)| objects).filter_map(kind_defined).collect();
        let (mut found, mut taken) = (Self::default(), Vec::new());
        for (path, objects) in files {
            let defines = objects.iter().any(|object| kind_defined(object).is_some());
            let samples = objects.iter().any(|object| kinds.iter().any(|kind| kind == object.kind()));
            let deploys =
                objects.iter().any(|object| matches!(object.kind(), "Deployment" | "StatefulSet" | "DaemonSet"));
            let names: Vec<String> = objects.iter().map(ToString::to_string).collect();
            if (defines || samples) && !deploys && !names.iter().all(|name| taken.contains(name)) {
                if defines { &mut found.definitions } else { &mut found.samples }.push(path);
                taken.extend(names);
            }
        }
        found
    }
}
