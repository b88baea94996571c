//! A map from pod ids to values, stored as an array so that a look-up needs no hashing.

use super::ids::PodId;
use super::prefetch::prefetch;

/// The table grows by this many slots (array indices) at a time, so its entries are never copied.
const CHUNK_SLOTS: usize = 1024;
/// How far past a pod's own slot [`PodTable::look_ahead`] prefetches.
const LOOK_AHEAD_SLOTS: usize = 4;

/// One value for each pod that exists. A look-up with the id of a pod that is gone finds nothing,
/// even if another pod has taken its slot.
pub(crate) struct PodTable<T> {
    chunks: Vec<Vec<Entry<T>>>,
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
        self.chunks.get(chunk)?.get(offset)
    }

    #[inline]
    fn entry_mut(&mut self, slot: usize) -> Option<&mut Entry<T>> {
        let (chunk, offset) = locate(slot);
        self.chunks.get_mut(chunk)?.get_mut(offset)
    }

    /// Allocates a chunk and pads it with empty entries, so that the next push lands at `offset`.
    #[cold]
    fn grow_to(&mut self, chunk: usize, offset: usize) {
        if self.chunks.len() <= chunk {
            self.chunks.resize_with(chunk + 1, Vec::new);
        }
        let entries = &mut self.chunks[chunk];
        entries.reserve_exact(CHUNK_SLOTS - entries.len());
        entries.resize_with(offset, || None);
    }

    #[inline(always)]
    pub fn insert(&mut self, pod: PodId, value: T) {
        let (chunk, offset) = locate(pod.slot as usize);
        let must_grow = self
            .chunks
            .get(chunk)
            .is_none_or(|entries| entries.is_empty() || entries.len() < offset);
        if must_grow {
            self.grow_to(chunk, offset);
        }
        let entries = &mut self.chunks[chunk];
        match entries.get_mut(offset) {
            Some(entry) => *entry = Some((pod.serial, value)),
            None => entries.push(Some((pod.serial, value))),
        }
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
        let entry = self.entry_mut(pod.slot as usize)?;
        let (_, value) = entry.take_if(|(serial, _)| *serial == pod.serial)?;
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
            .flat_map(|(first_slot, chunk)| (first_slot..).zip(chunk));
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
