//! JSON, where it is no YAML: jq prints objects one after another.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::tree::{DEEPEST, Flaw, MOST_NODES, Problem};

/// A string, a bracket, or any other value.
static TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[\[\]{}]|[^ \t\r\n\[\]{},:"]+"#).ok());

fn is_json(text: &str) -> bool {
    Deserializer::from_str(text).into_iter::<IgnoredAny>().all(|value| value.is_ok())
}

/// Holds a text that is JSON to the limits of YAML, before anything is built of it. Any other text passes.
pub fn check_limits(text: &str) -> Result<(), Flaw> {
    if !is_json(text) {
        return Ok(());
    }
    let (mut values, mut depth) = (0, 0);
    for token in TOKEN.iter().flat_map(|token| token.find_iter(text)) {
        match token.as_str() {
            "]" | "}" => depth -= 1,
            "[" | "{" => (values, depth) = (values + 1, depth + 1),
            _ => values += 1,
        }
        if values > MOST_NODES || depth > DEEPEST {
            let line = text[..token.end()].lines().count().try_into().unwrap_or(u32::MAX);
            return Err(Flaw { line, problem: if depth > DEEPEST { Problem::TooDeep } else { Problem::TooLarge } });
        }
    }
    Ok(())
}

/// The values of `text`, if it is JSON.
pub fn values(text: &str) -> Option<Vec<Value>> {
    // One that is broken at its end would otherwise be built up to there, beyond any limit.
    is_json(text).then_some(())?;
    Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().ok()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::scenario::yaml::manifests;

    #[test]
    fn json_has_the_limits_of_yaml() {
        let read = |text: String| manifests(&text, Path::new("a.json")).map(|all| all.len()).map_err(|e| e.to_string());
        let nested = |depth| format!("{{}}\n{}\"[\\\"[\"{}", "[".repeat(depth), "]".repeat(depth));
        assert_eq!(read(nested(100)), Ok(2));
        assert!(read(nested(101)).unwrap_err().contains("a.json:2: cannot read this JSON: it nests over 100 deep"));
        assert!(read("{}".repeat(2_000_001)).unwrap_err().contains("it holds over 2000000 values"));
    }
}
