//! The builder of a `pods` step, and those of its spread constraints and affinity terms.

use std::time::Duration;

use serde::Serialize;

use super::manifest::to_json;
use super::mix::other_settings;
use super::{Arrival, Claim};
use crate::distribution::Distribution;
use crate::input::ShortOrLong;
use crate::k8s::api::{InclusionPolicy, PreemptionPolicy, WhenUnsatisfiable};
use crate::scenario::spec::{AffinitySpec, NodeAffinitySpec, PodKindSpec, PodsSpec, SpreadSpec};

/// A group of pods.
#[derive(Clone, Debug)]
pub struct Pods(pub(super) PodsSpec);

impl Pods {
    /// `count` pods named `name-0` and up.
    pub fn new(name: &str, count: u32) -> Self {
        Self(PodsSpec::default()).renamed(name, count)
    }

    /// As many pods as fit, named `name-0` and up. They are created one at a time until one is
    /// rejected.
    pub fn until_full(name: &str) -> Self {
        Self(PodsSpec {
            name: name.to_owned(),
            until_full: true,
            ..PodsSpec::default()
        })
    }

    /// Changes the name and the count, so that a clone can serve as another group with the same
    /// settings.
    pub fn renamed(mut self, name: &str, count: u32) -> Self {
        self.0.name = name.to_owned();
        self.0.count = Some(count.into());
        self
    }

    /// Puts the pods in a namespace, which is created if need be.
    pub fn namespace(mut self, namespace: &str) -> Self {
        self.0.namespace = Some(namespace.to_owned());
        self
    }

    /// Requests a constant such as `"500m"` or `2`, or an amount drawn for each pod.
    pub fn request(mut self, resource: &str, amount: impl Into<Distribution>) -> Self {
        self.0
            .requests
            .insert(resource.to_owned(), amount.into().into_quantities());
        self
    }

    /// Has each pod claim devices. All of a pod's claims are requests of one ResourceClaim.
    pub fn claim(mut self, claim: Claim) -> Self {
        self.0.claims.0.push(claim.0);
        self
    }

    /// Adds a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0.labels.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Sets the priority. Pods of higher priority are scheduled first, and may preempt others.
    pub fn priority(mut self, priority: i32) -> Self {
        self.0.priority = Some(priority);
        self
    }

    /// Sets `preemptionPolicy: Never`.
    pub fn never_preempt(mut self) -> Self {
        self.0.preemption_policy = Some(PreemptionPolicy::Never);
        self
    }

    /// Requires a node label.
    pub fn node_selector(mut self, key: &str, value: &str) -> Self {
        self.0
            .node_selector
            .insert(key.to_owned(), value.to_owned());
        self
    }

    /// Adds a toleration: `key` or `key=value`, with an optional `:Effect`; or `*` for every taint.
    pub fn tolerate(mut self, taint: &str) -> Self {
        self.0
            .tolerations
            .push(ShortOrLong::Short(taint.to_owned()));
        self
    }

    /// Requires a node on which `key` has one of `values`.
    pub fn require_nodes(self, key: &str, values: &[&str]) -> Self {
        self.node_affinity(key, values, None)
    }

    /// Prefers, with a weight from 1 to 100, a node on which `key` has one of `values`.
    pub fn prefer_nodes(self, weight: i32, key: &str, values: &[&str]) -> Self {
        self.node_affinity(key, values, Some(weight))
    }

    /// Requires a node on which `key` has none of `values`.
    pub fn exclude_nodes(mut self, key: &str, values: &[&str]) -> Self {
        self.0.node_affinity.0.push(NodeAffinitySpec {
            key: key.to_owned(),
            not_in: values.iter().map(ToString::to_string).collect(),
            ..NodeAffinitySpec::default()
        });
        self
    }

    fn node_affinity(mut self, key: &str, values: &[&str], weight: Option<i32>) -> Self {
        let values = values.iter().map(|value| (*value).to_owned()).collect();
        self.0.node_affinity.0.push(NodeAffinitySpec {
            key: key.to_owned(),
            r#in: values,
            not_in: Vec::new(),
            weight,
        });
        self
    }

    /// Adds a topology spread constraint.
    pub fn spread(mut self, spread: Spread) -> Self {
        self.0.spread.0.push(spread.0);
        self
    }

    /// Adds a pod affinity term, which places the pods near others.
    pub fn affinity(mut self, term: Affinity) -> Self {
        self.0.affinity.0.push(term.0);
        self
    }

    /// Adds a pod anti-affinity term, which keeps the pods away from others.
    pub fn anti_affinity(mut self, term: Affinity) -> Self {
        self.0.anti_affinity.0.push(term.0);
        self
    }

    /// Adds a scheduling gate, which a later [`Patch`](super::Patch) can lift.
    pub fn gate(mut self, name: &str) -> Self {
        self.0.gates.push(name.to_owned());
        self
    }

    /// Names the scheduler profile that is to place the pods.
    pub fn scheduler_name(mut self, name: &str) -> Self {
        self.0.scheduler_name = Some(name.to_owned());
        self
    }

    /// How long a deleted pod keeps its node, in whole seconds. 30 by default.
    pub fn grace_period(mut self, period: Duration) -> Self {
        self.0.grace_period = Some(period.into());
        self
    }

    /// Assigns the pods round-robin to this many Deployments, so that the scheduler's default
    /// topology spread constraints apply to them.
    pub fn deployments(mut self, count: u32) -> Self {
        self.0.deployments = Some(count);
        self
    }

    /// Adds a kind of pod with a share of the group. The requests, labels, priority, node selector
    /// and tolerations that `kind` sets add to the group's and override them. Any other setting
    /// makes the scenario invalid.
    pub fn mix(mut self, weight: f64, kind: impl FnOnce(Self) -> Self) -> Self {
        let mut spec = kind(Self(PodsSpec::default())).0;
        let claims = std::mem::take(&mut spec.claims);
        self.0.mix.push(PodKindSpec {
            weight: Some(weight),
            other_settings: other_settings(&spec, &PodKindSpec::default()),
            requests: spec.requests,
            claims,
            labels: spec.labels,
            priority: spec.priority,
            node_selector: spec.node_selector,
            tolerations: spec.tolerations,
        });
        self
    }

    /// Starts from a Pod, Deployment, Job or other workload manifest: anything that serializes to
    /// one, or a path.
    pub fn template(mut self, manifest: impl Serialize) -> Self {
        self.0.template = Some(to_json(manifest));
        self
    }

    /// When the pods are created. All at once by default.
    pub fn arrival(mut self, arrival: Arrival) -> Self {
        self.0.arrival = Some(arrival.0);
        self
    }

    /// How long after its bind a pod finishes. By default it never does.
    pub fn lifetime(mut self, lifetime: impl Into<Distribution>) -> Self {
        self.0.lifetime = Some(lifetime.into().into_durations());
        self
    }

    shared_setters!(startup, measure, wait, timeout);
}

/// A topology spread constraint over a group's own pods: hard, with a `maxSkew` of 1, unless told
/// otherwise.
#[derive(Clone, Debug)]
pub struct Spread(SpreadSpec);

impl Spread {
    /// Spreads the pods over `zone`, `region`, `rack`, `node`, or any label key.
    pub fn by(key: &str) -> Self {
        Self(SpreadSpec {
            by: key.to_owned(),
            ..SpreadSpec::default()
        })
    }

    /// How many more pods one domain may hold than the emptiest.
    pub fn max_skew(mut self, skew: i32) -> Self {
        self.0.max_skew = Some(skew);
        self
    }

    /// Sets `whenUnsatisfiable: ScheduleAnyway`.
    pub fn preferred(mut self) -> Self {
        self.0.when_unsatisfiable = Some(WhenUnsatisfiable::ScheduleAnyway);
        self
    }

    /// Sets `minDomains`: with fewer domains than this, the emptiest counts as holding no pod.
    pub fn min_domains(mut self, domains: i32) -> Self {
        self.0.min_domains = Some(domains);
        self
    }

    /// Sets `nodeTaintsPolicy: Honor`.
    pub fn honor_taints(mut self) -> Self {
        self.0.node_taints_policy = Some(InclusionPolicy::Honor);
        self
    }

    /// Sets `nodeAffinityPolicy: Ignore`.
    pub fn ignore_node_affinity(mut self) -> Self {
        self.0.node_affinity_policy = Some(InclusionPolicy::Ignore);
        self
    }

    /// Counts the pods that have this label, and not the group's own. Call it once for each label.
    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        let selector = self.0.selector.get_or_insert_default();
        selector.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Counts only pods that share this label's value, such as `pod-template-hash`.
    pub fn match_label_key(mut self, key: &str) -> Self {
        self.0.match_label_keys.push(key.to_owned());
        self
    }
}

/// A pod affinity or anti-affinity term: required, and over a group's own pods, unless told
/// otherwise.
#[derive(Clone, Debug)]
pub struct Affinity(AffinitySpec);

impl Affinity {
    /// A term whose topology key is `zone`, `region`, `rack`, `node`, or any label key.
    pub fn by(key: &str) -> Self {
        Self(AffinitySpec {
            by: key.to_owned(),
            ..AffinitySpec::default()
        })
    }

    /// Refers to the pods of another group.
    pub fn pods(mut self, group: &str) -> Self {
        self.0.pods = Some(group.to_owned());
        self
    }

    /// Refers to the pods that have this label, and not to the group's own. Call it once for each
    /// label.
    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        let selector = self.0.selector.get_or_insert_default();
        selector.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Makes the term a preference, with a weight from 1 to 100.
    pub fn preferred(mut self, weight: i32) -> Self {
        self.0.weight = Some(weight);
        self
    }
}
