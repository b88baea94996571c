//! Makes the UIDs of new objects, and the names of those that have a `generateName`.

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The characters of a generated suffix. As upstream, there are no vowels, so it spells no word.
const SUFFIX_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH: usize = 5;
/// A longer prefix is cut, so that the whole name fits a DNS label's 63 characters.
const MAX_PREFIX_LENGTH: usize = 58;

/// A generator of UIDs and name suffixes.
pub(super) struct Identities {
    /// A random number that keeps this store's UIDs and names apart from those of other stores.
    salt: u64,
    /// How many UIDs and names have been generated.
    issued: u64,
    /// The UIDs that were already set in the manifests of new objects.
    supplied_uids: FxHashSet<String>,
}

impl Identities {
    pub fn new(salt: u64) -> Self {
        Self {
            salt,
            issued: 0,
            supplied_uids: FxHashSet::default(),
        }
    }

    /// Returns the `supplied` UID, or a new one if that is empty or has been supplied before. The
    /// scheduler tells pods apart by UID, so no two may share one.
    pub fn uid(&mut self, supplied: &str) -> String {
        if !supplied.is_empty() && self.supplied_uids.insert(supplied.to_owned()) {
            return supplied.to_owned();
        }
        self.issued += 1;
        // This is the layout of a version 4 UUID, with the salt in front and the count at the end.
        format!(
            "{:08x}-{:04x}-4{:03x}-8000-{:012x}",
            self.salt >> 32,
            (self.salt >> 16) & 0xffff,
            self.salt & 0xfff,
            self.issued
        )
    }

    /// Returns `prefix` with a random suffix. The caller checks that the name is free.
    pub fn name(&mut self, prefix: &str) -> String {
        self.issued += 1;
        let random_bytes = xxh3_64_with_seed(&self.issued.to_le_bytes(), self.salt).to_le_bytes();
        let suffix = random_bytes[..SUFFIX_LENGTH]
            .iter()
            .map(|byte| char::from(SUFFIX_ALPHABET[usize::from(*byte) % SUFFIX_ALPHABET.len()]));
        prefix
            .chars()
            .take(MAX_PREFIX_LENGTH)
            .chain(suffix)
            .collect()
    }
}
