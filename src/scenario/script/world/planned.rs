//! The time up to which something is planned to happen to some pods.

use crate::base::Moment;

/// The latest time of several plans. Those for the pods of endless churn are kept apart, because
/// that churn always has another to come, and a wait that included them would never end.
#[derive(Clone, Copy, Default)]
pub(crate) struct Planned {
    without_churn: Moment,
    with_churn: Moment,
}

impl Planned {
    pub fn record(&mut self, due: Moment, is_churned: bool) {
        self.with_churn = self.with_churn.max(due);
        if !is_churned {
            self.without_churn = self.without_churn.max(due);
        }
    }

    pub fn until(self, churn_has_ended: bool) -> Moment {
        if churn_has_ended {
            self.with_churn
        } else {
            self.without_churn
        }
    }
}
