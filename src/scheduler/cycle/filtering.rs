//! Runs a profile's filters for one pod: over stretches of nodes, or on one node with other pods than it has.

use smallvec::SmallVec;

use super::trial_memo::TrialMemo;
use crate::model::{Fingerprint, Reason};
use crate::scheduler::cluster::{Block, NodeState, Pod, Sieve, Slot};
use crate::scheduler::framework::{Attempted, Hosted, PluginSet, Profile, Rejection};
use crate::scheduler::preemption::{DryRun, dry_run};

/// A rejection and the plugin that gave it.
pub(crate) type Veto = (usize, Rejection);

/// What a profile remembers of trials from one cycle to the next.
#[derive(Default)]
pub(crate) struct TrialMemos {
    /// Of nodes with their nominated pods.
    contests: TrialMemo<Result<(), Veto>>,
    dry_runs: TrialMemo<DryRun>,
}

pub(crate) struct Filters<'a> {
    pub at: Attempted<'a>,
    pub plugins: &'a mut [Box<dyn Hosted>],
    /// The plugins that have work to do for this pod, in order.
    pub active: SmallVec<[usize; 8]>,
    memos: &'a mut TrialMemos,
    /// The node that the pod is nominated to. It is no rival of its own there, so those trials are not shared.
    nominated: Option<Slot>,
    /// The only nodes that can pass, and the plugin that said so.
    pub narrowed: Option<(usize, Vec<Slot>)>,
}

impl<'a> Filters<'a> {
    /// Runs the PreFilter steps. The error is the plugin that turned the pod down, and its reason.
    #[inline]
    pub fn prepare(
        profile: &'a mut Profile,
        at: Attempted<'a>,
        nominated: Option<Slot>,
    ) -> Result<Self, (usize, Reason)> {
        profile.trial_memos.contests.begin_cycle();
        profile.trial_memos.dry_runs.begin_cycle();
        let (mut running, mut narrowed) = (PluginSet::default(), None);
        let cues = at.cues();
        for step in profile.pre_filters.iter().filter(|step| step.cues.meets(cues)) {
            let (index, plugin) = (step.plugin, &mut profile.plugins[step.plugin]);
            if !plugin.pre_filter(at).map_err(|reason| (index, reason))? {
                continue;
            }
            running.add(PluginSet::of(index));
            if step.is_enabled
                && let Some(names) = plugin.narrow(at.pod)
            {
                let names = names.map_err(|reason| (index, reason))?;
                let mut slots: Vec<Slot> =
                    names.into_iter().filter_map(|name| Some(at.cluster.find_node(name)?.slot)).collect();
                slots.sort_unstable();
                slots.dedup();
                narrowed = Some((index, slots));
            }
        }
        let mut active = SmallVec::new();
        profile
            .filters
            .iter()
            .filter(|index| running.meets(PluginSet::of(**index)))
            .for_each(|index| active.push(*index));
        Ok(Self { at, plugins: &mut profile.plugins, active, memos: &mut profile.trial_memos, nominated, narrowed })
    }

    /// Clears the nodes that fail.
    pub fn sift(&mut self, sieve: &mut Sieve<'_>) {
        for index in &self.active {
            self.plugins[*index].sift(self.at, sieve);
        }
        if self.at.cluster.has_nominees() {
            let nominated = &self.at.cluster.summary().nominated;
            sieve.keep(|block| {
                let contested = Block { word: block.word, mask: block.mask & nominated.word(block.word) };
                !contested.mask | contested.passing(|slot| self.check_contested(slot).is_ok())
            });
        }
    }

    pub fn check(&mut self, slot: Slot) -> Result<(), Veto> {
        self.begin_trial();
        self.check_trial(self.at.cluster.node(slot))
    }

    /// `check`, for a node that other pods are nominated to.
    pub fn check_contested(&mut self, slot: Slot) -> Result<(), Veto> {
        self.remembered(slot, |memos| &mut memos.contests, |filters| filters.check(slot))
    }

    pub fn dry_run(&mut self, slot: Slot) -> DryRun {
        self.remembered(slot, |memos| &mut memos.dry_runs, |filters| dry_run(filters, filters.at.cluster.node(slot)))
    }

    #[inline]
    fn remembered<T: Clone>(
        &mut self,
        slot: Slot,
        memo: impl Fn(&mut TrialMemos) -> &mut TrialMemo<T>,
        work_out: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if self.nominated == Some(slot) {
            return work_out(self);
        }
        let Attempted { pod, cluster } = self.at;
        let class = || {
            self.active.iter().try_fold(
                Fingerprint::of(&(pod.spec.priority, cluster.catalog.version(), &self.active)),
                |class, plugin| Some(class.then(self.plugins[*plugin].filter_reuse(pod).class()?)),
            )
        };
        memo(self.memos).recall(slot, cluster, class).unwrap_or_else(|| {
            let outcome = work_out(self);
            memo(self.memos).keep(slot, &outcome);
            outcome
        })
    }

    pub fn begin_trial(&mut self) {
        self.active.iter().for_each(|index| self.plugins[*index].begin_trial());
    }

    /// Tells the plugins that the node on trial has gained (`sign` 1) or lost (-1) a pod.
    pub fn shift_in_trial(&mut self, other: &Pod, node: Slot, sign: i32) {
        self.active.iter().for_each(|index| self.plugins[*index].shift_in_trial(self.at, other, node, sign));
    }

    /// The node must pass both with and without the pods that are nominated to it and rank no lower.
    pub fn check_trial(&mut self, node: &NodeState) -> Result<(), Veto> {
        let Attempted { pod, cluster } = self.at;
        let rivals = || {
            cluster
                .nominees(node.id)
                .iter()
                .filter(|rival| rival.spec.priority >= pod.spec.priority && rival.id != pod.id)
        };
        if rivals().next().is_some() {
            let mut crowded = node.clone();
            for rival in rivals() {
                crowded.add_pod(rival.clone());
                self.shift_in_trial(rival, node.slot, 1);
            }
            let verdict = self.first_veto(&crowded);
            rivals().for_each(|rival| self.shift_in_trial(rival, node.slot, -1));
            verdict?;
        }
        self.first_veto(node)
    }

    fn first_veto(&self, node: &NodeState) -> Result<(), Veto> {
        self.active
            .iter()
            .try_for_each(|&index| self.plugins[index].filter_in_trial(self.at, node).map_err(|why| (index, why)))
    }

    pub fn reasons(&self, (plugin, rejection): Veto) -> impl Iterator<Item = Reason> {
        Block { word: 0, mask: rejection.reasons }
            .slots()
            .map(move |bit| self.plugins[plugin].reason(bit.index(), self.at))
    }
}
