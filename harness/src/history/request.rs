//! An API request and what became of it.

use std::{cell::RefCell, collections::HashSet, fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize};

use super::{Name, Names, Replica, Time, defaults::is_default};

/// The position of a request in its history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RequestId(pub usize);

/// A verb, as the apiserver's audit log spells it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    #[default]
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
    /// Any other method, such as a POST to a path that is not a resource.
    Other,
}

impl Verb {
    /// Every verb that a filter can name.
    pub const ALL: [Self; 8] = [
        Self::Get,
        Self::List,
        Self::Watch,
        Self::Create,
        Self::Update,
        Self::Patch,
        Self::Delete,
        Self::DeleteCollection,
    ];

    /// The audit log's spelling.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Watch => "watch",
            Self::Create => "create",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::DeleteCollection => "deletecollection",
            Self::Other => "other",
        }
    }

    /// Get, list or watch.
    pub fn is_read(self) -> bool {
        matches!(self, Self::Get | Self::List | Self::Watch)
    }

    /// Create, update, patch, delete or deletecollection.
    pub fn is_write(self) -> bool {
        !self.is_read() && self != Self::Other
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One API request. A name that does not apply is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    /// When it arrived.
    pub at: Time,
    /// The operator or component that sent it; in an audit log, the user.
    pub client: Name,
    /// Which replica of that client.
    #[serde(skip_serializing_if = "is_default")]
    pub replica: u16,
    pub verb: Verb,
    #[serde(skip_serializing_if = "is_default")]
    pub group: Name,
    /// The plural; empty for a path such as `/version` or `/apis`.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub subresource: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: Name,
    /// The object's name (for a create, from its body or as the server generated it), or the path if there is no resource.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Name,
    /// Set on every list, and on a watch that begins with one.
    #[serde(skip_serializing_if = "is_default")]
    pub list: Option<ListPart>,
    /// The latest news of the reply.
    #[serde(skip_serializing_if = "is_default")]
    pub reply: Option<Reply>,
}

impl Request {
    /// The process that sent it.
    pub fn sender(&self) -> Replica {
        Replica { name: self.client.clone(), index: self.replica }
    }

    /// The status that the client got, if it got one.
    pub fn code(&self) -> Option<u16> {
        self.reply.as_ref().map(|reply| reply.code).filter(|code| *code != 0)
    }

    /// Whether the status was 2xx, or 101 for an upgrade. The body may still have been cut.
    pub fn accepted(&self) -> bool {
        matches!(self.code(), Some(101 | 200..=299))
    }

    /// What this page or stream did for its list.
    pub fn list_end(&self) -> Option<&ListEnd> {
        self.reply.as_ref()?.list.as_deref()
    }

    /// What explains its reply.
    pub fn detail(&self) -> Option<&Detail> {
        self.reply.as_ref()?.detail.as_deref()
    }

    /// `namespace/name`, `name`, or the resource if the request names no object.
    pub fn object(&self) -> String {
        let name = if self.name.is_empty() { &self.resource } else { &self.name };
        if self.namespace.is_empty() { name.to_string() } else { format!("{}/{name}", self.namespace) }
    }

    pub(super) fn share_names(&mut self, names: &mut Names) {
        let Self { client, group, resource, subresource, namespace, name, .. } = self;
        for field in [client, group, resource, subresource, namespace, name] {
            *field = names.share(field);
        }
    }
}

/// A digest of a `continue` token, which ties a page to the one before.
///
/// It is packed so that a request's part in a list, its verb and its replica share one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(C, packed)]
pub struct PageToken(pub u32);

/// The part that a request plays in a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ListPart {
    /// The first page, or the only one.
    First,
    /// A later page.
    Next(PageToken),
    /// A watch with `sendInitialEvents=true`.
    Stream,
}

/// How a page or a streaming list ended, when it did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ListEnd {
    /// The page arrived whole, and another follows.
    More(PageToken),
    /// The last page arrived whole, or the stream sent its last initial event, `bytes` into this reply.
    Done { at: Time, bytes: u64 },
    /// The server cannot stream lists. Clients fall back to a plain one, so this is nobody's failure.
    Declined,
}

/// What the client got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reply {
    /// When it ended; while it is open, when it was last recorded.
    pub at: Time,
    /// The HTTP status; 0 if none reached the client.
    pub code: u16,
    /// Body bytes so far, as sent: after compression.
    #[serde(skip_serializing_if = "is_default")]
    pub bytes: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Outcome,
    /// What a write did to the stored object. `None` if the server refused it, and for reads.
    #[serde(skip_serializing_if = "is_default")]
    pub effect: Option<Effect>,
    /// Boxed because few requests are lists.
    #[serde(skip_serializing_if = "is_default")]
    pub list: Option<Box<ListEnd>>,
    /// Equal ones are shared, since a storm of refusals says the same a million times.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "shared_detail")]
    pub detail: Option<Arc<Detail>>,
}

/// What explains a reply. A part that does not apply, or is not known, is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Detail {
    /// The server's message, if it refused the request.
    #[serde(skip_serializing_if = "is_default")]
    pub message: Name,
    /// The kind of the object that was written.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Name,
    /// The UID of that object.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Name,
    /// Its resourceVersion after the write.
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<u64>,
    /// The paths of the fields that an update or a patch changed, as in `status.conditions[0].message`. Never values.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: Vec<Name>,
}

/// How many distinct details a thread remembers before it starts afresh.
const REMEMBERED_DETAILS: usize = 1024;

thread_local! {
    static RECENT_DETAILS: RefCell<(HashSet<Arc<Detail>>, Names)> = RefCell::default();
}

impl Detail {
    /// The copy that this thread has lately made of an equal detail, or else a new one that shares its texts with those.
    pub fn shared(mut self) -> Arc<Self> {
        RECENT_DETAILS.with_borrow_mut(|(details, names)| {
            if let Some(equal) = details.get(&self) {
                return equal.clone();
            }
            if details.len() >= REMEMBERED_DETAILS {
                details.clear();
                *names = Names::default();
            }
            for text in [&mut self.kind, &mut self.uid].into_iter().chain(&mut self.changed) {
                *text = names.share(text);
            }
            self.changed.shrink_to_fit();
            let detail = Arc::new(self);
            details.insert(detail.clone());
            detail
        })
    }
}

fn shared_detail<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Arc<Detail>>, D::Error> {
    Ok(Option::<Detail>::deserialize(deserializer)?.map(Detail::shared))
}

/// How a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The whole body was passed on.
    #[default]
    Complete,
    /// The status was passed on and the body is still flowing.
    Open,
    /// The server or a fault broke it off, before or after the status.
    Cut,
    /// The client hung up first.
    Abandoned,
}

/// What a write that the server accepted did to the stored object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// More than timestamps changed. Creates and deletes are always this.
    Changed,
    /// The resourceVersion moved, but the content could not be compared.
    NewVersion,
    /// Only timestamps changed.
    TimestampsOnly,
    /// The resourceVersion did not move.
    Noop,
    /// Nothing was meant to be stored.
    DryRun,
    /// The previous version is not known.
    Unknown,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_requests_fit_in_100_mebibytes_besides_what_they_share() {
        assert!(size_of::<Request>() * 1_000_000 <= 100 << 20, "{}", size_of::<Request>());
    }

    #[test]
    fn equal_details_are_one_when_read_from_a_file() {
        let read = || serde_json::from_str::<Reply>(r#"{"detail": {"message": "no"}}"#).unwrap().detail.unwrap();
        assert!(Arc::ptr_eq(&read(), &read()));
    }
}
