//! Kubernetes objects, written inline or kept in files.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::folder::{entries, is_yaml_file};
use super::{ScenarioError, text::read_manifest, yaml};

/// Groups that are named like the built-in ones.
const ADD_ONS: [&str; 3] = ["gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io"];

/// Why a value is neither a Kubernetes object nor the path of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ObjectError {
    #[error("expected a Kubernetes object: a mapping with apiVersion and kind")]
    NoMapping,
    #[error("an object needs `{0}`")]
    Lacks(&'static str),
    #[error("`metadata` must be a mapping")]
    Metadata,
    #[error("`metadata.{0}` must be a string; put it in quotes")]
    NoText(&'static str),
    #[error("the path is empty")]
    EmptyPath,
}

/// A whole or partial Kubernetes object. It has at least `apiVersion` and `kind`.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Map<String, Value>", extend("required" = ["apiVersion", "kind"]))]
pub struct Object(Value);

impl TryFrom<Value> for Object {
    type Error = ObjectError;

    fn try_from(value: Value) -> Result<Self, ObjectError> {
        if !value.is_object() {
            return Err(ObjectError::NoMapping);
        }
        if let Some(key) = ["apiVersion", "kind"].iter().find(|key| value[key].as_str().is_none_or(str::is_empty)) {
            return Err(ObjectError::Lacks(key));
        }
        let metadata = &value["metadata"];
        if !metadata.is_object() && !metadata.is_null() {
            return Err(ObjectError::Metadata);
        }
        match ["name", "namespace"].iter().find(|key| !metadata[key].is_string() && !metadata[key].is_null()) {
            Some(key) => Err(ObjectError::NoText(key)),
            None => Ok(Self(value)),
        }
    }
}

impl Object {
    /// The group of its `apiVersion`; empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version().rsplit_once('/').map_or("", |(group, _)| group)
    }

    /// Whether a run needs no definition for its kind: that is built in, or of cert-manager, which has a stand-in.
    pub fn is_served_unasked(&self) -> bool {
        let group = self.group();
        !group.contains('.') || group.ends_with(".k8s.io") && !ADD_ONS.contains(&group) || group == "cert-manager.io"
    }

    /// The whole of it.
    pub fn value(&self) -> &Value {
        &self.0
    }

    /// `apiVersion`.
    pub fn api_version(&self) -> &str {
        self.0["apiVersion"].as_str().unwrap_or_default()
    }

    /// `kind`.
    pub fn kind(&self) -> &str {
        self.0["kind"].as_str().unwrap_or_default()
    }

    /// `metadata.name`.
    pub fn name(&self) -> Option<&str> {
        self.0["metadata"]["name"].as_str().filter(|name| !name.is_empty())
    }

    /// `metadata.namespace`.
    pub fn namespace(&self) -> Option<&str> {
        self.0["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    /// Whether it is a Secret.
    pub fn is_secret(&self) -> bool {
        self.kind() == "Secret"
    }

    /// Only what says which objects are meant.
    pub fn identity(&self) -> Value {
        let labels = &self.0["metadata"]["labels"];
        let metadata = serde_json::json!({"namespace": self.namespace(), "name": self.name(), "labels": labels});
        serde_json::json!({"apiVersion": self.api_version(), "kind": self.kind(), "metadata": metadata})
    }
}

/// As in `ConfigMap ca/bundle`.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.namespace(), self.name()) {
            (Some(namespace), Some(name)) => write!(f, "{} {namespace}/{name}", self.kind()),
            (None, Some(name)) => write!(f, "{} {name}", self.kind()),
            (_, None) => f.write_str(self.kind()),
        }
    }
}

/// It may be a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The list under `key`, which is made if there is none. `object` must be a mapping or null.
pub fn items_mut<'a>(object: &'a mut Value, key: &str) -> &'a mut Vec<Value> {
    match &mut object[key] {
        Value::Array(items) => items,
        other => {
            *other = Value::Array(Vec::new());
            other.as_array_mut().unwrap_or_else(|| unreachable!("it was just made a list"))
        }
    }
}

/// The path of a file, a folder or a kustomization; or an object.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, try_from = "Value")]
#[schemars(!try_from)]
pub enum ObjectSource {
    Path(PathBuf),
    Inline(Object),
}

impl TryFrom<Value> for ObjectSource {
    type Error = ObjectError;

    fn try_from(value: Value) -> Result<Self, ObjectError> {
        match value {
            Value::String(path) if path.is_empty() => Err(ObjectError::EmptyPath),
            Value::String(path) => Ok(Self::Path(path.into())),
            object => object.try_into().map(Self::Inline),
        }
    }
}

impl fmt::Display for ObjectSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Inline(object) => object.fmt(f),
        }
    }
}

/// What a source holds.
#[derive(Clone, Debug)]
pub enum Loaded {
    Object(Object),
    /// A folder that kubectl has to render.
    Kustomization(PathBuf),
}

/// The objects at some absolute paths, read or rendered once for many runs.
pub type ReadAhead = Arc<HashMap<PathBuf, Vec<Object>>>;

/// Reads a file, or the YAML and JSON files directly in a folder, as `kubectl -f` does.
pub(super) fn load(path: &Path) -> Result<Vec<Loaded>, ScenarioError> {
    let is_kustomization = |name: &std::ffi::OsStr| {
        ["kustomization.yaml", "kustomization.yml", "Kustomization"].iter().any(|known| name == *known)
    };
    let (folder, files) = if path.is_dir() { (Some(path), entries(path)?) } else { (path.parent(), vec![path.into()]) };
    if let Some(folder) =
        folder.filter(|_| files.iter().any(|file| file.is_file() && file.file_name().is_some_and(is_kustomization)))
    {
        return Ok(vec![Loaded::Kustomization(folder.into())]);
    }
    let mut objects = Vec::new();
    for file in files.iter().filter(|file| *file == path || is_yaml_file(file)) {
        objects.extend(parse_objects(&read_manifest(file)?, file)?);
    }
    if objects.is_empty() {
        return Err(ScenarioError::in_file(path, "it holds no Kubernetes object"));
    }
    Ok(objects.into_iter().map(Loaded::Object).collect())
}

/// The objects in YAML or JSON `text`, with lists opened. `file` names it in errors.
pub fn parse_objects(text: &str, file: &Path) -> Result<Vec<Object>, ScenarioError> {
    let mut objects = Vec::new();
    for (line, document) in yaml::manifests(text, file)? {
        open_lists(document, &mut objects)
            .map_err(|message| ScenarioError { line, ..ScenarioError::in_file(file, message) })?;
    }
    Ok(objects)
}

pub(super) fn open_lists(mut value: Value, objects: &mut Vec<Object>) -> Result<(), ObjectError> {
    let item_kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    if let Some(kind) = item_kind.filter(|_| value.get("items").is_some_and(|all| all.is_array() || all.is_null())) {
        let mut items = std::mem::take(items_mut(&mut value, "items"));
        // The apiserver leaves out of each item what its list says.
        let is_bare = |item: &&mut Value| item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null();
        for item in items.iter_mut().filter(is_bare) {
            item["apiVersion"] = value["apiVersion"].clone();
            item["kind"] = kind.as_str().into();
        }
        value = items.into();
    }
    match value {
        Value::Array(items) => items.into_iter().try_for_each(|item| open_lists(item, objects)),
        object => object.try_into().map(|object| objects.push(object)),
    }
}
