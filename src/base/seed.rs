//! A run's seed, and the seeds that are derived from it for each random draw.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A source of randomness. Each draw derives its own seed from the run's by name and ordinal, so
/// the order of events never changes what is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seed(pub u64);

impl Seed {
    /// The exclusive upper bound on seeds that are stored in results. JSON readers keep integers
    /// exact only below it.
    pub const LIMIT: u64 = 1 << 53;

    /// Derives the seed for the purpose called `name`.
    pub fn named(self, name: &str) -> Self {
        Self(xxh3_64_with_seed(name.as_bytes(), self.0))
    }

    /// Derives the seed for one item of a sequence, such as one pod of a group.
    pub fn numbered(self, ordinal: u64) -> Self {
        Self(xxh3_64_with_seed(&ordinal.to_le_bytes(), self.0))
    }

    /// Derives the seed of a repeat, which is one of several runs of the same scenario. Repeat 0
    /// keeps the seed unchanged, so running once with the seed that was recorded for any repeat
    /// reproduces that repeat.
    pub fn for_repeat(self, repeat: u32) -> Self {
        if repeat == 0 {
            self
        } else {
            Self(self.named("repeat").numbered(repeat.into()).0 % Self::LIMIT)
        }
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
    fn the_generator_is_the_published_one() {
        // xoshiro256++ seeded through SplitMix64 from 0.
        assert_eq!(Seed(0).generator().next_u64(), 5_987_356_902_031_041_503);
    }

    #[test]
    fn repeats_get_distinct_seeds_that_json_keeps_exact() {
        let seeds: std::collections::BTreeSet<u64> = (0..100)
            .map(|repeat| Seed(7).for_repeat(repeat).0)
            .collect();
        assert_eq!(seeds.len(), 100);
        assert!(seeds.contains(&7) && seeds.iter().all(|seed| *seed < Seed::LIMIT));
    }
}
