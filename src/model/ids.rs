use std::hash::{Hash, Hasher};

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

/// A pod of one run. `serial` counts creations; `slot` is reused once a pod is gone, so that tables stay as small
/// as the live pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PodId {
    pub serial: u32,
    pub slot: u32,
}

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u32);

        impl $name {
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_type!(
    /// A node of one run, numbered in order of creation.
    NodeId
);
index_type!(
    /// A pod group of a scenario.
    GroupId
);
index_type!(
    /// A measured window of a scenario.
    WindowId
);

/// Something kept per live pod. A look-up with the id of a pod that is gone finds nothing.
pub(crate) struct PodTable<T>(Vec<Vec<Entry<T>>>);

/// The pod's serial number and the value.
type Entry<T> = Option<(u32, T)>;
/// A table grows by room for this many slots at a time, so it is never copied.
const CHUNK: usize = 1024;

impl<T> Default for PodTable<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> PodTable<T> {
    #[inline]
    fn entry(&mut self, pod: PodId) -> Option<&mut Entry<T>> {
        self.0.get_mut(pod.slot as usize / CHUNK)?.get_mut(pod.slot as usize % CHUNK)
    }

    /// Fills the table up to a slot, and makes room for that.
    #[cold]
    fn reach(&mut self, chunk: usize, offset: usize) {
        self.0.resize_with(self.0.len().max(chunk + 1), Vec::new);
        let entries = &mut self.0[chunk];
        entries.reserve_exact(CHUNK - entries.len());
        entries.resize_with(offset, || None);
    }

    #[inline(always)]
    pub fn insert(&mut self, pod: PodId, value: T) {
        let (chunk, offset) = (pod.slot as usize / CHUNK, pod.slot as usize % CHUNK);
        if self.0.get(chunk).is_none_or(|entries| entries.is_empty() || entries.len() < offset) {
            self.reach(chunk, offset);
        }
        let entries = &mut self.0[chunk];
        match entries.get_mut(offset) {
            Some(entry) => *entry = Some((pod.serial, value)),
            None => entries.push(Some((pod.serial, value))),
        }
    }

    #[inline]
    pub fn get(&self, pod: PodId) -> Option<&T> {
        let (serial, value) = self.0.get(pod.slot as usize / CHUNK)?.get(pod.slot as usize % CHUNK)?.as_ref()?;
        (*serial == pod.serial).then_some(value)
    }

    #[inline]
    pub fn get_mut(&mut self, pod: PodId) -> Option<&mut T> {
        let (serial, value) = self.entry(pod)?.as_mut()?;
        (*serial == pod.serial).then_some(value)
    }

    #[inline]
    pub fn remove(&mut self, pod: PodId) -> Option<T> {
        self.entry(pod)?.take_if(|(serial, _)| *serial == pod.serial).map(|(_, value)| value)
    }

    /// Starts loading an entry some way after this pod's. Pods are mostly handled in the order of their slots.
    #[inline]
    pub fn look_ahead(&self, pod: PodId) {
        let slot = pod.slot as usize + 4;
        if let Some(entry) = self.0.get(slot / CHUNK).and_then(|chunk| chunk.get(slot % CHUNK)) {
            super::prefetch(entry);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (PodId, &T)> {
        let slots = (0..).step_by(CHUNK).zip(&self.0).flat_map(|(first, chunk)| (first..).zip(chunk));
        slots.filter_map(|(slot, entry)| entry.as_ref().map(|(serial, value)| (PodId { serial: *serial, slot }, value)))
    }
}

/// Stands for a value's content in a cache key. At 128 bits, a collision is not a practical concern.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Fingerprint(u64, u64);

impl Fingerprint {
    pub fn of(value: &impl Hash) -> Self {
        let mut bytes = Bytes::default();
        value.hash(&mut bytes);
        let hash = xxh3_128(&bytes.0);
        Self(hash as u64, (hash >> 64) as u64)
    }

    /// Good only as a part of a longer one, where its place says what it counts.
    pub fn of_number(number: usize) -> Self {
        Self(number as u64 + 1, number as u64 + 1)
    }

    /// The fingerprint of this followed by `next`, without hashing either again.
    pub fn then(self, next: Self) -> Self {
        let stir = |own: u64, other: u64| own.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) ^ other;
        Self(stir(self.0, next.0), stir(self.1, next.1))
    }

    pub fn low_bits(self) -> u64 {
        self.0
    }
}

#[derive(Default)]
struct Bytes(SmallVec<[u8; 256]>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxh3_128(&self.0) as u64
    }
}

/// The root of a run's randomness. Draws are keyed by name and ordinal, so the order of events never changes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seed(pub u64);

impl Seed {
    /// JSON readers keep integers exact only below this.
    pub const LIMIT: u64 = 1 << 53;

    pub fn named(self, name: &str) -> Self {
        Self(xxh3_64_with_seed(name.as_bytes(), self.0))
    }

    pub fn numbered(self, ordinal: u64) -> Self {
        Self(xxh3_64_with_seed(&ordinal.to_le_bytes(), self.0))
    }

    /// Repeat 0 keeps the seed, so the seed recorded for any repeat reproduces that repeat alone.
    pub fn for_repeat(self, repeat: u32) -> Self {
        if repeat == 0 { self } else { Self(self.named("repeat").numbered(repeat.into()).0 % Self::LIMIT) }
    }

    pub fn generator(self) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.0)
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    #[test]
    fn a_reused_slot_does_not_answer_for_the_pod_that_left() {
        let (old, new) = (PodId { serial: 0, slot: 0 }, PodId { serial: 1, slot: 0 });
        let mut table = PodTable::default();
        table.insert(new, "new");
        assert_eq!((table.remove(old), table.get(old), table.get(new)), (None, None, Some(&"new")));
    }

    #[test]
    fn slots_may_be_filled_in_any_order() {
        let pods = [5000, 3, 0, 1024, 4, 2047].map(|slot| PodId { serial: slot + 1, slot });
        let mut table = PodTable::default();
        pods.into_iter().for_each(|pod| table.insert(pod, pod.slot));
        assert!(pods.iter().all(|pod| table.get(*pod) == Some(&pod.slot)));
        let listed: Vec<_> = table.iter().map(|(pod, value)| (pod.slot, *value)).collect();
        assert_eq!(listed, [0, 3, 4, 1024, 2047, 5000].map(|slot| (slot, slot)));
    }

    #[test]
    fn the_generator_is_the_published_one() {
        // xoshiro256++ seeded through SplitMix64 from 0.
        assert_eq!(Seed(0).generator().next_u64(), 5_987_356_902_031_041_503);
    }

    #[test]
    fn repeats_get_distinct_seeds_that_json_keeps_exact() {
        let seeds: std::collections::BTreeSet<u64> = (0..100).map(|repeat| Seed(7).for_repeat(repeat).0).collect();
        assert_eq!(seeds.len(), 100);
        assert!(seeds.contains(&7) && seeds.iter().all(|seed| *seed < Seed::LIMIT));
    }
}
