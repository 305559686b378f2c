//! A check of a trial, and what its failure would mean.

use crate::{
    probe::{
        kind::Kind,
        learning::state::{Count, State},
        offence::Offence,
    },
    scenario::build::Check,
};

const DIFFERS: &str = "it did not bring about the state of a healthy run";

/// A check, and what it stands for.
#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    pub meaning: Meaning,
    pub check: Check,
}

/// What the failure of a check says of the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// The cluster is not as a healthy run leaves it.
    State,
    /// It behaved badly on the way.
    Conduct(Offence),
    /// The same, in a way that any trial may show.
    Sign(Offence),
    /// Nothing. The trial does not apply, for this reason.
    Premise(&'static str),
}

impl Meaning {
    /// What a finding says of it, in a trial of this kind.
    pub fn offence(self, kind: Option<Kind>) -> Offence {
        match self {
            Self::State | Self::Premise(_) => Offence::harm(DIFFERS, kind.map_or("", Kind::remedy)),
            Self::Conduct(offence) | Self::Sign(offence) => offence,
        }
    }
}

impl Claim {
    /// A check on how the operator behaves.
    pub fn conduct(name: impl Into<String>, offence: Offence, check: impl Into<Check>) -> Self {
        Self { name: name.into(), meaning: Meaning::Conduct(offence), check: check.into() }
    }

    /// A check on what the cluster holds at `moment`.
    pub fn state(moment: &str, label: &str, check: impl Into<Check>) -> Self {
        Self { name: format!("{moment}/{label}"), meaning: Meaning::State, check: check.into() }
    }

    /// The same check as something that the trial needs. Without it the trial is skipped, for this `reason`.
    pub fn or_skip(self, reason: &'static str) -> Self {
        Self { meaning: Meaning::Premise(reason), ..self }
    }

    /// That the objects of `state` are there, and that those that it has lost are not.
    pub fn objects(moment: &str, state: &State) -> Vec<Self> {
        let there = state.objects.iter().map(|object| Self::state(moment, &object.label, object.check()));
        let gone =
            state.gone.iter().map(|object| Self::state(moment, &object.label, Check::absent(object.reference())));
        there.chain(gone).collect()
    }

    /// That a scope holds as many objects as in a healthy run, and that none of them is only waiting to go.
    pub fn count(moment: &str, Count { label, scope, equals, has_terminating }: &Count) -> Vec<Self> {
        let mut claims = vec![Self::state(moment, label, Check::count(scope.bare(), *equals))];
        if *equals > 0 && !has_terminating {
            let none = Check::absent(scope.bare()).such_that("has(self.metadata.deletionTimestamp)");
            claims.push(Self::state(moment, &format!("terminating/{}", scope.label()), none));
        }
        claims
    }
}
