//! A 128-bit hash that stands for a value in a cache key, so that the key need not hold the value.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

/// A hash of a value's content. At 128 bits a collision is not a practical concern, so equal
/// fingerprints are taken to mean equal values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Fingerprint(u64, u64);

impl Fingerprint {
    pub fn of(value: &impl Hash) -> Self {
        let mut bytes = ByteCollector::default();
        value.hash(&mut bytes);
        let hash = xxh3_128(&bytes.0);
        Self(hash as u64, (hash >> 64) as u64)
    }

    /// Returns the fingerprint of a name within a scope, which is quicker than [`Self::of`].
    pub fn of_name(scope: &str, name: &str) -> Self {
        let hash = xxh3_128_with_seed(name.as_bytes(), xxh3_64(scope.as_bytes()));
        Self(hash as u64, (hash >> 64) as u64)
    }

    /// Wraps a number without hashing it. Use the result only as an argument to [`Self::then`],
    /// where its position in the sequence says what the number means.
    pub fn of_number(number: usize) -> Self {
        Self(number as u64 + 1, number as u64 + 1)
    }

    /// Returns the fingerprint of this value followed by `next`, without hashing either value
    /// again.
    pub fn then(self, next: Self) -> Self {
        /// 2^64 divided by the golden ratio, the usual multiplier for spreading bits.
        const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        const ROTATION: u32 = 29;
        let mix = |own: u64, other: u64| own.wrapping_mul(MULTIPLIER).rotate_left(ROTATION) ^ other;
        Self(mix(self.0, next.0), mix(self.1, next.1))
    }

    /// Returns 64 of the bits, for uses that can tolerate a collision.
    pub fn low_bits(self) -> u64 {
        self.0
    }
}

/// Collects the bytes that a `Hash` implementation writes, so that they can be hashed in one call.
#[derive(Default)]
struct ByteCollector(SmallVec<[u8; 256]>);

impl Hasher for ByteCollector {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxh3_128(&self.0) as u64
    }
}
