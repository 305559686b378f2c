//! Whether a load fits in etcd and in this machine's memory.

use std::ops::Add;

use serde_json::Value;

use super::PopulateError;
use crate::{
    cluster::ETCD_QUOTA,
    process::available_memory,
    scenario::{ClusterSpec, Provider},
};

/// etcd's default limit on one request.
const LARGEST_OBJECT: u64 = 3 << 19;
/// What etcd stores by default, as it does in kind.
const DEFAULT_ETCD_QUOTA: u64 = 2 << 30;

/// The metadata that the apiserver adds, and the key.
const ADDED_BYTES: u64 = 500;
/// etcd's pages are not full.
const STORED_PERCENT: u64 = 125;
/// What a value takes beside its text, once the apiserver has decoded it for its cache.
const BYTES_PER_VALUE: u64 = 128;
/// Go collects garbage when its heap has doubled.
const HEAP_FACTOR: u64 = 2;
/// Loads under both of these are over in a second or two.
const HEAVY_COUNT: u64 = 200;
const HEAVY_BYTES: u64 = 2 << 20;

/// An estimate of what a load takes, while nothing lists it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    objects: u64,
    etcd: u64,
    memory: u64,
}

impl Weight {
    /// Of `count` objects like `sample`, and of the namespaces made for them.
    pub fn of(sample: &Value, count: u64, namespaces: usize) -> Result<Self, PopulateError> {
        let size = sample.to_string().len() as u64;
        check_object(size)?;
        Ok(Self::each(size, values_in(sample), count) + Self::each(0, 0, namespaces as u64))
    }

    fn each(size: u64, values: u64, count: u64) -> Self {
        let etcd = (size + ADDED_BYTES) * STORED_PERCENT / 100;
        // etcd maps its whole file.
        let memory = etcd + HEAP_FACTOR * (size + ADDED_BYTES + values * BYTES_PER_VALUE);
        Self { objects: count, etcd: etcd.saturating_mul(count), memory: memory.saturating_mul(count) }
    }

    /// Whether loading it keeps the machine busy for long enough to upset other runs.
    pub fn is_heavy(self) -> bool {
        self.objects > HEAVY_COUNT || self.etcd > HEAVY_BYTES
    }
}

impl Add for Weight {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            objects: self.objects.saturating_add(other.objects),
            etcd: self.etcd.saturating_add(other.etcd),
            memory: self.memory.saturating_add(other.memory),
        }
    }
}

/// The limits of a cluster, where they are known.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    etcd: Option<u64>,
    memory: Option<u64>,
}

impl Capacity {
    /// As things are now.
    pub fn of(provider: Provider, cluster: &ClusterSpec) -> Self {
        let etcd = match provider {
            Provider::Local => ETCD_QUOTA,
            Provider::Kind => {
                let config = cluster.kind_config.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
                config.as_deref().and_then(configured_quota).unwrap_or(DEFAULT_ETCD_QUOTA)
            }
            Provider::Existing => return Self { etcd: None, memory: None },
        };
        Self { etcd: Some(etcd), memory: available_memory() }
    }

    pub fn check(self, weight: Weight) -> Result<(), PopulateError> {
        let Weight { objects, etcd, memory } = weight;
        if let Some(quota) = self.etcd.filter(|quota| etcd > *quota) {
            return Err(PopulateError::OverQuota { objects, needed: etcd, quota });
        }
        match self.memory.filter(|available| memory > *available) {
            Some(available) => Err(PopulateError::OverMemory { objects, needed: memory, available }),
            None => Ok(()),
        }
    }
}

pub fn check_object(size: u64) -> Result<(), PopulateError> {
    if size > LARGEST_OBJECT { Err(PopulateError::HugeObject { size, most: LARGEST_OBJECT }) } else { Ok(()) }
}

fn values_in(value: &Value) -> u64 {
    1 + match value {
        Value::Array(items) => items.iter().map(values_in).sum(),
        Value::Object(fields) => fields.values().map(values_in).sum(),
        _ => 0,
    }
}

/// kubeadm's patches are strings within the config, and spell a flag as a key or as a name and a value.
fn configured_quota(kind_config: &str) -> Option<u64> {
    let settings: String = kind_config.lines().filter_map(|line| line.split('#').next()).collect();
    let (_, rest) = settings.rsplit_once("quota-backend-bytes")?;
    let digits = rest.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?;
    digits.parse().ok().filter(|quota| *quota > 0)
}

#[cfg(test)]
mod tests {
    use super::{super::csv, *};

    fn csvs(count: u64) -> Weight {
        Weight::of(&csv::original(0, 40_000, "home"), count, 0).unwrap()
    }

    #[test]
    fn each_limit_refuses_with_its_figures() {
        let small = Capacity { etcd: Some(2 << 30), memory: Some(1 << 30) };
        small.check(csvs(2_000)).unwrap();
        let refusal = |weight| small.check(weight).unwrap_err().to_string();
        assert!(refusal(csvs(50_000)).contains("about 2.4 GiB in etcd, whose quota is 2 GiB"));
        assert!(refusal(csvs(5_000) + csvs(5_000)).contains("of memory, and 1 GiB is available"));
        assert!(refusal(csvs(u64::MAX) + csvs(1)).contains("etcd"));
        Capacity::of(Provider::Existing, &ClusterSpec::default()).check(csvs(50_000)).unwrap();
    }

    #[test]
    fn a_kind_config_may_raise_the_quota() {
        assert_eq!(configured_quota("extraArgs:\n  quota-backend-bytes: \"800\"\n  other: 1"), Some(800));
        assert_eq!(configured_quota("- name: quota-backend-bytes # not 2 GiB\n  value: '900'"), Some(900));
        assert_eq!(configured_quota("# quota-backend-bytes: 800"), None);
    }
}
