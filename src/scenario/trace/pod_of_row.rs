//! Divides a row's total amounts among the pods that the row stands for.

use super::column::Column;
use crate::k8s::Quantity;

/// One of the pods that a row stands for.
#[derive(Clone, Copy)]
pub(super) struct PodOfRow {
    pub index: u32,
    pub count: u32,
}

impl PodOfRow {
    pub const ONLY: Self = Self { index: 0, count: 1 };

    /// Returns this pod's part of a column's amount. Only cores are divided into less than whole
    /// units, and the first pods get what is left over.
    pub fn part_of(self, amount: Quantity, resource: &str, column: &Column<'_>) -> Quantity {
        if !column.is_total {
            return amount;
        }
        let is_divisible = resource == "cpu" || !amount.is_whole();
        let step = if is_divisible {
            1
        } else {
            Quantity::from_units(1).millis()
        };
        let (steps, count) = (amount.millis() / step, u128::from(self.count));
        let gets_one_more = u128::from(self.index) < steps % count;
        Quantity::from_millis((steps / count + u128::from(gets_one_more)) * step)
    }
}
