//! Label selectors, written as for `kubectl --selector`.

use std::{collections::BTreeMap, fmt, str::FromStr, sync::LazyLock};

use regex::Regex;

use super::scalar::scalar;

const KEY: &str = r"(?:[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?";
const VALUE: &str = r"[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?";

/// One requirement, and the comma that follows it unless it is the last.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let comparison = format!(r"\s*(?<operator>==?|!=)\s*(?<value>{VALUE})?");
    let set = format!(r"\s+(?<relation>in|notin)\s*\((?<values>\s*{VALUE}\s*(?:,\s*{VALUE}\s*)*)\)");
    let pattern = format!(r"(?-u)^\s*(?:!\s*(?<absent>{KEY})|(?<key>{KEY})(?:{comparison}|{set})?)\s*(?:(?<more>,)|$)");
    Regex::new(&pattern).unwrap_or_else(|_| unreachable!("the pattern is fixed"))
});

/// Selects the objects whose labels meet all of its requirements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    requirements: Vec<Requirement>,
    written: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: String,
    /// `None` stands for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

/// Text that is no selector.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a label selector; write it like `app=db`, `app=db,role!=primary` or `tier in (a,b),!canary`")]
pub struct SelectorError(String);

impl Selector {
    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.requirements.iter().all(|Requirement { key, values, is_negated }| {
            let is_listed = |value| values.as_ref().is_none_or(|values| values.contains(value));
            labels.get(key).is_some_and(is_listed) != *is_negated
        })
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let mut requirements = Vec::new();
        let mut rest = text;
        loop {
            let found = REQUIREMENT.captures(rest).ok_or_else(|| SelectorError(text.into()))?;
            let part = |name| found.name(name).map(|part| part.as_str());
            let one_value = part("operator").map(|_| part("value").unwrap_or_default());
            let values = one_value.or(part("values"));
            requirements.push(Requirement {
                key: part("key").or(part("absent")).unwrap_or_default().into(),
                values: values.map(|values| values.split(',').map(|value| value.trim().into()).collect()),
                is_negated: part("absent").is_some()
                    || part("operator") == Some("!=")
                    || part("relation") == Some("notin"),
            });
            match found.name("more") {
                Some(comma) => rest = &rest[comma.end()..],
                None => return Ok(Self { requirements, written: text.into() }),
            }
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

scalar!(Selector, "A label selector, such as app=db,role!=primary");

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_form_of_kubectl_selects_as_it_does_there() {
        let labels = [("app", "db"), ("example.com/role", "primary"), ("bare", "")];
        let labels = labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let selects = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        for text in
            ["app=db", "app == db, example.com/role!=x", "app", "!x", "x!=y", "bare=", "app in (a, db),x notin (y)"]
        {
            assert!(selects(text), "{text}");
        }
        for text in ["app=d", "app=db,x", "!app", "app!=db", "app=", "x=", "app notin (db)", "x in (db)"] {
            assert!(!selects(text), "{text}");
        }
        for text in ["", " ", "app=db,", "app: db", "app=d*", "!app=db", "app in ()", "app in (a", "=db", "a=b c=d"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_text_panics(text in "([ab!=,() /]|in|notin|\\PC){0,12}") {
            let _ = text.parse::<Selector>().map(|selector| selector.matches(&BTreeMap::new()));
        }
    }
}
