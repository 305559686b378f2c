//! A scenario with its vars settled, known to be valid.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Action, ClusterSpec, Document, Loaded, ObjectSource, OperatorSpec, ReadAhead, RunValues, ScenarioError, StepSpec,
    Template, assert_files, decode,
    document::{Origin, blank},
    error::{Mistake, Place},
    object,
    substitute::{Substitution, WithLocals},
};

/// What a run carries out.
///
/// `cluster`, `operators` and `previews` are decoded with stand-ins for the values that only a run knows. They serve
/// for decisions before it starts; the run decodes each part again.
#[derive(Clone, Debug)]
pub struct Plan {
    /// `vars` has the overrides in it, and `needs` only what they did not give.
    pub document: Arc<Document>,
    pub cluster: ClusterSpec,
    pub operators: IndexMap<String, OperatorSpec>,
    /// The clients that a session made.
    pub guests: Vec<String>,
    /// The steps of the top level.
    pub steps: Vec<Template>,
    /// Every step, those in a `repeat` or an included file too.
    pub previews: Vec<(Template, StepSpec)>,
    /// The absolute folder that paths are relative to.
    pub folder: PathBuf,
    pub(super) origin: Arc<Origin>,
    pub(super) read_ahead: ReadAhead,
    /// The steps that each `include` holds, and each `repeat` of an included file.
    pub(super) included: HashMap<Place, Arc<[Template]>>,
    /// The names of the steps that `get` a Secret.
    pub(super) secret_steps: Vec<String>,
}

impl Plan {
    /// The scenario's file, as the user named it.
    pub fn file(&self) -> Option<&Path> {
        self.origin.file.as_deref()
    }

    /// The previews of the steps of the top level, with the steps of its file in place of each `include`.
    pub fn outline(&self) -> impl Iterator<Item = (&Template, &StepSpec)> {
        let mut repeat: Option<&Template> = None;
        self.previews.iter().filter_map(move |(template, step)| {
            if repeat.is_some_and(|repeat| template.lies_in(repeat)) {
                return None;
            }
            repeat = matches!(step.action, Action::Repeat { .. }).then_some(template);
            (!matches!(step.action, Action::Include(_))).then_some((template, step))
        })
    }

    /// The names of the steps that `stale` faults look back to.
    pub fn looked_back_to(&self) -> impl Iterator<Item = &str> {
        self.previews.iter().filter_map(|(_, step)| match &step.action {
            Action::Inject { fault, .. } => fault.stale_since(),
            _ => None,
        })
    }

    /// The steps that the step `template` holds, if its `action` is a `repeat` or an `include`.
    pub fn inner(&self, template: &Template, action: &Action) -> Arc<[Template]> {
        match (self.included.get(&template.place), action) {
            (Some(steps), _) => steps.clone(),
            (None, Action::Repeat { steps, .. }) => {
                Template::list(steps, &template.place.join("repeat").join("steps"), template.inclusion.as_ref()).into()
            }
            (None, _) => Arc::default(),
        }
    }

    /// The line of the scenario's file for the value that `keys` lead to from `template`, or for the `include` that
    /// leads to it.
    pub fn line(&self, template: &Template, keys: &[&str]) -> Option<u32> {
        template.line(&self.origin, keys)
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
        template.locate(&self.origin, mistake)
    }

    /// `value`, with its names substituted.
    pub fn substitute(&self, value: &Value, values: &dyn RunValues) -> Result<Value, Mistake> {
        Substitution::new(&self.document.vars, values).guarding(&self.secret_steps).value(value)
    }

    fn decode<T: DeserializeOwned>(&self, template: &Template, values: &dyn RunValues) -> Result<T, ScenarioError> {
        self.substitute(&template.value, values)
            .and_then(|value| decode(&value))
            .map_err(|wrong| self.locate(template, wrong))
    }

    /// The cluster to start.
    pub fn decode_cluster(&self, values: &dyn RunValues) -> Result<ClusterSpec, ScenarioError> {
        let Some(value) = self.document.cluster.clone() else { return Ok(ClusterSpec::default()) };
        let mut cluster: ClusterSpec = self.decode(&Template::new(value, Place::of(&["cluster"])), values)?;
        cluster.kind_config = cluster.kind_config.map(|path| self.folder.join(path));
        Ok(cluster)
    }

    /// One replica's view of an operator.
    pub fn decode_operator(&self, name: &str, values: &dyn RunValues) -> Result<OperatorSpec, ScenarioError> {
        let value = self.document.operators.get(name).cloned().unwrap_or_default();
        self.decode(&Template::new(value, Place::of(&["operators", name])), values)
    }

    /// A step, and the value that it was read from: substituted, and with the contents of its checks' files.
    pub fn decode_step(&self, step: &Template, values: &dyn RunValues) -> Result<(StepSpec, Value), ScenarioError> {
        // These are substituted later, once for each `$(i)` or for each use.
        const DEFERRED: [&str; 3] = ["/repeat/steps", "/populate/template", "/with"];
        let mut value = step.value.clone();
        let deferred = DEFERRED.map(|pointer| value.pointer_mut(pointer).map(Value::take));
        let mut value = self.substitute(&value, values).map_err(|mistake| self.locate(step, mistake))?;
        for (pointer, part) in DEFERRED.iter().zip(deferred) {
            if let (Some(slot), Some(part)) = (value.pointer_mut(pointer), part) {
                *slot = part;
            }
        }
        let with = decode(&value["with"]).unwrap_or_default();
        let read = |sources: &[ObjectSource], template| self.objects(sources, template, &WithLocals(&with, values));
        assert_files::inline(&mut value, &read).map_err(|mistake| self.locate(step, mistake))?;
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
                ObjectSource::Path(path) if self.depends_on_a_need(path) => {}
                ObjectSource::Path(path) => {
                    let path = self.folder.join(path);
                    if let Some(objects) = self.read_ahead.get(&path).filter(|_| !template) {
                        all.extend(objects.iter().cloned().map(Loaded::Object));
                        continue;
                    }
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

    fn depends_on_a_need(&self, path: &Path) -> bool {
        self.document.needs.keys().any(|name| path.to_string_lossy().contains(&blank(name)))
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
