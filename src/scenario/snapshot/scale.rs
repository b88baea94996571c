//! Scales a list of nodes or pods by a factor, by dropping or copying its items at even intervals.

/// Says for each item of a list in turn how many of it to have, so that every part of the list is
/// scaled by about the same factor.
pub(super) struct Scale {
    factor: f64,
    items_seen: f64,
}

impl Scale {
    pub fn by(factor: f64) -> Self {
        Self {
            factor,
            items_seen: 0.0,
        }
    }

    /// Returns how many of the next item to have: 0 drops it, 1 keeps it, and more adds copies.
    pub fn next_count(&mut self) -> usize {
        let total_before = (self.items_seen * self.factor).round();
        self.items_seen += 1.0;
        let total_after = (self.items_seen * self.factor).round();
        (total_after - total_before) as usize
    }
}

/// Returns the name of an object's `nth` copy, counting from 1.
pub(super) fn copy_name(name: &str, nth: usize) -> String {
    format!("{name}-extra-{nth}")
}
