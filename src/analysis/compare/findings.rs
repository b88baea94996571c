//! Collects what worked in the baseline and no longer does, whatever the figures of speed say.

use serde::Serialize;

/// Something that worked in the baseline and no longer does. One example is a pod group that is no
/// longer placed. Any loss makes the verdict a regression.
#[derive(Debug, Serialize)]
pub(crate) struct Loss {
    /// A few words that name the loss, for the headline.
    pub summary: String,
    pub detail: String,
}

/// What the checks of groups, workloads and extenders found in the runs of one scenario.
#[derive(Default)]
pub(super) struct Findings {
    pub losses: Vec<Loss>,
    /// Apparent losses that may be due to chance. They make the verdict inconclusive.
    pub doubts: Vec<String>,
}

impl Findings {
    /// Records an apparent loss that may be due to chance.
    pub fn add_doubt(&mut self, detail: &str) {
        self.doubts.push(format!(
            "{detail}; more runs would tell whether that is luck"
        ));
    }
}
