//! The paths of the fields in which two versions of an object differ. A path has names and positions, never a value.

use serde_json::Value;

/// More would explain no more.
const MOST_PATHS: usize = 8;

/// In characters. A key may be of any length.
pub const LONGEST_PATH: usize = 300;

/// The server moves the last three with every write, and the items of a list lack the first two.
const LEFT_OUT: [&str; 5] =
    ["apiVersion", "kind", "metadata.resourceVersion", "metadata.generation", "metadata.managedFields"];

/// The first few paths that differ, as in `status.conditions[0].message` or `metadata.labels["example.com/a"]`.
pub fn changed(before: &Value, after: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    compare("", before, after, &mut paths);
    paths
}

fn compare(path: &str, before: &Value, after: &Value, paths: &mut Vec<String>) {
    if paths.len() == MOST_PATHS || before == after || LEFT_OUT.contains(&path) {
        return;
    }
    match (before, after) {
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
            for (index, (before, after)) in before.iter().zip(after).enumerate() {
                compare(&format!("{path}[{index}]"), before, after, paths);
            }
        }
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null)
            if keys(before).chain(keys(after)).count() > 0 =>
        {
            let removed = keys(before).filter(|key| after.get(key).is_none());
            for key in keys(after).chain(removed) {
                compare(&child(path, key), &before[key], &after[key], paths);
            }
        }
        _ => paths.push(path.into()),
    }
}

fn keys(value: &Value) -> impl Iterator<Item = &String> {
    value.as_object().into_iter().flat_map(|entries| entries.keys())
}

fn child(path: &str, key: &str) -> String {
    let is_word = !key.is_empty() && key.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    match path {
        _ if !is_word => format!("{path}[{key:?}]"),
        "" => key.into(),
        _ => format!("{path}.{key}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_are_named_whether_changed_added_or_removed() {
        let before = json!({
            "kind": "Thing",
            "metadata": {"resourceVersion": "1", "generation": 1, "finalizers": ["a"]},
            "spec": {"gone": 1, "generation": 1},
            "status": {"conditions": [{"message": "a"}, {"message": "b"}]},
        });
        let after = json!({
            "metadata": {"resourceVersion": "2", "managedFields": [], "finalizers": [], "labels": {"a.b/c": "d"}},
            "spec": {"generation": 2, "empty": {}},
            "status": {"conditions": [{"message": "a"}, {"message": "c"}]},
        });
        let expected = [
            "metadata.finalizers",
            r#"metadata.labels["a.b/c"]"#,
            "spec.generation",
            "spec.empty",
            "spec.gone",
            "status.conditions[1].message",
        ];
        assert_eq!(changed(&before, &after), expected);
        assert!(changed(&after, &after).is_empty());
    }

    #[test]
    fn only_the_first_few_are_named() {
        assert_eq!(changed(&json!({"a": vec![0; 99]}), &json!({"a": vec![1; 99]})).len(), MOST_PATHS);
    }
}
