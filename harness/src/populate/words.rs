//! Made-up text, the same for the same seed.

use base64::{Engine, prelude::BASE64_STANDARD};
use rand::{Rng, RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

const NOUNS: &[&str] = &[
    "account",
    "agent",
    "alert",
    "backup",
    "binding",
    "broker",
    "bucket",
    "bundle",
    "cache",
    "catalog",
    "channel",
    "claim",
    "cluster",
    "config",
    "console",
    "dashboard",
    "database",
    "endpoint",
    "engine",
    "gateway",
    "image",
    "index",
    "issuer",
    "job",
    "ledger",
    "listener",
    "machine",
    "mesh",
    "metric",
    "mirror",
    "monitor",
    "network",
    "node",
    "pipeline",
    "plan",
    "pool",
    "profile",
    "queue",
    "realm",
    "release",
    "replica",
    "report",
    "route",
    "schedule",
    "schema",
    "shard",
    "snapshot",
    "stream",
    "template",
    "tenant",
    "topic",
    "trigger",
    "volume",
    "worker",
];
const VERBS: &[&str] = &[
    "creates",
    "configures",
    "exposes",
    "manages",
    "monitors",
    "removes",
    "replaces",
    "restores",
    "rotates",
    "scales",
    "selects",
    "upgrades",
    "validates",
    "watches",
];
const ENDINGS: &[&str] = &[
    "in every namespace",
    "when the custom resource changes",
    "unless this field is set",
    "with no downtime",
    "on behalf of the cluster administrator",
    "before the next reconciliation",
];

/// A source of names, prose and image data.
pub struct Words(Xoshiro256PlusPlus);

impl Words {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(..choices.len())]
    }

    pub fn noun(&mut self) -> &'static str {
        self.pick(NOUNS)
    }

    /// As in `BackupSchedule`.
    pub fn kind(&mut self) -> String {
        [self.noun(), self.noun()].map(|noun| noun[..1].to_uppercase() + &noun[1..]).concat()
    }

    pub fn sentence(&mut self) -> String {
        let (subject, verb, owner, object) = (self.kind(), self.pick(VERBS), self.noun(), self.noun());
        format!("The {subject} {verb} the {owner} of each {object} {}.", self.pick(ENDINGS))
    }

    /// Exactly `length` bytes, in JSON too.
    pub fn prose(&mut self, length: usize) -> String {
        let mut text = String::new();
        while text.len() < length {
            text.extend([&self.sentence(), " "]);
        }
        text.truncate(length);
        text
    }

    /// About `length` bytes of base64 that compress no better than an image's.
    pub fn noise(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length / 4 * 3];
        self.0.fill_bytes(&mut bytes);
        BASE64_STANDARD.encode(bytes)
    }
}
