//! Estimates of the work that kube-scheduler does in one attempt and that the simulation avoids
//! through its indices. Plugins record it here, and the cost model converts it into simulated time.

use crate::base::{DeviceWork, WorkCounts};

/// The estimates of one attempt. The first five fields are the `estimated_` fields of the same
/// names in [`WorkCounts`].
#[derive(Default)]
pub(crate) struct EstimatedWork {
    pub nodes_walked: usize,
    pub domains: usize,
    pub pods_walked: usize,
    pub pods_compared: usize,
    pub terms_matched: i64,
    /// How many of NodeAffinity, PodTopologySpread and InterPodAffinity score each node.
    pub score_rules: u32,
    /// The number of the pod's PersistentVolumeClaims, which are looked up for each node that is
    /// filtered.
    pub claims: u32,
    /// The mean number of in-tree volumes that are translated to CSI for each filtered node.
    pub translations: f32,
    /// This is boxed, so that attempts without devices have little to clear.
    pub devices: Option<Box<DeviceWork>>,
}

impl EstimatedWork {
    /// Records that kube-scheduler iterates over this many nodes and pods.
    pub fn walk(&mut self, nodes: usize, pods: usize) {
        self.nodes_walked += nodes;
        self.pods_walked += pods;
    }

    /// Adds the estimates to `work`, which must already count the nodes filtered and scored.
    #[inline]
    pub fn add_to(self, work: &mut WorkCounts) {
        work.estimated_nodes_walked += self.nodes_walked as u64;
        work.estimated_domains += self.domains as u64;
        work.estimated_pods_walked += self.pods_walked as u64;
        work.estimated_pods_compared += self.pods_compared as u64;
        work.estimated_terms_matched += self.terms_matched as u64;
        work.estimated_rule_scores += work.nodes_scored * u64::from(self.score_rules);
        work.estimated_claim_checks += work.nodes_filtered * u64::from(self.claims);
        if let Some(devices) = self.devices {
            devices.add_to(work);
        }
        if self.translations > 0.0 {
            work.estimated_volumes_translated +=
                (work.nodes_filtered as f32 * self.translations) as u64;
        }
    }
}
