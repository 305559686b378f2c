//! Whether an object has all that a partial one asks for.

use serde_json::Value;

/// The first place where an object falls short.
#[derive(Debug, PartialEq)]
pub struct Mismatch<'a> {
    pub path: String,
    pub expected: &'a Value,
    pub actual: &'a Value,
}

/// `None` if `actual` matches. Lists match as unordered subsets; `null` and `[]` ask for nothing to be there.
pub fn mismatch<'a>(expected: &'a Value, actual: &'a Value) -> Option<Mismatch<'a>> {
    let matches = match (expected, actual) {
        (Value::Object(wanted), Value::Object(_) | Value::Null) if !wanted.is_empty() => {
            return wanted.iter().find_map(|(key, wanted)| {
                let inner = mismatch(wanted, &actual[key])?;
                Some(Mismatch {
                    path: if inner.path.is_empty() { key.clone() } else { format!("{key}.{}", inner.path) },
                    ..inner
                })
            });
        }
        (Value::Object(wanted), Value::Object(_)) => wanted.is_empty(),
        (Value::Array(wanted), Value::Null) => wanted.is_empty(),
        (Value::Array(wanted), Value::Array(items)) if wanted.is_empty() => items.is_empty(),
        (Value::Array(wanted), Value::Array(items)) => {
            let mut taken_by = vec![None; items.len()];
            (0..wanted.len()).all(|want| place(want, wanted, items, &mut taken_by, &mut vec![false; items.len()]))
        }
        (Value::Number(wanted), Value::Number(number)) if wanted.is_f64() || number.is_f64() => {
            wanted.as_f64() == number.as_f64()
        }
        _ => expected == actual,
    };
    (!matches).then_some(Mismatch { path: String::new(), expected, actual })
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
