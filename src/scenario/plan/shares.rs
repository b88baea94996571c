//! Assigns each pod or node of a group to one of the weighted kinds in the group's `mix`.

use crate::base::Seed;
use crate::input::{Faults, Place};

const MAX_WEIGHT: f64 = 1e15;
/// The inverse of the golden ratio. Steps of this fraction of a circle cover it most evenly.
const GOLDEN_STEP: f64 = 0.618;

/// Assigns `count` objects to kinds in exact proportion to their weights, evenly interleaved. The
/// seed decides where the pattern starts.
///
/// Each kind owns an arc of a circle of `count` positions. Consecutive objects stand `stride`
/// positions apart, and each is of the kind that owns its position.
#[derive(Clone)]
pub(super) struct Shares {
    count: u64,
    /// The stride shares no factor with `count`, so `count` steps visit every position once.
    stride: u64,
    /// The position at which each kind's arc ends.
    ends: Vec<u64>,
}

impl Shares {
    /// A missing weight counts as 1. With no weights at all, there is one kind.
    pub fn new(weights: &[Option<f64>], count: u64, place: &Place, faults: &mut Faults) -> Self {
        for (kind_place, weight) in place.each(weights) {
            let is_valid = weight.is_none_or(|weight| weight > 0.0 && weight < MAX_WEIGHT);
            faults.require(
                is_valid,
                &kind_place.key("weight"),
                "use a weight above zero",
            );
        }
        let count = count.max(1);
        let weights = weights.iter().map(|weight| weight.unwrap_or(1.0));
        let total: f64 = weights.clone().sum();
        let mut ends = Vec::new();
        let mut weight_so_far = 0.0;
        for weight in weights {
            weight_so_far += weight;
            ends.push((weight_so_far / total * count as f64).round() as u64);
        }
        let mut stride = (count as f64 * GOLDEN_STEP) as u64;
        while greatest_common_divisor(stride, count) != 1 {
            stride += 1;
        }
        Self {
            count,
            stride,
            ends,
        }
    }

    /// Returns the index of the kind that the object with this ordinal belongs to.
    pub fn kind_of(&self, ordinal: u32, seed: Seed) -> usize {
        if self.ends.len() < 2 {
            return 0;
        }
        let start = seed.named("mix").0 % self.count;
        let position = (u64::from(ordinal) * self.stride + start) % self.count;
        let kind = self.ends.partition_point(|end| *end <= position);
        kind.min(self.ends.len() - 1)
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}

/// Refuses the settings that a builder was given for one kind of a mix, and that no kind can have.
pub(super) fn refuse_other_settings(settings: &[String], kind: &Place, faults: &mut Faults) {
    for setting in settings {
        let fix = "set it on the whole group, or give the kind a group of its own";
        faults.add(
            kind,
            format!("a kind cannot have its own `{setting}`; {fix}"),
        );
    }
}
