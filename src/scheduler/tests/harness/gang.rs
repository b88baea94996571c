//! A plugin that makes pods wait at Permit, and unlike GangScheduling has reservations of its own.

use std::cell::RefCell;

use crate::base::{Moment, PodId, Span};
use crate::scheduler::cluster::NodeState;
use crate::scheduler::framework::{
    CycleContext, ExtensionPoint, Handle, NoArgs, Permit, Plugin, PluginFactory, PluginOrigin,
};

/// Returns the plugin `Gang`. A pod with the label `gang: "3"` waits for up to five minutes, until
/// three such pods have a node.
pub fn gang_plugin() -> PluginFactory {
    PluginFactory::new::<Gang>(PluginOrigin::User, |_| Ok(NoArgs::default()))
}

struct Gang {
    waiting: RefCell<Vec<PodId>>,
}

fn gang_size(context: CycleContext<'_>) -> Option<usize> {
    context.pod.spec.labels().get("gang")?.parse().ok()
}

impl Plugin for Gang {
    const NAME: &'static str = "Gang";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::Reserve, ExtensionPoint::Permit];

    type Args = NoArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = PodId;

    fn new(_: NoArgs, _: &mut Handle<'_>) -> Self {
        Self {
            waiting: RefCell::default(),
        }
    }

    fn reserve(&self, _: Option<&()>, context: CycleContext<'_>, _: &NodeState) -> Option<PodId> {
        gang_size(context)?;
        self.waiting.borrow_mut().push(context.pod.id);
        Some(context.pod.id)
    }

    fn permit(&self, context: CycleContext<'_>, _: &NodeState, _: Moment) -> Permit {
        match gang_size(context) {
            None => Permit::Allow(Vec::new()),
            Some(size) if self.waiting.borrow().len() < size => Permit::Wait {
                timeout: Span::from_secs(300),
                activates: Vec::new(),
            },
            Some(_) => Permit::Allow(self.waiting.take()),
        }
    }

    fn unreserve(&self, pod: PodId) {
        self.waiting.borrow_mut().retain(|waiting| *waiting != pod);
    }
}
