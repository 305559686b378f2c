//! Filters in code.

use super::draft::{Draft, OrText, builder, words};

builder! {
    /// Selects the requests that match every key given. A key given twice matches either value, and `*` is a wildcard.
    ///
    /// ```
    /// let locks = kubefault::build::Filter::client("widgets").verb("write").resource("leases").resource("configmaps");
    /// ```
    Filter
}

impl Filter {
    /// The requests of every operator, and of every client that a session made. The control plane's are left out.
    pub fn all() -> Self {
        Self(Draft::default())
    }

    /// The requests of an operator, one replica (`NAME/0`), a session's client, `controller-manager` or `scheduler`.
    pub fn client(name: impl Into<String>) -> Self {
        Self::all().or_client(name)
    }

    /// Names one more client.
    pub fn or_client(self, name: impl Into<String>) -> Self {
        self.or("client", name)
    }

    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete`, `deletecollection`, `read` or `write`.
    pub fn verb(self, verb: impl Into<String>) -> Self {
        self.or("verb", verb)
    }

    /// The API group; `""` or `core` is the core group.
    pub fn group(self, group: impl Into<String>) -> Self {
        self.or("group", group)
    }

    /// The plural, as in `configmaps`.
    pub fn resource(self, resource: impl Into<String>) -> Self {
        self.or("resource", resource)
    }

    /// As in `status`; `""` is the object itself.
    pub fn subresource(self, subresource: impl Into<String>) -> Self {
        self.or("subresource", subresource)
    }

    /// The namespace in the request's path.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        self.or("namespace", namespace)
    }

    /// The object's name.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.or("name", name)
    }

    /// The reply's HTTP status, as in `429` or `"5*"`. Only a check can have it.
    pub fn code(self, code: impl OrText<u16>) -> Self {
        Self(self.0.push("code", vec![code.written()]))
    }

    fn or(self, key: &str, pattern: impl Into<String>) -> Self {
        Self(self.0.push(key, words([pattern])))
    }
}
