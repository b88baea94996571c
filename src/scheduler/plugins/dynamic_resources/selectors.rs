//! Evaluates selectors, once for each distinct device.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::base::Fingerprint;
use crate::k8s::api::{Device, DeviceClass, DeviceSelector};

/// The cache is emptied when it has this many results.
const MAX_CACHED: usize = 1 << 20;

/// The result of a selector, or the text of its error.
type Evaluation = Result<bool, String>;

/// A device that selectors are evaluated on.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub driver: &'a str,
    pub device: &'a Device,
    /// A fingerprint of all that a selector can read of the device.
    pub content: Fingerprint,
}

/// The results so far, by selector and by the device's content.
#[derive(Default)]
pub(super) struct SelectorCache(RefCell<FxHashMap<(Fingerprint, Fingerprint), Evaluation>>);

impl SelectorCache {
    /// Whether a device is of a class. It is not if a selector fails on it.
    pub fn is_of_class(&self, class: &DeviceClass, subject: Subject<'_>) -> bool {
        self.all_match(&class.spec.selectors, subject, &mut 0) == Ok(true)
    }

    /// Evaluates the selectors up to the first that is false or fails, and adds their number to
    /// `runs`.
    pub fn all_match(
        &self,
        selectors: &[DeviceSelector],
        subject: Subject<'_>,
        runs: &mut u32,
    ) -> Evaluation {
        let mut results = self.0.borrow_mut();
        if results.len() >= MAX_CACHED {
            results.clear();
        }
        for (index, selector) in selectors.iter().enumerate() {
            let Some(selector) = &selector.cel.expression else {
                continue;
            };
            *runs += 1;
            let variable = || subject.device.to_variable(subject.driver);
            let result = results
                .entry((selector.id(), subject.content))
                .or_insert_with(|| selector.matches(variable()));
            match result {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(text) => return Err(format!("selector #{index}: CEL runtime error: {text}")),
            }
        }
        Ok(true)
    }
}
