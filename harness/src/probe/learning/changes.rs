//! Changes to the spec, or other content, of the workload's objects, each of one field.
//!
//! A value comes from the schema, from another sample, or from what the field plainly is: a flag, a number, a quantity, an
//! image or a set of labels. Any other text may name something, and an invented name would only show a misconfiguration.

use serde_json::{Value, json};

use super::{
    census::{Census, content},
    field::Field,
};
use crate::{
    client::{MERGE, Resource},
    probe::workload::{Act, NAMESPACE},
    scenario::Object,
};

/// Below this, the fields that no sample sets are mostly those of embedded Kubernetes types.
const DEEPEST_UNSET: usize = 3;
const MOST_TRIED: usize = 3;

/// A change that the apiserver, with the operator's webhooks, accepts.
#[derive(Clone, Debug)]
pub struct Change {
    pub original: Object,
    pub changed: Object,
    pub field: String,
    /// What the field was; null if it was not set.
    pub from: Value,
    pub to: Value,
}

/// The changes to the first object of each kind that `acts` apply.
pub async fn learn(census: &Census, acts: &[Act]) -> Vec<Change> {
    let given: Vec<&Object> = acts.iter().filter(|act| act.is_plain).flat_map(|act| &act.objects).collect();
    let mut changes = Vec::new();
    for (position, object) in given.iter().enumerate() {
        let is_alike = |other: &&&Object| (other.api_version(), other.kind()) == (object.api_version(), object.kind());
        let is_first = given[..position].iter().find(is_alike).is_none();
        if is_first && object.kind() != Resource::definitions().kind && !object.is_secret() {
            let samples: Vec<&Value> = given.iter().filter(is_alike).map(|sample| sample.value()).collect();
            changes.extend(accepted(census, object, &samples).await.unwrap_or_default());
        }
    }
    changes
}

async fn accepted(census: &Census, object: &Object, samples: &[&Value]) -> Option<Vec<Change>> {
    let resource = census.api.resolve(object.api_version(), object.kind()).await.ok()?;
    let path = resource.path(Some(census.real(object.namespace().unwrap_or(NAMESPACE))), object.name());
    let stored = census.api.get(&path).await.ok()?;
    let schema = schema_of(census, &resource).await.unwrap_or_default();
    let mut changes = Vec::new();
    for (field, values) in candidates(object.value(), &stored, &schema, samples) {
        for to in values.into_iter().take(MOST_TRIED) {
            let Some(changed) = field.set(object.value(), to.clone()) else { continue };
            let patch = field.merge_patch(&changed)?;
            let tried = census.api.patch_at(&format!("{path}?dryRun=All"), MERGE, &patch).await;
            if tried.is_ok_and(|result| field.of(&result) != field.of(&stored)) {
                let (from, changed) = (field.of(&stored).clone(), changed.try_into().ok()?);
                changes.push(Change { original: object.clone(), changed, field: field.to_string(), from, to });
                break;
            }
        }
    }
    Some(changes)
}

async fn schema_of(census: &Census, resource: &Resource) -> Option<Value> {
    let name = format!("{}.{}", resource.plural, resource.group());
    let definition = census.api.get(&Resource::definitions().path(None, Some(&name))).await.ok()?;
    let is_served = |version: &&Value| version["name"].as_str() == resource.api_version.rsplit('/').next();
    Some(definition["spec"]["versions"].as_array()?.iter().find(is_served)?["schema"]["openAPIV3Schema"].clone())
}

/// The fields of the content with the values to try: first those that `object` sets, then those of the other samples, then
/// those that only the schema has. `stored` is `object` with its defaults.
fn candidates(object: &Value, stored: &Value, schema: &Value, samples: &[&Value]) -> Vec<(Field, Vec<Value>)> {
    let top = |key: &String| Field::default().key(key);
    let parts = [object].into_iter().chain(samples.iter().copied()).flat_map(content);
    let set = parts.flat_map(|(key, part)| top(key).scalars(part)).map(|(field, _)| field);
    let mut fields: Vec<Field> = Vec::new();
    for field in set.chain(content(&schema["properties"]).flat_map(|(key, _)| declared(&top(key), schema))) {
        if !fields.contains(&field) {
            fields.push(field);
        }
    }
    let with_values = fields.into_iter().map(|field| {
        let (now, schema) = (field.of(stored), field.in_schema(schema));
        let listed = schema["enum"].as_array().into_iter().flatten().chain([&schema["default"], &schema["example"]]);
        let known = listed.chain(samples.iter().map(|sample| field.of(sample))).cloned();
        let values = known.chain(derived(&field, now, schema)).filter(|value| !value.is_null() && value != now);
        let values = values.collect();
        (field, values)
    });
    with_values.collect()
}

/// The fields at and below `field` that `schema` declares and that have no fields of their own.
fn declared(field: &Field, schema: &Value) -> Vec<Field> {
    match field.in_schema(schema)["properties"].as_object() {
        Some(_) if field.depth() >= DEEPEST_UNSET => Vec::new(),
        Some(properties) => properties.keys().flat_map(|name| declared(&field.key(name), schema)).collect(),
        None => vec![field.clone()],
    }
}

fn derived(field: &Field, now: &Value, schema: &Value) -> Vec<Value> {
    let name = field.names().next_back().unwrap_or_default().to_lowercase();
    match (now, schema["type"].as_str()) {
        (Value::Bool(flag), _) => vec![(!flag).into()],
        (Value::Null, Some("boolean")) => vec![true.into()],
        (Value::Null, Some("integer")) => vec![schema["minimum"].clone()],
        (Value::Number(number), _) => {
            let near = [1, -1].into_iter().filter_map(|step| number.as_i64()?.checked_add(step));
            near.filter(|number| *number >= 0).map(Value::from).collect()
        }
        (Value::String(image), _) if name.ends_with("image") => vec![format!("{image}-2").into()],
        (Value::String(text), _) => doubled_quantity(text).into_iter().map(Value::from).collect(),
        (Value::Null, Some("object")) if name.ends_with("labels") || name.ends_with("annotations") => {
            vec![json!({"probe.kubefault.test/changed": "yes"})]
        }
        _ => Vec::new(),
    }
}

fn doubled_quantity(text: &str) -> Option<String> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let doubled = number.parse::<u32>().ok()?.checked_mul(2)?;
    ["m", "Ki", "Mi", "Gi", "Ti", "k", "M", "G", "T"].contains(&unit).then(|| format!("{doubled}{unit}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_from_the_schema_and_the_samples_and_no_name_is_invented() {
        let object = json!({"top": true, "status": {"on": true}, "spec": {"replicas": 1, "size": "1Gi", "secret": "login", "mode": "a"}});
        let other = json!({"spec": {"class": "fast"}});
        let properties = json!({
            "mode": {"type": "string", "enum": ["a", "b"]},
            "tls": {"properties": {"on": {"type": "boolean"}, "issuer": {"type": "string"}}},
        });
        let schema = json!({"properties": {"spec": {"properties": properties}}});
        let found = candidates(&object, &object, &schema, &[&object, &other]);
        let firsts: serde_json::Map<_, _> =
            found.iter().filter_map(|(field, values)| Some((field.to_string(), values.first()?.clone()))).collect();
        let expected = json!({"top": false, "spec.replicas": 2, "spec.size": "2Gi", "spec.mode": "b", "spec.class": "fast", "spec.tls.on": true});
        assert_eq!(Value::from(firsts), expected);
    }
}
