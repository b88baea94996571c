//! Lowers (translates) scheduler_perf's `startCollectingMetrics` and `stopCollectingMetrics` into
//! schedbench's ops. They open and close a measurement window over the pods of some namespaces.

use super::state::{Collecting, Lowering};
use crate::base::Result;
use crate::input::Place;
use crate::scenario::plan::{Op, PodScope};
use crate::scenario::scheduler_perf::file;

impl Lowering<'_> {
    pub(super) fn start_collecting(
        &mut self,
        op: file::StartCollecting,
        place: &Place,
    ) -> Result<()> {
        if self.collecting.is_some() {
            return Err(place.error("metrics are already being collected; stop that first"));
        }
        if op.namespaces.is_empty() {
            return Err(place.error("list the `namespaces` to measure"));
        }
        let name = if op.name.is_empty() {
            &op.namespaces[0]
        } else {
            &op.name
        };
        let window = self.workload.open_window(name);
        // Pods that earlier ops created and that are still pending are measured too.
        let groups = op
            .namespaces
            .iter()
            .flat_map(|namespace| self.groups_in(namespace));
        let pending = PodScope {
            groups: groups.collect(),
            labels: op.label_selector.clone(),
        };
        self.workload.ops.push(Op::MeasurePending(window, pending));
        self.collecting = Some(Collecting {
            window,
            namespaces: op.namespaces,
            labels: op.label_selector,
        });
        Ok(())
    }

    pub(super) fn stop_collecting(&mut self, place: &Place) -> Result<()> {
        let collecting = self.collecting.take().ok_or_else(|| {
            place.error("no metrics are being collected; add startCollectingMetrics first")
        })?;
        self.workload.ops.push(Op::CloseWindow(collecting.window));
        Ok(())
    }
}
