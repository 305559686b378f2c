//! Events that a log store has taken apart: into fields such as `user.username`, or the columns of Azure's `AKSAudit`.

use serde_json::{Map, Value};

/// Where Splunk and CloudWatch keep the event as it came, beside its fields.
const ORIGINALS: [&str; 2] = ["_raw", "@message"];

/// Azure's name for each key of an event.
const AZURE: [(&str, &str); 13] = [
    ("AuditId", "auditID"),
    ("Stage", "stage"),
    ("RequestUri", "requestURI"),
    ("Verb", "verb"),
    ("User", "user"),
    ("SourceIps", "sourceIPs"),
    ("UserAgent", "userAgent"),
    ("ObjectRef", "objectRef"),
    ("ResponseStatus", "responseStatus"),
    ("RequestObject", "requestObject"),
    ("ResponseObject", "responseObject"),
    ("RequestReceivedTime", "requestReceivedTimestamp"),
    ("StageReceivedTime", "stageTimestamp"),
];

/// The keys whose values are objects.
const NESTED: [&str; 6] =
    ["user", "impersonatedUser", "objectRef", "responseStatus", "requestObject", "responseObject"];
/// No field that is read lies deeper.
const DEEPEST: usize = 3;

/// Whether an object with this key is such an event.
pub fn is_sign(key: &[u8]) -> bool {
    matches!(key, b"AuditId" | b"_raw" | b"@message")
        || key.starts_with(b"user.")
        || key.starts_with(b"objectRef.")
        || key.starts_with(b"responseStatus.")
}

/// The event that `object` stands for, as JSON. `None` if it has none.
pub fn translate(object: &[u8]) -> Option<String> {
    let fields: Map<String, Value> = serde_json::from_slice(object).ok()?;
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let mut originals = ORIGINALS.iter().filter_map(|key| fields.get(*key)).map(as_text);
    if let Some(original) = originals.find(|text| text.contains("auditID")) {
        return Some(original);
    }
    let mut event = Value::Object(Map::new());
    for (name, value) in fields {
        // Azure's portal adds the zone to the name of a time, and Splunk marks a list with braces.
        let name = name.trim_end_matches(" [UTC]").trim_end_matches("{}");
        let name = AZURE.iter().find(|(column, _)| *column == name).map_or(name, |(_, key)| key);
        let path: Vec<&str> = name.trim_end_matches(".0").split('.').collect();
        if path.len() <= DEEPEST
            && !ORIGINALS.contains(&name)
            && let Some(slot) = slot(&mut event, &path)
        {
            *slot = restored(&path, value);
        }
    }
    event.get("auditID").is_some().then(|| event.to_string())
}

/// The place that `path` leads to, which is made. `None` if a value is in the way.
fn slot<'a>(event: &'a mut Value, path: &[&str]) -> Option<&'a mut Value> {
    let empty = || Value::Object(Map::new());
    path.iter().try_fold(event, |value, key| Some(value.as_object_mut()?.entry(*key).or_insert_with(empty)))
}

/// A table holds objects and lists as JSON text. Splunk gives a list of one as its item, and may repeat a value in a list.
fn restored(path: &[&str], value: Value) -> Value {
    let is_list = matches!(path.last(), Some(&"sourceIPs" | &"finalizers"));
    let is_object = matches!(path, [key] if NESTED.contains(key));
    match value {
        Value::String(text) if is_list => serde_json::from_str(&text).unwrap_or_else(|_| Value::from([text])),
        Value::String(text) if is_object => serde_json::from_str(&text).unwrap_or_default(),
        // A data frame makes fractions of a column that has a gap.
        Value::String(text) if path.last() == Some(&"code") => text.trim_end_matches(".0").into(),
        Value::Array(mut items) if !is_list && !items.is_empty() => items.swap_remove(0),
        other => other,
    }
}
