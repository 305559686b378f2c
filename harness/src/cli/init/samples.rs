//! Choosing the objects that the operator is given to work on.
//!
//! The samples that a kustomization in `config/samples` names are taken as they are. Otherwise each kind gets the files
//! in that folder, or else the shallowest that it has anywhere.

use std::path::Path;

use serde_json::Value;

use super::{
    kinds::{Kind, is_served, kind_of},
    render::Format,
    tree::{Source, Tree, depth, is_same, items},
};
use crate::scenario::Object;

const FOLDER: &str = "config/samples";

/// What to apply. `notes` gets what is wrong with it.
pub async fn find(tree: &Tree, kinds: &[Kind], notes: &mut Vec<String>) -> Vec<Source> {
    let names: Vec<&str> = kinds.iter().map(|kind| &*kind.name).collect();
    let folder = Path::new(FOLDER);
    if tree.is_kustomization(folder) {
        match Format::Kustomization.render(&tree.root.join(folder)).await {
            Ok(objects) if objects.is_empty() => {}
            Ok(objects) => {
                let source = Source { path: folder.into(), objects };
                notes.extend(blanks(&source, kinds).map(|blank| format!("{blank}; fill it in.")));
                return vec![source];
            }
            Err(error) => notes.push(format!("The kustomization in {FOLDER} is passed over: {error}")),
        }
    }
    let mut files = tree.mentioning(&names);
    files.retain(|file| !file.deploys() && file.objects.iter().all(|object| is_served(object, kinds)));
    let mut chosen: Vec<Source> = Vec::new();
    for kind in kinds {
        for file in files_for(kind, &files, kinds, notes) {
            let is_new = |object: &Object| !chosen.iter().flat_map(|one| &one.objects).any(|one| is_same(one, object));
            if file.objects.iter().any(|object| kind.schema_of(object).is_some() && is_new(object)) {
                chosen.push(file.clone());
            }
        }
    }
    chosen
}

/// Those of `files` that are the samples of `kind`.
fn files_for<'a>(kind: &Kind, files: &'a [Source], kinds: &[Kind], notes: &mut Vec<String>) -> Vec<&'a Source> {
    let all = || files.iter().filter(|file| file.objects.iter().any(|object| kind.schema_of(object).is_some()));
    let distance = |file: &Source| if file.path.starts_with(FOLDER) { 0 } else { depth(&file.path) };
    let least = all().map(distance).min();
    let is_filled = |file: &&Source| blanks(file, kinds).next().is_none();
    let (mut filled, untouched): (Vec<&Source>, Vec<&Source>) =
        all().filter(|file| Some(distance(file)) == least).partition(is_filled);
    if filled.is_empty() {
        // The shortest example is the least likely to need more than the operator.
        let size = |file: &&Source| file.objects.iter().map(|object| object.value().to_string().len()).sum::<usize>();
        filled.extend(all().filter(is_filled).min_by_key(size));
    }
    let remedy = filled.first().map_or("fill it in".into(), |file| format!("{} is used instead", file.path.display()));
    notes.extend(untouched.iter().flat_map(|file| blanks(file, kinds)).map(|blank| format!("{blank}; {remedy}.")));
    if filled.is_empty() { untouched } else { filled }
}

/// The start of a sentence on each field that is as kubebuilder scaffolds it: a key with only a comment under it.
fn blanks<'a>(source: &'a Source, kinds: &'a [Kind]) -> impl Iterator<Item = String> {
    source.objects.iter().filter_map(move |object| {
        let schema = kind_of(object, kinds)?.schema_of(object)?;
        let is_blank = |(key, value): &(&String, &Value)| value.is_null() && *key != "status";
        let (field, _) = object.value().as_object()?.iter().find(is_blank)?;
        let required = items(&schema["properties"][field]["required"]).iter().filter_map(Value::as_str);
        let required: Vec<String> = required.map(|key| format!("`{field}.{key}`")).collect();
        let demand = if required.is_empty() { String::new() } else { format!(", and needs {}", required.join(", ")) };
        Some(format!("In {}, `{field}` of {object} is empty{demand}", source.path.display()))
    })
}
