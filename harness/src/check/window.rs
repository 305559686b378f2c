//! Cutting windows: from what a step says, and the times of earlier steps, to the frame that a check judges.

use std::{collections::HashMap, time::Duration};

use crate::{
    history::{Demand, Frame, Interval, Time},
    scenario::{Check, Closes, Opens, Window},
};

/// A point where a window can open.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub at: Time,
    /// When the history's view of objects had caught up with it.
    pub fresh: Time,
}

impl Moment {
    /// One at which the view is fresh already.
    pub fn at(at: Time) -> Self {
        Self { at, fresh: at }
    }
}

/// The points of a run where windows can open.
#[derive(Debug, Default)]
pub struct Windows {
    /// When each named step began and ended.
    named: HashMap<String, (Moment, Moment)>,
    /// When the last step ended, which is when the next begins.
    pub last_end: Time,
}

/// A window names a step that was passed over, as in a `repeat` with no rounds.
#[derive(Debug, thiserror::Error)]
#[error("the step `{0}` has not been taken")]
pub struct NotTaken(String);

/// A window that has opened.
#[derive(Clone, Debug)]
pub struct Cut {
    opened: Moment,
    /// When its step began to look.
    asked: Time,
    /// When it closes at the latest.
    pub closes: Time,
    pub demand: Demand,
    namespace: String,
}

impl Windows {
    /// Notes the two ends of the step `name`.
    pub fn name(&mut self, name: &str, began: Moment, ended: Moment) {
        self.named.insert(name.into(), (began, ended));
    }

    /// Whether a step of this name has been taken.
    pub fn has(&self, name: &str) -> bool {
        self.named.contains_key(name)
    }

    /// The window of an `expect` that begins at `now`. By default it opens when the step before ended.
    pub fn of_expect(&self, window: &Window, now: Moment, namespace: &str) -> Result<Cut, NotTaken> {
        let opened = self.opening(&window.opens, Moment { at: self.last_end, ..now })?;
        let (closes, demand) = match window.closes {
            Closes::For(length) => (opened.at + length, Demand::Throughout),
            Closes::Within(length) => ((opened.at + length).max(opened.fresh), Demand::Eventually),
            Closes::Now => (now.fresh, Demand::Settled),
        };
        Ok(Cut { opened, asked: now.fresh, closes, demand, namespace: namespace.into() })
    }

    /// The window of a `wait` that begins at `now`. By default it opens with the run, and its patience counts from now.
    pub fn of_wait(&self, window: &Window, now: Moment, namespace: &str) -> Result<Cut, NotTaken> {
        let opened = self.opening(&window.opens, Moment { at: Time::ZERO, ..now })?;
        let patience = match window.closes {
            Closes::For(length) | Closes::Within(length) => length,
            Closes::Now => Duration::ZERO,
        };
        let closes = (now.at + patience).max(opened.fresh);
        Ok(Cut { opened, asked: now.fresh, closes, demand: Demand::Awaited, namespace: namespace.into() })
    }

    fn opening(&self, opens: &Opens, by_default: Moment) -> Result<Moment, NotTaken> {
        let ends = |name: &String| self.named.get(name).ok_or_else(|| NotTaken(name.clone()));
        Ok(match opens {
            Opens::ByDefault => by_default,
            Opens::Since(name) => ends(name)?.0,
            Opens::After(name) => ends(name)?.1,
        })
    }
}

impl Cut {
    /// The window up to `now`, or up to its close if that is earlier.
    pub fn so_far(&self, now: Time) -> Frame {
        self.until(self.closes.min(now))
    }

    /// The whole window for `check`, given that the view of objects was `fresh` after the close.
    pub fn closed(&self, check: &Check, fresh: Time) -> Frame {
        // A change just before the close reaches the history just after it. A request is stamped as it arrives.
        self.until(match check.filter() {
            Some(_) => self.closes,
            None if self.closes >= self.asked => fresh,
            // The window may be shorter than the reading of objects with which it opens.
            None => self.closes.max(self.opened.fresh),
        })
    }

    fn until(&self, to: Time) -> Frame {
        let window = Interval { from: self.opened.at, to };
        Frame { window, states_from: self.opened.fresh, demand: self.demand, namespace: self.namespace.clone() }
    }
}
