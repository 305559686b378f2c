//! Whether an object has all that a partial one asks for, and if not, the one field in which it falls short.

use std::fmt;

use serde_json::Value;

/// The keys by which Kubernetes tells the items of a list apart.
const ITEM_KEYS: [&str; 3] = ["name", "type", "key"];
/// How much of a value a message shows, in characters.
const SHOWN: usize = 120;

/// The first place where an object falls short.
#[derive(Debug, PartialEq)]
pub struct Mismatch<'a> {
    /// As in `status.conditions[type=Ready].status` or `spec.ports[0].port`.
    pub path: String,
    difference: Difference<'a>,
}

#[derive(Debug, PartialEq)]
enum Difference<'a> {
    Value {
        expected: &'a Value,
        actual: &'a Value,
    },
    /// No item of the list is left for one that is described so.
    NoItem {
        described: String,
        is_empty: bool,
    },
}

/// `None` if `actual` matches. Lists match as unordered subsets; `null` and `[]` ask for nothing to be there.
pub fn mismatch<'a>(expected: &'a Value, actual: &'a Value) -> Option<Mismatch<'a>> {
    let matches = match (expected, actual) {
        (Value::Object(wanted), Value::Object(_) | Value::Null) if !wanted.is_empty() => {
            return wanted.iter().find_map(|(key, wanted)| Some(mismatch(wanted, &actual[key])?.under(key)));
        }
        (Value::Object(wanted), Value::Object(_)) => wanted.is_empty(),
        (Value::Array(wanted), Value::Null) if wanted.is_empty() => true,
        (Value::Array(wanted), Value::Null) => return list_mismatch(wanted, &[]),
        (Value::Array(wanted), Value::Array(items)) if wanted.is_empty() => items.is_empty(),
        (Value::Array(wanted), Value::Array(items)) => return list_mismatch(wanted, items),
        (Value::Number(wanted), Value::Number(number)) if wanted.is_f64() || number.is_f64() => {
            wanted.as_f64() == number.as_f64()
        }
        _ => expected == actual,
    };
    (!matches).then_some(Mismatch { path: String::new(), difference: Difference::Value { expected, actual } })
}

/// How the first wanted item that finds none of its own differs from the spare item that is most like it.
fn list_mismatch<'a>(wanted: &'a [Value], items: &'a [Value]) -> Option<Mismatch<'a>> {
    let mut taken_by = vec![None; items.len()];
    let unplaced =
        (0..wanted.len()).find(|want| !place(*want, wanted, items, &mut taken_by, &mut vec![false; items.len()]))?;
    let want = &wanted[unplaced];
    let mut spare = items.iter().enumerate().filter(|(index, item)| taken_by[*index].is_none() && item.is_object());
    let key = ITEM_KEYS.into_iter().find_map(|key| Some((key, want[key].as_str()?)));
    let nearest = match (key, want.as_object()) {
        (Some((key, value)), _) => {
            spare.find(|(_, item)| item[key] == value).map(|(_, item)| (format!("[{key}={value}]"), item))
        }
        (None, Some(fields)) => {
            let differences =
                |item: &Value| fields.iter().filter(|(key, one)| mismatch(one, &item[key]).is_some()).count();
            spare.min_by_key(|(_, item)| differences(item)).map(|(index, item)| (format!("[{index}]"), item))
        }
        (None, None) => None,
    };
    nearest.and_then(|(label, item)| Some(mismatch(want, item)?.under(&label))).or_else(|| {
        let described = match key {
            Some((key, value)) => format!("with the {key} {value:?}"),
            None if want.is_object() => format!("for the one wanted at [{unplaced}]"),
            None => shown(want, 0),
        };
        Some(Mismatch { path: String::new(), difference: Difference::NoItem { described, is_empty: items.is_empty() } })
    })
}

impl Mismatch<'_> {
    fn under(self, step: &str) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        Self { path: format!("{step}{dot}{}", self.path), ..self }
    }
}

/// As in `had "False" in status.conditions[type=Ready].status, not "True"`.
impl fmt::Display for Mismatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.difference {
            Difference::NoItem { described, is_empty: true } => {
                write!(f, "had nothing in {}, so no item {described}", self.path)
            }
            Difference::NoItem { described, .. } => write!(f, "had no item {described} in {}", self.path),
            Difference::Value { expected, actual } => {
                let texts = expected.as_str().zip(actual.as_str());
                let same =
                    texts.map_or(0, |(one, other)| one.chars().zip(other.chars()).take_while(|(a, b)| a == b).count());
                // Two long texts are shown from shortly before they part.
                let from = if same > SHOWN / 2 { same - SHOWN / 4 } else { 0 };
                write!(f, "had {} in {}, not {}", shown(actual, from), self.path, shown(expected, from))
            }
        }
    }
}

/// A value in a few words, or a text from its character number `from`.
fn shown(value: &Value, from: usize) -> String {
    match value {
        Value::Null => "nothing".into(),
        Value::Array(items) if !items.is_empty() => format!("a list of {}", items.len()),
        Value::Object(entries) if !entries.is_empty() => "a mapping".into(),
        Value::String(text) => {
            let part: String = text.chars().skip(from).take(SHOWN).collect();
            let before = if from > 0 { "…" } else { "" };
            let after = if text.chars().count() > from + SHOWN { "…" } else { "" };
            format!("{before}{}{after}", Value::from(part))
        }
        other => other.to_string(),
    }
}

/// Finds `wanted[want]` an item of its own, moving earlier ones aside if they have another match.
fn place(want: usize, wanted: &[Value], items: &[Value], taken_by: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    (0..items.len()).any(|index| {
        if tried[index] || mismatch(&wanted[want], &items[index]).is_some() {
            return false;
        }
        tried[index] = true;
        let free = taken_by[index].is_none_or(|other| place(other, wanted, items, taken_by, tried));
        if free {
            taken_by[index] = Some(want);
        }
        free
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn each_wanted_item_needs_one_of_its_own() {
        let actual = json!({"list": [{"a": 1, "b": 2}, {"a": 1}], "n": 2.0});
        assert_eq!(mismatch(&json!({"list": [{"a": 1}, {"b": 2}], "n": 2, "gone": null, "none": []}), &actual), None);
        for expected in [
            json!({"list": [{"b": 2}, {"b": 2}]}),
            json!({"list": []}),
            json!({"n": "2"}),
            json!({"n": null}),
            json!({"x": {}}),
        ] {
            assert!(mismatch(&expected, &actual).is_some(), "{expected}");
        }
        assert_eq!(mismatch(&json!({"status": {"phase": "Running"}}), &actual).unwrap().path, "status.phase");
    }

    #[test]
    fn a_mismatch_names_the_field_inside_a_list() {
        let actual = json!({
            "conditions": [{"type": "Synced", "status": "True"}, {"type": "Ready", "status": "False"}],
            "ports": [{"port": 80, "protocol": "TCP"}, {"port": 53, "protocol": "UDP", "to": {"at": 1}}],
            "finalizers": ["a"],
            "script": format!("{}old", "x".repeat(500)),
        });
        let told = |expected| mismatch(&expected, &actual).unwrap().to_string();
        assert_eq!(
            told(json!({"conditions": [{"type": "Ready", "status": "True"}]})),
            r#"had "False" in conditions[type=Ready].status, not "True""#
        );
        assert_eq!(told(json!({"conditions": [{"type": "Up"}]})), r#"had no item with the type "Up" in conditions"#);
        assert_eq!(told(json!({"ports": [{"port": 53, "to": {"at": 2}}]})), "had 1 in ports[1].to.at, not 2");
        assert_eq!(told(json!({"finalizers": ["b"]})), r#"had no item "b" in finalizers"#);
        assert_eq!(told(json!({"owners": ["b"]})), r#"had nothing in owners, so no item "b""#);
        assert_eq!(told(json!({"finalizers": []})), "had a list of 1 in finalizers, not []");
        let long = told(json!({"script": format!("{}new", "x".repeat(500))}));
        assert!(long.len() < 120 && long.contains("xold\" in script") && long.ends_with("xnew\""), "{long}");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn lists_of_scalars_match_as_multisets(wanted in prop::collection::vec(0..3, 1..5), items in prop::collection::vec(0..3, 0..7)) {
            let count = |list: &[i32], value| list.iter().filter(|item| **item == value).count();
            let is_subset = (0..3).all(|value| count(&wanted, value) <= count(&items, value));
            prop_assert_eq!(mismatch(&json!(wanted), &json!(items)).is_none(), is_subset);
        }
    }
}
