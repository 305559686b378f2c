//! Tells what each write did to its object, and who wrote each version of a lock.

mod fingerprint;
mod ledger;
mod object;

use std::time::Duration;

use http::{HeaderValue, Response, StatusCode, header, request::Parts};

use self::{
    fingerprint::Fingerprint,
    ledger::{Flight, Landing, Ledger, Snapshot},
    object::Object,
};
use super::{
    upstream::{Lane, Pool},
    wire::{self, Payload},
};
use crate::history::{Effect, Event, LockRecord, Recorder, Request, Verb};

pub use object::Submitted;

/// After this the write goes ahead, and its effect may stay unknown.
const PRE_READ_PATIENCE: Duration = Duration::from_secs(2);

/// Judges the writes of all clients.
pub struct Writes {
    admin: Pool,
    ledger: Ledger,
    recorder: Recorder,
}

/// A write that is ready to be sent.
pub struct Write<'a> {
    recorder: &'a Recorder,
    request: &'a Request,
    precondition: Option<u64>,
    view: View,
    /// Only for a write that leaves an object behind.
    flight: Option<Flight<'a>>,
    dry_run: bool,
}

/// The form in which a client is shown an object.
struct View {
    /// Where to read the object in this form.
    path: String,
    accept: Option<HeaderValue>,
    id: Fingerprint,
    /// A table, or metadata alone.
    partial: bool,
}

impl Writes {
    /// `admin` is used to read objects before they are written.
    pub fn new(admin: Pool, recorder: Recorder) -> Self {
        Self { admin, ledger: Ledger::default(), recorder }
    }

    /// Learns the state of the object that `request` is about to write.
    pub async fn prepare<'a>(&'a self, request: &'a Request, head: &Parts, submitted: &Submitted) -> Write<'a> {
        let Submitted { precondition, dry_run, .. } = *submitted;
        let view = View::of(request, head);
        let modifies = matches!(request.verb, Verb::Update | Verb::Patch);
        let creates = request.verb == Verb::Create && request.subresource.is_empty();
        let key = Fingerprint::of_parts(&[&request.group, &request.resource, &request.namespace, &request.name]);
        let mut flight = (!dry_run && (modifies || creates)).then(|| self.ledger.begin(key));
        if let Some(flight) = flight.as_mut().filter(|_| modifies) {
            // Anyone may have written since the remembered version, unless this write insists on that one.
            let current =
                flight.before.is_some_and(|known| Some(known.version) == precondition && known.view == view.id);
            if !current {
                flight.before = tokio::time::timeout(PRE_READ_PATIENCE, self.read(&view)).await.ok().flatten();
            }
        }
        Write { recorder: &self.recorder, request, precondition, view, flight, dry_run }
    }

    async fn read(&self, view: &View) -> Option<Snapshot> {
        let mut request = http::Request::get(&view.path).header(header::USER_AGENT, "kubefault-proxy");
        if let Some(accept) = &view.accept {
            request = request.header(header::ACCEPT, accept);
        }
        let (mut reply, _stream) = self.admin.send(request.body(Payload::default()).ok()?, Lane::Wide).await.ok()?;
        let body = reply.body_mut().gather().await.filter(|_| reply.status() == StatusCode::OK)?;
        view.snapshot(&Object::read(reply.headers(), &body)?)
    }
}

impl Write<'_> {
    /// Whether its object is of a kind that serves as a lock.
    pub fn may_be_of_lock(&self) -> bool {
        object::lock_kind(self.request).is_some()
    }

    /// What the write did, going by the server's reply. Records the lock that it wrote, if any.
    pub async fn judge(self, reply: &mut Response<Payload>) -> Option<Effect> {
        let status = reply.status();
        if !status.is_success() {
            // After a timeout or a server error, the write may yet have been stored.
            if let Some(flight) = self.flight.filter(|_| status.is_client_error()) {
                flight.land(Landing::Refused);
            }
            return None;
        }
        let Some(flight) = &self.flight else {
            return Some(if self.dry_run { Effect::DryRun } else { Effect::Changed });
        };
        let body = reply.body_mut().gather().await;
        let body = body.as_ref().and_then(|body| wire::plain(reply.headers(), body));
        let object = body.as_ref().and_then(|body| Object::read(reply.headers(), body));
        let after = object.as_ref().and_then(|object| self.view.snapshot(object));
        flight.land(after.map_or(Landing::Unseen, Landing::Stored));
        let effect = match after {
            _ if self.request.verb == Verb::Create || status == StatusCode::CREATED => Effect::Changed,
            Some(after) => flight.effect(self.precondition, &after).await,
            None => Effect::Unknown,
        };
        // The version that a no-op returns is someone else's.
        if let Some(object) = object.filter(|_| effect != Effect::Noop && !self.view.partial) {
            self.record_lock(object);
        }
        Some(effect)
    }

    fn record_lock(&self, object: Object<'_>) {
        let Some(kind) = object::lock_kind(self.request) else { return };
        let writer = Some(self.request.sender());
        if let Some(record) = LockRecord::from_object(self.recorder.now(), &object.into_lock(kind), writer) {
            self.recorder.record(Event::Lock(record));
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
        let scale = if &*request.subresource == "scale" { "scale" } else { "" };
        Self {
            path: path.into(),
            accept: head.headers.get(header::ACCEPT).cloned(),
            id: Fingerprint::of_parts(&[api_version, scale, accept]),
            partial: accept.contains("as="),
        }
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
