//! Whether any object of a kind could match a partial one, going by the kind's schema.

use serde_json::Value;

use crate::{
    check::{Judgement, Want},
    history::{History, Seen, Shape, Verdict, Watched},
    scenario::{Object, nearest},
};

/// Overrules a verdict on a partial object that nothing could match, and a pass that needs a schema which is not there.
pub fn hold_to_schema(
    mut judgement: Judgement,
    object: &Object,
    passes_unmatched: bool,
    history: &History,
) -> Judgement {
    let passed = judgement.verdict == Verdict::Pass;
    // What a match showed to be there needs no schema.
    let is_proven = passed && !passes_unmatched && !asks_for_nothing(object.value());
    if is_proven || only_selects(object.value()) || judgement.verdict == Verdict::Inconclusive {
        return judgement;
    }
    let kind = object.kind();
    judgement.wants.push(Want::Schema { api_version: object.api_version().into(), kind: kind.into() });
    match history.schema(object.api_version(), kind) {
        Some(schema) => match flaw(object.value(), &schema.shape, "") {
            Some(flaw) => judgement.overruled(format!("This check proves nothing: in a {kind}, {flaw}")),
            None => judgement,
        },
        None => {
            judgement.unsettled |= passed;
            judgement.unless(|| {
                Some(format!("The schema of {kind} could not be read, so a misspelt field would go unseen."))
            })
        }
    }
}

/// Says so if `object` names a namespace, and objects of its kind were seen to have none.
pub fn has_no_namespace(object: &Object, history: &History) -> Option<String> {
    object.namespace()?;
    let of_kind = history.observations.iter().filter(|observation| {
        matches!(&*observation.subject, Watched::Objects { api_version, kind, .. }
            if api_version == object.api_version() && kind == object.kind())
    });
    let mut seen = of_kind.filter_map(|observation| match &observation.seen {
        Seen::Listed(objects) => objects.first(),
        Seen::Changed(object) => Some(object),
        _ => None,
    });
    let is_cluster_wide = seen.next()?.0["metadata"]["namespace"].is_null();
    is_cluster_wide.then(|| format!("A {} has no namespace, so leave `metadata.namespace` out.", object.kind()))
}

/// Whether it has only what every object has: a kind, a name, a namespace and labels.
fn only_selects(partial: &Value) -> bool {
    let is_selector = |(key, value): (&String, &Value)| match &**key {
        "name" | "namespace" => true,
        "labels" => value.as_object().is_some_and(|labels| labels.values().all(Value::is_string)),
        _ => false,
    };
    partial.as_object().into_iter().flatten().all(|(key, value)| match &**key {
        "apiVersion" | "kind" => true,
        "metadata" => value.as_object().into_iter().flatten().all(is_selector),
        _ => false,
    })
}

/// Whether some part of it is met by a field that is not there.
fn asks_for_nothing(partial: &Value) -> bool {
    match partial {
        Value::Null => true,
        Value::Array(items) => items.is_empty() || items.iter().any(asks_for_nothing),
        Value::Object(entries) => entries.values().any(asks_for_nothing),
        _ => false,
    }
}

/// The first part of `partial`, which lies at `path`, that `shape` has no room for.
fn flaw(partial: &Value, shape: &Shape, path: &str) -> Option<String> {
    let should_be = match (shape, partial) {
        (Shape::Any, _)
        | (_, Value::Null)
        | (Shape::Text | Shape::IntegerOrText, Value::String(_))
        | (Shape::Number, Value::Number(_))
        | (Shape::Boolean, Value::Bool(_)) => return None,
        (Shape::Integer | Shape::IntegerOrText, Value::Number(number))
            if number.as_f64().is_some_and(|number| number.fract() == 0.0) =>
        {
            return None;
        }
        (Shape::OneOf(allowed), Value::String(text)) => {
            return (!allowed.contains(text)).then(|| format!("`{path}` is one of: {}.", allowed.join(", ")));
        }
        (Shape::List(item), Value::Array(items)) => {
            return items.iter().enumerate().find_map(|(index, one)| flaw(one, item, &format!("{path}[{index}]")));
        }
        (Shape::Mapping { fields, others }, Value::Object(entries)) => {
            return entries.iter().find_map(|(key, value)| {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                let Some(shape) = fields.get(key).or(others.as_deref()) else {
                    let near = nearest(key, fields.keys().map(String::as_str));
                    let hint = near.map_or(".".into(), |near| format!("; did you mean `{near}`?"));
                    return Some(format!("there is never a field `{path}`{hint}"));
                };
                flaw(value, shape, &path)
            });
        }
        (Shape::Text | Shape::OneOf(_), _) => "text",
        (Shape::Integer, _) => "a whole number",
        (Shape::Number, _) => "a number",
        (Shape::IntegerOrText, _) => "a whole number or text",
        (Shape::Boolean, _) => "a boolean",
        (Shape::List(_), _) => "a list",
        (Shape::Mapping { .. }, _) => "a mapping",
    };
    // The value itself may be a Secret's.
    let (given, remedy) = match partial {
        Value::Bool(_) if should_be.ends_with("text") => ("a boolean", "; put it in quotes"),
        Value::Number(_) if should_be == "text" => ("a number", "; put it in quotes"),
        Value::Bool(_) => ("a boolean", ""),
        Value::Number(_) => ("this number", ""),
        Value::String(_) => ("text", ""),
        Value::Array(_) => ("a list", ""),
        Value::Object(_) | Value::Null => ("a mapping", ""),
    };
    Some(format!("`{path}` is {should_be}, never {given}{remedy}."))
}
