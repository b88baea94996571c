//! Finds the labels that have too many values for a template each, such as a job's name.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::GPU_COUNT_LABEL;
use crate::k8s::{Labels, OwnLabels};
use crate::scenario::plan::GROUP_LABEL;

/// This many values of a label get templates of their own.
const MAX_VALUES: usize = 500;

/// The first values of each label.
#[derive(Default)]
pub(super) struct VariedLabels(IndexMap<Arc<str>, IndexSet<String>>);

impl VariedLabels {
    /// Returns those of a row's labels whose value is beyond the label's first ones, and leaves its
    /// very first value in their place. Such rows can then share a template.
    pub fn take_from(&mut self, labels: &mut Labels) -> Option<OwnLabels> {
        let mut taken = Vec::new();
        for (key, value) in labels.iter_mut() {
            // The reader sets these two itself.
            if key == GROUP_LABEL || key == GPU_COUNT_LABEL {
                continue;
            }
            let Some((_, key, values)) = self.0.get_full_mut(key.as_str()) else {
                self.0.insert(key.as_str().into(), [value.clone()].into());
                continue;
            };
            if values.len() < MAX_VALUES {
                values.insert(value.clone());
            } else if !values.contains(value) {
                let own_value = std::mem::replace(value, values[0].clone());
                taken.push((key.clone(), own_value));
            }
        }
        (!taken.is_empty()).then(|| taken.into())
    }
}
