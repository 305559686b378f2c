//! The paths of the Kubernetes API: making them from a kind, and reading them again.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// The collection of all namespaces.
pub const NAMESPACES: &str = "/api/v1/namespaces";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// A kind, and where it is served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Resource {
    /// A namespaced kind of the core group. Every cluster serves those, so they need no discovery.
    pub fn core(kind: &str, plural: &str) -> Self {
        Self::namespaced("v1", kind, plural)
    }

    /// A namespaced kind whose path is known without discovery.
    pub fn namespaced(api_version: &str, kind: &str, plural: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), plural: plural.into(), namespaced: true }
    }

    /// The same for a kind that has no namespace.
    pub fn cluster_wide(api_version: &str, kind: &str, plural: &str) -> Self {
        Self { namespaced: false, ..Self::namespaced(api_version, kind, plural) }
    }

    /// CustomResourceDefinitions.
    pub fn definitions() -> Self {
        Self::cluster_wide("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
    }

    /// APIServices.
    pub fn api_services() -> Self {
        Self::cluster_wide("apiregistration.k8s.io/v1", "APIService", "apiservices")
    }

    /// MutatingWebhookConfigurations.
    pub fn mutating_webhooks() -> Self {
        Self::cluster_wide(ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations")
    }

    /// ValidatingWebhookConfigurations.
    pub fn validating_webhooks() -> Self {
        Self::cluster_wide(ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
    }

    /// The path of the collection, or of the object `name` in it. With no namespace, that of all namespaces.
    pub fn path(&self, namespace: Option<&str>, name: Option<&str>) -> String {
        let segment = |text| utf8_percent_encode(text, SEGMENT);
        let scope = namespace.filter(|_| self.namespaced).map(|name| format!("/namespaces/{}", segment(name)));
        let name = name.map(|name| format!("/{}", segment(name)));
        format!("{}{}/{}{}", root(&self.api_version), scope.unwrap_or_default(), self.plural, name.unwrap_or_default())
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }
}

pub(super) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub(super) fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => {
            format!("/apis/{}/{}", utf8_percent_encode(group, SEGMENT), utf8_percent_encode(version, SEGMENT))
        }
        None => format!("/api/{}", utf8_percent_encode(api_version, SEGMENT)),
    }
}

/// What the path of a write names.
#[derive(Debug, PartialEq)]
pub struct Address<'a> {
    pub collection: String,
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
}

impl<'a> Address<'a> {
    /// `None` if `path` names no resource.
    pub fn of(path: &'a str) -> Option<Self> {
        let segments: Vec<&str> = path.split('?').next()?.split('/').collect();
        let root = if *segments.get(1)? == "api" { 3 } else { 4 };
        let (namespace, length) = match segments.get(root..)? {
            ["namespaces", _, "status" | "finalize"] => (None, 1),
            ["namespaces", namespace, _, ..] => (Some(*namespace), 3),
            [_, ..] => (None, 1),
            [] => return None,
        };
        Some(Self {
            collection: segments[..root + length].join("/"),
            namespace,
            name: segments.get(root + length).copied(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_is_told_from_what_is_in_it() {
        for (path, collection, namespace, name) in [
            ("/api/v1/namespaces", "/api/v1/namespaces", None, None),
            ("/api/v1/namespaces/a?force=true", "/api/v1/namespaces", None, Some("a")),
            ("/api/v1/namespaces/a/status", "/api/v1/namespaces", None, Some("a")),
            ("/api/v1/namespaces/a/pods", "/api/v1/namespaces/a/pods", Some("a"), None),
            ("/apis/g/v1/namespaces/a/things/b/status", "/apis/g/v1/namespaces/a/things", Some("a"), Some("b")),
            ("/apis/g/v1/things/b/status", "/apis/g/v1/things", None, Some("b")),
        ] {
            assert_eq!(Address::of(path), Some(Address { collection: collection.into(), namespace, name }));
        }
        assert_eq!((Address::of("/apis/g/v1"), Address::of("")), (None, None));
    }
}
