//! VolumeBinding checks that a node can reach a pod's bound volumes, and that the pod's other
//! claims can be bound or provisioned there. Its Reserve and PreBind steps then bind those claims.

mod args;
mod node_fit;
mod pod_claims;
mod reservation;

use std::rc::Rc;
use std::sync::Arc;

use self::args::VolumeBindingArgs;
use self::node_fit::{check_bound, choose_volumes};
use self::pod_claims::{PodClaims, pod_claims};
use self::reservation::VolumeReservation;
use super::claims::{WatchedClaims, count_attachable};
use super::storage::SharedStorage;
use crate::base::{Fingerprint, Span};
use crate::k8s::Body;
use crate::k8s::api::{self, MIGRATED_PLUGINS, PersistentVolume};
use crate::scheduler::cluster::{NodeState, Pod, Triggers};
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, Plugin, PreBind, PreFilter,
    Rejection,
};
use crate::scheduler::plugins::signatures;

/// How often upstream's PreBind step looks whether the claims are bound. It waits before the
/// first look.
const POLL_PERIOD: Span = Span::SECOND;

pub(crate) struct VolumeBinding {
    storage: SharedStorage,
}

impl Plugin for VolumeBinding {
    const NAME: &'static str = "VolumeBinding";
    const POINTS: &'static [ExtensionPoint] = &[
        ExtensionPoint::PreFilter,
        ExtensionPoint::Filter,
        ExtensionPoint::PreScore,
        ExtensionPoint::Score,
        ExtensionPoint::Reserve,
        ExtensionPoint::PreBind,
    ];
    const REASONS: &'static [&'static str] = node_fit::REASONS;

    type Args = VolumeBindingArgs;
    type PreFilterState = Rc<PodClaims>;
    type PreScoreState = ();
    type Reservation = VolumeReservation;

    fn new(_: VolumeBindingArgs, handle: &mut Handle<'_>) -> Self {
        Self {
            storage: handle.shared_state(Default::default),
        }
    }

    fn triggers(&self) -> Triggers {
        Triggers::VOLUMES
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        Some(signatures::of_volumes(pod))
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<Self::PreFilterState> {
        let attachable = count_attachable(context.pod);
        if attachable == 0 {
            return PreFilter::Skip;
        }
        context.cluster.estimated_work().claims = attachable as u32;
        let is_reachable_anywhere = |volume: &Option<Arc<PersistentVolume>>| {
            volume.as_ref().is_some_and(|volume| {
                volume.spec.node_affinity.required.is_none() && volume.metadata.labels.is_empty()
            })
        };
        match pod_claims(context.pod, &self.storage.borrow()) {
            Ok(claims)
                if claims.delayed.is_empty() && claims.bound.iter().all(is_reachable_anywhere) =>
            {
                PreFilter::Skip
            }
            Ok(claims) => PreFilter::Run(Rc::new(claims)),
            Err(reason) => PreFilter::Reject(reason.into()),
        }
    }

    fn filter(
        &self,
        claims: &Self::PreFilterState,
        _: CycleContext<'_>,
        node: &NodeState,
    ) -> FilterResult {
        let storage = &self.storage.borrow();
        let mut reasons = 0;
        if let Err(conflict) = check_bound(&claims.bound, &node.info, storage) {
            reasons |= 1 << conflict as usize;
        }
        if let Err(conflict) = choose_volumes(&claims.delayed, &node.info, storage) {
            reasons |= 1 << conflict as usize;
        }
        if reasons == 0 {
            return Ok(());
        }
        Err(Rejection {
            reasons,
            is_resolvable: false,
        })
    }

    fn reserve(
        &self,
        claims: Option<&Self::PreFilterState>,
        _: CycleContext<'_>,
        node: &NodeState,
    ) -> Option<VolumeReservation> {
        let storage = &mut self.storage.borrow_mut();
        let choices = choose_volumes(&claims?.delayed, &node.info, storage).ok()?;
        VolumeReservation::assume(&choices, &node.info, storage)
    }

    fn pre_bind(&self, reservation: &mut VolumeReservation) -> PreBind {
        PreBind {
            time: POLL_PERIOD,
            writes: std::mem::take(reservation).complete(&mut self.storage.borrow_mut()),
            error: None,
        }
    }

    fn unreserve(&self, reservation: VolumeReservation) {
        reservation.revert(&mut self.storage.borrow_mut());
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        let ClusterEvent::ObjectPut { old, new } = event else {
            return event.reopens_node() || event.adds_or_relabels_node();
        };
        let limit =
            |capacity: &api::StorageCapacity| capacity.maximum_volume_size.or(capacity.capacity);
        match (old.map(|old| &old.body), &new.body) {
            (Some(Body::StorageClass(old)), Body::StorageClass(new)) => {
                old.allowed_topologies != new.allowed_topologies
            }
            (Some(Body::CsiNode(old)), Body::CsiNode(new)) => {
                old.metadata.annotation(MIGRATED_PLUGINS)
                    != new.metadata.annotation(MIGRATED_PLUGINS)
            }
            (Some(Body::StorageCapacity(old)), Body::StorageCapacity(new)) => {
                limit(new) > limit(old)
            }
            (Some(Body::CsiDriver(old)), Body::CsiDriver(driver)) => {
                let volumes = context.pod.spec.volumes().iter();
                let mut inline = volumes.filter_map(|volume| volume.csi.as_ref());
                old.spec.storage_capacity
                    && !driver.spec.storage_capacity
                    && inline.any(|csi| csi.driver == new.key.name)
            }
            (
                _,
                Body::Volume(_)
                | Body::StorageClass(_)
                | Body::CsiNode(_)
                | Body::StorageCapacity(_),
            ) => true,
            _ => WatchedClaims::All.are_added_or_updated(context.pod, event),
        }
    }
}
