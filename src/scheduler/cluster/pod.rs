//! A pod as the scheduler holds it: a compiled template that many pods share, and a few fields of
//! its own.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use smallvec::SmallVec;

use super::constraints::{affinity_terms, host_ports, spread_constraints};
use super::query::{PodQuery, PodTerm, label_hash};
use super::{AffinityTerm, Demand, HostPort, TermRole, TopologySpreadConstraint, Triggers};
use crate::base::{Fingerprint, PodId};
use crate::k8s::api::{self, PreemptionPolicy, Timestamp};
use crate::k8s::{Labels, NodeInstance, PodInstance, PodTemplate};

#[derive(Clone, Debug)]
pub(crate) struct Pod {
    pub id: PodId,
    /// The pod's number among those of its template, from which its name is made.
    pub ordinal: u32,
    pub spec: Rc<PodSpec>,
    /// The pod's summed resource requests.
    pub demand: Rc<Demand>,
    pub started: StartTime,
    /// Why the pod is terminating, if it is.
    pub termination: Option<Termination>,
}

/// When a pod started. One that has not counts as starting now, which is later than all that have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StartTime(Timestamp);

impl StartTime {
    pub const NOT_YET: Self = Self(Timestamp(i64::MAX));

    pub fn of(time: Option<Timestamp>) -> Self {
        time.map_or(Self::NOT_YET, Self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Termination {
    /// The scheduler preempted the pod.
    Preempted,
    /// Something else deleted the pod.
    Deleted,
}

impl Pod {
    pub fn name(&self) -> String {
        self.spec.template.naming.name(self.ordinal)
    }

    pub fn is_terminating(&self) -> bool {
        self.termination.is_some()
    }

    pub fn has_manifest_of(&self, other: &Self) -> bool {
        self.demand.overrides == other.demand.overrides
            && self.spec.template.manifest == other.spec.template.manifest
    }

    pub fn instance(&self) -> PodInstance {
        PodInstance {
            template: self.spec.template.clone(),
            ordinal: self.ordinal,
            requests: self.demand.overrides.clone(),
            gang: None,
        }
    }
}

/// What the scheduler reads of a pod template, computed once for all of the template's pods.
#[derive(Debug)]
pub(crate) struct PodSpec {
    pub template: Arc<PodTemplate>,
    pub priority: i32,
    pub may_preempt: bool,
    /// The index of the profile that schedules the pod, if any does.
    pub profile: Option<usize>,
    /// A fingerprint of the pod's namespace and labels, which are all that a selector reads.
    pub identity: Fingerprint,
    pub namespace_hash: u64,
    pub label_hashes: Vec<u64>,
    /// The features of the pod that decide which plugins have to run for it.
    pub triggers: Triggers,
    pub classes: PodClasses,
    pub host_ports: Vec<HostPort>,
    /// The image of each container, with a tag, as nodes list images.
    pub images: Vec<String>,
    /// The image of each image volume, likewise.
    pub volume_images: Vec<String>,
    pub spread: Vec<TopologySpreadConstraint>,
    pub affinity_terms: Vec<Rc<AffinityTerm>>,
    /// The pods that match all required affinity terms at once.
    pub required_peers: Option<Rc<PodQuery>>,
    /// The cache of `Catalog::default_peers`: the catalog's version, and the answer at that
    /// version.
    pub(super) default_peers: RefCell<Option<(u64, Option<Rc<PodQuery>>)>>,
    /// The cache of `Budgets::covering`, in the same form.
    pub(super) budgets: RefCell<(u64, SmallVec<[usize; 4]>)>,
}

/// The plugins' cache keys: a fingerprint (hash) of each part of a pod that one plugin reads. Pods
/// that share a fingerprint form a class, and get the same answers from that plugin.
#[derive(Debug)]
pub(crate) struct PodClasses {
    pub tolerations: Fingerprint,
    /// The node selector and the required node affinity.
    pub required_nodes: Fingerprint,
    /// The preferred node affinity.
    pub preferred_nodes: Fingerprint,
    pub host_ports: Fingerprint,
    pub images: Fingerprint,
}

impl PodSpec {
    pub fn compile(template: Arc<PodTemplate>, profile: Option<usize>) -> Self {
        let metadata = &template.pod.metadata;
        let spec = &template.pod.spec;
        let host_ports = host_ports(spec);
        let images: Vec<String> = spec
            .all_containers()
            .map(|container| with_default_tag(&container.image))
            .collect();
        let image_sources = spec
            .volumes
            .iter()
            .filter_map(|volume| volume.image.as_ref());
        let volume_images: Vec<String> = image_sources
            .map(|source| with_default_tag(&source.reference))
            .collect();
        let affinity_terms = affinity_terms(&template.pod);
        let required = affinity_terms
            .iter()
            .filter(|term| term.role == TermRole::Required);
        let required: Vec<PodTerm> = required.map(|term| term.term.clone()).collect();
        let node_affinity = &spec.affinity.node_affinity;
        let picks_nodes = !spec.node_selector.is_empty()
            || node_affinity.required.is_some()
            || !node_affinity.preferred_terms().is_empty();
        Self {
            triggers: Triggers::ALWAYS
                | Triggers::SCHEDULING_GATES.when(!spec.scheduling_gates.is_empty())
                | Triggers::RESOURCE_CLAIMS.when(!spec.resource_claims.is_empty())
                | Triggers::VOLUMES.when(!spec.volumes.is_empty())
                | Triggers::HOST_PORTS.when(!host_ports.is_empty())
                | Triggers::NODE_AFFINITY.when(picks_nodes)
                | Triggers::SPREAD.when(!spec.topology_spread_constraints.is_empty())
                | Triggers::POD_AFFINITY.when(!affinity_terms.is_empty()),
            priority: spec.priority.unwrap_or(0),
            may_preempt: spec.preemption_policy != Some(PreemptionPolicy::Never),
            profile,
            identity: Fingerprint::of(&(metadata.namespace(), &metadata.labels)),
            namespace_hash: Fingerprint::of(&metadata.namespace()).low_bits(),
            label_hashes: metadata
                .labels
                .iter()
                .map(|(key, value)| label_hash(key, value))
                .collect(),
            classes: PodClasses {
                tolerations: Fingerprint::of(&spec.tolerations),
                required_nodes: Fingerprint::of(&(
                    &spec.node_selector,
                    &spec.affinity.node_affinity.required,
                )),
                preferred_nodes: Fingerprint::of(&spec.affinity.node_affinity.preferred),
                host_ports: Fingerprint::of(&host_ports),
                images: Fingerprint::of(&(&images, &volume_images)),
            },
            host_ports,
            images,
            volume_images,
            spread: spread_constraints(&template.pod),
            required_peers: (!required.is_empty()).then(|| PodQuery::for_affinity(required)),
            affinity_terms,
            default_peers: RefCell::new(None),
            budgets: RefCell::default(),
            template,
        }
    }

    pub fn api(&self) -> &api::PodSpec {
        &self.template.pod.spec
    }

    pub fn volumes(&self) -> &[api::Volume] {
        &self.api().volumes
    }

    /// Returns the index of the pod's profile. A pod that no profile schedules gets the first.
    #[inline]
    pub fn profile_index(&self) -> usize {
        self.profile.unwrap_or(0)
    }

    pub fn metadata(&self) -> &api::ObjectMeta {
        &self.template.pod.metadata
    }

    pub fn namespace(&self) -> &str {
        self.template.pod.metadata.namespace()
    }

    pub fn labels(&self) -> &Labels {
        &self.template.pod.metadata.labels
    }

    pub fn terms(&self, role: TermRole) -> impl Iterator<Item = &Rc<AffinityTerm>> {
        self.affinity_terms
            .iter()
            .filter(move |term| term.role == role)
    }

    /// Whether the node passes the pod's own selector and required affinity.
    pub fn selects(&self, node: &NodeInstance) -> bool {
        let spec = self.api();
        let has_label = |(key, value)| node.labels.get::<String>(key) == Some(value);
        let required = spec.affinity.node_affinity.required.as_ref();
        spec.node_selector.iter().all(has_label)
            && required.is_none_or(|terms| terms.matches(Some(&node.name), &node.labels))
    }

    /// Whether the pod tolerates every taint that would keep it off the node.
    pub fn tolerates(&self, node: &NodeInstance) -> bool {
        let mut blocking = node
            .spec()
            .taints
            .iter()
            .filter(|taint| taint.blocks_scheduling());
        blocking.all(|taint| taint.is_tolerated_by(&self.api().tolerations))
    }

    pub fn has_port_conflict(&self, used: &[HostPort]) -> bool {
        self.host_ports
            .iter()
            .any(|wanted| used.iter().any(|used| wanted.conflicts_with(used)))
    }
}

fn with_default_tag(image: &str) -> String {
    if image.rfind(':') > image.rfind('/') {
        image.to_owned()
    } else {
        format!("{image}:latest")
    }
}
