//! Filters, which select requests.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    error::{Mistake, unknown},
    shapes::{OneOrMany, Text},
};
use crate::history::{ListEnd, ListPart, Request, Verb, is_component};

/// A value or a list, with `*` as a wildcard. When left out, it matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "OneOrMany<String>")]
#[schemars(with = "OneOrMany<Text>")]
pub struct Patterns(pub Vec<String>);

impl TryFrom<OneOrMany<String>> for Patterns {
    type Error = &'static str;

    fn try_from(written: OneOrMany<String>) -> Result<Self, Self::Error> {
        if written.items.is_empty() {
            Err("an empty list matches nothing; leave the key out")
        } else {
            Ok(Self(written.items))
        }
    }
}

impl Patterns {
    /// Whether it was left out.
    pub fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one of the patterns matches the whole of `text`.
    pub fn matches(&self, text: &str) -> bool {
        self.is_any() || self.0.iter().any(|pattern| glob(pattern, text))
    }

    /// `*` if it was left out. As a `client`, that includes the components.
    pub fn or_all(self) -> Self {
        if self.is_any() { Self(vec!["*".into()]) } else { self }
    }

    /// Each pattern by itself.
    pub fn each(&self) -> impl Iterator<Item = Self> {
        self.0.iter().map(|pattern| Self(vec![pattern.clone()]))
    }
}

impl fmt::Display for Patterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    between.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Declares a struct that has a filter's keys beside its own. serde's `flatten` cannot refuse unknown keys.
macro_rules! with_filter {
    ($(#[$attribute:meta])* pub struct $name:ident { $($own:tt)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub struct $name {
            /// An operator, one replica (`NAME/0`) or `controller-manager`. The default is every operator.
            pub client: Patterns,
            /// get, list, watch, create, update, patch, delete, deletecollection, read or write.
            pub verb: Patterns,
            /// The API group; `""` or `core` is the core group.
            pub group: Patterns,
            /// The plural, as in `configmaps`.
            pub resource: Patterns,
            /// As in `status`; `""` is the object itself.
            pub subresource: Patterns,
            /// The namespace in the request's path.
            pub namespace: Patterns,
            /// The object's name.
            pub name: Patterns,
            /// The reply's HTTP status, as in `429` or `"5*"`.
            pub code: Patterns,
            $($own)*
        }
    };
}
pub(super) use with_filter;

with_filter! {
    /// Selects the requests that match every key given.
    pub struct Filter {}
}

impl Filter {
    /// Whether any replica of `client` is meant.
    pub fn covers_client(&self, client: &str) -> bool {
        let of_one_replica = |pattern: &String| pattern.rsplit_once('/').is_some_and(|(name, _)| name == client);
        self.names_client(client) || self.client.0.iter().any(of_one_replica)
    }

    /// Whether this replica of `client` is meant.
    pub fn covers_replica(&self, client: &str, index: u16) -> bool {
        let of_this = |pattern: &String| {
            pattern.rsplit_once('/').is_some_and(|(name, replica)| name == client && glob(replica, &index.to_string()))
        };
        self.names_client(client) || self.client.0.iter().any(of_this)
    }

    fn names_client(&self, client: &str) -> bool {
        if self.client.is_any() { !is_component(client) } else { self.client.matches(client) }
    }

    /// Whether `group` is meant.
    pub fn covers_group(&self, group: &str) -> bool {
        self.group.matches(group) || group.is_empty() && self.group.matches("core")
    }

    /// Whether `request` matches, whatever its reply is or will be.
    pub fn selects(&self, request: &Request) -> bool {
        self.resource.matches(&request.resource)
            && self.covers_replica(&request.client, request.replica)
            && self.covers_verb(request)
            && self.covers_group(&request.group)
            && self.subresource.matches(&request.subresource)
            && self.namespace.matches(&request.namespace)
            && self.name.matches(&request.name)
    }

    /// Whether `request` and its reply match.
    pub fn matches(&self, request: &Request) -> bool {
        self.selects(request)
            && (self.code.is_any() || request.code().is_some_and(|code| self.code.matches(&code.to_string())))
    }

    fn covers_verb(&self, request: &Request) -> bool {
        let streams_a_list = request.list == Some(ListPart::Stream) && request.list_end() != Some(&ListEnd::Declined);
        let names = |word: &str| self.verb.0.iter().any(|pattern| pattern == word);
        self.verb.matches(request.verb.as_str())
            || request.verb.is_read() && names("read")
            || request.verb.is_write() && names("write")
            || streams_a_list && self.verb.matches("list")
    }

    /// Refuses a verb or a code that no request can have: a ceiling on it could not fail.
    pub fn validate(&self) -> Result<(), Mistake> {
        let verbs = || Verb::ALL.iter().map(|verb| verb.as_str());
        for pattern in &self.verb.0 {
            if !matches!(&**pattern, "read" | "write") && !verbs().any(|verb| glob(pattern, verb)) {
                let methods = [("put", "update"), ("post", "create"), ("apply", "patch")];
                let message = match methods.iter().find(|(method, _)| pattern.eq_ignore_ascii_case(method)) {
                    Some((_, verb)) => format!("unknown verb `{pattern}`; did you mean `{verb}`?"),
                    None => unknown("verb", pattern, verbs().chain(["read", "write"])),
                };
                return Err(Mistake::new(message).under("verb"));
            }
        }
        match self.code.0.iter().find(|pattern| !(100..600).any(|code| glob(pattern, &code.to_string()))) {
            Some(code) => {
                Err(Mistake::new(format!("`{code}` is not an HTTP status; write it like 429 or \"5*\"")).under("code"))
            }
            None => Ok(()),
        }
    }
}

/// As in `get leases from my-operator`.
impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.verb.is_any() { "any request".into() } else { self.verb.to_string() };
        f.write_str(&verb)?;
        let parts = [
            (if self.verb.is_any() { " to " } else { " " }, &self.resource),
            ("/", &self.subresource),
            (" of group ", &self.group),
            (" named ", &self.name),
            (" in ", &self.namespace),
            (" from ", &self.client),
        ];
        parts
            .iter()
            .filter(|(_, patterns)| !patterns.is_any())
            .try_for_each(|(word, patterns)| write!(f, "{word}{patterns}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::scenario::decode;

    fn selects(filter: serde_json::Value, request: &Request) -> bool {
        decode::<Filter>(&filter).unwrap().matches(request)
    }

    #[test]
    fn verbs_clients_and_replicas() {
        let request = Request { client: "op".into(), replica: 1, verb: Verb::Patch, ..Request::default() };
        assert!(selects(json!({"verb": "write", "client": "op/1", "group": "core"}), &request));
        assert!(!selects(json!({"verb": "read"}), &request));
        assert!(!selects(json!({"client": "op/0"}), &request));
        assert!(!selects(json!({"code": "*"}), &request), "it has no reply yet");

        let from_cluster = Request { client: "controller-manager".into(), ..request };
        assert!(!selects(json!({}), &from_cluster) && selects(json!({"client": "*"}), &from_cluster));
    }

    #[test]
    fn a_streaming_list_is_a_list_and_a_watch() {
        let request = Request { verb: Verb::Watch, list: Some(ListPart::Stream), ..Request::default() };
        assert!(selects(json!({"verb": "list"}), &request) && selects(json!({"verb": "watch"}), &request));
        assert!(!selects(json!({"verb": "list"}), &Request { list: None, ..request }));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn wildcards_agree_with_a_regex(pattern in "[ab*]{0,6}", text in "[ab]{0,7}") {
            let regex = regex::Regex::new(&format!("^{}$", pattern.replace('*', ".*"))).unwrap();
            prop_assert_eq!(glob(&pattern, &text), regex.is_match(&text));
        }
    }
}
