//! Gathers the faults (separate problems) of an input, so that a user sees them together and not
//! one at a time.

use std::fmt;

use super::place::Place;
use crate::base::{Error, Fault, Location, Result};

/// The number of faults at which the search for more stops. Finding a fault's line parses the file
/// again, so each one is costly.
const MAX_FAULTS: usize = 25;

/// The faults that have been found so far.
#[derive(Default)]
pub(crate) struct Faults {
    error: Option<Error>,
    /// The fields that could not be read. A further fault at one of them would only follow from the
    /// first, so it is dropped.
    unreadable_fields: Vec<Location>,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.error.is_none()
    }

    /// Whether there are so many faults that the caller should stop looking for more.
    pub fn is_full(&self) -> bool {
        self.error
            .as_ref()
            .is_some_and(|error| error.faults().len() >= MAX_FAULTS)
    }

    pub fn add(&mut self, place: &Place, message: impl fmt::Display) {
        if !self.is_full() {
            self.push(place.error(message));
        }
    }

    /// Adds the fault at `place` unless `condition` is true.
    pub fn require(&mut self, condition: bool, place: &Place, message: impl fmt::Display) {
        if !condition {
            self.add(place, message);
        }
    }

    /// Returns the value of a check, or adds the check's message as a fault at `place`.
    pub fn at<T>(&mut self, place: &Place, checked: Result<T, String>) -> Option<T> {
        checked.map_err(|message| self.add(place, message)).ok()
    }

    /// Returns the value of `result`, or adds its error to the faults.
    pub fn ok_or_record<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }

    /// From now on, drops any further fault at a field that already has one.
    pub fn suppress_follow_on_faults(&mut self) {
        let faults = self.error.iter().flat_map(Error::faults);
        self.unreadable_fields = faults.filter_map(|fault| fault.location.clone()).collect();
    }

    /// Adds each fault of `error`.
    pub fn push(&mut self, error: Error) {
        for fault in error.faults() {
            if self.is_follow_on_fault(fault) {
                continue;
            }
            let added = Error::of(error.kind(), fault.clone());
            self.error = Some(match self.error.take() {
                Some(earlier) => earlier.and(added),
                None => added,
            });
        }
    }

    fn is_follow_on_fault(&self, fault: &Fault) -> bool {
        let Some(location) = &fault.location else {
            return false;
        };
        self.unreadable_fields
            .iter()
            .any(|field| field.is_same_field(location))
    }

    /// Returns all faults as one error, if there are any.
    pub fn finish(self) -> Result<()> {
        self.error.map_or(Ok(()), Err)
    }

    /// Returns `result` if there are no faults, and otherwise all of them along with its error.
    pub fn finish_with<T>(mut self, result: Result<T>) -> Result<T> {
        if let Err(error) = &result {
            self.push(error.clone());
        }
        self.finish().and(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fault_at_an_unreadable_field_is_an_echo() {
        // The separator within this name must not be taken for the end of a location.
        let root = Place::described("run 1: s.yaml");
        let mut faults = Faults::default();
        faults.add(&root, "first");
        faults.add(&root.key("a"), "first");
        faults.suppress_follow_on_faults();
        faults.add(&root.key("a"), "echo");
        faults.add(&root.key("a").generated().key("spec"), "echo");
        faults.add(&root.key("a").index(0), "second");
        faults.add(&root.key("b"), "second");
        faults.add(&root, "second");
        assert_eq!(
            faults.finish().unwrap_err().to_string(),
            "run 1: s.yaml: first\n\
             run 1: s.yaml: a: first\n\
             run 1: s.yaml: a[0]: second\n\
             run 1: s.yaml: b: second\n\
             run 1: s.yaml: second"
        );
    }
}
