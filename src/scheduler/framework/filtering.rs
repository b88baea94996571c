//! Runs a profile's PreFilter, Filter and PostFilter steps for one pod. A *step* is one plugin at
//! one extension point.
//!
//! Filters run either over blocks of 64 nodes or in a *trial*: on a copy of one node with pods
//! added or removed, for a preemption dry run or to account for nominated pods. The outcomes of
//! trials are cached by *class*, a key shared by the pods that get the same outcomes.

use smallvec::SmallVec;

use super::trial_cache::TrialCaches;
use super::{
    CycleContext, DryRun, DynPlugin, PluginRejection, PluginSet, PostFilter, Profile,
    RejectedNodes, Step, Steps,
};
use crate::base::{Fingerprint, Reason};
use crate::scheduler::cluster::{
    Block, CandidateMask, NodeSet, NodeState, Pod, PodDelta, Slot, set_bits,
};

/// A profile's filters, ready for one pod.
pub(crate) struct Filters<'a> {
    pub context: CycleContext<'a>,
    pub plugins: &'a mut [Box<dyn DynPlugin>],
    pub steps: &'a Steps,
    /// The indices of the plugins that have work to do for this pod, in order.
    pub active: SmallVec<[usize; 8]>,
    /// Some of those have to be told which nodes the search has visited.
    pub has_reviewers: bool,
    caches: &'a mut TrialCaches,
    /// The node that the pod is nominated to. Trials of that node are not cached, because this pod
    /// ignores its own nomination, whereas other pods of its class have to count it.
    nominated: Option<Slot>,
    /// The plugin that limited the search to some nodes, and those nodes.
    pub allowed_nodes: Option<(usize, Vec<Slot>)>,
    /// The plugin whose PreFilter step rejected the pod, and its reason. No node is filtered then.
    pub pre_filter_rejection: Option<(usize, Reason)>,
}

/// Returns the cache key for this pod's trials, or `None` if the results of an active filter cannot
/// be cached.
fn trial_class(
    context: CycleContext<'_>,
    active: &[usize],
    plugins: &[Box<dyn DynPlugin>],
) -> Option<Fingerprint> {
    let start = Fingerprint::of(&(
        context.pod.spec.priority,
        context.cluster.catalog.version(),
        context.cluster.catalog.budgets.selectors_version(),
        active,
    ));
    active.iter().try_fold(start, |class, plugin| {
        Some(class.then(plugins[*plugin].filter_reuse(context.pod).class()?))
    })
}

impl<'a> Filters<'a> {
    /// Begins an attempt by running the PreFilter steps, up to the first that rejects the pod.
    #[inline]
    pub fn prepare(
        profile: &'a mut Profile,
        context: CycleContext<'a>,
        nominated: Option<Slot>,
    ) -> Self {
        profile.trial_caches.with_nominated_pods.begin_cycle();
        profile.trial_caches.dry_runs.begin_cycle();
        let mut filters = Self {
            context,
            plugins: &mut profile.plugins,
            steps: &profile.steps,
            active: SmallVec::new(),
            has_reviewers: false,
            caches: &mut profile.trial_caches,
            nominated,
            allowed_nodes: None,
            pre_filter_rejection: None,
        };
        let with_state = filters.run_pre_filters();
        for plugin in profile.with_state.without(with_state).plugins() {
            filters.plugins[plugin].forget_attempt();
        }
        profile.with_state = with_state;
        filters.has_reviewers = with_state.intersects(profile.steps.reviewers);
        for step in &profile.steps.filter {
            if with_state.contains(step.plugin) {
                filters.active.push(step.plugin);
            }
        }
        filters
    }

    /// Returns the plugins whose PreFilter step made a state.
    #[inline]
    fn run_pre_filters(&mut self) -> PluginSet {
        let mut with_state = PluginSet::default();
        let triggers = self.context.triggers();
        for (position, step) in self.steps.pre_filter.iter().enumerate() {
            if !step.triggers.intersects(triggers) {
                continue;
            }
            let mut outcome = self.plugins[step.plugin].pre_filter(self.context);
            if let Ok(true) = outcome {
                with_state.add(PluginSet::of(step.plugin));
                // A step that the config disables cannot limit the search.
                if position < self.steps.enabled_pre_filters {
                    outcome = self.limit_search(step.plugin).and(outcome);
                }
            }
            if let Err(reason) = outcome {
                self.pre_filter_rejection = Some((step.plugin, reason));
                break;
            }
        }
        with_state
    }

    /// Limits the search to the nodes that the plugin names, if it names any.
    #[inline]
    fn limit_search(&mut self, plugin: usize) -> Result<(), Reason> {
        let CycleContext { pod, cluster } = self.context;
        if let Some(names) = self.plugins[plugin].allowed_node_names(pod) {
            let nodes = names?
                .into_iter()
                .filter_map(|name| cluster.find_node(name));
            let mut slots: Vec<Slot> = nodes.map(|node| node.slot).collect();
            slots.sort_unstable();
            slots.dedup();
            self.allowed_nodes = Some((plugin, slots));
        }
        Ok(())
    }

    /// Runs one PostFilter step. As upstream, it fails if the plugin needs its PreFilter step, and
    /// that step is disabled or came after another plugin's rejection.
    pub fn post_filter(&self, step: Step) -> Result<Option<PostFilter>, Reason> {
        let plugin = &self.plugins[step.plugin];
        if plugin.works_without_pre_filter() || self.has_run_pre_filter(step.plugin) {
            Ok(plugin.post_filter(self.context))
        } else {
            Err("not found".into())
        }
    }

    fn has_run_pre_filter(&self, plugin: usize) -> bool {
        let last = self.pre_filter_rejection.as_ref().map(|(last, _)| *last);
        for step in &self.steps.pre_filter[..self.steps.enabled_pre_filters] {
            if step.plugin == plugin {
                return true;
            }
            if Some(step.plugin) == last {
                break;
            }
        }
        false
    }

    /// Clears the candidates that fail any filter.
    #[inline]
    pub fn filter_blocks(&mut self, candidates: &mut CandidateMask<'_>) {
        for index in &self.active {
            self.plugins[*index].filter_blocks(self.context, candidates);
        }
        if self.context.cluster.nodes_with_nominated_pods() > 0 {
            let nominated = &self.context.cluster.summary().nominated;
            candidates.retain(|block| {
                let with_nominated_pods = block.within(nominated.word(block.word));
                !with_nominated_pods.mask | self.filter_with_nominated_pods(with_nominated_pods)
            });
        }
    }

    /// Filters one node, taking the pods that are nominated to it into account.
    pub fn check(&mut self, slot: Slot) -> Result<(), PluginRejection> {
        self.begin_trial();
        self.check_trial(self.context.node(slot))
    }

    /// Filters one node as it is, whatever is nominated to it.
    pub fn passes_without_nominated_pods(&mut self, slot: Slot) -> bool {
        self.begin_trial();
        self.first_rejection(self.context.node(slot)).is_ok()
    }

    /// Returns the mask of the nodes that pass, in a block of nodes that pods are nominated to.
    fn filter_with_nominated_pods(&mut self, block: Block) -> u64 {
        let own_node = match self.nominated {
            Some(slot) if slot.word() == block.word => block.within(slot.bit()),
            _ => block.within(0),
        };
        let cacheable = block.within(!own_node.mask);
        let class = || trial_class(self.context, &self.active, self.plugins);
        let cache = &mut self.caches.with_nominated_pods;
        let Some((stale_nodes, _)) = cache.open(self.context.cluster, class) else {
            return block.passing(|slot| self.check(slot).is_ok());
        };
        for slot in stale_nodes.take_stale(cacheable).slots() {
            let result = self.check(slot);
            if let Some((_, results)) = self.caches.with_nominated_pods.opened() {
                results.set(slot, result);
            }
        }
        let cached = self.caches.with_nominated_pods.opened();
        let passing = cached.map_or(0, |(_, results)| results.passing(cacheable));
        passing | own_node.passing(|slot| self.check(slot).is_ok())
    }

    /// Returns which of these nodes fail and why, for nodes that pods are nominated to.
    pub fn diagnose_with_nominated_pods(
        &mut self,
        mut remaining: NodeSet,
    ) -> RejectedNodes<PluginRejection> {
        let mut rejected = RejectedNodes::default();
        let mut cacheable = remaining.clone();
        if let Some(slot) = self.nominated {
            cacheable.remove(slot);
        }
        // Filtering brings the cache up to date, if this pod's class has one.
        for block in cacheable.blocks() {
            self.filter_with_nominated_pods(block);
            if self.caches.with_nominated_pods.opened().is_none() {
                break;
            }
        }
        if let Some((_, filter_results)) = self.caches.with_nominated_pods.opened() {
            rejected = filter_results.rejected_among(&cacheable);
            remaining.subtract(&cacheable);
        }
        for slot in remaining.slots() {
            if let Err(cause) = self.check(slot) {
                rejected.insert(cause, slot, self.context.cluster.nodes().len());
            }
        }
        rejected.0.sort_by_key(|(cause, _)| cause.plugin);
        rejected
    }

    /// Returns the outcome of a preemption dry run on one node, calling `dry_run` unless the
    /// outcome is cached.
    #[inline]
    pub fn cached_dry_run(
        &mut self,
        slot: Slot,
        dry_run: impl FnOnce(&mut Self, &NodeState) -> DryRun,
    ) -> DryRun {
        let node = self.context.node(slot);
        let class = || trial_class(self.context, &self.active, self.plugins);
        let cached = self
            .caches
            .dry_runs
            .open(self.context.cluster, class)
            .filter(|_| self.nominated != Some(slot));
        let Some((stale_nodes, outcomes)) = cached else {
            return dry_run(self, node);
        };
        let budgets = &self.context.cluster.catalog.budgets;
        let has_node_changed = stale_nodes.take_stale(Block::of(slot)).mask != 0;
        let has_budget_changed = match &outcomes[slot.index()] {
            DryRun::Fits(candidate) => budgets.have_changed(&candidate.budgets),
            DryRun::NoLowerPriority | DryRun::StillFails(_) => false,
        };
        if !has_node_changed && !has_budget_changed {
            return outcomes[slot.index()].clone();
        }
        let outcome = dry_run(self, node);
        if let Some((_, outcomes)) = self.caches.dry_runs.opened() {
            outcomes[slot.index()] = outcome.clone();
        }
        outcome
    }

    /// Starts a trial, with a copy of each plugin's state.
    pub fn begin_trial(&mut self) {
        for &index in &self.active {
            self.plugins[index].begin_trial();
        }
    }

    /// Tells the plugins that the node of the trial has gained or lost a pod.
    pub fn apply_in_trial(&mut self, other: &Pod, node: Slot, delta: PodDelta) {
        for &index in &self.active {
            self.plugins[index].apply_in_trial(self.context, other, node, delta);
        }
    }

    /// Filters the node of the trial. As in upstream's `RunFilterPluginsWithNominatedPods`, it must
    /// pass both with and without the pods of the same or a higher priority that are nominated to
    /// it.
    pub fn check_trial(&mut self, node: &NodeState) -> Result<(), PluginRejection> {
        let CycleContext { pod, cluster } = self.context;
        let nominated_pods = || {
            cluster
                .nominated_pods(node.id)
                .iter()
                .filter(|other| other.spec.priority >= pod.spec.priority && other.id != pod.id)
        };
        if nominated_pods().next().is_some() {
            let mut with_nominated_pods = node.clone();
            for other in nominated_pods() {
                with_nominated_pods.add_pod(other.clone());
                self.apply_in_trial(other, node.slot, PodDelta::Added);
            }
            let result = self.first_rejection(&with_nominated_pods);
            for other in nominated_pods() {
                self.apply_in_trial(other, node.slot, PodDelta::Removed);
            }
            result?;
        }
        self.first_rejection(node)
    }

    fn first_rejection(&self, node: &NodeState) -> Result<(), PluginRejection> {
        for &plugin in &self.active {
            if let Err(rejection) = self.plugins[plugin].filter_in_trial(self.context, node) {
                return Err(PluginRejection { plugin, rejection });
            }
        }
        Ok(())
    }

    /// Yields the text of each reason in a rejection.
    pub fn reasons(&self, rejected: PluginRejection) -> impl Iterator<Item = Reason> {
        set_bits(rejected.rejection.reasons)
            .map(move |bit| self.plugins[rejected.plugin].reason(bit, self.context))
    }
}
