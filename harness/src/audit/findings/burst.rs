//! Finds the stretches in which something happens too often, in constant memory.

use crate::audit::clock::{Moment, Stretch};

/// At least this many, at this rate or faster.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub count: u64,
    pub per_second: f64,
}

/// Occurrences that have turned out to belong to a burst.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    pub count: u64,
    /// How many of them came after another of the burst: all but the very first.
    pub gaps: u64,
    pub during: Stretch,
}

/// A run of occurrences that may become a burst.
///
/// Its lead is how far it is ahead of the threshold's rate. The burst is the stretch with the greatest lead, so quiet
/// hours around it neither hide it nor dilute its rate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Burst {
    began: Moment,
    count: u64,
    best_lead: f64,
    /// How many have been reported, and when the last of them came.
    reported: u64,
    reported_at: Moment,
}

impl Burst {
    /// Occurrences must come in the order of time.
    #[inline]
    pub fn add(&mut self, at: Moment, threshold: Threshold) -> Option<Growth> {
        let mut lead = self.count as f64 - threshold.per_second * at.0.saturating_sub(self.began.0) as f64 / 1e6;
        if self.count == 0 || lead < 0.0 || lead < self.best_lead - threshold.count as f64 {
            (*self, lead) = (Self { began: at, reported_at: at, ..Self::default() }, 0.0);
        }
        self.count += 1;
        if lead < self.best_lead {
            return None;
        }
        self.best_lead = lead;
        (self.count >= threshold.count).then(|| {
            let growth = Growth {
                count: self.count - self.reported,
                gaps: self.count - self.reported.max(1),
                during: Stretch { from: self.reported_at, to: at },
            };
            (self.reported, self.reported_at) = (self.count, at);
            growth
        })
    }
}
