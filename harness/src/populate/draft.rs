//! One object of a load, in the form that is cheapest to copy and to send.

use std::sync::Arc;

use serde_json::Value;

/// An object to be created. Copies differ only in their metadata, so they share the JSON of the rest.
#[derive(Clone)]
pub struct Draft {
    pub metadata: Value,
    rest: Arc<str>,
}

impl Draft {
    pub fn new(mut object: Value) -> Self {
        let metadata = object.as_object_mut().and_then(|fields| fields.shift_remove("metadata"));
        let mut metadata = metadata.and_then(|value| value.as_object().cloned()).unwrap_or_default();
        // A manifest saved from another cluster has these.
        metadata.retain(|key, _| !["managedFields", "resourceVersion", "uid"].contains(&&**key));
        Self { metadata: metadata.into(), rest: object.to_string().into() }
    }

    pub fn name(&self) -> &str {
        self.metadata["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.metadata["namespace"].as_str().filter(|name| !name.is_empty())
    }

    pub fn json(&self) -> String {
        format!(r#"{{"metadata":{},{}"#, self.metadata, self.rest.strip_prefix('{').unwrap_or_default())
    }
}
