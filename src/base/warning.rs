//! Warnings: problems that do not stop a run, and are stored with its results.

use serde::{Deserialize, Serialize};

use super::warning_code::WarningCode;

/// A reason to doubt a measurement, or something in the input that had no effect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Warning {
    pub code: WarningCode,
    pub message: String,
}

/// Warnings in the order first raised, without repeats.
#[derive(Clone, Debug, Default)]
pub(crate) struct Warnings(Vec<Warning>);

impl Warnings {
    const MAX_PER_CODE: usize = 20;

    /// Adds a warning, unless it is a repeat. Once its code has `MAX_PER_CODE` warnings, one last
    /// message stands for all further ones.
    pub fn raise(&mut self, code: WarningCode, message: impl Into<String>) {
        let with_same_code = self.0.iter().filter(|earlier| earlier.code == code).count();
        let mut warning = Warning {
            code,
            message: message.into(),
        };
        if with_same_code > Self::MAX_PER_CODE || self.0.contains(&warning) {
            return;
        }
        if with_same_code == Self::MAX_PER_CODE {
            warning.message = "more warnings of this kind are left out".into();
        }
        self.0.push(warning);
    }

    /// Raises each of `other`'s warnings.
    pub fn absorb(&mut self, other: &Self) {
        for warning in &other.0 {
            self.raise(warning.code.clone(), warning.message.as_str());
        }
    }

    pub fn as_slice(&self) -> &[Warning] {
        &self.0
    }
}
