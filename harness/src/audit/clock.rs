//! Wall-clock moments, and the stretches of them that logs cover.

use std::{fmt, str::FromStr, time::Duration};

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::{Serialize, Serializer};

use crate::scenario::Span;

/// Files this close together are taken for one log that was rotated.
const ROTATION: Duration = Duration::from_secs(30);

/// Microseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub i64);

impl Moment {
    /// The time of an event that has none. It comes before every other.
    pub const UNKNOWN: Self = Self(i64::MIN);

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_micros() as i64))
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).unwrap_or_default()
    }

    /// Reads RFC 3339, or a date or a date and time in UTC.
    fn parse(text: &str) -> Option<Self> {
        let in_utc = || Some(text.parse::<civil::DateTime>().ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp());
        text.parse::<Timestamp>().ok().or_else(in_utc).map(|at| Self(at.as_microsecond()))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.timestamp())
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.timestamp().serialize(serializer)
    }
}

/// Reads timestamps. Neighbours in a log mostly share their minute, so it keeps the last one.
#[derive(Default)]
pub struct TimestampReader {
    minute: Option<([u8; 17], Moment)>,
}

impl TimestampReader {
    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Option<Moment> {
        let usual = text.split_first_chunk::<17>().and_then(|(minute, rest)| Some((minute, micros_into_minute(rest)?)));
        match (usual, self.minute) {
            (Some((minute, micros)), Some((known, start))) if *minute == known => Some(Moment(start.0 + micros)),
            _ if text.is_empty() => None,
            _ => {
                let at = Moment::parse(str::from_utf8(text).ok()?)?;
                self.minute = usual.map(|(minute, micros)| (*minute, Moment(at.0 - micros)));
                Some(at)
            }
        }
    }
}

/// Reads `05.322109Z`.
#[inline]
fn micros_into_minute(text: &[u8]) -> Option<i64> {
    let &[a @ b'0'..=b'5', b, b'.', c, d, e, f, g, h, b'Z'] = text else { return None };
    let digit = |sum: i64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
    [a, b, c, d, e, f, g, h].iter().try_fold(0, digit)
}

/// A stretch of time, with both its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Stretch {
    pub from: Moment,
    pub to: Moment,
}

impl Stretch {
    /// The shortest stretch that holds both.
    pub fn join(self, other: Option<Self>) -> Self {
        other.map_or(self, |other| Self { from: self.from.min(other.from), to: self.to.max(other.to) })
    }

    pub fn contains(self, at: Moment) -> bool {
        self.from <= at && at <= self.to
    }
}

/// The time for which there is a log.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coverage(Vec<Stretch>);

impl Coverage {
    /// The union of what each file covers.
    pub fn of(mut files: Vec<Stretch>) -> Self {
        files.sort();
        files.dedup_by(|next, kept| {
            let touches = next.from <= kept.to.plus(ROTATION);
            if touches {
                *kept = kept.join(Some(*next));
            }
            touches
        });
        Self(files)
    }

    /// The part of it in `window`.
    pub fn within(&self, window: Stretch) -> Self {
        let clip = |part: &Stretch| Stretch { from: part.from.max(window.from), to: part.to.min(window.to) };
        Self(self.0.iter().map(clip).filter(|part| part.from <= part.to).collect())
    }

    /// From its first moment to its last.
    pub fn extent(&self) -> Option<Stretch> {
        Some(self.0.first()?.join(self.0.last().copied()))
    }

    /// How much covered time lies before `at`.
    pub fn before(&self, at: Moment) -> Duration {
        self.0.iter().map(|part| part.to.min(at).since(part.from)).sum()
    }

    pub fn length(&self) -> Duration {
        self.before(Moment(i64::MAX))
    }

    pub fn has_gaps(&self) -> bool {
        self.0.len() > 1
    }
}

/// A value of `--since` or `--until`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    At(Moment),
    AfterStart(Duration),
    BeforeEnd(Duration),
}

impl Bound {
    /// The moment that it means in a log of this extent.
    pub fn within(self, log: Stretch) -> Moment {
        match self {
            Self::At(at) => at,
            Self::AfterStart(duration) => log.from.plus(duration),
            Self::BeforeEnd(duration) => Moment(log.to.0 - duration.as_micros() as i64),
        }
    }
}

/// A text that is no [`Bound`].
#[derive(Debug, thiserror::Error)]
#[error(
    "write a time like 2026-01-02T15:04:05Z, or 10m for that long before the log's end, or +10m for that long after \
     its start"
)]
pub struct BadBound;

impl FromStr for Bound {
    type Err = BadBound;

    fn from_str(text: &str) -> Result<Self, BadBound> {
        let span = |text: &str| text.parse::<Span>().ok().map(|span| span.0);
        let relative = match text.strip_prefix('+') {
            Some(rest) => span(rest).map(Self::AfterStart),
            None => span(text).map(Self::BeforeEnd),
        };
        relative.or_else(|| Moment::parse(text).map(Self::At)).ok_or(BadBound)
    }
}
