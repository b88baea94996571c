//! Passes on what the scheduler has done about resource claims.

use super::Sim;
use crate::base::Event;
use crate::k8s::ObjectChange;

impl Sim<'_> {
    /// Reports the claims that the scheduler has written, and the pods that no longer wait for one
    /// or for their pod group.
    #[inline(never)]
    pub(super) fn report_claims(&mut self) {
        for claim in self.scheduler.take_written_claims() {
            self.sinks
                .tell_of_claim(self.now, &claim, ObjectChange::Put);
        }
        for pod in self.scheduler.drain_released() {
            self.sinks.tell(self.now, &Event::Ungated { pod });
        }
        self.script_due = self.now;
    }
}
