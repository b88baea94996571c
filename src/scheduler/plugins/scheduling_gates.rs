//! SchedulingGates keeps a pod out of the active queue while it has a scheduling gate.

use crate::base::Reason;
use crate::scheduler::cluster::{Pod, Triggers};
use crate::scheduler::framework::{ExtensionPoint, Handle, NoArgs, Plugin};

pub(super) struct SchedulingGates;

impl Plugin for SchedulingGates {
    const NAME: &'static str = "SchedulingGates";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::PreEnqueue];

    type Args = NoArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(_: NoArgs, _: &mut Handle<'_>) -> Self {
        Self
    }

    fn triggers(&self) -> Triggers {
        Triggers::SCHEDULING_GATES
    }

    fn pre_enqueue(&self, pod: &Pod) -> Result<(), Reason> {
        let gates = &pod.spec.api().scheduling_gates;
        if gates.is_empty() {
            return Ok(());
        }
        let names: Vec<&str> = gates.iter().map(|gate| gate.name.as_str()).collect();
        Err(format!("waiting for scheduling gates: [{}]", names.join(" ")).into())
    }
}
