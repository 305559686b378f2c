//! All that is found in a project, besides its program.

use super::{
    kinds::{self, Kind, kind_of},
    package::Package,
    rights::Rights,
    samples,
    tree::{Source, Tree, is_same},
};
use crate::scenario::Object;

/// What the first scenario is made of.
#[derive(Debug)]
pub struct Survey {
    pub package: Option<Package>,
    /// The CRDs, unless the package has them.
    pub definitions: Vec<Source>,
    pub kinds: Vec<Kind>,
    pub samples: Vec<Source>,
    pub rights: Rights,
    /// Sentences for the user.
    pub notes: Vec<String>,
}

impl Survey {
    /// Looks for a package only if the program can run as its Pod.
    pub async fn of(tree: &Tree, as_shipped: bool) -> Self {
        let mut notes = Vec::new();
        let package = if as_shipped { Package::find(tree, &mut notes).await } else { None };
        let shipped = package.as_ref().map(Package::kinds).filter(|kinds| !kinds.is_empty());
        let (definitions, kinds) = shipped.map_or_else(|| kinds::definitions(tree), |kinds| (Vec::new(), kinds));
        let samples = samples::find(tree, &kinds, &mut notes).await;
        let rights = match &package {
            Some(package) => package.rights(),
            None => Rights::of_roles(tree.mentioning(&["apiGroups"]).iter().flat_map(|file| &file.objects)),
        };
        let mut survey = Self { package, definitions, kinds, samples, rights, notes };
        if survey.subjects().is_empty() {
            survey.notes.push("No sample was found, so the scenario shows only that the operator reads.".into());
        }
        survey
    }

    /// The samples that the operator must act on.
    pub fn subjects(&self) -> Vec<(&Object, &Kind)> {
        let objects = self.samples.iter().flat_map(|source| &source.objects).filter(|object| object.name().is_some());
        let mut subjects: Vec<(&Object, &Kind)> = Vec::new();
        for object in objects {
            let is_new = !subjects.iter().any(|(earlier, _)| is_same(earlier, object));
            subjects.extend(kind_of(object, &self.kinds).filter(|_| is_new).map(|kind| (object, kind)));
        }
        subjects
    }

    /// Whether a sample shares its file with a CRD, and so is there before the operator.
    pub fn has_early_samples(&self) -> bool {
        self.samples.iter().any(|sample| self.definitions.iter().any(|definition| definition.path == sample.path))
    }
}
