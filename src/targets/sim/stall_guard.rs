//! Stops a run that stays busy but binds no pod. A run that goes on binding for ever is stopped by
//! the limit on pods instead.

use crate::base::{Error, Result};

/// Checks, once in every `events_per_check` events, that a pod was bound since the last check.
pub(super) struct StallGuard {
    events_per_check: u64,
    events_until_check: u64,
    binds_at_last_check: u64,
}

impl StallGuard {
    pub fn new(events_per_check: u64) -> Self {
        Self {
            events_per_check,
            events_until_check: events_per_check,
            binds_at_last_check: 0,
        }
    }

    #[inline]
    pub fn count_event(&mut self, binds_so_far: u64) -> Result<()> {
        self.events_until_check -= 1;
        if self.events_until_check == 0 {
            self.check(binds_so_far)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn check(&mut self, binds_so_far: u64) -> Result<()> {
        self.events_until_check = self.events_per_check;
        if binds_so_far > self.binds_at_last_check {
            self.binds_at_last_check = binds_so_far;
            return Ok(());
        }
        let fix =
            "shorten the scenario's sleeps, slow its churn, or delete the pods that cannot fit";
        Err(Error::run(format!(
            "the run reached the limit of {} simulated events without a bind; {fix}",
            self.events_per_check
        )))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::*;
    use crate::scenario::{Nodes, Pods, Scenario, Step};

    fn failure_of(pods: Pods) -> Option<String> {
        let year = Step::sleep(Duration::from_secs(365 * 86_400));
        let scenario = Scenario::new("idle")
            .step(Nodes::new("node", 50))
            .step(pods)
            .step(year);
        let plan = Plan::of(&scenario).unwrap();
        let costs = CostModel::default();
        let control = Control::default();
        // With caches, the retries of hopeless pods would only be counted, and make no events.
        let mut sim = Sim::new(&plan, Seed(1), &costs, Caches::Off, &control).unwrap();
        sim.stall_guard = StallGuard::new(500);
        match sim.run().ending {
            Ending::Failed(error) => Some(error.to_string()),
            _ => None,
        }
    }

    #[test]
    fn only_a_run_that_binds_nothing_is_stopped() {
        assert_eq!(failure_of(Pods::new("small", 2000)), None);
        let failure = failure_of(Pods::new("huge", 5).request("cpu", 100)).unwrap();
        assert!(
            failure.contains("500 simulated events without a bind"),
            "{failure}"
        );
    }
}
