//! A map from pod ids to values, stored as an array so that a look-up needs no hashing.

use super::ids::PodId;
use super::prefetch::prefetch;

/// The table grows by this many slots (array indices) at a time, so its entries are never copied.
/// A chunk is small, because the allocator reuses a large freed block only for other large ones.
const CHUNK_SLOTS: usize = 64;
/// How far past a pod's own slot [`PodTable::look_ahead`] prefetches.
const LOOK_AHEAD_SLOTS: usize = 4;

/// One value for each pod that exists. A look-up with the id of a pod that is gone finds nothing,
/// even if another pod has taken its slot.
pub(crate) struct PodTable<T> {
    chunks: Vec<Chunk<T>>,
}

/// Some consecutive slots. A chunk that has been full gives its memory back once it is empty, so
/// that a burst of pods is not held by the queue's table and by the nodes at the same time. One
/// that only a few pods pass through keeps it, or it would be set up anew for each of them.
struct Chunk<T> {
    entries: Vec<Entry<T>>,
    pods: u32,
    has_been_full: bool,
}

impl<T> Default for Chunk<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            pods: 0,
            has_been_full: false,
        }
    }
}

/// The content of a slot: the serial number of the pod that holds it, and that pod's value.
type Entry<T> = Option<(u32, T)>;

/// Returns the index of the chunk that holds `slot`, and the slot's offset within that chunk.
#[inline(always)]
fn locate(slot: usize) -> (usize, usize) {
    (slot / CHUNK_SLOTS, slot % CHUNK_SLOTS)
}

impl<T> Default for PodTable<T> {
    fn default() -> Self {
        Self { chunks: Vec::new() }
    }
}

impl<T> PodTable<T> {
    #[inline]
    fn entry(&self, slot: usize) -> Option<&Entry<T>> {
        let (chunk, offset) = locate(slot);
        self.chunks.get(chunk)?.entries.get(offset)
    }

    #[inline]
    fn entry_mut(&mut self, slot: usize) -> Option<&mut Entry<T>> {
        let (chunk, offset) = locate(slot);
        self.chunks.get_mut(chunk)?.entries.get_mut(offset)
    }

    /// Allocates a chunk and pads it with empty entries, so that the next push lands at `offset`.
    #[cold]
    fn grow_to(&mut self, chunk: usize, offset: usize) {
        if self.chunks.len() <= chunk {
            self.chunks.resize_with(chunk + 1, Chunk::default);
        }
        let entries = &mut self.chunks[chunk].entries;
        entries.reserve_exact(CHUNK_SLOTS - entries.len());
        entries.resize_with(offset, || None);
    }

    #[inline(always)]
    pub fn insert(&mut self, pod: PodId, value: T) {
        let (chunk, offset) = locate(pod.slot as usize);
        let must_grow = self
            .chunks
            .get(chunk)
            .is_none_or(|Chunk { entries, .. }| entries.is_empty() || entries.len() < offset);
        if must_grow {
            self.grow_to(chunk, offset);
        }
        let chunk = &mut self.chunks[chunk];
        match chunk.entries.get_mut(offset) {
            Some(entry) => {
                chunk.pods -= u32::from(entry.is_some());
                *entry = Some((pod.serial, value));
            }
            None => chunk.entries.push(Some((pod.serial, value))),
        }
        chunk.pods += 1;
        chunk.has_been_full |= chunk.pods as usize == CHUNK_SLOTS;
    }

    #[inline]
    pub fn get(&self, pod: PodId) -> Option<&T> {
        let (serial, value) = self.entry(pod.slot as usize)?.as_ref()?;
        (*serial == pod.serial).then_some(value)
    }

    #[inline]
    pub fn get_mut(&mut self, pod: PodId) -> Option<&mut T> {
        let (serial, value) = self.entry_mut(pod.slot as usize)?.as_mut()?;
        (*serial == pod.serial).then_some(value)
    }

    #[inline]
    pub fn remove(&mut self, pod: PodId) -> Option<T> {
        let (chunk, offset) = locate(pod.slot as usize);
        let chunk = self.chunks.get_mut(chunk)?;
        let entry = chunk.entries.get_mut(offset)?;
        let (_, value) = entry.take_if(|(serial, _)| *serial == pod.serial)?;
        chunk.pods -= 1;
        if chunk.pods == 0 && chunk.has_been_full {
            *chunk = Chunk::default();
        }
        Some(value)
    }

    /// Prefetches an entry a few slots after this pod's. Pods are mostly handled in the order of
    /// their slots, so that entry is likely to be needed soon.
    #[inline]
    pub fn look_ahead(&self, pod: PodId) {
        if let Some(entry) = self.entry(pod.slot as usize + LOOK_AHEAD_SLOTS) {
            prefetch(entry);
        }
    }

    /// Iterates over the pods in the order of their slots.
    pub fn iter(&self) -> impl Iterator<Item = (PodId, &T)> {
        let first_slots = (0..).step_by(CHUNK_SLOTS);
        let entries = first_slots
            .zip(&self.chunks)
            .flat_map(|(first_slot, chunk)| (first_slot..).zip(&chunk.entries));
        entries.filter_map(|(slot, entry)| {
            let &(serial, ref value) = entry.as_ref()?;
            Some((PodId { serial, slot }, value))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_slot_does_not_answer_for_the_pod_that_left() {
        let old = PodId { serial: 0, slot: 0 };
        let new = PodId { serial: 1, slot: 0 };
        let mut table = PodTable::default();
        table.insert(new, "new");
        assert_eq!(table.remove(old), None);
        assert_eq!(table.get(old), None);
        assert_eq!(table.get(new), Some(&"new"));
    }

    #[test]
    fn a_chunk_that_was_full_is_freed_when_empty_and_can_be_filled_again() {
        let pod = |slot| PodId { serial: slot, slot };
        let mut table = PodTable::default();
        for slot in (0..=CHUNK_SLOTS as u32).chain([7]) {
            table.insert(pod(slot), slot);
        }
        for slot in 0..=CHUNK_SLOTS as u32 {
            assert_eq!(table.remove(pod(slot)), Some(slot));
        }
        let capacities = table.chunks.iter().map(|chunk| chunk.entries.capacity());
        assert_eq!(Vec::from_iter(capacities), [0, CHUNK_SLOTS]);
        table.insert(pod(9), 9);
        assert_eq!(Vec::from_iter(table.iter()), [(pod(9), &9)]);
    }

    #[test]
    fn slots_may_be_filled_in_any_order() {
        let pods = [5000, 3, 0, 1024, 4, 2047].map(|slot| PodId {
            serial: slot + 1,
            slot,
        });
        let mut table = PodTable::default();
        for pod in pods {
            table.insert(pod, pod.slot);
        }
        assert!(pods.iter().all(|pod| table.get(*pod) == Some(&pod.slot)));
        let listed: Vec<_> = table
            .iter()
            .map(|(pod, value)| (pod.slot, *value))
            .collect();
        assert_eq!(listed, [0, 3, 4, 1024, 2047, 5000].map(|slot| (slot, slot)));
    }
}
