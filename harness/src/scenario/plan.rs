//! A scenario with its vars settled, known to be valid.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    ClusterSpec, Document, Loaded, ObjectSource, OperatorSpec, RunValues, ScenarioError, StepSpec, decode,
    document::Origin,
    error::{Mistake, Place},
    object,
    substitute::Substitution,
};

/// A part of a scenario as it was written. Some names in it, such as `$(kubeconfig)`, get values only in a run.
#[derive(Clone, Debug)]
pub struct Template {
    pub(super) value: Value,
    pub(super) place: Place,
}

impl Template {
    /// What was written.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Whether it is one of the steps that `outer` holds, at any depth.
    pub fn lies_in(&self, outer: &Self) -> bool {
        self.place != outer.place && self.place.0.starts_with(&outer.place.0)
    }

    /// The steps that a `repeat` in this step holds.
    pub fn nested(&self, steps: &[Value]) -> Vec<Self> {
        Self::list(steps, &self.place.join("repeat").join("steps"))
    }

    pub(super) fn list(steps: &[Value], place: &Place) -> Vec<Self> {
        steps.iter().enumerate().map(|(index, step)| Self { value: step.clone(), place: place.join(index) }).collect()
    }
}

/// What a run carries out.
///
/// `cluster`, `operators` and `previews` are decoded with stand-ins for the values that only a run knows. They serve
/// for decisions before it starts; the run decodes each part again.
#[derive(Clone, Debug)]
pub struct Plan {
    /// `vars` has the overrides in it.
    pub document: Arc<Document>,
    pub cluster: ClusterSpec,
    pub operators: IndexMap<String, OperatorSpec>,
    /// The clients that a session made.
    pub guests: Vec<String>,
    /// The steps of the top level.
    pub steps: Vec<Template>,
    /// Every step, those in a `repeat` too.
    pub previews: Vec<(Template, StepSpec)>,
    /// The absolute folder that paths are relative to.
    pub folder: PathBuf,
    pub(super) origin: Arc<Origin>,
}

impl Plan {
    /// The scenario's file, as the user named it.
    pub fn file(&self) -> Option<&Path> {
        self.origin.file.as_deref()
    }

    /// The previews of the steps of the top level.
    pub fn top_level(&self) -> impl Iterator<Item = &StepSpec> {
        self.previews.iter().filter(|(template, _)| template.place.0.len() == 2).map(|(_, step)| step)
    }

    /// The line of the value that `keys` lead to from `template`.
    pub fn line(&self, template: &Template, keys: &[&str]) -> Option<u32> {
        // A step that a program added would get the line of `steps`.
        self.origin.lines.get(&template.place)?;
        self.origin.line(&Place([template.place.0.clone(), Place::of(keys).0].concat()))
    }

    /// An error in the value that `keys` lead to from the top.
    pub fn error(&self, keys: &[&str], message: impl fmt::Display) -> ScenarioError {
        self.origin.locate(&Place::of(keys), Mistake::new(message))
    }

    /// An error in a step.
    pub fn step_error(&self, step: &Template, message: impl fmt::Display) -> ScenarioError {
        self.locate(step, Mistake::new(message))
    }

    pub(super) fn locate(&self, template: &Template, mistake: Mistake) -> ScenarioError {
        self.origin.locate(&template.place, mistake)
    }

    /// `value`, with its names substituted.
    pub fn substitute(&self, value: &Value, values: &dyn RunValues) -> Result<Value, Mistake> {
        Substitution::new(&self.document.vars, values).value(value)
    }

    fn decode<T: DeserializeOwned>(&self, template: &Template, values: &dyn RunValues) -> Result<T, ScenarioError> {
        self.substitute(&template.value, values)
            .and_then(|value| decode(&value))
            .map_err(|wrong| self.locate(template, wrong))
    }

    /// The cluster to start.
    pub fn decode_cluster(&self, values: &dyn RunValues) -> Result<ClusterSpec, ScenarioError> {
        let Some(value) = self.document.cluster.clone() else { return Ok(ClusterSpec::default()) };
        let mut cluster: ClusterSpec = self.decode(&Template { value, place: Place::of(&["cluster"]) }, values)?;
        cluster.kind_config = cluster.kind_config.map(|path| self.folder.join(path));
        Ok(cluster)
    }

    /// One replica's view of an operator.
    pub fn decode_operator(&self, name: &str, values: &dyn RunValues) -> Result<OperatorSpec, ScenarioError> {
        let value = self.document.operators.get(name).cloned().unwrap_or_default();
        self.decode(&Template { value, place: Place::of(&["operators", name]) }, values)
    }

    /// A step, and the substituted value that it was read from.
    pub fn decode_step(&self, step: &Template, values: &dyn RunValues) -> Result<(StepSpec, Value), ScenarioError> {
        // These are substituted later, once for each `$(i)`.
        const DEFERRED: [&str; 2] = ["/repeat/steps", "/populate/template"];
        let mut value = step.value.clone();
        let deferred = DEFERRED.map(|pointer| value.pointer_mut(pointer).map(Value::take));
        let mut value = self.substitute(&value, values).map_err(|mistake| self.locate(step, mistake))?;
        for (pointer, part) in DEFERRED.iter().zip(deferred) {
            if let (Some(slot), Some(part)) = (value.pointer_mut(pointer), part) {
                *slot = part;
            }
        }
        Ok((decode(&value).map_err(|mistake| self.locate(step, mistake))?, value))
    }

    /// The objects that `sources` hold. Files are substituted only under `template`.
    pub fn objects(
        &self,
        sources: &[ObjectSource],
        template: bool,
        values: &dyn RunValues,
    ) -> Result<Vec<Loaded>, ScenarioError> {
        let mut all = Vec::new();
        for source in sources {
            match source {
                ObjectSource::Inline(inline) => {
                    let mut opened = Vec::new();
                    object::open_lists(inline.value().clone(), &mut opened).map_err(|wrong| self.error(&[], wrong))?;
                    all.extend(opened.into_iter().map(Loaded::Object));
                }
                ObjectSource::Path(path) => {
                    let path = self.folder.join(path);
                    for loaded in object::load(&path)? {
                        all.push(match loaded {
                            Loaded::Object(object) if template => {
                                let object = self.substitute(object.value(), values).and_then(|value| decode(&value));
                                Loaded::Object(object.map_err(|wrong| {
                                    ScenarioError::in_file(&path, format!("{}: {wrong}", wrong.place))
                                })?)
                            }
                            as_it_is => as_it_is,
                        });
                    }
                }
            }
        }
        Ok(all)
    }

    /// The object that a `populate` copies, and whether to [`substitute`](Self::substitute) each copy.
    pub fn blueprint(&self, written: &Value, template: bool, values: &dyn RunValues) -> Result<(Value, bool), Mistake> {
        let source = decode(&self.substitute(written, values)?)?;
        if let ObjectSource::Inline(_) = source {
            return Ok((written.clone(), true));
        }
        match &self.objects(&[source], false, values).map_err(Mistake::new)?[..] {
            [Loaded::Object(object)] => {
                if template {
                    self.substitute(object.value(), values)?;
                }
                Ok((object.value().clone(), template))
            }
            _ => Err(Mistake::new("the template must be exactly one object")),
        }
    }
}
