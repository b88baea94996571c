//! A profile at run time: its plugins, and the caches that span several of them.

use super::trial_cache::TrialCaches;
use super::{CachedScoreSums, ClusterEvent, CycleContext, DynPlugin, PluginSet, Steps};
use crate::base::{Fingerprint, Reason};
use crate::k8s::{Body, TemplateId};
use crate::scheduler::cluster::{Pod, Triggers};
use crate::scheduler::config;

/// One scheduler profile. Its fields name plugins by their index in `plugins`.
pub(crate) struct Profile {
    /// The plugins that the profile enables at any point.
    pub plugins: Vec<Box<dyn DynPlugin>>,
    pub steps: Steps,
    pub percentage_of_nodes_to_score: usize,
    /// The plugins, and the extenders, that may requeue a pod when another pod is bound.
    pub bind_watchers: PluginSet,
    /// The plugins that hold a PreFilter state, which the latest attempt made.
    pub(super) with_state: PluginSet,
    pub(super) trial_caches: TrialCaches,
    pub score_sums: CachedScoreSums,
    /// The signature of the latest pod that was signed, under that pod's template and class of
    /// demand. A signature depends on nothing else, so it cannot go out of date.
    last_signed: Option<((TemplateId, Fingerprint), Option<Fingerprint>)>,
}

/// Whether the event may help a pod that an extender rejected.
fn concerns_extenders(event: ClusterEvent<'_>) -> bool {
    match event {
        ClusterEvent::ObjectPut { new: object, .. } | ClusterEvent::ObjectRemoved(object) => {
            matches!(
                object.body,
                Body::Volume(_)
                    | Body::Claim(_)
                    | Body::StorageClass(_)
                    | Body::CsiNode(_)
                    | Body::CsiDriver(_)
                    | Body::StorageCapacity(_)
            )
        }
        _ => true,
    }
}

impl Profile {
    pub fn new(config: &config::Profile, plugins: Vec<Box<dyn DynPlugin>>) -> Self {
        let mut bind_watchers = PluginSet::EXTENDERS;
        for (index, plugin) in plugins.iter().enumerate() {
            if plugin.watches_binds() {
                bind_watchers.add(PluginSet::of(index));
            }
        }
        Self {
            steps: Steps::new(&config.plugins, &plugins),
            plugins,
            percentage_of_nodes_to_score: config.percentage_of_nodes_to_score,
            bind_watchers,
            with_state: PluginSet::default(),
            trial_caches: TrialCaches::default(),
            score_sums: CachedScoreSums::default(),
            last_signed: None,
        }
    }

    /// Whether a pod that has been tried before is held back now, as when its gang has lost members.
    pub fn holds_back_for_group(&self, pod: &Pod) -> bool {
        pod.spec.triggers.contains(Triggers::POD_GROUP) && self.pre_enqueue(pod).is_err()
    }

    /// Runs the PreEnqueue steps. The error is the reason of the first that holds the pod back.
    #[inline]
    pub fn pre_enqueue(&self, pod: &Pod) -> Result<(), Reason> {
        for step in &self.steps.pre_enqueue {
            if step.triggers.intersects(pod.spec.triggers) {
                self.plugins[step.plugin].pre_enqueue(pod)?;
            }
        }
        Ok(())
    }

    /// Returns the pod's signature for OpportunisticBatching, or `None` if a plugin gives none.
    pub fn signature_of(&mut self, pod: &Pod) -> Option<Fingerprint> {
        let key = (pod.spec.template.id, pod.demand.class);
        if let Some((last_key, signature)) = self.last_signed
            && last_key == key
        {
            return signature;
        }
        let mut signers = self.steps.signers.plugins();
        let signature = signers.try_fold(Fingerprint::default(), |signature, plugin| {
            Some(signature.then(self.plugins[plugin].sign(pod)?))
        });
        self.last_signed = Some((key, signature));
        signature
    }

    /// Whether any of the plugins that rejected a pod says that the event may help it.
    pub fn requeues(
        &self,
        unschedulable_plugins: PluginSet,
        context: CycleContext<'_>,
        event: ClusterEvent<'_>,
    ) -> bool {
        (unschedulable_plugins.intersects(PluginSet::EXTENDERS) && concerns_extenders(event))
            || unschedulable_plugins
                .plugins()
                .any(|plugin| self.plugins[plugin].requeues(context, event))
    }
}
