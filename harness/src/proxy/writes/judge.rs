//! Takes one write from the read before it to the record of what it did.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Response, StatusCode, header, request::Parts};

use super::{
    changes::{Address, Changes, Inquiry},
    fingerprint::Fingerprint,
    ledger::{Flight, Key, Landing, Ledger, Snapshot},
    object::{self, Object, Submitted},
};
use crate::history::{Detail, Effect, Event, LockRecord, Name, Recorder, Request, Verb};
use crate::proxy::{
    upstream::{Admin, Collection},
    wire::{self, Payload},
};

/// Judges the writes of all clients.
pub struct Writes {
    admin: Arc<Admin>,
    ledger: Ledger,
    changes: Arc<Changes>,
    recorder: Recorder,
}

/// A write that is ready to be sent.
pub struct Write<'a> {
    writes: &'a Writes,
    request: &'a Request,
    precondition: Option<u64>,
    address: Address,
    view: View,
    /// Only for a write that leaves an object behind.
    flight: Option<Flight<'a>>,
    dry_run: bool,
}

/// What a write that the server accepted did.
pub struct Written {
    pub effect: Effect,
    pub detail: Detail,
    /// The name that the server made up.
    pub generated_name: Option<Name>,
    /// Set if the changed fields are yet to be named.
    pub inquiry: Option<Inquiry>,
}

/// The form in which a client is shown an object.
struct View {
    /// Where to read the object in this form.
    path: String,
    accept: Option<HeaderValue>,
    id: Fingerprint,
    /// A table, or metadata alone.
    partial: bool,
    /// A `Scale`, in place of the object.
    scale: bool,
}

impl Writes {
    /// `admin` is used to read objects before they are written.
    pub fn new(admin: Arc<Admin>, recorder: Recorder) -> Self {
        let changes = Arc::new(Changes::new(admin.clone(), recorder.clone()));
        Self { admin, ledger: Ledger::default(), changes, recorder }
    }

    /// Learns the state of the object that `request` is about to write.
    pub async fn prepare<'a>(&'a self, request: &'a Request, head: &Parts, submitted: &Submitted) -> Write<'a> {
        let Submitted { precondition, dry_run, .. } = *submitted;
        let view = View::of(request, head);
        let modifies = matches!(request.verb, Verb::Update | Verb::Patch);
        let creates = request.verb == Verb::Create && request.subresource.is_empty();
        let address = Address { collection: Collection::of(request, head.uri.path()), name: request.name.clone() };
        let mut flight = (!dry_run && (modifies || creates)).then(|| self.ledger.begin(key(request, &request.name)));
        if let Some(flight) = flight.as_mut().filter(|_| modifies) {
            // Anyone may have written since the remembered version, unless this write insists on that one.
            let current =
                flight.before.is_some_and(|known| Some(known.version) == precondition && known.view == view.id);
            if !current {
                flight.before = self.read(&address, &view).await;
            }
        }
        Write { writes: self, request, precondition, address, view, flight, dry_run }
    }

    async fn read(&self, address: &Address, view: &View) -> Option<Snapshot> {
        let headers = HeaderMap::from_iter(view.accept.clone().map(|accept| (header::ACCEPT, accept)));
        let reply = self.admin.get(&view.path, headers).await?;
        let object = Object::read(reply.headers(), reply.body())?;
        self.keep(address, view, &object, reply.body());
        view.snapshot(&object)
    }

    /// Keeps `body` if it has the names of the object's fields.
    fn keep(&self, address: &Address, view: &View, object: &Object<'_>, body: &[u8]) {
        if let Some(version) = object.version().filter(|_| view.is_whole() && matches!(object, Object::Json(_))) {
            self.changes.keep(address, version, body);
        }
    }
}

fn key(request: &Request, name: &str) -> Key {
    Fingerprint::of_parts(&[&request.group, &request.resource, &request.namespace, name])
}

impl Write<'_> {
    /// Whether its object is of a kind that serves as a lock.
    pub fn may_be_of_lock(&self) -> bool {
        object::lock_kind(self.request).is_some()
    }

    /// What the write did, going by the server's reply. Records the lock that it wrote, if any.
    pub async fn judge(mut self, reply: &mut Response<Payload>) -> Option<Written> {
        let status = reply.status();
        if !status.is_success() {
            // After a timeout or a server error, the write may yet have been stored.
            if let Some(flight) = self.flight.filter(|_| status.is_client_error()) {
                flight.land(Landing::Refused);
            }
            return None;
        }
        // The reply to a deletecollection is a list, of any length.
        let body = if self.request.verb == Verb::DeleteCollection { None } else { reply.body_mut().gather().await };
        let body = body.as_ref().and_then(|body| wire::plain(reply.headers(), body)).unwrap_or_default();
        let object = Object::read(reply.headers(), &body);
        let generated_name = object.as_ref().and_then(|object| self.adopt_name(object));
        let creates = self.request.verb == Verb::Create || status == StatusCode::CREATED;
        let effect = self.effect(object.as_ref(), creates).await;
        let mut written = Written { effect, detail: Detail::default(), generated_name, inquiry: None };
        let Some(object) = object else { return Some(written) };
        written.detail = self.identify(&object);
        if self.flight.is_some() {
            if !creates && !matches!(effect, Effect::Noop | Effect::Unknown) {
                self.name_changes(&object, &mut written);
            }
            self.writes.keep(&self.address, &self.view, &object, &body);
            // The version that a no-op returns is someone else's.
            if effect != Effect::Noop && !self.view.partial {
                self.record_lock(object);
            }
        }
        Some(written)
    }

    /// If the server has made up the object's name, goes on under that name, and gives it.
    fn adopt_name(&mut self, object: &Object<'_>) -> Option<Name> {
        if self.request.verb != Verb::Create || !self.request.name.is_empty() || object.name().is_empty() {
            return None;
        }
        self.address.name = object.name().into();
        if let Some(flight) = &mut self.flight {
            *flight = self.writes.ledger.begin(key(self.request, object.name()));
        }
        Some(self.address.name.clone())
    }

    async fn effect(&mut self, object: Option<&Object<'_>>, creates: bool) -> Effect {
        let Some(flight) = &mut self.flight else { return if self.dry_run { Effect::DryRun } else { Effect::Changed } };
        let after = object.and_then(|object| self.view.snapshot(object));
        flight.land(after.map_or(Landing::Unseen, Landing::Stored));
        match after {
            _ if creates => Effect::Changed,
            Some(after) => flight.effect(self.precondition, &after).await,
            None => Effect::Unknown,
        }
    }

    /// What `object` tells of the one that was written.
    fn identify(&self, object: &Object<'_>) -> Detail {
        // An eviction or a token is not the object under whose name it was created.
        if self.request.verb == Verb::Create && !self.request.subresource.is_empty() {
            return Detail::default();
        }
        let has_kind = self.view.is_whole() && !object.is_status();
        Detail {
            kind: if has_kind { object.kind().into() } else { Name::default() },
            uid: object.uid().into(),
            version: object.version().filter(|_| !self.dry_run),
            ..Detail::default()
        }
    }

    fn name_changes(&self, after: &Object<'_>, written: &mut Written) {
        let before = self.flight.as_ref().and_then(|flight| flight.before);
        let Some(previous) = self.precondition.or(before.map(|before| before.version)) else { return };
        let changes = &self.writes.changes;
        if let Object::Json(after) = after
            && self.view.is_whole()
            && let Some(changed) = changes.since(&self.address, previous, after)
        {
            written.detail.changed = changed;
        // The write that removes the last finalizer stores no version that could be read.
        } else if let Some(version) = after.version().filter(|version| *version != previous) {
            written.inquiry =
                Some(Inquiry { changes: changes.clone(), object: self.address.clone(), previous, version });
        }
    }

    fn record_lock(&self, object: Object<'_>) {
        let Some(kind) = object::lock_kind(self.request) else { return };
        let recorder = &self.writes.recorder;
        let writer = Some(self.request.sender());
        if let Some(record) = LockRecord::from_object(recorder.now(), &object.into_lock(kind), writer) {
            recorder.record(Event::Lock(record));
        }
    }
}

impl View {
    fn of(request: &Request, head: &Parts) -> Self {
        let mut path = head.uri.path().trim_end_matches('/');
        // Other subresources answer with the whole object, and some of them cannot be read.
        if !matches!(&*request.subresource, "" | "scale") {
            path = path.rsplit_once('/').map_or(path, |(object, _)| object);
        }
        let accept = wire::text(&head.headers, &header::ACCEPT);
        let api_version = path.split('/').nth(if request.group.is_empty() { 2 } else { 3 }).unwrap_or_default();
        let scale = &*request.subresource == "scale";
        Self {
            path: path.into(),
            accept: head.headers.get(header::ACCEPT).cloned(),
            id: Fingerprint::of_parts(&[api_version, if scale { "scale" } else { "" }, accept]),
            partial: accept.contains("as="),
            scale,
        }
    }

    /// Whether it shows the object itself, with all its fields.
    fn is_whole(&self) -> bool {
        !self.partial && !self.scale
    }

    fn snapshot(&self, object: &Object<'_>) -> Option<Snapshot> {
        Some(Snapshot {
            version: object.version()?,
            view: self.id,
            content: (!self.partial).then(|| object.fingerprint()),
            released: object.is_released(),
        })
    }
}
