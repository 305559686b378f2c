//! The kinds that a project defines.

use serde_json::Value;

use super::tree::{Source, Tree, items};
use crate::scenario::Object;

const CRD: &str = "CustomResourceDefinition";

/// A custom kind.
#[derive(Clone, Debug)]
pub struct Kind {
    pub group: String,
    pub name: String,
    pub plural: String,
    /// Each version that is served, with its schema.
    versions: Vec<(String, Value)>,
}

impl Kind {
    /// `None` unless `object` is a whole CRD of today's API. A kustomize patch names a CRD too, and a stub has no schema.
    pub fn defined_by(object: &Object) -> Option<Self> {
        let spec = &object.value()["spec"];
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let versions = items(&spec["versions"]);
        let served = versions.iter().filter(|version| version["served"] == true);
        let schema = |version: &Value| version["schema"]["openAPIV3Schema"].clone();
        let kind = Self {
            group: text(&spec["group"])?,
            name: text(&spec["names"]["kind"])?,
            plural: text(&spec["names"]["plural"])?,
            versions: served.map(|version| Some((text(&version["name"])?, schema(version)))).collect::<Option<_>>()?,
        };
        let is_valid = (object.api_version(), object.kind()) == ("apiextensions.k8s.io/v1", CRD)
            && object.name() == Some(&format!("{}.{}", kind.plural, kind.group))
            && (spec["scope"] == "Namespaced" || spec["scope"] == "Cluster")
            && versions.iter().filter(|version| version["storage"] == true).count() == 1
            && versions.iter().all(|version| version["schema"]["openAPIV3Schema"].is_object());
        is_valid.then_some(kind)
    }

    /// The schema of `object`, if it is of this kind in a version that is served.
    pub fn schema_of(&self, object: &Object) -> Option<&Value> {
        let version = object.api_version().rsplit('/').next()?;
        let (_, schema) = self.versions.iter().find(|(name, _)| name == version)?;
        (object.group() == self.group && object.kind() == self.name).then_some(schema)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.group == other.group && self.name == other.name
    }
}

/// The kind of `object`, among `kinds`.
pub fn kind_of<'a>(object: &Object, kinds: &'a [Kind]) -> Option<&'a Kind> {
    kinds.iter().find(|kind| kind.schema_of(object).is_some())
}

/// Whether a cluster that has only `kinds` added serves `object`.
pub fn is_served(object: &Object, kinds: &[Kind]) -> bool {
    object.is_served_unasked() || kind_of(object, kinds).is_some()
}

/// The files to apply for the project's CRDs, and their kinds. A file is left out if it also deploys something, has a
/// CRD that is not valid, or only repeats others.
pub fn definitions(tree: &Tree) -> (Vec<Source>, Vec<Kind>) {
    let mut sources = tree.mentioning(&[CRD]);
    // The copies in a bundle or a chart are made from these, and may be older.
    sources.sort_by_key(|source| !source.path.starts_with("config"));
    let mut kinds: Vec<Kind> = Vec::new();
    sources.retain(|source| {
        let definitions = source.objects.iter().filter(|object| object.kind() == CRD);
        let defined: Option<Vec<Kind>> = definitions.map(Kind::defined_by).collect();
        let mut new = defined.filter(|_| !source.deploys()).unwrap_or_default();
        new.retain(|kind| !kinds.iter().any(|known| known.is(kind)));
        let is_needed = !new.is_empty();
        kinds.extend(new);
        is_needed
    });
    (sources, kinds)
}
