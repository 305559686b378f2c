//! A map that forgets, so that memory does not grow with the log.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash},
};

use foldhash::{fast, quality};

/// A map for keys that are already digests, or small numbers.
pub type FastMap<K, V> = HashMap<K, V, fast::FixedState>;

/// Stands for `value` in maps and comparisons. With 64 bits, no two values that are compared will share one.
#[inline]
pub fn digest(value: impl Hash) -> u64 {
    quality::FixedState::default().hash_one(value)
}

/// Values by digest. It holds at least the `capacity` most recently used, and at most twice as many.
pub struct Recent<V> {
    capacity: usize,
    young: FastMap<u64, V>,
    old: FastMap<u64, V>,
}

impl<V> Recent<V> {
    /// The capacity is seven eighths of `2^bits`, which just fills a table.
    pub fn new(bits: u32) -> Self {
        Self { capacity: 7 << (bits - 3), young: FastMap::default(), old: FastMap::default() }
    }

    /// The value for `key`, made by `new` if it is not remembered.
    #[inline]
    pub fn entry(&mut self, key: u64, new: impl FnOnce() -> V) -> &mut V {
        if self.young.len() >= self.capacity {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.entry(key).or_insert_with(|| self.old.remove(&key).unwrap_or_else(new))
    }
}
