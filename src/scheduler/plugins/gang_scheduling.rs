//! GangScheduling holds a gang's pods back until enough of them exist, and makes them wait at
//! Permit until enough of them have a node.

use std::rc::Rc;

use crate::base::{Moment, Reason, Span};
use crate::k8s::{FeatureGate, GangApi, Release};
use crate::scheduler::cluster::{GroupPolicy, NodeState, Pod, PodGroups, Triggers};
use crate::scheduler::framework::{
    Availability, ClusterEvent, CycleContext, ExtensionPoint, Handle, NoArgs, Permit, Plugin,
};

const PERMIT_TIMEOUT: Span = Span::from_secs(300);

pub(super) struct GangScheduling {
    groups: Rc<PodGroups>,
    api: Option<GangApi>,
}

impl Plugin for GangScheduling {
    const NAME: &'static str = "GangScheduling";
    const POINTS: &'static [ExtensionPoint] = &[
        ExtensionPoint::PreEnqueue,
        ExtensionPoint::Reserve,
        ExtensionPoint::Permit,
    ];
    const WATCHES_BINDS: bool = true;

    type Args = NoArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn availability(release: Release) -> Availability {
        if release.enables(FeatureGate::GangScheduling) {
            Availability::ByDefault
        } else if GangApi::of(release).is_some() {
            Availability::OnRequest
        } else {
            Availability::Absent
        }
    }

    fn new(_: NoArgs, handle: &mut Handle<'_>) -> Self {
        Self {
            groups: handle.shared_state(PodGroups::default),
            api: GangApi::of(handle.release),
        }
    }

    fn triggers(&self) -> Triggers {
        Triggers::POD_GROUP
    }

    fn pre_enqueue(&self, pod: &Pod) -> Result<(), Reason> {
        let Some(group) = self.groups.of_pod(pod.id) else {
            return Ok(());
        };
        let object = &group.key.object.name;
        match self.groups.policy_of(&group) {
            GroupPolicy::NoObject => {
                let kind = match self.api {
                    Some(GangApi::Workload) => "workload",
                    _ => "pod group",
                };
                Err(
                    format!("waiting for pods's {kind} \"{object}\" to appear in scheduling queue")
                        .into(),
                )
            }
            GroupPolicy::NotInObject => Err(format!(
                "pod group \"{}\" doesn't exist for a workload \"{object}\"",
                group.key.name
            )
            .into()),
            GroupPolicy::Gang { min_count } if group.members().all.len() < min_count => {
                Err("waiting for minCount pods from a gang to appear in scheduling queue".into())
            }
            GroupPolicy::Gang { .. } | GroupPolicy::Basic => Ok(()),
        }
    }

    fn permit(&self, context: CycleContext<'_>, _: &NodeState, now: Moment) -> Permit {
        let Some(group) = self.groups.of_pod(context.pod.id) else {
            return Permit::Allow(Vec::new());
        };
        let GroupPolicy::Gang { min_count } = self.groups.policy_of(&group) else {
            return Permit::Allow(Vec::new());
        };
        let mut members = group.members();
        // The pod itself does not count on its node yet.
        if members.with_node + 1 >= min_count {
            return Permit::Allow(members.waiting.drain(..).collect());
        }
        let mut deadline = now + PERMIT_TIMEOUT;
        if self.api == Some(GangApi::Workload) {
            let shared = members.deadline.filter(|shared| *shared > now);
            deadline = *members.deadline.insert(shared.unwrap_or(deadline));
        }
        members.waiting.insert(context.pod.id);
        Permit::Wait {
            timeout: deadline - now,
            activates: members.parked.drain(..).collect(),
        }
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        let Some(group) = self.groups.of_pod(context.pod.id) else {
            return false;
        };
        match event {
            ClusterEvent::MemberAdded(other) | ClusterEvent::PodAssigned(other) => {
                let of_other = self.groups.of_pod(other.id);
                of_other.is_some_and(|of_other| Rc::ptr_eq(&of_other, &group))
            }
            ClusterEvent::ObjectPut { old: None, new } => new.key == group.key.object,
            _ => false,
        }
    }
}
