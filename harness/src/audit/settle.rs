//! What only later entries can tell: which entry stands for a request, and whether a write changed anything.

use std::{num::NonZeroU32, time::Duration};

use super::{
    clock::Moment,
    recent::Recent,
    store::{Entry, Head, Stage},
};
use crate::history::{Effect, Verb};

/// How far the clocks of an apiserver and of an aggregated one behind it may differ.
const SKEW: Duration = Duration::from_millis(100);

/// What became of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// Another entry of the same request tells as much.
    Duplicate,
    /// It stands for a request, which is a write with this effect if the server accepted one.
    Request(Option<Effect>),
}

/// What is known of an object's version.
#[derive(Default)]
struct Versions {
    /// The version after the latest write, and when a reply that showed it had been sent.
    current: Option<(NonZeroU32, Moment)>,
    /// The latest write that named the version which it replaced, if no reply showed the outcome.
    pending: Option<Pending>,
}

struct Pending {
    note: usize,
    sent: NonZeroU32,
    /// Whether another write has come since, which could have moved the version.
    overtaken: bool,
}

/// Makes a note for each entry. Entries must come in the order of time.
pub struct Settler {
    pub notes: Vec<Note>,
    requests: Recent<Option<(usize, Head)>>,
    objects: Recent<Versions>,
}

impl Settler {
    pub fn new() -> Self {
        Self { notes: Vec::new(), requests: Recent::new(14), objects: Recent::new(18) }
    }

    /// `object` is a digest of the object that `entry` is about, if there is one.
    #[inline]
    pub fn add(&mut self, entry: &Entry<'_>, verb: Verb, object: impl FnOnce() -> Option<u64>) {
        let head = &entry.head;
        let note = if self.is_duplicate(head) {
            Note::Duplicate
        } else if head.stage == Stage::Complete && (200..300).contains(&head.code) {
            Note::Request(self.effect(head, verb, object))
        } else {
            // With no status in the log, it may have been accepted.
            Note::Request((head.code == 0 && matches!(verb, Verb::Update | Verb::Patch)).then_some(Effect::Unknown))
        };
        self.notes.push(note);
    }

    /// Clients may choose their audit IDs. So the same stage at another time is another request, unless it lies within
    /// the first, as when an aggregated apiserver logs what was passed on to it.
    fn is_duplicate(&mut self, head: &Head) -> bool {
        let best = self.requests.entry(head.id, || None);
        if let Some((note, earlier)) = best
            && (earlier.stage != head.stage || head.at <= earlier.logged.max(earlier.at).plus(SKEW))
        {
            if earlier.worth() >= head.worth() {
                return true;
            }
            self.notes[*note] = Note::Duplicate;
        }
        *best = Some((self.notes.len(), *head));
        false
    }

    fn effect(&mut self, head: &Head, verb: Verb, object: impl FnOnce() -> Option<u64>) -> Option<Effect> {
        let modifies = matches!(verb, Verb::Update | Verb::Patch) && head.code != 201 && !head.traits.finalized;
        if verb.is_write() && head.traits.dry_run {
            return Some(Effect::DryRun);
        }
        if !verb.is_write() && (verb != Verb::Get || head.got.is_none()) {
            return None;
        }
        let Some(object) = object() else {
            return verb.is_write().then_some(if modifies { Effect::Unknown } else { Effect::Changed });
        };
        let versions = self.objects.entry(object, Versions::default);
        let shown = head.got.map(|version| (version, head.logged));
        if verb == Verb::Get {
            // Of two replies with the same version, the earlier proves more.
            versions.current = versions.current.filter(|(version, _)| Some(*version) == head.got).or(shown);
            return None;
        }
        let before = std::mem::replace(&mut versions.current, shown);
        if !modifies {
            versions.pending = None;
            return Some(Effect::Changed);
        }

        // The server accepts a write only if the version that it names is the current one.
        match (versions.pending.take(), head.sent) {
            (Some(Pending { note, sent, overtaken }), Some(found)) => {
                if (sent == found || !overtaken) && self.notes[note] != Note::Duplicate {
                    self.notes[note] =
                        Note::Request(Some(if sent == found { Effect::Noop } else { Effect::NewVersion }));
                }
            }
            (pending, _) => versions.pending = pending.map(|pending| Pending { overtaken: true, ..pending }),
        }
        Some(match (head.sent, head.got, before) {
            (Some(sent), Some(got), _) if sent == got => Effect::Noop,
            (Some(_), Some(_), _) => Effect::NewVersion,
            (Some(sent), None, _) => {
                versions.pending = Some(Pending { note: self.notes.len(), sent, overtaken: false });
                Effect::Unknown
            }
            (None, Some(got), Some((version, _))) if version != got => Effect::NewVersion,
            // A reply that overlapped this write may have shown the very version that it made.
            (None, Some(_), Some((_, shown_at))) if shown_at <= head.at => Effect::Noop,
            _ => Effect::Unknown,
        })
    }
}
