//! From events to entries. The strings that repeat are kept once, and numbered.

use std::{
    num::NonZeroU32,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use indexmap::IndexSet;

use super::{Batch, Entry, Head, Stage, Traits};
use crate::{
    audit::{
        clock::{Moment, Stretch, TimestampReader},
        parse::{Event, Raw},
        recent::{Recent, digest},
    },
    history::{Name, Names, Verb},
};

/// A logged list from this size on is large.
const LARGE_BODY: usize = 1 << 20;
/// Only watches and their kin last longer.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(61);

/// Who sent a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Caller {
    /// The user that it ran as.
    pub user: Name,
    pub agent: Name,
    pub address: Name,
}

/// What a request asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Action {
    pub verb: Verb,
    /// The verb as it was logged, which tells apart those that are [`Verb::Other`].
    pub word: Name,
    pub group: Name,
    pub resource: Name,
    pub subresource: Name,
}

impl Action {
    /// The verb that an audit log spells `word`.
    pub fn verb_of(word: &str) -> Verb {
        Verb::ALL.into_iter().find(|verb| verb.as_str() == word).unwrap_or(Verb::Other)
    }
}

/// What the numbers in entries stand for.
#[derive(Debug, Default)]
pub struct Dictionary {
    pub callers: IndexSet<Caller>,
    pub actions: IndexSet<Action>,
    names: Names,
}

/// One thread's way into a dictionary.
pub struct Encoder<'a> {
    dictionary: &'a Mutex<Dictionary>,
    callers: Recent<u32>,
    actions: Recent<u32>,
    timestamps: TimestampReader,
}

impl<'a> Encoder<'a> {
    pub fn new(dictionary: &'a Mutex<Dictionary>) -> Self {
        Self { dictionary, callers: Recent::new(15), actions: Recent::new(15), timestamps: TimestampReader::default() }
    }

    /// Adds `event` to `batch`, and returns the time for which it shows that there is a log.
    #[inline]
    pub fn add(&mut self, event: &Event<'_>, batch: &mut Batch) -> Option<Stretch> {
        let target = &event.target;
        let logged = self.timestamps.read(event.logged.0);
        let received = self.timestamps.read(event.received.0).or_else(|| self.timestamps.read(event.timestamp.0));
        let at = received.or(logged);
        let action = self.action(event);
        let head = Head {
            at: at.unwrap_or(Moment::UNKNOWN),
            id: digest((event.id, event.verb, target.resource)),
            logged: logged.or(at).unwrap_or(Moment::UNKNOWN),
            caller: self.caller(event),
            action,
            sent: short_digest(target.version).or_else(|| short_digest(event.request.version)),
            got: short_digest(event.response.version),
            holder: short_digest(event.request.holder),
            code: status(event.code).unwrap_or(0),
            stage: match event.stage.0 {
                b"RequestReceived" => Stage::Received,
                b"ResponseStarted" => Stage::Started,
                b"Panic" => Stage::Panic,
                _ => Stage::Complete,
            },
            traits: traits(event),
        };
        let name = if target.resource.is_empty() { split_uri(event.uri).0 } else { target.name };
        batch.push(&Entry { head, namespace: &target.namespace.bytes(), name: &name.bytes() });

        // A watch may have begun long before the log did.
        let is_brief = event.verb.0 != b"watch" && head.logged.since(head.at) <= REQUEST_TIMEOUT;
        at.map(|at| Stretch { from: if is_brief { at.min(head.logged) } else { head.logged }, to: head.logged })
    }

    fn caller(&mut self, event: &Event<'_>) -> u32 {
        let user = if event.impersonated.is_empty() { event.user } else { event.impersonated };
        let written = [user, event.agent, event.address];
        *self.callers.entry(digest(written), || {
            let mut dictionary = self.dictionary.lock().unwrap_or_else(PoisonError::into_inner);
            let [user, agent, address] = written.map(|text| dictionary.names.share(&text.text()));
            dictionary.callers.insert_full(Caller { user, agent, address }).0 as u32
        })
    }

    fn action(&mut self, event: &Event<'_>) -> u32 {
        let written = [event.verb, event.target.group, event.target.resource, event.target.subresource];
        *self.actions.entry(digest(written), || {
            let mut dictionary = self.dictionary.lock().unwrap_or_else(PoisonError::into_inner);
            let [word, group, resource, subresource] = written.map(|text| dictionary.names.share(&text.text()));
            let action = Action { verb: Action::verb_of(&word), word, group, resource, subresource };
            dictionary.actions.insert_full(action).0 as u32
        })
    }
}

/// `None` for no value, and for the resourceVersion that means any.
fn short_digest(text: Raw<'_>) -> Option<NonZeroU32> {
    (!matches!(text.0, b"" | b"0")).then(|| NonZeroU32::new(digest(text) as u32).unwrap_or(NonZeroU32::MIN))
}

fn status(code: Raw<'_>) -> Option<u16> {
    let digits: [u8; 3] = code.0.try_into().ok()?;
    digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u16::from(digit - b'0')))
}

fn split_uri(uri: Raw<'_>) -> (Raw<'_>, Raw<'_>) {
    let (path, query) = uri.0.split_at(memchr::memchr(b'?', uri.0).unwrap_or(uri.0.len()));
    (Raw(path), Raw(query.get(1..).unwrap_or_default()))
}

fn traits(event: &Event<'_>) -> Traits {
    let query = || split_uri(event.uri).1.0;
    // Go writes each `&` as `\u0026`.
    let parameter = |name: &str| {
        let pairs = query().split(|byte| matches!(byte, b'&' | b'\\'));
        let mut pairs = pairs.map(|pair| pair.strip_prefix(b"u0026").unwrap_or(pair));
        pairs.find_map(|pair| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"=")).filter(|value| !value.is_empty())
    };
    match event.verb.0 {
        b"get" => Traits::default(),
        b"watch" => Traits { streams_list: parameter("sendInitialEvents") == Some(b"true"), ..Traits::default() },
        b"list" if event.response.bytes > "null".len() => {
            Traits { large_list: event.response.bytes >= LARGE_BODY, ..Traits::default() }
        }
        b"list" => {
            // A list from the cache ignores its limit.
            let paged =
                parameter("limit").is_some_and(|limit| limit != b"0") && parameter("resourceVersion") != Some(b"0");
            let narrowed = ["labelSelector", "fieldSelector", "continue"].iter().any(|name| parameter(name).is_some());
            Traits { large_list: event.target.namespace.is_empty() && !paged && !narrowed, ..Traits::default() }
        }
        _ => Traits {
            dry_run: parameter("dryRun").is_some(),
            finalized: event.response.deleting && !event.response.has_finalizers,
            ..Traits::default()
        },
    }
}
