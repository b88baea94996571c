//! The default plugins that a config can name, but that have nothing to do in the simulation.

use crate::base::Fingerprint;
use crate::scheduler::cluster::{Pod, Triggers};
use crate::scheduler::framework::{ExtensionPoint, Handle, NoArgs, Plugin};

/// The queue always keeps this plugin's order, since a config must have a QueueSort plugin and no
/// other exists.
pub(super) struct PrioritySort;

impl Plugin for PrioritySort {
    const NAME: &'static str = "PrioritySort";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::QueueSort];

    type Args = NoArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(_: NoArgs, _: &mut Handle<'_>) -> Self {
        Self
    }
}

/// A pod that names its node is never queued, so this filter has nothing to reject.
pub(super) struct NodeName;

impl Plugin for NodeName {
    const NAME: &'static str = "NodeName";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::Filter];

    type Args = NoArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(_: NoArgs, _: &mut Handle<'_>) -> Self {
        Self
    }

    fn sign(&self, _: &Pod) -> Option<Fingerprint> {
        Some(Fingerprint::default())
    }

    fn triggers(&self) -> Triggers {
        Triggers::empty()
    }
}

/// A bind is a call to the API server, so the scheduler's caller makes it.
pub(super) struct DefaultBinder;

impl Plugin for DefaultBinder {
    const NAME: &'static str = "DefaultBinder";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::Bind];

    type Args = NoArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(_: NoArgs, _: &mut Handle<'_>) -> Self {
        Self
    }
}
